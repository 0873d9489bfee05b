"""The long report: a baseline against each later run, scenario by scenario."""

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
from bench_history.records import ARC_FORMAT, Caveat
from bench_history.references import Resolved, resolve_readable
from bench_history.reports.compare import (
    ComparedRun,
    CompareReport,
    Comparison,
    RunByRun,
)
from bench_history.reports.figures import Totals
from bench_history.reports.runs import RunSummary
from bench_history.store.scores import USAGE_METRICS
from bench_history.workflows import compare_rows
from bench_history.workflows.diff import require_score
from bench_history.workflows.pairing import RunPair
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
    with project.catalog(options.suite, options.read) as catalog:
        entries, warnings = _readable(catalog, references)
        require_score(options.read, *entries)
        summaries, (baseline, *later) = summarise(*entries), catalog.together(entries)
        direction = options.read.lower_is_better
        pairs = [
            RunPair(baseline, each, project.config, metric=options.metric, lower_is_better=direction)
            for each in later
        ]
        comparisons = []
        for pair, summary in zip(pairs, summaries[1:], strict=True):
            comparison, caveats = _comparison(
                pair, summaries[0], summary, options.models, project.config.diff.alpha
            )
            comparisons.append(comparison)
            warnings += [
                Caveat(c.code, f"{summary.run}: {c.message}") if len(pairs) > 1 else c for c in caveats
            ]
        scale = _scale(pairs, comparisons)
        if not 0 <= options.tolerance <= (100 if scale == 100 else 1e100):
            raise UsageError(
                "--tolerance must be from 0 to 100 points, or 0 or more in a measure's own units"
            )
        for pair, comparison in zip(pairs, comparisons, strict=True):
            for model in comparison.models:
                compare_rows.classify(pair, model, options.tolerance / scale)
                compare_rows.add_sub_scores(pair, model)
                warnings += compare_rows.add_plays(pair, model, (comparison.base.run, comparison.new.run))
    totals = [pairs[0].totals[0], *(pair.totals[1] for pair in pairs)]
    runs = [
        _compared(*each, options.metric, is_first=index == 0)
        for index, each in enumerate(zip(summaries, entries, totals, strict=True))
    ]
    return CompareReport(
        measure=pairs[0].measure,
        lower_is_better=pairs[0].lower_is_better,
        scale=scale,
        tolerance=options.tolerance,
        warnings=list(dict.fromkeys(warnings)),
        runs=runs,
        comparisons=comparisons,
        trend=list(_run_by_run(runs, pairs, comparisons)) if len(runs) > 2 else [],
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


def _comparison(
    pair: RunPair, base: RunSummary, new: RunSummary, only: Sequence[str], alpha: float
) -> tuple[Comparison, list[Caveat]]:
    """Runs that hold one model each are paired whatever the models' names."""
    model_pairs, names = pair.by_name(only), None
    if len(pair.models[0]) == len(pair.models[1]) == 1:
        names = (min(pair.models[0]), min(pair.models[1]))
        model_pairs = [names]
    models = pair.judge(model_pairs, alpha=alpha, min_delta=None)
    config = movement.config_changes(pair.runs[0].info, pair.runs[1].info, names)
    comparison = Comparison(base, new, [compare_rows.with_rows(pair, model) for model in models], config)
    return comparison, [*_arc_warnings(pair), *pair.caveats(models, (base.run, new.run))]


def _arc_warnings(pair: RunPair) -> Iterator[Caveat]:
    base, new = (run.info for run in pair.runs)
    for each in setting_changes(base, new) if new.format == ARC_FORMAT else ():
        if each.key in _ARC_SETTINGS and None not in (each.base, each.new):
            code, noun = _ARC_SETTINGS[each.key]
            yield Caveat(code, f"the runs used different {noun}: {each.base} and {each.new}")


def _compared(
    summary: RunSummary, entry: Entry, totals: dict[str, Totals], metric: str | None, *, is_first: bool
) -> ComparedRun:
    config = entry.info.config
    return ComparedRun(
        **msgspec.structs.asdict(summary),
        role="baseline" if is_first else "current",
        harness=str(config.get("harness") or ("unknown" if summary.format == ARC_FORMAT else summary.format)),
        config_hash=str(config["config_hash"]) if "config_hash" in config else None,
        scores={
            model: compare_rows.overall_score(entry.info, total, metric) for model, total in totals.items()
        },
    )


def _scale(pairs: Sequence[RunPair], comparisons: Sequence[Comparison]) -> int:
    if pairs[0].metric in USAGE_METRICS:
        return 1
    if all(run.info.format == ARC_FORMAT for pair in pairs for run in pair.runs):
        return 100
    models = [model for comparison in comparisons for model in comparison.models]
    scores = [value for model in models for row in model.rows for value in (row.base, row.new)]
    return movement.display_scale(
        [*scores, *(value for model in models for value in (model.base_score, model.new_score))]
    )


def _run_by_run(
    runs: Sequence[ComparedRun], pairs: Sequence[RunPair], comparisons: Sequence[Comparison]
) -> Iterator[RunByRun]:
    one_each = all(len(run.scores) == 1 for run in runs)
    comparable = [True, *(pair.same_measure for pair in pairs)]
    for name in [None] if one_each else dict.fromkeys(m.model for each in comparisons for m in each.models):
        scores = [
            run.scores.get(name or min(run.scores)) if fits else None
            for run, fits in zip(runs, comparable, strict=True)
        ]
        paired = [
            {
                row.scenario: (row.base, row.new)
                for model in each.models
                for row in model.rows
                if name in (None, model.model) and row.base is not None and row.new is not None
            }
            for each in comparisons
        ]
        everywhere = sorted(set(paired[0]).intersection(*paired[1:]))
        scenarios = {key: [paired[0][key][0], *(each[key][1] for each in paired)] for key in everywhere}
        yield RunByRun(name, scores, [None, *(change(a, b) for a, b in pairwise(scores))], scenarios)
