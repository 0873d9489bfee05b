"""The tests that keep a regression open: on a streak of failing runs, on slow drift, and on an acceptance.

Scores come with a row for each run, turned so that higher is better.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from bench_history.stats.matrix import Scores, means
from bench_history.stats.rounding import residue
from bench_history.stats.window import (
    MAD_TO_DEVIATION,
    OUTAGE_DEVIATIONS,
    levels_and_variance,
    pooled_variance,
)

# For the tests that are made on top of the usual ones, so that they add few false alarms.
STRICT_ALPHA = 0.002
# How many standard errors an accepted drop may be exceeded by, as noise.
_MARGIN = 2.6
# How many usual moves of a whole run a real change must exceed.
_WOBBLES = 4
# A few runs' variance may be this many times their noise by chance.
_NOISE_MARGIN = 2


def difference(one: Scores, other: Scores) -> float:
    """The second group's mean less the first's, on the scenarios that both scored. 0 if there is none."""
    each = means(other) - means(one)
    each = each[~np.isnan(each)]
    found = float(each.mean()) if each.size else 0.0
    return found if abs(found) > residue(float(np.nanmax(np.abs(one), initial=0))) else 0.0


def p_lower(one: Scores, other: Scores) -> float:
    """One-sided, that the second group of runs is lower: a t test on run means, with a pooled variance."""
    shared = ~np.isnan(means(one) - means(other))
    fall, freedom = difference(one, other), len(one) + len(other) - 2
    if fall >= 0 or freedom < 1:
        return 1.0
    one, other = one[:, shared], other[:, shared]
    between_runs, _ = pooled_variance(one, other)
    from_noise = sum(levels_and_variance(each)[1] * (len(each) - 1) for each in (one, other)) / freedom
    error = math.sqrt(max(between_runs, from_noise) * (1 / len(one) + 1 / len(other)))
    # The scenarios' own noise is known from many more values than the runs' is.
    return (
        float(stdtr(freedom if between_runs > 2 * from_noise else 4 * freedom, fall / error))
        if error
        else 0.0
    )


def is_nearer(run: Scores, streak: Scores, good: Scores) -> bool:
    """Whether the run's mean is nearer to the streak's than to that of the good runs."""
    return abs(difference(streak, run)) < abs(difference(good, run))


def is_far_below(good: Scores, runs: Scores) -> bool:
    """By more than noise could ever explain. There are at least two good runs.

    Whole runs may wobble, but not several in a row to the same side.
    """
    levels, noise = levels_and_variance(good[:, ~np.isnan(good).all(axis=0)])
    variance = max(noise, float(levels.var(ddof=1)) / len(runs))
    return difference(good, runs) < -OUTAGE_DEVIATIONS * math.sqrt(variance * (1 + 1 / len(good)))


def could_be_wobble(good: Scores, runs: Scores) -> bool:
    """Whether the good runs vary beyond their scenarios' noise, and by enough to reach these."""
    levels, noise = levels_and_variance(good[:, ~np.isnan(good).all(axis=0)])
    wobble = float(levels.var(ddof=1)) - _NOISE_MARGIN * noise
    return wobble > 0 and difference(good, runs) > -_WOBBLES * math.sqrt(wobble)


def margin(good: Scores, run: Scores, flipped: int) -> float:
    """How far two runs at one level may differ. `flipped` counts failures that are seen to come and go."""
    shared = ~np.isnan(means(good) - run[0])
    good, count = good[:, shared], max(int(shared.sum()), 1)
    if len(good) > 1:
        levels, from_noise = levels_and_variance(good)
        variance = max(float(levels.var(ddof=1)), from_noise)
    else:
        changes = run[0, shared] - good[0]
        variance = (
            (MAD_TO_DEVIATION * float(np.median(np.abs(changes - np.median(changes))))) ** 2 / 2 / count
        )
    return _MARGIN * math.sqrt(2 * (variance + flipped / count**2))


def is_beyond_wobble(amounts: Scores, ratio: float) -> bool:
    """Whether a ratio of totals is far beyond those of neighbouring runs. A median ignores real steps."""
    shared = ~np.isnan(np.diff(amounts, axis=0))
    before, after = (np.where(shared, each, 0).sum(axis=1) for each in (amounts[:-1], amounts[1:]))
    known = (before > 0) & (after > 0)
    if not known.any() or ratio <= 0:
        return True
    return abs(math.log(ratio)) > _WOBBLES * float(np.median(np.abs(np.log(after[known] / before[known]))))


def has_lasting_dip(series: Sequence[Scores]) -> bool:
    """Whether two run means in a row lie below both the first and the last, beyond their noise."""
    for levels in (each for each in series if len(each) > 3):
        noise = MAD_TO_DEVIATION * float(np.median(np.abs(np.diff(levels)))) / math.sqrt(2)
        is_low = levels < min(levels[0], levels[-1]) - 2 * noise - residue(float(np.abs(levels).max()))
        if (is_low[1:] & is_low[:-1]).any():
            return True
    return False
