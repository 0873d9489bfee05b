"""From pytest's reports on one attempt at a test, to its rows."""

import json
import re
from typing import Any, NamedTuple

import pytest

from bench_history.model.records import Status
from bench_history.read.secrets import reason

Report = pytest.TestReport | pytest.CollectReport
_BAD = ("fail", "error")


class Outcome(NamedTuple):
    status: Status
    message: str | None = None
    details: str | None = None


class Attempt:
    def __init__(self, node_id: str, *, keeps_text: bool) -> None:
        self._keeps_text = keeps_text
        self.node_id = node_id
        self.is_last = True  # false where pytest-rerunfailures tries again
        self.may_score = False
        self._outcomes: list[Outcome] = []
        self._duration = 0.0
        self._logged: list[dict[str, Any]] = []
        self._model: str | None = None

    def take(self, report: Report) -> None:
        # Taken off, so that no plugin that saves reports writes the texts.
        sent = json.loads(report.__dict__.pop("bench", "{}"))
        self._logged, self._model = sent.get("rows", self._logged), sent.get("model", self._model)
        self.may_score |= sent.get("may_score", False)
        self.is_last &= str(report.outcome) != "rerun"
        if not hasattr(report, "context"):  # a subtest's time is part of its test's
            self._duration += getattr(report, "duration", 0)
        if report.when == "call" or not report.passed:
            outcome = _outcome(report, crashed=sent.get("crashed", False))
            # Any message may quote an answer that was never logged, and so cannot be told from the rest.
            self._outcomes.append(
                outcome if self._keeps_text else Outcome(outcome.status, sent.get("exception"))
            )

    @property
    def outcome(self) -> Outcome:
        """A failure outranks an error in teardown. Subtests report before their test does."""
        bad = (each for status in _BAD for each in self._outcomes if each.status == status)
        return next(bad, self._outcomes[-1] if self._outcomes else Outcome("error", "it was interrupted"))

    def rows(self) -> list[dict[str, Any]]:
        """As keywords of `Recording.add`."""
        outcome, rows = self.outcome, self._logged or [{}]
        # Rows keep verdicts of their own, unless that would hide how the test ended.
        keep_own = outcome.status == "pass" or (
            outcome.status == "fail" and any(_own_status(row) in _BAD for row in rows)
        )
        statuses = [(keep_own and _own_status(row)) or outcome.status for row in rows]
        return [
            self._row(outcome if status == outcome.status else Outcome(status), row)
            for status, row in zip(statuses, rows, strict=True)
        ]

    def _row(self, outcome: Outcome, logged: dict[str, Any]) -> dict[str, Any]:
        group, name = _names(self.node_id)
        defaults = {
            "category": group or None,
            "score": None if outcome.status == "skipped" else float(outcome.status == "pass"),
            "duration": self._duration / max(1, len(self._logged)),
            "error": next(iter(reason((outcome.message or "").strip().partition("\n")[0])), None),
            "explanation": outcome.details,
        }
        key = "::".join(str(each) for each in (group, name, logged.get("scenario")) if each not in (None, ""))
        fixed = {"scenario": key, "model": logged.get("model") or self._model, "status": outcome.status}
        return defaults | logged | fixed


def _own_status(row: dict[str, Any]) -> Any:
    return row.get("status") or ("error" if row.get("error") else None)


def _outcome(report: Report, *, crashed: bool) -> Outcome:
    if report.passed:
        return Outcome("pass")
    # A test that was expected to fail, and did, has still failed.
    if report.skipped and not (hasattr(report, "wasxfail") and report.when == "call"):
        return Outcome("skipped", report.longrepr[2] if isinstance(report.longrepr, tuple) else None)
    details = report.longreprtext
    message = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    status: Status = "fail" if report.when == "call" and not crashed else "error"
    return Outcome(status, message or details.strip().rpartition("\n")[2], details or None)


def _names(node_id: str) -> tuple[str, str]:
    """The classname and name that --junitxml gives, so that the two kinds of run pair."""
    address, bracket, parameters = node_id.partition("[")
    path, *inner = address.split("::")
    *group, name = re.sub(r"\.py$", "", path.replace("/", ".")), *inner
    return ".".join(group), f"{name}{bracket}{parameters}" or "(session)"
