"""The one-screen verdict on two runs, and the gate."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from bench_history.analysis import comparability, gate
from bench_history.catalog.entries import is_copy
from bench_history.catalog.references import Resolved, resolve
from bench_history.catalog.run_set import RunSet
from bench_history.catalog.workspace import Workspace
from bench_history.config import Config, DiffSettings
from bench_history.options import DiffOptions, conditions
from bench_history.records import Caveat
from bench_history.reports.diff import Diff
from bench_history.workflows.comparing import Compared, ModelPair, caveats, compare_runs, pair_by_name
from bench_history.workflows.flaky import with_flaky_marked
from bench_history.workflows.project import Project
from bench_history.workflows.selecting import choose_models, require_score, summarise


def diff(project: Project, base: str, new: str, options: DiffOptions) -> Diff:
    def work(workspace: Workspace) -> Diff:
        resolved = resolve(workspace.catalog, [base, new])
        return diff_resolved(workspace, resolved[0], resolved[1], options)

    return project.answer(options, work)


def diff_resolved(workspace: Workspace, base: Resolved, new: Resolved, options: DiffOptions) -> Diff:
    config = workspace.catalog.config
    settings = _settings(config, options)
    runs = RunSet(workspace, [base.entry, new.entry], metric=options.metric, min_delta=options.min_delta)
    require_score(runs, options.score)
    pairs = _model_pairs(runs, options)
    compared = compare_runs(runs, pairs, settings.alpha, shared_only=settings.shared, by=options.by)
    was, now = summarise(runs.entries, runs.infos)
    result = Diff(
        base=was,
        new=now,
        measure=runs.measure.name,
        unit=runs.measure.unit,
        lower_is_better=runs.measure.lower_is_better,
        shared_only=settings.shared,
        alpha=settings.alpha,
        regressed=any(model.regressed for model in compared.models),
        models=compared.models,
        changes=with_flaky_marked(workspace, base.entry, new.entry, compared),
        warnings=[
            *dict.fromkeys(base.caveats + new.caveats),
            *caveats(runs, compared, (was.run, now.run), config),
        ],
    )
    if not (fail_on := conditions(settings.fail_on)):
        return result
    circumstances = gate.Circumstances(
        list(dict.fromkeys((*base.blockers, *new.blockers, *_blockers(runs, compared, base, new)))),
        compared.same_verdicts,
        runs.infos[1].has_verdicts,
        comparability.read_differently(*runs.infos),
    )
    policy = gate.Policy(fail_on, settings.allow_missing, settings.ignore_flaky)
    return replace(result, gate=gate.judge(result, policy, circumstances))


def limited(result: Diff, limit: int | None) -> Diff:
    """At most `limit` changes of each kind; None or 0 keeps them all."""
    if not limit:
        return result
    kept = [
        change for _, kind in groupby(result.changes, lambda c: c.change) for change in list(kind)[:limit]
    ]
    return replace(result, changes=kept, changes_left_out=len(result.changes) - len(kept))


def _settings(config: Config, options: DiffOptions) -> DiffSettings:
    given = {name: getattr(options, name, None) for name in config.diff.__struct_fields__}
    return replace(config.diff, **{name: value for name, value in given.items() if value is not None})


def _model_pairs(runs: RunSet, options: DiffOptions) -> list[ModelPair]:
    if options.base_model is None or options.new_model is None:
        return pair_by_name(runs, options.models)
    base = choose_models([options.base_model], runs.models[0], "--base-model")
    return [(base[0], choose_models([options.new_model], runs.models[1], "--new-model")[0])]


def _blockers(runs: RunSet, compared: Compared, base: Resolved, new: Resolved) -> Iterator[Caveat]:
    was, now = runs.infos
    if all(model.base_model == model.model for model in compared.models):
        if base.entry.identity == new.entry.identity:
            yield Caveat("same_run", f"both sides are the same run, {now.name}, and the same model")
        elif (
            (base.is_alias or new.is_alias)
            and all(model.evidence in ("unchanged", "not_comparable") for model in compared.models)
            and is_copy(base.entry, new.entry)
        ):
            message = (
                f"{base.entry.location} and {new.entry.location} are one run and its copy. "
                "Move the copy out of the run folders, or `bench rm` it"
            )
            yield Caveat("same_run", message)
    if not compared.same_measure:
        yield comparability.score_changed(was, now)
