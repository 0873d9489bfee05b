"""Several runs on one measure, with their scenarios matched. Stored and unstored runs give one answer."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from bench_history.analysis.keys import KeyMap, keys_matching, require_distinct
from bench_history.analysis.matrix import Matrix, Scenarios, Scores
from bench_history.catalog.entries import Entry
from bench_history.catalog.key_maps import Matches, match_scenarios
from bench_history.catalog.workspace import Placed, Workspace
from bench_history.errors import NoMatchError, listed
from bench_history.measures import USAGE, Kind, Measure, resolve_measure
from bench_history.records import RunInfo
from bench_history.reports.figures import Totals, Trials
from bench_history.store import descriptions, series
from bench_history.store.clues import CluePairing
from bench_history.store.database import Connection
from bench_history.store.runs import tags_of
from bench_history.store.scores import PassRule, Side
from bench_history.store.totals import stored_totals, totals_of
from bench_history.units import conversion


class RunSet:
    def __init__(
        self,
        workspace: Workspace,
        entries: Sequence[Entry],
        like: "RunSet | None" = None,
        *,
        metric: str | None = None,
        min_delta: float | str | None = None,
    ) -> None:
        """Oldest first. The measure is that of `like`, else `metric`, else the score."""
        self._workspace, self.catalog = workspace, workspace.catalog
        self.entries, self._like = list(entries), like
        self.only: frozenset[str] | None = like.only if like else None
        self._pairings: dict[tuple[str, Kind], CluePairing] = {}
        if like and like.measure.kind != "score":
            metric = like.measure.name
        metric = metric and workspace.spelling_of(metric, entries)
        self._placed = workspace.place(entries, metric)
        # The flag is about the measure that is compared, so with --metric it leaves the score alone.
        flag = None if metric else self.catalog.lower_is_better
        thresholds = [
            self.catalog.config.pass_threshold,
            *(each.run.info.pass_threshold for each in self._placed[::-1]),
        ]
        self._threshold: float | None = (
            like._threshold if like else next((each for each in thresholds if each is not None), None)
        )
        self.infos = [self._as_asked(each.run.info, flag, self._threshold) for each in self._placed]
        self.sub_scores = [list(each.sub_scores) for each in self._placed]
        self.measure: Measure = like.measure if like else self._resolve(metric, min_delta)

    def narrow(self, scenarios: Sequence[str], categories: Sequence[str]) -> None:
        """Keep only the scenarios that match these globs. Call it before anything is asked of the set."""
        if scenarios or categories:
            self.only = keys_matching(
                self.scenarios, self.titles() | dict(self.key_map) if scenarios else {}, scenarios, categories
            )

    def resolve(self, metric: str) -> Measure:
        """Another measure of the same runs, to which the flags do not apply."""
        return resolve_measure(
            metric, self._kind(metric), self.catalog.config, recorded_lower=self._is_lower(metric)
        )

    def tags(self, index: int) -> list[str]:
        stored, connection = self.entries[index].stored, self.catalog.connection
        return tags_of(connection, [stored.id]).get(stored.id, []) if stored and connection else []

    @property
    def has_scores(self) -> list[bool]:
        return [each.run.has_scores for each in self._placed]

    @cached_property
    def matches(self) -> Matches:
        return match_scenarios(
            self._placed, self.catalog.config.aliases, self._like.key_map if self._like else {}
        )

    @property
    def key_map(self) -> KeyMap:
        return self.matches.every

    @cached_property
    def models(self) -> list[set[str]]:
        return [set(each.values()) for each in self._model_names]

    @cached_property
    def _model_names(self) -> list[dict[str, str]]:
        """For each run, from the names that it has to those that the aliases give."""
        found = {
            connection: stored_totals(connection, places) for connection, places in self._by_database.items()
        }
        names = [
            {name: self.catalog.config.aliases.model(name) for name in found[each.connection][each.run.id]}
            for each in self._placed
        ]
        for own, info in zip(names, self.infos, strict=True):
            require_distinct(own, "models", info.name)
        return names

    def totals(self, index: int) -> dict[str, Totals]:
        return totals_of(self._placed[index].connection, self._own_sides[index])

    def pairing(self, measure: Measure | None = None) -> CluePairing:
        """Of a set of two runs."""
        measure = measure or self.measure
        if (key := (measure.name, measure.kind)) not in self._pairings:
            base, new = (self._side(index, each, measure) for index, each in enumerate(self._together))
            self._pairings[key] = CluePairing(self._together[0].connection, base, new, measure)
        return self._pairings[key]

    def texts(self, ids: Iterable[int | None]) -> dict[int, str]:
        return self._workspace.texts(self.entries, ids)

    @cached_property
    def changed_content(self) -> list[str]:
        base, new = self._together
        return descriptions.changed_content(base.connection, base.run.id, new.run.id)

    def sub_score_averages(self, index: int, model: str) -> dict[str, dict[str, float]]:
        """By key, then by sub-score."""
        connection, run, *_ = self._placed[index]
        averages: dict[str, dict[str, float]] = {}
        for key, name, value in series.sub_score_averages(
            connection, run.id, self._own_sides[index].own_name(model)
        ):
            averages.setdefault(self.key_map.get(key, key), {})[name] = value
        return averages

    def titles(self) -> dict[str, str]:
        """From title to key. Of two scenarios with one title, the newer has it."""
        described = (descriptions.titles(each.connection, each.run.id) for each in self._placed)
        return {
            title: self.key_map.get(key, key) for each in described for key, title in each.items() if title
        }

    @cached_property
    def keys(self) -> list[str]:
        """Of every scenario in any of the runs."""
        own = {key for keys in self._keys_by_id.values() for key in keys.values()}
        return sorted({self.key_map.get(key, key) for key in own})

    @cached_property
    def column_of(self) -> dict[str, int]:
        return {key: column for column, key in enumerate(self.keys)}

    def paired_scores(self, base_model: str, new_model: str) -> Scores:
        """Of a set of two runs: a row for each."""
        base = self.matrix(base_model).scores
        new = base if new_model == base_model else self.matrix(new_model).scores
        # One run on both sides has one row.
        return np.array([base[self._by_database[self._placed[0].connection][self._placed[0].run.id]], new[1]])

    def scores(self, model: str) -> Scores:
        """A row for each run and a column for each of `keys`, with NaN where there is no score."""
        scores = np.full((len(self._placed), len(self.keys)), np.nan)
        for connection, places in self._by_database.items():
            for run_id, ids, figures in series.scores(
                connection, self._sides(connection), model, with_trials=False
            ):
                scores[places[run_id], self._column_by_id[connection][ids]] = figures[0]
        return scores

    def matrix(self, model: str) -> Matrix:
        shape = (len(self._placed), len(self.keys))
        matrix = Matrix(np.full(shape, np.nan), np.zeros(shape), np.zeros(shape), np.zeros(shape))
        for connection, places in self._by_database.items():
            for run_id, ids, (score, failures, *several) in self._workspace.trials(
                connection, self._sides(connection), model
            ):
                cells = (places[run_id], self._column_by_id[connection][ids])
                matrix.scores[cells], matrix.failures[cells], matrix.trials[cells] = score, failures, 1
                if several:
                    matrix.trials[cells], matrix.variances[cells] = (
                        several[0],
                        np.maximum(several[1] - score**2, 0),
                    )
        return matrix

    @cached_property
    def scenarios(self) -> Scenarios:
        """As the newest run describes them, else the one before."""
        categories, clusters = (np.full(len(self.keys), None) for _ in range(2))
        for connection, run, *_ in self._placed[-2:]:
            for kind, labels in (("category", categories), ("cluster", clusters)):
                ids, names = descriptions.labels_by_id(connection, run.id, kind)
                labels[self._column_by_id[connection][ids]] = names
        if self.catalog.config.cluster_by:
            clusters = np.where(clusters.astype(bool), clusters, categories)
        return Scenarios.of(self.keys, categories.tolist(), clusters.tolist())

    def failing(self, model: str) -> set[str]:
        """The keys of the scenarios that failed in any of the runs, errors aside."""
        found = (series.failing_scenarios(each, self._sides(each), model) for each in self._by_database)
        return {self.key_map.get(key, key) for keys in found for key in keys}

    def outcomes(self, model: str, keys: Collection[str]) -> dict[str, list[Trials | None]]:
        """For each key, its trials in each run."""
        found: dict[str, list[Trials | None]] = {key: [None] * len(self._placed) for key in keys}
        spellings = {*keys, *(old for old, new in self.key_map.items() if new in found)}
        for connection, places in self._by_database.items():
            for run_id, key, *counts in series.outcomes(
                connection, self._sides(connection), model, spellings
            ):
                found[self.key_map.get(key, key)][places[run_id]] = Trials(*counts)
        return found

    def _as_asked(self, info: RunInfo, lower_flag: bool | None, threshold: float | None) -> RunInfo:
        """A run's description as if it had been read now. One run's threshold holds for them all."""
        own = self.catalog.config.metrics.get(info.score_name)
        choices = (lower_flag, own.lower_is_better if own else None, info.lower_is_better)
        info = replace(info, lower_is_better=next(each for each in choices if each is not None))
        if threshold is None or threshold == info.pass_threshold:
            return info
        config = info.config | {"pass_threshold": threshold}
        return replace(info, config=config, has_verdicts=True, verdicts_inferred=False)

    def _resolve(self, metric: str | None, min_delta: float | str | None) -> Measure:
        scored = [info for info, has_scores in zip(self.infos, self.has_scores, strict=True) if has_scores]
        newest = (scored or self.infos[:1])[-1]
        units = [each.column_unit for each in self._placed] if metric else [info.unit for info in scored]
        return resolve_measure(
            metric or newest.score_name,
            self._kind(metric) if metric else "score",
            self.catalog.config,
            unit=next(filter(None, units), None),
            recorded_lower=self._is_lower(metric) if metric else newest.lower_is_better,
            lower_flag=self.catalog.lower_is_better,
            min_delta_flag=min_delta,
        )

    def _kind(self, metric: str) -> Kind:
        if any(metric in each.sub_scores for each in self._placed):
            return "sub_score"
        if metric in USAGE:
            return "usage"
        known = listed(self._workspace.measures_in(self.entries[-2:]), 30)
        raise NoMatchError(
            f"--metric {metric}: no run has that sub-score or column. They have {known or 'none'}"
        )

    def _is_lower(self, metric: str) -> bool:
        recorded = (each.sub_scores[metric] for each in self._placed[::-1] if metric in each.sub_scores)
        return next((each.lower_is_better for each in recorded), False)

    def _side(self, index: int, placed: Placed, measure: Measure) -> Side:
        side = self._whole_side(index, placed, measure)
        if self.catalog.config.aliases.models:
            side = side._replace(
                renamed=tuple(each for each in self._model_names[index].items() if each[0] != each[1])
            )
        if self.only is None:
            return side
        keys = descriptions.keys_by_id(placed.connection, [placed.run.id])
        return side._replace(
            only=tuple(sorted(id for id, key in keys.items() if self.key_map.get(key, key) in self.only))
        )

    def _whole_side(self, index: int, placed: Placed, measure: Measure) -> Side:
        stored, asked = placed.run.info, self.infos[index]
        rule = PassRule(asked.pass_threshold, asked.lower_is_better)
        pass_rule = None if rule == (stored.pass_threshold, stored.lower_is_better) else rule
        if measure.kind == "usage":
            return Side(placed.run, measure.name, 1.0, pass_rule)
        factor = conversion(stored.unit if measure.kind == "score" else placed.column_unit, measure.unit)
        if measure.kind == "score":
            return Side(placed.run, "score", factor or 1.0, pass_rule)
        sub_score = placed.sub_scores.get(measure.name)
        return Side(placed.run, sub_score.number if sub_score and factor else None, factor or 1.0, pass_rule)

    def _sides(self, connection: Connection) -> list[Side]:
        return [self._own_sides[index] for index in self._by_database[connection].values()]

    @cached_property
    def _own_sides(self) -> list[Side]:
        return [self._side(index, placed, self.measure) for index, placed in enumerate(self._placed)]

    @cached_property
    def _together(self) -> list[Placed]:
        return self._workspace.together(self._placed, self.key_map)

    @cached_property
    def _by_database(self) -> dict[Connection, dict[int, int]]:
        """From run ID to index. Stored runs are queried where they are, and not copied."""
        places: dict[Connection, dict[int, int]] = {}
        for index, each in enumerate(self._placed):
            places.setdefault(each.connection, {})[each.run.id] = index
        return places

    @cached_property
    def _keys_by_id(self) -> dict[Connection, dict[int, str]]:
        return {each: descriptions.keys_by_id(each, places) for each, places in self._by_database.items()}

    @cached_property
    def _column_by_id(self) -> dict[Connection, NDArray[np.int64]]:
        found = {}
        for connection, keys in self._keys_by_id.items():
            found[connection] = columns = np.zeros(max(keys) + 1, np.int64)
            columns[list(keys)] = [self.column_of[self.key_map.get(key, key)] for key in keys.values()]
        return found
