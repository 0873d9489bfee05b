"""What `bench regress` answers."""

from typing import Literal

from msgspec import Struct, field

from bench_history.model.reports import FORMAT_VERSION


class Finding(Struct):
    kind: Literal["correctness", "cost"]
    commit: str
    against: str
    metric: str
    before: str
    after: str


class Verdict(Struct, kw_only=True):
    commit: str
    status: Literal["judged", "first", "already_recorded", "error"]
    error: str | None = None
    against: str | None = None
    cost_against: str | None = None
    cost_not_judged: str | None = None  # why
    findings: list[Finding] = field(default_factory=list)
    costs_left_out: list[str] = field(default_factory=list)  # why, where only some were not judged
    progress: list[str] = field(default_factory=list)


class RegressReport(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    regressed: bool
    regressions: int
    verdicts: list[Verdict]
    obstacle: str | None = None  # why nothing could be judged

    @property
    def findings(self) -> list[Finding]:
        return [finding for verdict in self.verdicts for finding in verdict.findings]
