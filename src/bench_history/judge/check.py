"""`bench check`: every suite's run under the team's rules, with one outcome."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace as with_options

from msgspec.structs import replace

from bench_history.judge import gate
from bench_history.judge.checking import RunCheck
from bench_history.judge.diff import diff_of
from bench_history.judge.rules import Rule, rules_in
from bench_history.model.config import CheckSettings
from bench_history.model.doubts import Doubt
from bench_history.model.errors import NoMatchError, UsageError, listed, short_suite
from bench_history.model.options import CheckOptions, DiffOptions, ReadFlags, ShowOptions, values_for
from bench_history.model.reports.check import CheckReport, SuiteCheck, Suspect
from bench_history.model.reports.diff import Check
from bench_history.select.bases import resolve_pair
from bench_history.select.keys import matches
from bench_history.select.project import Project
from bench_history.select.references import Resolved, resolve
from bench_history.select.suites import runs_to_check
from bench_history.select.workspace import Workspace

# What the checks about a whole suite give as their rule.
_HAS_A_RUN = Rule("has a run", "")


def check(project: Project, new: str | None, options: CheckOptions) -> CheckReport:
    if len(options.suite) > 1 and (new or options.base):
        raise UsageError("NEW and --base name runs of one suite, so they cannot go with several of --suite")
    options = with_options(options, suite=list(map(project.whole_suite, options.suite)))
    reading = ShowOptions(
        **values_for(ReadFlags, options), suite=options.suite[0] if len(options.suite) == 1 else None
    )
    return project.answer(reading, lambda workspace: _check(workspace, new, options))


def _check(workspace: Workspace, new: str | None, options: CheckOptions) -> CheckReport:
    catalog = workspace.catalog
    settings = catalog.config.check or CheckSettings()
    allowed, base = {*settings.allow, *options.allow}, None
    found: Mapping[str, Resolved | Doubt]
    if options.base is not None:
        base, named = resolve_pair(catalog, options.base, new or "latest", by_name=True)
        found = {named.entry.info.suite: named}
    elif new is not None:
        named = resolve(catalog, [new], judged=True)[0]
        found = {named.entry.info.suite: named}
    else:
        found = runs_to_check(catalog, options.suite or settings.suites, allowed)
    runs = {suite: each for suite, each in found.items() if isinstance(each, Resolved)}
    # Bonferroni's correction, so that ten suites raise no more false alarms than one.
    alpha = catalog.config.diff.alpha / max(len(runs), 1)
    diff_options = DiffOptions(**values_for(DiffOptions, options, suite=None, alpha=alpha))
    checkers = {
        suite: RunCheck(workspace, run, diff_options, base, options.if_no_baseline)
        for suite, run in runs.items()
    }
    judged = _apply(rules_in(settings), checkers, catalog.suites)
    absent = {
        suite: replace(each, blocks=False) if each.code in allowed else each
        for suite, each in found.items()
        if isinstance(each, Doubt)
    }
    suites = [_of_suite(suite, checkers[suite], judged[suite]) for suite in runs]
    suites += [_without_run(suite, doubt) for suite, doubt in absent.items() if doubt.blocks]
    outcome = gate.worst_outcome(each.outcome for each in suites)
    worst = next((each for each in suites if each.outcome == outcome), None)
    warnings = [
        replace(doubt, message=f"{short_suite(each.suite)}: {doubt.message}")
        if len(suites) > 1 and each.new
        else doubt
        for each in suites
        for doubt in each.warnings
    ]
    return CheckReport(
        outcome=outcome,
        base=worst.base if worst else None,
        new=worst.new if worst else None,
        checks=[check for each in suites for check in each.checks],
        warnings=[*warnings, *(each for each in absent.values() if not each.blocks)],
        diff=worst.diff if worst else None,
        suites=suites,
    )


def _apply(
    rules: Sequence[Rule], checkers: Mapping[str, RunCheck], known_suites: Callable[[], Set[str]]
) -> dict[str, list[tuple[Rule, gate.Judged]]]:
    """By suite. A rule that names no suite is for those that have what it is about."""
    judged: dict[str, list[tuple[Rule, gate.Judged]]] = {suite: [] for suite in checkers}
    for rule in rules:
        unmatched: dict[str, str] = {}
        suites = [each for each in checkers if matches(each, rule.scope.suites or ["*"])]
        for suite in suites:
            try:
                judged[suite].append((rule, checkers[suite].apply(rule)))
            except NoMatchError as error:
                unmatched[suite] = str(error).replace("--metric", "metric", 1)
        if not rule.scope.suites and len(unmatched) < len(suites):
            unmatched.clear()
        for glob in rule.scope.suites if checkers else ():
            if not any(matches(each, [glob]) for each in (*checkers, *known_suites())):
                unmatched[min(checkers)] = (
                    f"no suite matches {glob!r}. The suites are {listed(sorted(known_suites()))}"
                )
        for suite, message in unmatched.items():
            judged[suite] += _no_match(rule, message, checkers[suite])
    for suite in (each for each in checkers if not judged[each]):
        judged[suite] += _no_match(
            _HAS_A_RUN, "no rule is about this suite, and default_rule is false", checkers[suite]
        )
    return judged


def _no_match(rule: Rule, message: str, checker: RunCheck) -> list[tuple[Rule, gate.Judged]]:
    doubt = Doubt("no_match", message)
    return (
        []
        if doubt.code in checker.comparison.allowed
        else [(rule, gate.Judged([gate.unjudged(rule, doubt)], [doubt]))]
    )


def _of_suite(suite: str, checker: RunCheck, judged: Sequence[tuple[Rule, gate.Judged]]) -> SuiteCheck:
    comparison = checker.comparison
    checks = [replace(check, suite=suite) for _, each in judged for check in each.checks]
    failed = [(rule, check) for rule, each in judged for check in each.checks if check.outcome == "failed"]
    return SuiteCheck(
        suite=suite,
        outcome=gate.worst_outcome(each.outcome for each in checks),
        base=comparison.summaries[0] if checker.base else None,
        new=comparison.summaries[-1],
        checks=list(dict.fromkeys(checks)),
        warnings=gate.as_warnings(checker.doubts, (doubt for _, each in judged for doubt in each.blocking)),
        diff=diff_of(comparison) if checker.base else None,
        suspect=_suspect(checker, *failed[0]) if failed and checker.base else None,
    )


def _suspect(checker: RunCheck, rule: Rule, check: Check) -> Suspect:
    base, new = checker.comparison_for(rule, check.model).summaries
    return Suspect.of(base, new, rule.scope.metric)


def _without_run(suite: str, doubt: Doubt) -> SuiteCheck:
    check = replace(gate.unjudged(_HAS_A_RUN, doubt), suite=suite)
    return SuiteCheck(suite=suite, outcome="undecided", checks=[check], warnings=[doubt.blocking()])
