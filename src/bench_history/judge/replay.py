"""What a gate would have said of each past run, knowing only the runs before it."""

import heapq
from dataclasses import replace

from bench_history.judge import gate
from bench_history.judge.check import Checker
from bench_history.judge.diff import policy_for
from bench_history.model.errors import BenchError, UsageError
from bench_history.model.options import CONDITIONS, DiffOptions, ReplayOptions, values_for
from bench_history.model.records import Caveat
from bench_history.model.reports.history import Alarms, Replay, Replayed
from bench_history.select.bases import base_for
from bench_history.select.catalog import Catalog
from bench_history.select.commits import clean_first
from bench_history.select.entries import Entry, about_order
from bench_history.select.lines import runs_before
from bench_history.select.project import Project
from bench_history.select.references import Resolved
from bench_history.select.selecting import choose_models
from bench_history.select.timeline import timeline
from bench_history.select.workspace import Workspace

DEFAULT_GATE = "unusual"


def replay(project: Project, options: ReplayOptions) -> Replay:
    if options.fail_on == []:
        raise UsageError("--fail-on none leaves nothing to replay")
    return project.answer(options, lambda workspace: _replay(workspace, options))


def _replay(workspace: Workspace, options: ReplayOptions) -> Replay:
    catalog = workspace.catalog
    period, policy = timeline(catalog, options), policy_for(catalog.config, options)
    by_rules = options.fail_on is None and catalog.config.check is not None
    policy = policy._replace(fail_on=[] if by_rules else policy.fail_on or [DEFAULT_GATE])
    # A run that did not finish is never a base, but a gate would have had to judge it.
    unfinished = [each for each in period.left_out if not each.problem]
    entries = list(heapq.merge(period.entries, unfinished[::-1], key=lambda each: each.started_at))
    in_runs = catalog.rows_by_model(entries)
    chosen = choose_models(options.models, set().union(*in_runs)) if options.models else []
    diff_options = DiffOptions(**values_for(DiffOptions, options))
    runs, without_base = [], []
    for entry, own in zip(entries, in_runs, strict=True):
        # A model's history need not start with the suite's.
        models = [name for name in chosen if name in own]
        if chosen and not models:
            continue
        chosen_options = replace(diff_options, models=models)
        base = base_for(catalog, entry) if by_rules else _before(catalog, entry)
        if isinstance(base, Resolved):
            runs.append(
                _judge(
                    Checker(workspace, base, Resolved(entry), chosen_options),
                    chosen_options,
                    policy,
                    by_rules,
                )
            )
        else:
            without_base.append(entry.info.name)
    if not runs:
        raise BenchError(f"there is nothing to replay: no run of the suite {period.suite} has an earlier one")
    conditions = []
    for condition in CONDITIONS:
        outcomes = [run.conditions[condition] for run in runs]
        alarms = outcomes.count("failed")
        conditions.append(Alarms(condition, alarms, outcomes.count("undecided"), alarms / len(runs)))
    return Replay(
        suite=period.suite,
        fail_on=list(policy.fail_on),
        runs=runs,
        without_base=without_base,
        conditions=conditions,
        warnings=[
            *about_order(entries),
            *(Caveat("run_skipped", f"skipped {each.problem}") for each in period.left_out if each.problem),
        ],
    )


def _before(catalog: Catalog, run: Entry) -> Resolved | None:
    earlier = clean_first(each for each in runs_before(catalog, run) if each.is_usable)
    return Resolved(earlier, is_alias=True) if earlier else None


def _judge(checker: Checker, options: DiffOptions, policy: gate.Policy, by_rules: bool) -> Replayed:
    diff, circumstances = checker.diff(options)
    checks = checker.report().checks if by_rules else gate.judge(diff, policy, circumstances).checks
    outcome = gate.worst_outcome(checks)
    telling = [each for each in checks if each.outcome == outcome != "passed"]
    failed = [
        model
        for model in diff.models
        if outcome == "failed" and model.model in {each.model for each in telling}
    ]
    return Replayed(
        diff.new.run,
        diff.base.run,
        diff.new.started_at,
        diff.new.commit,
        diff.new.branch,
        outcome,
        list(dict.fromkeys(each.message for each in telling)),
        next((each for model in failed for each in model.findings if each.delta), None),
        {
            each: gate.judge(diff, policy._replace(fail_on=[each]), circumstances).outcome
            for each in CONDITIONS
        },
    )
