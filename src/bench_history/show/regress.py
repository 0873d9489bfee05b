"""`bench regress` as lines for a log, as the body of an issue, and as CSV."""

from collections.abc import Iterator

from bench_history.model.errors import counted
from bench_history.model.reports.regress import Finding, RegressReport, Verdict
from bench_history.show.data import as_csv
from bench_history.show.document import Block, Bullets, Fold, Heading, Paragraph, Table, Toned, Verbatim


def log(report: RegressReport) -> list[Block]:
    return [Verbatim([line for verdict in report.verdicts for line in _lines(verdict)])]


def issue_body(report: RegressReport) -> list[Block]:
    blocks: list[Block] = [Heading(total(report))]
    if report.obstacle:
        blocks.append(Paragraph(report.obstacle))
    if rows := [
        [_short(f.commit), f.kind, f.metric, f.before, f.after, _short(f.against)] for f in report.findings
    ]:
        blocks.append(Table(["Commit", "Kind", "Metric", "Before", "After", "Against"], rows, "wwtttw"))
    return [*blocks, Fold("Every commit", [Bullets([_summary(verdict) for verdict in report.verdicts])])]


def csv(report: RegressReport) -> str:
    names = Finding.__struct_fields__
    return as_csv(names, ([getattr(finding, name) for name in names] for finding in report.findings))


def total(report: RegressReport) -> str:
    judged = sum(verdict.status == "judged" for verdict in report.verdicts)
    return f"{report.regressions} regression(s); {judged} of {counted(len(report.verdicts), 'line')} judged"


def _lines(verdict: Verdict) -> Iterator[str]:
    yield Toned(_summary(verdict), "bad") if verdict.findings else _summary(verdict)
    for each in verdict.findings:
        yield f"  {each.kind}: {each.metric} {each.after} against {each.before} at {_short(each.against)}"


def _summary(verdict: Verdict) -> str:
    commit = _short(verdict.commit)
    if verdict.status == "error":
        return f"{commit} not judged: {verdict.error}"
    if verdict.status == "already_recorded":
        return f"{commit} already recorded, not judged again"
    if verdict.against is None:
        return (
            f"{commit} has no earlier line to compare with, cost not judged (no line before it): "
            "no regression"
        )
    cost = f", cost against {_short(verdict.cost_against)}" if verdict.cost_against else ""
    if verdict.cost_not_judged:
        cost = f", cost not judged ({verdict.cost_not_judged})"
    elif verdict.costs_left_out:
        cost += f" ({'; '.join(verdict.costs_left_out)}, so not judged)"
    outcome = f"{len(verdict.findings)} regression(s)" if verdict.findings else "no regression"
    return f"{commit} against {_short(verdict.against)}{cost}: {outcome}"


def _short(commit: str) -> str:
    return commit[:12]
