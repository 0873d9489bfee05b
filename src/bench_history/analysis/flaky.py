"""Whether a scenario flickers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bench_history.reports.history import Flaky, Outcome


class Trials(NamedTuple):
    """One scenario in one run."""

    passed: int
    failed: int
    errored: int

    @property
    def outcome(self) -> Outcome:
        if self.passed:
            return "mixed" if self.failed else "pass"
        return "fail" if self.failed else "error"


def assess(model: str, scenario: str, history: Sequence[Trials | None]) -> Flaky | None:
    """None unless it flipped within a run, or flipped and flipped back. An error is no flip."""
    outcomes = [trials and trials.outcome for trials in history]
    settled = [outcome for outcome in outcomes if outcome in ("pass", "fail")]
    between_runs, within_runs = sum(a != b for a, b in pairwise(settled)), outcomes.count("mixed")
    if between_runs < 2 and not within_runs:
        return None
    passed, failed, errored = map(sum, zip(*filter(None, history), strict=True))
    return Flaky(model, scenario, between_runs + within_runs, passed / (passed + failed), errored, outcomes)
