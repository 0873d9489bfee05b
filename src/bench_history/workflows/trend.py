"""Each model's score over a suite's runs, with its steps."""

from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import chain

import numpy as np
from msgspec import Struct, field

from bench_history.analysis import comparability, series, steps
from bench_history.analysis.steps import Scores, Step
from bench_history.catalog import Catalog, Entry
from bench_history.config import Config
from bench_history.errors import BenchError, counted, listed
from bench_history.records import ARC_FORMAT, Caveat
from bench_history.reports.history import ChangePoint, HeatMap, ModelTrend, Point, Trend
from bench_history.store import series as stored_series
from bench_history.store.scores import USAGE_METRICS, metrics_of
from bench_history.workflows.pairing import check_min_delta, choose_models, direction_of
from bench_history.workflows.project import Project
from bench_history.workflows.timeline import Shelf, Timeline, Window, models_on, shelve, timeline

DEFAULT_MIN_DELTA = 0.01


class TrendOptions(Struct, kw_only=True):
    window: Window = field(default_factory=Window)
    scenarios: Sequence[str] = ()
    metric: str | None = None
    min_delta: float = DEFAULT_MIN_DELTA


def trend(project: Project, options: TrendOptions) -> Trend:
    check_min_delta(options.min_delta)
    with project.catalog(options.window.suite) as catalog:
        return trend_in(project.config, catalog, timeline(catalog, options.window), options)[0]


def trend_in(
    config: Config, catalog: Catalog, runs: Timeline, options: TrendOptions, heat_rows: int = 0
) -> tuple[Trend, dict[str, HeatMap]]:
    entries, warnings = (runs.entries, []) if options.metric else _on_one_measure(runs.entries)
    shelves = shelve(catalog, entries)
    matrices = _Matrices(shelves, entries, options)
    measure = options.metric or entries[-1].info.score_name
    lower = direction_of(
        measure,
        config,
        None,
        matrices.lower_is_better if options.metric else entries[-1].info.lower_is_better,
    )
    trends, heat_maps = [], {}
    for model in choose_models(options.window.models, models_on(shelves)):
        scores, places, keys = matrices.of(model)
        if not places:
            continue
        own = [entries[place] for place in places]
        points = series.points(scores, [entry.info for entry in own])
        found = [
            _change_point(catalog, step, own, points, keys, lower)
            for step in steps.find_steps(scores, options.min_delta)
        ]
        trends.append(ModelTrend(model, points, found))
        if heat_rows:
            heat_maps[model] = series.heat_map(scores, keys, heat_rows, lower_is_better=lower)
    if not trends and not heat_rows:
        raise BenchError(f"these runs hold no value of {measure} for the chosen models and scenarios")
    names = [entry.info.name for entry in entries]
    series.mark_company(trends, names)
    if matrices.by_title:
        warnings.append(
            Caveat("matched_by_title", "some runs have no scenario IDs, so theirs are matched by title")
        )
    return Trend(
        suite=runs.suite,
        measure=measure,
        lower_is_better=lower,
        runs=names,
        models=trends,
        warnings=runs.warnings + warnings,
    ), heat_maps


