"""The one-screen verdict on two runs, and the gate."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from bench_history.judge import comparability, gate
from bench_history.judge.comparing import Compared, caveats, compare_runs, model_pairs
from bench_history.judge.explaining import exchanges, missing_texts, without_quoted_texts
from bench_history.judge.flaky import with_flaky_marked
from bench_history.judge.window import with_baselines
from bench_history.model.config import Config, DiffSettings
from bench_history.model.options import DiffOptions, GateOptions, conditions
from bench_history.model.records import Caveat
from bench_history.model.reports.diff import CHANGE_KINDS, Change, Diff, ModelDiff
from bench_history.select.bases import resolve_pair
from bench_history.select.entries import Entry, has_same_path, is_copy
from bench_history.select.project import Project
from bench_history.select.references import Resolved
from bench_history.select.run_set import RunSet
from bench_history.select.selecting import require_score, summarise
from bench_history.select.workspace import Workspace


def diff(project: Project, base: str, new: str, options: DiffOptions) -> Diff:
    def work(workspace: Workspace) -> Diff:
        resolved = resolve_pair(workspace.catalog, base, new, by_name=not options.base_model)
        return diff_resolved(workspace, resolved[0], resolved[1], options)

    return project.answer(options, work)


def diff_resolved(workspace: Workspace, base: Resolved, new: Resolved, options: DiffOptions) -> Diff:
    result, circumstances = ungated(workspace, base, new, options)
    policy = policy_for(workspace.catalog.config, options)
    return replace(result, gate=gate.judge(result, policy, circumstances)) if policy.fail_on else result


def ungated(
    workspace: Workspace, base: Resolved, new: Resolved, options: DiffOptions
) -> tuple[Diff, gate.Circumstances]:
    """The diff, which no gate changes, and what any gate needs to know beside it."""
    runs = RunSet(workspace, [base.entry, new.entry], metric=options.metric, min_delta=options.min_delta)
    return diff_of(workspace, runs, base, new, options)


def diff_of(
    workspace: Workspace,
    runs: RunSet,
    base: Resolved,
    new: Resolved,
    options: DiffOptions,
    *,
    phrases: bool = False,
) -> tuple[Diff, gate.Circumstances]:
    settings = _settings(workspace.catalog.config, options)
    runs.narrow(options.scenarios, options.categories)
    require_score(runs, options.score)
    compared = compare_runs(
        runs,
        model_pairs(runs, options),
        settings.alpha,
        shared_only=settings.shared,
        by=options.by,
        phrases=phrases,
    )
    compared = with_baselines(workspace, runs, compared, settings.alpha, settings.baseline_runs)
    changes = with_flaky_marked(workspace, runs, compared)
    was, now = summarise(runs.entries, runs.infos)
    warnings = [*dict.fromkeys(base.caveats + new.caveats), *caveats(runs, compared, (was.run, now.run))]
    warnings += comparability.about_baselines(compared.models)
    if (base.is_alias or new.is_alias) and _may_be_copy(base.entry, new.entry):
        message = f"{was.run} and {now.run} have the same bytes, and one has no date. Is it a copy?"
        warnings.append(Caveat("possible_copy", message))
    if options.outputs:
        changes = _with_texts(runs, compared.models, changes)
        warnings += missing_texts(runs, (was.run, now.run))
    elif not phrases:
        shown = [
            without_quoted_texts(runs, m, [c for c in changes if c.model == m.model]) for m in compared.models
        ]
        compared = compared._replace(models=[model for model, _ in shown])
        changes = sorted((c for _, own in shown for c in own), key=lambda c: CHANGE_KINDS.index(c.change))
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
        changes=changes,
        warnings=warnings,
    )
    return result, gate.Circumstances(
        list(dict.fromkeys((*base.blockers, *new.blockers, *_blockers(runs, compared, base, new)))),
        compared.same_verdicts,
        runs.infos[1].has_verdicts,
        comparability.read_differently(*runs.infos),
    )


def policy_for(config: Config, options: GateOptions) -> gate.Policy:
    settings = _settings(config, options)
    return gate.Policy(conditions(settings.fail_on), settings.allow_missing, settings.ignore_flaky)


def limited(result: Diff, limit: int | None) -> Diff:
    """At most `limit` changes of each kind; None or 0 keeps them all."""
    if not limit:
        return result
    kept = [
        change for _, kind in groupby(result.changes, lambda c: c.change) for change in list(kind)[:limit]
    ]
    return replace(result, changes=kept, changes_left_out=len(result.changes) - len(kept))


def _may_be_copy(one: Entry, other: Entry) -> bool:
    is_undated = one.info.dated_by_file or other.info.dated_by_file
    return is_undated and one.content_hash == other.content_hash and not has_same_path(one, other)


def _with_texts(runs: RunSet, models: Sequence[ModelDiff], changes: Sequence[Change]) -> list[Change]:
    keys: dict[str, set[str]] = {}
    for each in changes:
        keys.setdefault(each.model, set()).add(each.scenario)
    texts = {
        model.model: exchanges(runs, model, keys[model.model]) for model in models if model.model in keys
    }
    return [replace(each, texts=texts[each.model][each.scenario]) for each in changes]


def _settings(config: Config, options: GateOptions) -> DiffSettings:
    given = {name: getattr(options, name, None) for name in config.diff.__struct_fields__}
    return replace(config.diff, **{name: value for name, value in given.items() if value is not None})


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
                "Move the copy out of the run folders, or drop its stored rows with `bench rm`"
            )
            yield Caveat("same_run", message)
    if runs.measure.kind == "score":
        yield from comparability.unexplained(was) + comparability.unexplained(now)
    if not compared.same_measure:
        yield comparability.score_changed(was, now)
