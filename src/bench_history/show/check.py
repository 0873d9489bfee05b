"""`bench check` as a document, as CSV and as JUnit."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from bench_history.model.config import Accepted, as_toml
from bench_history.model.errors import counted, short_suite
from bench_history.model.reports.check import AcceptReport, CheckReport, SuiteCheck, Suspect
from bench_history.model.reports.diff import Check
from bench_history.show import diff as show_diff
from bench_history.show import findings, junit, words
from bench_history.show.data import as_csv
from bench_history.show.document import (
    Block,
    Bullets,
    Detail,
    Fold,
    Heading,
    Paragraph,
    Table,
    Toned,
    Verbatim,
)

_MOST_PASSES_LISTED = 4
_MARKS = {
    "failed": Toned("FAIL", "bad"),
    "undecided": Toned("UNDECIDED", "warning"),
    "passed": Toned("pass", "good"),
}


def headline(report: CheckReport) -> str:
    counts, total = Counter(each.outcome for each in report.checks), counted(len(report.checks), "check")
    if report.outcome == "failed":
        return Toned(f"Check failed: {counts['failed']:,} of {total} failed.", "bad")
    if report.outcome == "undecided":
        return Toned(f"The check cannot pass: {counts['undecided']:,} of {total} could not be judged.", "bad")
    if skipped := sum(each.code == "no_baseline" for each in report.checks):
        return Toned(f"Check passed, but {skipped:,} of {total} had no earlier run to go by.", "warning")
    return Toned(f"Check passed: {total}.", "good")


def document(report: CheckReport, why_command: Callable[[Suspect], str], *, with_diff: bool) -> list[Block]:
    """`with_diff` folds each whole diff in, for a pull request's readers who cannot run it."""
    blocks: list[Block] = [Paragraph(headline(report))]
    if len(report.suites) > 1:
        rows = [[_MARKS[each.outcome], short_suite(each.suite), _runs(each)] for each in report.suites]
        blocks.append(Table(["Outcome", "Suite", "Run"], rows, "wtt"))
    blocks += words.warnings(each for each in report.warnings if each.code == "suite_not_run")
    worst_first = sorted(report.suites, key=lambda each: list(_MARKS).index(each.outcome))
    blocks += [block for each in worst_first for block in _suite(each, why_command)]
    for each in worst_first if with_diff else ():
        if each.diff:
            command = why_command(each.suspect or Suspect.of(each.diff.base, each.diff.new))
            title = "The whole diff" + f" of {short_suite(each.suite)}" * (len(report.suites) > 1)
            blocks.append(Fold(title, show_diff.document(replace(each.diff, warnings=[]), None, command)))
    return blocks


def _runs(suite: SuiteCheck) -> str:
    if not suite.new:
        return "no run to judge"
    base = f"against {words.run_name(suite.base)}" if suite.base else "with no base"
    return f"{words.run_name(suite.new)}, {base}"


def _suite(suite: SuiteCheck, why_command: Callable[[Suspect], str]) -> Iterator[Block]:
    yield Paragraph(f"Suite {short_suite(suite.suite)}: {_runs(suite)}")
    yield Table(["Outcome", "Rule", "Figures"], list(_rows(suite.checks)), "wtt")
    said = {each.message for each in suite.checks}
    if lines := [
        f"{each.model}: {words.regression(each)}." for each in suite.regressions if len(each.runs) > 1
    ]:
        yield Bullets([Toned(each, "bad") for each in dict.fromkeys(lines)])
    yield from words.obstacles(each for each in suite.warnings if each.message not in said)
    yield from words.warnings(each for each in suite.warnings if not each.blocks)
    failed = {each.model for each in suite.checks if each.outcome == "failed"}
    causes: list[str] = []
    for model in suite.diff.models if suite.diff else ():
        # The rules judge shared scenarios, so added and removed ones explain no failure.
        own = [each for each in model.findings if each.kind != "scenario_set" and model.model in failed]
        causes += [f"{model.label}:", *(Detail(findings.sentence(each)) for each in own[:3])] if own else []
    yield from (Heading("What stands out", 3), Bullets(causes)) if causes else ()
    yield from (Heading("To see why", 3), Verbatim([why_command(suite.suspect)])) if suite.suspect else ()
    if suite.accept:
        block = as_toml([replace(each, reason="WHY") for each in suite.accept]).splitlines()
        advice = 'Run `bench accept --reason "WHY"`, or add this to bench.toml, and commit that.'
        yield Fold("If this is intended", [Paragraph(advice), Verbatim(block)])


def accepted(report: AcceptReport) -> list[Block]:
    lines = [
        f"Accepted for {each.model} in {short_suite(each.suite)}: {_drop(each)}" for each in report.accepted
    ]
    lines.append(
        f"Added to {report.file}; commit it."
        if lines
        else "There is nothing to accept, so nothing was written."
    )
    lines += [f"No acceptance settles `{each.rule}`: {each.message}" for each in report.unsettled]
    return [Bullets(lines)]


def _drop(each: Accepted) -> str:
    if each.model_removed:
        return "the model is gone"
    parts = (
        []
        if each.before is None
        else [f"{each.figure} from {words.number(each.before)} to {words.number(each.after)}"]
    )
    for scenarios, word in ((each.failing, "failing"), (each.missing, "missing")):
        count = scenarios if isinstance(scenarios, int) else len(scenarios)
        parts += [f"{counted(count, 'scenario')} {word}"] * bool(count)
    return ", ".join(parts)


def _rows(checks: Sequence[Check]) -> Iterator[list[str]]:
    """Where many models pass a rule, they share a line."""
    for rule, group in groupby(checks, lambda each: each.rule):
        own = list(group)
        passes = [each for each in own if each.outcome == "passed"]
        is_folded = len(passes) > _MOST_PASSES_LISTED
        shown = (each for each in own if not is_folded or each.outcome != "passed")
        yield from ([_MARKS[each.outcome], rule, each.message] for each in shown)
        if is_folded:
            yield [_MARKS["passed"], rule, counted(len({each.model for each in passes}), "model")]


def csv(report: CheckReport) -> str:
    """Warnings are rows too, since a wrong base changes what every other row means."""
    rows = [
        [each.rule, each.model, each.outcome, each.code, each.message, each.suite] for each in report.checks
    ]
    rows += [[None, None, "warning", each.code, each.message, None] for each in report.warnings]
    return as_csv(["rule", "model", "outcome", "code", "message", "suite"], rows)


def as_junit(report: CheckReport) -> str:
    name = f"bench check {' '.join(each.new.run if each.new else each.suite for each in report.suites)}"
    return junit.junit(
        name, report.checks, report.warnings, [each.diff for each in report.suites if each.diff]
    )
