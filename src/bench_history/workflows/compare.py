"""The long report: a baseline against each later run, scenario by scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct, field

from bench_history.analysis import movement
from bench_history.analysis.comparability import setting_changes
from bench_history.analysis.verdicts import change
from bench_history.catalog import Catalog, Entry, short_path
from bench_history.errors import BenchError, InputError, UsageError
from bench_history.readers.base import ReadOptions
from bench_history.readers.discovery import ARC_FOLDER
from bench_history.records import ARC_FORMAT, Caveat, RunInfo
from bench_history.references import Resolved, resolve_readable
from bench_history.reports.compare import (
    MOVEMENTS,
    ComparedRun,
    CompareReport,
    Comparison,
    ModelComparison,
    Play,
    RunByRun,
    ScenarioRow,
)
from bench_history.reports.diff import ModelDiff
from bench_history.reports.figures import Totals
from bench_history.reports.runs import RunSummary
from bench_history.store.series import scenario_names, sub_score_averages
from bench_history.workflows.diff import require_score
from bench_history.workflows.pairing import ModelPair, RunPair
from bench_history.workflows.project import Project, summarise

_ARC_SETTINGS = {
    "game_set": ("game_set_changed", "game sets"),
    "seed": ("seed_changed", "seeds"),
    "arc_agi_version": ("version_changed", "arc-agi package versions"),
}


class CompareOptions(Struct, kw_only=True):
    tolerance: float = 1.0
    models: Sequence[str] = ()
    metric: str | None = None
    suite: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)


def compare(project: Project, references: Sequence[str], options: CompareOptions) -> CompareReport:
    if not 0 <= options.tolerance < float("inf"):
        raise UsageError("--tolerance must be a number of points from 0 to 100")
    with project.catalog(options.suite, options.read) as catalog:
        entries, warnings = _readable(catalog, references)
        require_score(options.read, *entries)
        summaries, placed = summarise(*entries), catalog.together(entries)
        pairs = [
            RunPair(
                placed[0],
                later,
                project.config,
                metric=options.metric,
                lower_is_better=options.read.lower_is_better,
            )
            for later in placed[1:]
        ]
        one_each = all(len(models) == 1 for pair in pairs for models in pair.models)
        comparisons = []
        for pair, summary in zip(pairs, summaries[1:], strict=True):
            names = (
                [min(models) for models in pair.models]
                if len(pair.models[0]) == len(pair.models[1]) == 1
                else None
            )
            named = pair.by_name(options.models)
            model_pairs: list[ModelPair] = [(names[0], names[1])] if names else named
            models = pair.judge(model_pairs, alpha=project.config.diff.alpha, min_delta=None)
            config = movement.config_changes(pair.runs[0].info, pair.runs[1].info, names)
            comparisons.append(
                Comparison(summaries[0], summary, [_with_rows(pair, model) for model in models], config)
            )
            found = [*_arc_warnings(pair), *pair.caveats(models, (summaries[0].run, summary.run))]
            warnings += [
                Caveat(c.code, f"{summary.run}: {c.message}") if len(pairs) > 1 else c for c in found
            ]
        scale = _scale(pairs, comparisons)
        if scale == 100 and options.tolerance > 100:
            raise UsageError("--tolerance must be a number of points from 0 to 100")
        for pair, comparison, entry in zip(pairs, comparisons, entries[1:], strict=True):
            for model in comparison.models:
                _classify(pair, model, options.tolerance / scale)
                _add_sub_scores(pair, model)
                warnings += _add_plays(catalog, (entries[0], entry), (comparison.base, comparison.new), model)
        totals = [pairs[0].totals[0], *(pair.totals[1] for pair in pairs)]
        runs = [
            _compared(*each, pairs[0].metric, is_first=i == 0)
            for i, each in enumerate(zip(summaries, entries, totals, strict=True))
        ]
    return CompareReport(
        measure=pairs[0].measure,
        lower_is_better=pairs[0].lower_is_better,
        scale=scale,
        tolerance=options.tolerance,
        warnings=list(dict.fromkeys(warnings)),
        runs=runs,
        comparisons=comparisons,
        trend=list(_run_by_run(runs, comparisons, one_each)) if len(runs) > 2 else [],
    )


def comparisons_folder(report: CompareReport) -> Path | None:
    """Where ARC-AGI's tools look for a comparison, if all its runs lie in their folder."""
    homes = [
        next((p for p in Path(run.source).absolute().parents if p.name == ARC_FOLDER), None)
        for run in report.runs
    ]
    if not homes[0] or None in homes or any(run.format != ARC_FORMAT for run in report.runs):
        return None
    return Path(short_path(homes[0] / "comparisons")) if homes[0].is_dir() else None


def _readable(catalog: Catalog, references: Sequence[str]) -> tuple[list[Entry], list[Caveat]]:
    resolved = resolve_readable(catalog, references)
    problems = [str(each) for each in resolved if isinstance(each, InputError)]
    readable = [each for each in resolved if isinstance(each, Resolved)]
    if len(readable) < 2:
        raise BenchError(
            f"fewer than two runs remain to compare. {' '.join(f'Skipped {p}.' for p in problems)}"
        )
    warnings = [Caveat("run_skipped", f"skipped {problem}") for problem in problems]
    return [each.entry for each in readable], warnings + [
        caveat for each in readable for caveat in each.caveats
    ]