class _Matrices:
    """A model's scores by run and scenario, one model at a time to bound the memory."""

    def __init__(self, shelves: Sequence[Shelf], entries: Sequence[Entry], options: TrendOptions) -> None:
        self._shelves, self._runs, self._metric = shelves, len(entries), options.metric
        directions = {
            k: v
            for shelf in shelves
            for k, v in stored_series.metric_directions(shelf.connection, shelf.places).items()
        }
        self._is_sub_score = options.metric in directions
        if options.metric and not self._is_sub_score and options.metric not in USAGE_METRICS:
            raise BenchError(
                f"--metric {options.metric}: no run has that sub-score. "
                f"They have {listed([*directions, *USAGE_METRICS], 30)}"
            )
        self.lower_is_better = directions.get(options.metric or "", True)
        names = [stored_series.scenario_names(shelf.connection, shelf.places) for shelf in shelves]
        titled = {(title, key) for _, key, title in chain(*names) if title and title != key}
        uses = Counter(title for title, _ in titled)
        mixed = len({entry.info.has_ids for entry in entries}) > 1
        key_of = {title: key for title, key in titled if uses[title] == 1}
        alias = {key: key_of[key] for _, key, _ in chain(*names) if mixed and key in key_of}
        self.by_title = bool(alias)
        known = {alias.get(key, key) for _, key, _ in chain(*names)}
        self._keys = sorted({_scenario(name, known, key_of) for name in options.scenarios} or known)
        column_of = {key: column for column, key in enumerate(self._keys)}
        self._columns = []
        for shelf_names in names:
            columns = np.full(max(id for id, _, _ in shelf_names) + 1, -1)
            for id, key, _ in shelf_names:
                columns[id] = column_of.get(alias.get(key, key), -1)
            self._columns.append(columns)

    def of(self, model: str) -> tuple[Scores, list[int], list[str]]:
        """The matrix, with the timeline's place for each row and the key for each column."""
        scores = np.full((self._runs, len(self._keys)), np.nan)
        for (connection, places), columns in zip(self._shelves, self._columns, strict=True):
            for rows in stored_series.scores(
                connection, places, model, self._metric, is_sub_score=self._is_sub_score
            ):
                if rows:
                    run_ids, scenario_ids, values = zip(*rows, strict=True)
                    row, column = np.array([places[id] for id in run_ids]), columns[list(scenario_ids)]
                    scores[row[column >= 0], column[column >= 0]] = np.array(values)[column >= 0]
        seen = ~np.isnan(scores)
        places_used, columns_used = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
        return (
            scores[np.ix_(places_used, columns_used)],
            places_used.tolist(),
            [self._keys[c] for c in columns_used],
        )


def _scenario(name: str, keys: set[str], key_of_title: dict[str, str]) -> str:
    if name in keys or name in key_of_title:
        return name if name in keys else key_of_title[name]
    close = get_close_matches(name, keys, n=5) or sorted(keys)[:5]
    raise BenchError(
        f"--scenario {name}: these runs have no such scenario. They have, for example, {listed(close)}"
    )


def _on_one_measure(entries: list[Entry]) -> tuple[list[Entry], list[Caveat]]:
    newest = entries[-1].info
    others = [entry.info.name for entry in entries if not comparability.same_measure(entry.info, newest)]
    if not others:
        return entries, []
    message = (
        f"left out {counted(len(others), 'run')} whose score is not {newest.score_name}: {listed(others, 5)}"
    )
    return [entry for entry in entries if entry.info.name not in set(others)], [
        Caveat("score_changed", message)
    ]


def _change_point(
    catalog: Catalog,
    step: Step,
    runs: Sequence[Entry],
    points: Sequence[Point],
    keys: Sequence[str],
    lower_is_better: bool,
) -> ChangePoint:
    before, after = runs[step.first_run - 1], runs[step.first_run]
    was, now = (
        set() if entry.info.format == ARC_FORMAT else set(metrics_of(placed.connection, placed.run.id))
        for entry in (before, after)
        for placed in [catalog.place(entry)]
    )
    return ChangePoint(
        run=after.info.name,
        previous_run=before.info.name,
        started_at=after.info.started_at,
        commit=after.info.commit,
        delta=step.delta,
        direction="worse" if (step.delta > 0) == lower_is_better else "better",
        scenarios=series.shared_count(step),
        p=step.p,
        provisional=len(runs) < steps.RUNS_TO_BE_SURE,
        scenario_set_changed=bool(points[step.first_run].added or points[step.first_run].removed),
        movers=series.movers(step, keys),
        config_changes=comparability.setting_changes(before.info, after.info),
        metrics_added=sorted(now - was),
        metrics_removed=sorted(was - now),
    )
