"""Which of the runs up to the base show what is usual now."""

from typing import NamedTuple

import numpy as np

from bench_history.model.reports.baseline import DropReason
from bench_history.stats.matrix import Scores, means
from bench_history.stats.rounding import residue
from bench_history.stats.steps import find_steps

RUNS_FOR_STEPS = 4
RUNS_FOR_OUTAGES = 5
OUTAGE_DEVIATIONS = 6

_SCENARIOS_FOR_BREAKS = 10
_MOST_EXTRA_VARIANCE = 16
# Turns a median absolute deviation into a normal distribution's standard deviation.
MAD_TO_DEVIATION = 1.4826


class Window(NamedTuple):
    kept: list[int]
    dropped: dict[int, DropReason]


def choose_window(scores: Scores) -> Window:
    """The last row is the base, which always stays."""
    steps = find_steps(scores, 0, always_check_levels=True) if len(scores) >= RUNS_FOR_STEPS else []
    start = steps[-1].first_run if steps else 0
    dropped: dict[int, DropReason] = dict.fromkeys(range(start), "before_step")
    if len(recent := scores[start:]) >= RUNS_FOR_OUTAGES:
        levels, variance = levels_and_variance(recent)
        distances = np.abs(levels - np.median(levels))
        usual = max(MAD_TO_DEVIATION * float(np.median(distances)), variance**0.5)
        limit = OUTAGE_DEVIATIONS * usual + residue(float(np.nanmax(np.abs(recent))))
        dropped |= dict.fromkeys((start + np.flatnonzero(distances[:-1] > limit)).tolist(), "outage")
    return Window([index for index in range(len(scores)) if index not in dropped], dropped)


def since_own_breaks(scores: Scores) -> Scores:
    """Blank what a scenario scored before a fall that has lasted up to the base.

    One broken scenario is no step of the whole, yet its old scores would make each later run look low.
    """
    if len(scores) < RUNS_FOR_OUTAGES or scores.shape[1] < _SCENARIOS_FOR_BREAKS:
        return scores
    noise = float(np.nan_to_num(means(np.diff(scores, axis=0).reshape(-1, 1) ** 2))[0] / 2) ** 0.5
    filled = np.where(np.isnan(scores), means(scores), scores)
    below = np.median(filled, axis=0) - filled
    limit = OUTAGE_DEVIATIONS * np.maximum(noise, MAD_TO_DEVIATION * np.median(np.abs(below), axis=0))
    is_broken = np.logical_and.accumulate((below > limit + residue(float(np.abs(filled).max())))[::-1])[::-1]
    return np.where(is_broken[-1] & ~is_broken, np.nan, scores)


def levels_and_variance(scores: Scores) -> tuple[Scores, float]:
    """Each run's mean deviation from the scenarios' means, and its variance from their noise alone."""
    deviations = scores - means(scores)
    freedom = np.maximum((~np.isnan(scores)).sum(axis=0) - 1, 1)
    variance = (np.nansum(deviations**2, axis=0) / freedom).sum() / scores.shape[1] ** 2
    levels = means(deviations, axis=1)
    return np.nan_to_num(levels), float(variance)


def pooled_variance(window: Scores, others: Scores | None) -> tuple[float, int]:
    """Of run means, with its degrees of freedom. The `others` count about their own level."""
    levels, from_noise = levels_and_variance(window)
    variance, freedom = float(levels.var(ddof=1)) if len(window) > 1 else 0.0, len(window) - 1
    if others is None or len(others) < 2:
        return variance, freedom
    other_levels, other_noise = levels_and_variance(others)
    # A further drop among the others is no noise, and must not hide the first.
    theirs = min(
        float(other_levels.var(ddof=1)), _MOST_EXTRA_VARIANCE * max(variance, from_noise, other_noise)
    )
    total = freedom + len(others) - 1
    return (variance * freedom + theirs * (len(others) - 1)) / total, total