def _arc_warnings(pair: RunPair) -> Iterator[Caveat]:
    base, new = (run.info for run in pair.runs)
    for each in setting_changes(base, new) if new.format == ARC_FORMAT else ():
        if each.key in _ARC_SETTINGS and None not in (each.base, each.new):
            code, noun = _ARC_SETTINGS[each.key]
            yield Caveat(code, f"the runs used different {noun}: {each.base} and {each.new}")


def _overall(info: RunInfo, totals: Totals | None, metric: str | None) -> float | None:
    """A scorecard's overall score is its own; elsewhere it is the average."""
    if totals and info.format == ARC_FORMAT and len(info.headlines) == 1 and not metric:
        return info.headlines[0].value
    return totals.avg_score if totals else None


def _compared(
    summary: RunSummary, entry: Entry, totals: dict[str, Totals], metric: str | None, *, is_first: bool
) -> ComparedRun:
    config = entry.info.config
    return ComparedRun(
        **msgspec.structs.asdict(summary),
        role="baseline" if is_first else "current",
        harness=str(config.get("harness") or ("unknown" if summary.format == ARC_FORMAT else summary.format)),
        config_hash=str(config["config_hash"]) if "config_hash" in config else None,
        scores={model: _overall(entry.info, total, metric) for model, total in totals.items()},
    )


def _with_rows(pair: RunPair, model: ModelDiff) -> ModelComparison:
    pair.changes(model)
    rows = []
    if model.shared:
        for kind, status in (("paired", "unchanged"), ("added", "new"), ("removed", "missing")):
            found = pair.pairing.scenarios(pair.ids(model), kind)  # type: ignore[arg-type]
            rows += [ScenarioRow(key, was, now, change(was, now), status) for key, _, was, now in found]  # type: ignore[arg-type]
    base, new = (
        _overall(run.info, totals, pair.metric)
        for run, totals in zip(pair.runs, (model.base, model.new), strict=True)
    )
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


def _scale(pairs: Sequence[RunPair], comparisons: Sequence[Comparison]) -> int:
    if pairs[0].metric in ("cost", "duration", "tokens"):
        return 1
    if all(run.info.format == ARC_FORMAT for pair in pairs for run in pair.runs):
        return 100
    models = [model for comparison in comparisons for model in comparison.models]
    scores = [value for model in models for row in model.rows for value in (row.base, row.new)]
    return movement.display_scale(
        [*scores, *(value for model in models for value in (model.base_score, model.new_score))]
    )


def _classify(pair: RunPair, model: ModelComparison, tolerance: float) -> None:
    for row in model.rows:
        if row.status == "unchanged":
            row.status = movement.classify(row.base, row.new, tolerance, lower_is_better=pair.lower_is_better)
    model.rows = movement.in_report_order(model.rows)
    counts = Counter(row.status for row in model.rows)
    model.summary = {status: counts[status] for status in MOVEMENTS}


def _add_sub_scores(pair: RunPair, model: ModelComparison) -> None:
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


def _add_plays(
    catalog: Catalog, entries: Sequence[Entry], summaries: Sequence[RunSummary], model: ModelComparison
) -> Iterator[Caveat]:
    for entry, summary, side in zip(entries, summaries, ("base_play", "new_play"), strict=True):
        if entry.info.format != ARC_FORMAT:
            continue
        plays = {
            row.scenario: msgspec.json.decode(row.fields, type=Play) for row in catalog.load(entry).results
        }
        for row in model.rows:
            setattr(row, side, plays.get(row.scenario))
        lacking = sum(
            not play.level_baseline_actions or -1 in play.level_baseline_actions for play in plays.values()
        )
        if lacking:
            message = f"baseline actions are unavailable for {lacking} of {len(plays)} games in {summary.run}"
            yield Caveat("baseline_actions_unavailable", message)


def _run_by_run(
    runs: Sequence[ComparedRun], comparisons: Sequence[Comparison], one_each: bool
) -> Iterator[RunByRun]:
    for name in (
        [None] if one_each else dict.fromkeys(model.model for each in comparisons for model in each.models)
    ):
        scores = [next(iter(run.scores.values())) if name is None else run.scores.get(name) for run in runs]
        scores = [
            score if run.score == runs[0].score or c.models[0].shared else None
            for score, run, c in zip(scores, runs, [comparisons[0], *comparisons], strict=True)
        ]
        rows = [
            {
                row.scenario: (row.base, row.new)
                for model in each.models
                if name in (None, model.model)
                for row in model.rows
                if row.base is not None and row.new is not None
            }
            for each in comparisons
        ]
        everywhere = sorted(set(rows[0]).intersection(*rows[1:]))
        scenarios = {key: [rows[0][key][0], *(each[key][1] for each in rows)] for key in everywhere}
        yield RunByRun(name, scores, [None, *(change(a, b) for a, b in pairwise(scores))], scenarios)
