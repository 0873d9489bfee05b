"""Compare two runs model by model: the engine under `diff`, `compare` and `report`."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from operator import itemgetter

from bench_history.analysis import comparability, paired, verdicts
from bench_history.catalog import Placed
from bench_history.config import Config
from bench_history.errors import BenchError, UsageError, listed
from bench_history.records import ARC_FORMAT, Caveat
from bench_history.reports.diff import (
    LARGEST_FALLS,
    Change,
    ChangeKind,
    ModelDiff,
    ScenarioCounts,
    Slice,
)
from bench_history.reports.figures import Differences, Overlap, Totals
from bench_history.store import descriptions
from bench_history.store.pairs import ModelIds, Pairing
from bench_history.store.scores import USAGE_METRICS, Metric, Side, metrics_of, models_of, usage_metric
from bench_history.store.totals import stored_totals, summed_totals

# A base model's name and a new model's; None where that run lacks it.
ModelPair = tuple[str | None, str | None]


class RunPair:
    def __init__(
        self,
        base: Placed,
        new: Placed,
        config: Config,
        *,
        metric: str | None = None,
        lower_is_better: bool | None = None,
    ) -> None:
        self.connection = base.connection
        self.runs = (base.run, new.run)
        self._config = config
        self.models = [models_of(self.connection, run.id) for run in self.runs]
        self.metrics = [metrics_of(self.connection, run.id) for run in self.runs]
        self._by_title = [
            own.info.has_ids
            and not other.info.has_ids
            and descriptions.pairs_better_by_title(self.connection, own, other)
            for own, other in (self.runs, self.runs[::-1])
        ]
        self._scenario_count = descriptions.scenarios_in_either(self.connection, base.run.id, new.run.id)
        self.metric = metric
        if metric and not any(metric in names for names in (*self.metrics, USAGE_METRICS)):
            known = listed([*sorted(self.metrics[0] | self.metrics[1]), *USAGE_METRICS], 30)
            raise BenchError(f"--metric {metric}: neither run has that sub-score. They have {known}")
        scored = new.run.info if new.run.has_scores else base.run.info
        self.measure = metric or scored.score_name
        recorded = self._direction(metric) if metric else scored.lower_is_better
        self.lower_is_better = direction_of(self.measure, config, lower_is_better, recorded)
        both_scored = base.run.has_scores and new.run.has_scores
        self.same_measure = (
            bool(metric) or not both_scored or comparability.same_measure(base.run.info, new.run.info)
        )
        self.same_verdicts = comparability.same_verdicts(base.run.info, new.run.info)
        self.sides = self._sides(metric)
        self.pairing = Pairing(self.connection, *self.sides, self.lower_is_better)
        self.totals = [self._totals(index, self.sides[index]) for index in (0, 1)]

    def by_name(self, only: Collection[str] = ()) -> list[ModelPair]:
        names = choose_models(only, self.models[0] | self.models[1])
        return [
            (name if name in self.models[0] else None, name if name in self.models[1] else None)
            for name in names
        ]

    def judge(
        self, pairs: Sequence[ModelPair], *, alpha: float, min_delta: float | None, shared_only: bool = False
    ) -> list[ModelDiff]:
        models, noise = [], []
        for base_name, new_name in pairs:
            name = new_name or base_name or ""
            own = self._config.models[name].min_delta if name in self._config.models else None
            model = ModelDiff(
                model=name,
                base_model=base_name,
                base=self.totals[0][base_name] if base_name else None,
                new=self.totals[1][new_name] if new_name else None,
                min_delta=next(
                    each for each in (min_delta, own, self._config.diff.min_delta) if each is not None
                ),
            )
            models.append(model)
            if model.base and model.new and self.same_measure:
                noise.append((model, *self._measure(model, model.base, model.new, shared_only)))
        verdicts.weigh_evidence(models, alpha, lower_is_better=self.lower_is_better)
        tested = [(m.shared, sums, binary) for m, sums, binary in noise if m.shared and m.shared.scenarios]
        for shared, differences, binary in tested:
            shared.detectable = paired.detectable(
                shared.scenarios, differences, alpha / len(tested), binary=binary
            )
        return models

    def changes(self, model: ModelDiff) -> list[Change]:
        """Also completes the model's counts, which are the lengths of these lists."""
        counts, shared = model.scenarios, model.shared
        if not counts or not shared:
            return []
        ids = self.ids(model)
        base, new = self.totals[0][model.base_model or ""], self.totals[1][model.model]
        possible: dict[ChangeKind, int] = {
            "broke": self.same_verdicts and new.hard_failures,
            "fixed": self.same_verdicts and base.hard_failures,
            "added": counts.added,
            "removed": counts.removed,
        }
        rows = {
            kind: sorted(self.pairing.scenarios(ids, kind), key=itemgetter(0)) if any_ else []
            for kind, any_ in possible.items()
        }
        counts.broke, counts.fixed = len(rows["broke"]), len(rows["fixed"])
        if shared.rose if self.lower_is_better else shared.fell:
            rows["fell"] = list(self.pairing.largest_falls(ids, LARGEST_FALLS))
        reasons = descriptions.reasons_by_scenario(self.connection, self.runs[1].id, ids[1])
        return [
            Change(model.model, key, kind, was, now, False, reasons.get(new_id, ()))
            for kind, found in rows.items()
            for key, new_id, was, now in found
        ]

    def by_category(self, model: ModelDiff) -> list[Slice]:
        rows = self.pairing.by_category(self.ids(model))
        pairs = sum(row[1] for row in rows)
        slices = []
        for name, count, was, now in sorted(rows, key=lambda row: (row[0] is None, row[0])):
            delta = verdicts.change(was, now) or 0.0
            slices.append(Slice(name, count, was, now, delta, delta * count / pairs, self.lower_is_better))
        return slices

    def add_metric_slices(self, models: Iterable[ModelDiff]) -> None:
        for name in dict.fromkeys([*sorted(self.metrics[0] | self.metrics[1]), *USAGE_METRICS]):
            sides = self._sides(name)
            pairing, lower = (
                Pairing(self.connection, *sides),
                direction_of(name, self._config, None, self._direction(name)),
            )
            for model in (each for each in models if each.base and each.new):
                ids = self.ids(model)
                was, now = pairing.shared_totals(ids)
                averages = (was.avg_score, now.avg_score) if was.scenarios else pairing.overlap(ids)[2:]
                if averages != (None, None):
                    delta = verdicts.change(was.avg_score, now.avg_score)
                    model.by_metric = [
                        *(model.by_metric or []),
                        Slice(name, was.scenarios, *averages, delta, None, lower),
                    ]

    def caveats(self, models: Sequence[ModelDiff], labels: tuple[str, str]) -> list[Caveat]:
        base, new = (run.info for run in self.runs)
        found = [] if self.same_measure else [comparability.score_changed(base, new)]
        if any(self._by_title):
            message = f"{labels[self._by_title[0]]} has no scenario IDs, so scenarios are paired by title"
            found.append(Caveat("matched_by_title", message))
        if self.measure not in self._config.metrics:
            unused = self._config.metrics.keys() - self.metrics[0].keys() - self.metrics[1].keys()
            for name in get_close_matches(self.measure, unused, n=1, cutoff=0.85):
                message = f"bench.toml has [metrics.{name}], which neither run has. Is {self.measure} meant?"
                found.append(Caveat("setting_unused", message))
        found += comparability.about_models(models)
        # How many levels a scorecard lists depends on the games and on how far they were played.
        if not base.format == new.format == ARC_FORMAT:
            found += comparability.about_metrics(*self.metrics)
        found += comparability.about_content(
            descriptions.changed_content(self.connection, self.runs[0].id, self.runs[1].id), new.format
        )
        return found + list(comparability.about_runs(base, new, labels))

    def ids(self, model: ModelDiff) -> ModelIds:
        return self.models[0][model.base_model or ""], self.models[1][model.model]

    def _measure(
        self, model: ModelDiff, base: Totals, new: Totals, shared_only: bool
    ) -> tuple[Differences, bool]:
        ids = self.ids(model)
        # A model that scored every scenario on both sides has nothing to count.
        is_whole = base.scored == new.scored == self._scenario_count
        overlap = (
            Overlap(base.scored, base.scored, base.avg_score, new.avg_score)
            if is_whole
            else self.pairing.overlap(ids)
        )
        differences = self.pairing.differences(ids, with_errors=bool(base.errored or new.errored))
        each = self.pairing.each_difference(ids) if paired.needs_each_difference(differences) else ()
        binary = paired.could_be_binary(differences) and self.pairing.is_binary(ids)
        model.shared = paired.paired_test(overlap.pairs, differences, each, binary=binary)
        model.shared.of_base = base.scored
        model.scenarios = ScenarioCounts(
            added=new.scenarios - overlap.present, removed=base.scenarios - overlap.present
        )
        if shared_only:
            model.unrestricted = (base, new)
            model.base, model.new = base, new = self.pairing.shared_totals(ids)
        magnitude = max(base.magnitude, new.magnitude)
        model.delta = verdicts.change(base.avg_score, new.avg_score, magnitude)
        verdicts.apply_plain_rule(
            model, base, new, lower_is_better=self.lower_is_better, same_verdicts=self.same_verdicts
        )
        if model.delta is not None:
            model.causes = verdicts.split_causes(
                model.delta, overlap, differences, magnitude, shared_only=shared_only
            )
            model.main_cause = verdicts.main_cause(model.delta, model.causes)
        return differences, binary

    def _metric(self, index: int, name: str) -> Metric:
        if any(name in metrics for metrics in self.metrics):
            return self.metrics[index].get(name) or Metric("", None, False)
        return usage_metric(name)

    def _direction(self, metric: str) -> bool:
        return self._metric(int(metric in self.metrics[1]), metric).lower_is_better

    def _sides(self, metric: str | None) -> tuple[Side, Side]:
        base, new = (
            Side(self.runs[i], self._metric(i, metric) if metric else None, self._by_title[i]) for i in (0, 1)
        )
        return base, new

    def _totals(self, index: int, side: Side) -> dict[str, Totals]:
        if not side.metric:
            return stored_totals(self.connection, [side.run.id])[side.run.id]
        summed = summed_totals(self.connection, side)
        return {name: summed[id] for name, id in self.models[index].items()}


def direction_of(measure: str, config: Config, flag: bool | None, recorded: bool) -> bool:
    """Whether lower is better: by the flag, else by bench.toml, else as the run recorded it."""
    return next(each for each in (flag, config.lower_is_better(measure), recorded) if each is not None)


def choose_models(wanted: Collection[str], available: Collection[str], flag: str = "--model") -> list[str]:
    """All of them if none is asked for. A name that matches nothing must not pass for an empty answer."""
    chosen = set()
    for name in wanted:
        matches = (
            [name] if name in available else [each for each in available if each.lower() == name.lower()]
        )
        if len(matches) != 1:
            close = get_close_matches(name, available, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise BenchError(
                f"{flag} {name}: no such model.{hint} The models are {listed(sorted(available), 20)}"
            )
        chosen.add(matches[0])
    return sorted(chosen or available, key=lambda name: (name.lower(), name))


def check_min_delta(min_delta: float | None) -> None:
    if min_delta is not None and not 0 <= min_delta < float("inf"):
        raise UsageError("--min-delta must be a number, 0 or more")
