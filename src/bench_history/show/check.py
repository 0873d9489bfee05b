"""`bench check` as a document, as CSV and as JUnit."""

from collections import Counter

from msgspec.structs import replace

from bench_history.model.errors import counted, short_suite
from bench_history.model.reports.check import CheckReport
from bench_history.show import diff as render_diff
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

_MARKS = {
    "passed": Toned("pass", "good"),
    "failed": Toned("FAIL", "bad"),
    "undecided": Toned("UNDECIDED", "warning"),
}


def headline(report: CheckReport) -> str:
    counts, total = Counter(each.outcome for each in report.checks), counted(len(report.checks), "check")
    if report.outcome == "failed":
        return Toned(f"Check failed: {counts['failed']:,} of {total} failed.", "bad")
    if report.outcome == "undecided":
        return Toned(f"The check cannot pass: {counts['undecided']:,} of {total} could not be judged.", "bad")
    if skipped := sum(each.code == "no_baseline" for each in report.checks):
        return Toned(f"Check passed, but {skipped:,} of {total} had no base run to go by.", "warning")
    return Toned(f"Check passed: {total}.", "good")


def document(report: CheckReport, why_command: str, *, with_diff: bool) -> list[Block]:
    """`with_diff` folds the whole diff in, for a pull request's readers who cannot run it."""
    base = f"against {words.run_name(report.base)}" if report.base else "with no base"
    rows = [[_MARKS[each.outcome], each.rule, each.message] for each in report.checks]
    blocks: list[Block] = [
        Paragraph(headline(report)),
        Paragraph(f"Suite {short_suite(report.new.suite)}: {words.run_name(report.new)}, {base}"),
        Table(["Outcome", "Rule", "Figures"], rows, "wtt"),
        *words.warnings(report.warnings),
    ]
    if not report.diff:
        return blocks
    failed = {each.model for each in report.checks if each.outcome == "failed"}
    reasons = [
        line
        for model in report.diff.models
        if model.model in failed and model.findings
        for line in (f"{model.label}:", *(Detail(findings.sentence(each)) for each in model.findings[:3]))
    ]
    blocks += [Heading("What stands out", 3), Bullets(reasons)] if reasons else []
    if with_diff:
        return [
            *blocks,
            Fold(
                "The whole diff", render_diff.document(replace(report.diff, warnings=[]), None, why_command)
            ),
        ]
    return (
        [*blocks, Heading("To see why", 3), Verbatim([why_command])] if report.outcome == "failed" else blocks
    )


def csv(report: CheckReport) -> str:
    """Warnings are rows too, since a wrong base changes what every other row means."""
    rows = [[each.rule, each.model, each.outcome, each.code, each.message] for each in report.checks]
    rows += [[None, None, "warning", each.code, each.message] for each in report.warnings]
    return as_csv(["rule", "model", "outcome", "code", "message"], rows)


def as_junit(report: CheckReport) -> str:
    return junit.of_checks(f"bench check {report.new.run}", report.checks, report.warnings)
