"""The one-screen verdict on two runs, and the gate."""

from collections.abc import Sequence
from itertools import groupby

import msgspec
from msgspec import Struct, field

from bench_history.analysis import gate
from bench_history.catalog import Catalog, Entry
from bench_history.config import CONDITIONS, Config
from bench_history.errors import BenchError, UsageError
from bench_history.readers.base import ReadOptions
from bench_history.records import COMPLETED
from bench_history.references import Resolved, resolve
from bench_history.reports.diff import CHANGE_KINDS, Diff
from bench_history.workflows.flaky import mark_flaky
from bench_history.workflows.pairing import ModelPair, RunPair, check_min_delta, choose_models
from bench_history.workflows.project import Project, summarise


class DiffOptions(Struct, kw_only=True):
    """None leaves a setting to bench.toml."""

    models: Sequence[str] = ()
    base_model: str | None = None
    new_model: str | None = None
    metric: str | None = None
    by: Sequence[str] = ()
    shared: bool | None = None
    min_delta: float | None = None
    alpha: float | None = None
    fail_on: Sequence[str] | None = None
    allow_missing: bool | None = None
    ignore_flaky: bool | None = None
    suite: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)


def diff(project: Project, base: str, new: str, options: DiffOptions) -> Diff:
    check_options(options)
    with project.catalog(options.suite, options.read) as catalog:
        resolved = resolve(catalog, [base, new])
        return diff_resolved(project.config, catalog, resolved[0], resolved[1], options)


def diff_resolved(
    config: Config, catalog: Catalog, base: Resolved, new: Resolved, options: DiffOptions
) -> Diff:
    given = {
        name: value
        for name in config.diff.__struct_fields__
        if (value := getattr(options, name, None)) is not None
    }
    settings = msgspec.structs.replace(config.diff, **given)
    fail_on = _conditions(settings.fail_on)
    require_score(options.read, base.entry, new.entry)
    placed = catalog.together([base.entry, new.entry])
    pair = RunPair(
        placed[0], placed[1], config, metric=options.metric, lower_is_better=options.read.lower_is_better
    )
    models = pair.judge(
        _model_pairs(pair, options),
        alpha=settings.alpha,
        min_delta=options.min_delta,
        shared_only=settings.shared,
    )
    changes = sorted(
        (change for model in models for change in pair.changes(model)),
        key=lambda c: CHANGE_KINDS.index(c.change),
    )
    mark_flaky(catalog, base.entry, models, changes)
    if "category" in options.by:
        for model in (each for each in models if each.shared):
            model.by_category = pair.by_category(model)
    if "metric" in options.by:
        pair.add_metric_slices(models)
    summaries = summarise(base.entry, new.entry)
    result = Diff(
        base=summaries[0],
        new=summaries[1],
        measure=pair.measure,
        lower_is_better=pair.lower_is_better,
        shared_only=settings.shared,
        alpha=settings.alpha,
        regressed=any(model.regressed for model in models),
        models=models,
        changes=changes,
        warnings=[
            *dict.fromkeys(base.caveats + new.caveats),
            *pair.caveats(models, (summaries[0].run, summaries[1].run)),
        ],
    )
    if fail_on:
        result.gate = gate.judge(
            result,
            fail_on,
            _obstacles(result, pair, base, new, fail_on),
            allow_missing=settings.allow_missing,
            ignore_flaky=settings.ignore_flaky,
            has_verdicts=new.entry.info.has_verdicts,
        )
    return result


def limited(result: Diff, limit: int | None) -> Diff:
    """At most `limit` changes of each kind; None or 0 keeps them all."""
    if not limit:
        return result
    kept = [
        change for _, kind in groupby(result.changes, lambda c: c.change) for change in list(kind)[:limit]
    ]
    return msgspec.structs.replace(result, changes=kept, changes_left_out=len(result.changes) - len(kept))


def check_options(options: DiffOptions) -> None:
    if (options.base_model is None) != (options.new_model is None):
        raise UsageError("--base-model and --new-model go together")
    if options.base_model and options.models:
        raise UsageError("--model filters models of one name; leave it out with --base-model and --new-model")
    if options.alpha is not None and not 0 < options.alpha < 1:
        raise UsageError("--alpha must lie between 0 and 1")
    check_min_delta(options.min_delta)
    if not set(options.by) <= {"category", "metric"}:
        raise UsageError("--by takes category or metric")
    _conditions(options.fail_on or ())


def require_score(read: ReadOptions, *entries: Entry) -> None:
    """A stored run keeps the score that it was read with, and --score must not seem to have changed it."""
    for info in (entry.info for entry in entries if entry.stored):
        if read.score and read.score not in (info.score_name, info.read_with.get("--score")):
            raise BenchError(
                f"--score applies when a file is read, and {info.name} is stored with the score "
                f"{info.score_name}. Use --metric {read.score} for a stored sub-score"
            )


def _conditions(given: Sequence[str] | str) -> list[str]:
    words = [
        word.strip().lower()
        for each in ([given] if isinstance(given, str) else given)
        for word in each.split(",")
    ]
    if words == ["none"]:
        return []
    if unknown := [word for word in words if word not in CONDITIONS]:
        raise UsageError(f"--fail-on {unknown[0]!r}: choose from {', '.join(CONDITIONS)}, or none")
    return list(dict.fromkeys(words))


def _model_pairs(pair: RunPair, options: DiffOptions) -> list[ModelPair]:
    if options.base_model is None or options.new_model is None:
        return pair.by_name(options.models)
    base = choose_models([options.base_model], pair.models[0], "--base-model")
    return [(base[0], choose_models([options.new_model], pair.models[1], "--new-model")[0])]


def _obstacles(
    result: Diff, pair: RunPair, base: Resolved, new: Resolved, fail_on: Sequence[str]
) -> list[str]:
    obstacles = list(dict.fromkeys(base.doubts + new.doubts))
    if base.entry.identity == new.entry.identity and all(
        model.base_model == model.model for model in result.models
    ):
        obstacles.append(f"both sides are the same run, {result.new.run}, and the same model")
    if not pair.same_measure:
        obstacles.append(f"the scores are different measures: {result.base.score} and {result.new.score}")
    if "broke" in fail_on and not pair.same_verdicts:
        obstacles.append("only one run has pass and fail verdicts; set pass_threshold in bench.toml")
    if result.new.status != COMPLETED:
        obstacles.append(f"the new run is incomplete: its status is {result.new.status}")
    return obstacles
