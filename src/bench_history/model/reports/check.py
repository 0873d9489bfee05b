"""What `bench check` answers."""

from msgspec import Struct

from bench_history.model.records import Caveat
from bench_history.model.reports import FORMAT_VERSION
from bench_history.model.reports.diff import Check, Diff, GateOutcome
from bench_history.model.reports.runs import RunSummary


class CheckReport(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    outcome: GateOutcome
    base: RunSummary | None
    new: RunSummary
    checks: list[Check]
    warnings: list[Caveat]
    diff: Diff | None  # of the whole runs, on their score
