"""Whether a scenario flickers."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from bench_history.model.reports.figures import Trials
from bench_history.model.reports.history import Flaky, Outcome


def assess(
    model: str, scenario: str, history: Sequence[Trials | None], lines: Sequence[object]
) -> Flaky | None:
    """None unless it flipped within a run, or flipped and flipped back. An error is no flip.

    `lines` has a label for each run. Only runs with the same label can flip against each other.
    """
    outcomes = [trials and outcome_of(trials) for trials in history]
    settled: dict[object, list[Outcome]] = {}
    for line, outcome in zip(lines, outcomes, strict=True):
        if outcome == "pass" or outcome == "fail":
            settled.setdefault(line, []).append(outcome)
    flips = [sum(a != b for a, b in pairwise(each)) for each in settled.values()]
    between_runs, within_runs = sum(flips), outcomes.count("mixed")
    if max(flips, default=0) < 2 and not within_runs:
        return None
    passed, failed, errored = map(sum, zip(*filter(None, history), strict=True))
    return Flaky(
        model,
        scenario,
        between_runs + within_runs,
        passed / (passed + failed),
        errored,
        outcomes,
        _noise(history, lines),
    )


def _noise(history: Sequence[Trials | None], lines: Sequence[object]) -> float:
    """From neighbouring runs, so that one lasting change counts once; or from the trials, if more."""
    rates: dict[object, list[float]] = {}
    within = []
    for line, trials in zip(lines, history, strict=True):
        if trials and (count := trials.passed + trials.failed):
            rates.setdefault(line, []).append(rate := trials.passed / count)
            within.append(rate * (1 - rate) / max(count - 1, 1))
    between = [(a - b) ** 2 / 2 for each in rates.values() for a, b in pairwise(each)]
    return round(max(fmean(between or [0]), fmean(within)), 12)


def outcome_of(trials: Trials) -> Outcome:
    if trials.passed:
        return "mixed" if trials.failed else "pass"
    return "fail" if trials.failed else "error"
