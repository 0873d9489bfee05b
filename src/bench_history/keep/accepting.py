"""`bench accept`: write what `bench check` fails on into bench.toml, where it is reviewed with the change."""

import json
import os

from msgspec.structs import replace

from bench_history.judge.check import check
from bench_history.model.config import CONFIG_NAME, as_toml
from bench_history.model.errors import BenchError, UsageError
from bench_history.model.options import AcceptOptions, CheckOptions, values_for
from bench_history.model.records import storable
from bench_history.model.redaction.text import redact_text
from bench_history.model.reports.check import AcceptReport, CheckReport
from bench_history.select.project import Project


def accept(project: Project, run: str | None, options: AcceptOptions) -> AcceptReport:
    if not (reason := redact_text(storable((options.reason or "").strip()))):
        raise UsageError('say why, as in --reason "A cheaper model"')
    report = check(project, run, CheckOptions(**values_for(CheckOptions, options)))
    accepted = [replace(each, reason=reason) for suite in report.suites for each in suite.accept]
    if not accepted:
        _refuse_subsets(report)
    path = project.root / CONFIG_NAME
    if accepted:
        before = path.read_bytes() if path.exists() else b""
        text = "\n" * bool(before) * (1 if before.endswith((b"\n", b"\n\0")) else 2) + as_toml(accepted)
        encoding = json.detect_encoding(before)
        # What is added has no byte order mark of its own, and the file's line endings.
        plain = {"utf-8-sig": "utf-8", "utf-16": "utf-16-be" if before[:1] == b"\xfe" else "utf-16-le"}
        with path.open("ab") as file:
            ending = "\r\n" if "\r\n" in before.decode(encoding) else "\n"
            file.write(text.replace("\n", ending).encode(plain.get(encoding, encoding)))
    covered = {(each.suite, each.model) for each in accepted}
    unsettled = [
        each
        for each in report.checks
        if each.outcome != "passed"
        and ((each.suite, each.model) not in covered or each.code in ("min", "max", "must_pass"))
    ]
    return AcceptReport(accepted=accepted, file=os.path.relpath(path), unsettled=unsettled)


def _refuse_subsets(report: CheckReport) -> None:
    """Where a subset fails, or stands in front of an open regression, there is something to accept."""
    for suite in report.suites:
        still_open = [each.message for each in suite.warnings if each.code == "already_open"]
        if suite.new and suite.new.subset and (still_open or suite.outcome == "failed"):
            advice = ". ".join(still_open) or "Accept a full run that shows the drop"
            raise BenchError(f"{suite.new.run}: a subset cannot be accepted. {advice}")
