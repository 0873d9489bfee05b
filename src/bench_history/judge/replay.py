"""What a gate would have said of each past run, knowing only the runs before it."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

from bench_history.judge import gate
from bench_history.judge.checking import RunCheck
from bench_history.judge.diff import diff_of
from bench_history.judge.rules import DEFAULT_RULE, Rule, rules_for, rules_in
from bench_history.model.doubts import Doubt
from bench_history.model.errors import BenchError, NoMatchError, UsageError
from bench_history.model.options import CONDITIONS, DiffOptions, ReplayOptions, conditions, values_for
from bench_history.model.reports.diff import Check, GateOutcome
from bench_history.model.reports.history import Alarms, Replay, Replayed
from bench_history.select.entries import about_order
from bench_history.select.keys import matches
from bench_history.select.project import Project
from bench_history.select.references import Resolved
from bench_history.select.selecting import choose_models
from bench_history.select.timeline import timeline
from bench_history.select.workspace import Workspace


def replay(project: Project, options: ReplayOptions) -> Replay:
    if options.fail_on == []:
        raise UsageError("--fail-on none leaves nothing to replay")
    return project.answer(options, lambda workspace: _replay(workspace, options))


def _replay(workspace: Workspace, options: ReplayOptions) -> Replay:
    catalog = workspace.catalog
    period = timeline(catalog, options, every_branch=True)
    by_rules = options.fail_on is None and catalog.config.check is not None
    fail_on = (
        [] if by_rules else conditions(options.fail_on or catalog.config.diff.fail_on or DEFAULT_RULE.test)
    )
    rules = rules_in(catalog.config.check) if by_rules and catalog.config.check else rules_for(fail_on)
    rules = [each for each in rules if matches(period.suite, each.scope.suites or ["*"])]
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
        checker = RunCheck(workspace, Resolved(entry), replace(diff_options, models=models))
        if checker.base:
            runs.append(_replayed(checker, rules))
        else:
            without_base.append(entry.info.name)
    if not runs:
        raise BenchError(f"there is nothing to replay: no run of the suite {period.suite} has an earlier one")
    alarms_by_condition = []
    for condition in CONDITIONS:
        outcomes = [run.conditions[condition] for run in runs]
        alarms = outcomes.count("failed")
        alarms_by_condition.append(Alarms(condition, alarms, outcomes.count("undecided"), alarms / len(runs)))
    return Replay(
        suite=period.suite,
        fail_on=fail_on,
        runs=runs,
        without_base=without_base,
        conditions=alarms_by_condition,
        warnings=[
            *about_order(entries),
            *(Doubt("run_skipped", f"skipped {each.problem}") for each in period.left_out if each.problem),
        ],
    )


def _replayed(checker: RunCheck, rules: Sequence[Rule]) -> Replayed:
    def checks_of(rule: Rule) -> list[Check]:
        try:
            return checker.apply(rule).checks
        except NoMatchError as error:
            return [gate.unjudged(rule, Doubt("no_match", str(error)))]

    def outcome_of(checks: Sequence[Check]) -> GateOutcome:
        return gate.worst_outcome(each.outcome for each in checks)

    comparison, checks = checker.comparison, [check for rule in rules for check in checks_of(rule)]
    (base, new), outcome = comparison.summaries, outcome_of(checks)
    telling = [each for each in checks if each.outcome == outcome != "passed"]
    failed = {each.model for each in telling if outcome == "failed"}
    findings = (
        (each for model in diff_of(comparison).models if model.model in failed for each in model.findings)
        if failed
        else ()
    )
    return Replayed(
        run=new.run,
        base=base.run,
        started_at=new.started_at,
        commit=new.commit,
        branch=new.branch,
        outcome=outcome,
        verdicts=comparison.verdicts,
        reasons=list(dict.fromkeys(each.message for each in telling)),
        finding=next((each for each in findings if each.delta), None),
        conditions={each.test: outcome_of(checks_of(each)) for each in rules_for(CONDITIONS)},
    )
