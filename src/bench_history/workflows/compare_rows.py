"""One model's part of `bench compare`: its scenarios, their sub-scores, and ARC-AGI's plays."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from bench_history.analysis import movement
from bench_history.analysis.verdicts import change
from bench_history.records import ARC_FORMAT, Caveat, RunInfo
from bench_history.reports.compare import MOVEMENTS, ModelComparison, Movement, Play, ScenarioRow
from bench_history.reports.diff import ModelDiff
from bench_history.reports.figures import Totals
from bench_history.store.loading import load_run
from bench_history.store.pairs import Kind
from bench_history.store.series import scenario_names, sub_score_averages
from bench_history.workflows.pairing import RunPair

# Paired scenarios start as unchanged, and are classified once the report's scale is known.
_STATUS_OF: dict[Kind, Movement] = {"paired": "unchanged", "added": "new", "removed": "missing"}


def overall_score(info: RunInfo, totals: Totals | None, metric: str | None) -> float | None:
    """A scorecard's overall score is its own; elsewhere it is the average."""
    if totals and info.format == ARC_FORMAT and len(info.headlines) == 1 and not metric:
        return info.headlines[0].value
    return totals.avg_score if totals else None


def with_rows(pair: RunPair, model: ModelDiff) -> ModelComparison:
    pair.changes(model)
    rows = [
        ScenarioRow(key, was, now, change(was, now), status)
        for kind, status in _STATUS_OF.items()
        if model.shared
        for key, _, was, now in pair.pairing.scenarios(pair.ids(model), kind)
    ]
    base = overall_score(pair.runs[0].info, model.base, pair.metric)
    new = overall_score(pair.runs[1].info, model.new, pair.metric)
    delta = change(base, new) if pair.same_measure else None
    return ModelComparison(
        **msgspec.structs.asdict(model),
        base_score=base,
        new_score=new,
        score_delta=delta,
        score_delta_percent=movement.percent_change(base, delta),
        rows=rows,
        summary={},
    )


def classify(pair: RunPair, model: ModelComparison, tolerance: float) -> None:
    for row in model.rows:
        if row.status == "unchanged":
            row.status = movement.classify(row.base, row.new, tolerance, lower_is_better=pair.lower_is_better)
    model.rows = movement.in_report_order(model.rows)
    counts = Counter(row.status for row in model.rows)
    model.summary = {status: counts[status] for status in MOVEMENTS}


def add_sub_scores(pair: RunPair, model: ModelComparison) -> None:
    moved = [row for row in model.rows if row.status in ("regressed", "improved")]
    if not moved:
        return
    base, new = (
        sub_score_averages(pair.connection, run.id, id)
        for run, id in zip(pair.runs, pair.ids(model), strict=True)
    )
    # Where scenarios are paired by title, the run without IDs knows them by that.
    titled = [side.run.id for side in pair.sides if side.by_title]
    title_of = {key: title or key for _, key, title in scenario_names(pair.connection, titled)}
    levels = all(run.info.format == ARC_FORMAT for run in pair.runs)
    every = [*base.values(), *new.values()]
    scales = {
        name: 100 if levels else movement.display_scale(each.get(name) for each in every)
        for name in pair.metrics[0] | pair.metrics[1]
    }
    for row in moved:
        was, now = (
            side.get(row.scenario) or side.get(title_of.get(row.scenario, ""), {}) for side in (base, new)
        )
        row.sub_scores = movement.sub_score_rows(was, now, scales, levels=levels)


def add_plays(pair: RunPair, model: ModelComparison, labels: tuple[str, str]) -> Iterator[Caveat]:
    for run, label, side in zip(pair.runs, labels, ("base_play", "new_play"), strict=True):
        if run.info.format != ARC_FORMAT:
            continue
        plays = {
            row.scenario: msgspec.json.decode(row.fields, type=Play)
            for row in load_run(pair.connection, run).results
        }
        for row in model.rows:
            setattr(row, side, plays.get(row.scenario))
        if lacking := sum(
            not p.level_baseline_actions or -1 in p.level_baseline_actions for p in plays.values()
        ):
            message = f"baseline actions are unavailable for {lacking} of {len(plays)} games in {label}"
            yield Caveat("baseline_actions_unavailable", message)
