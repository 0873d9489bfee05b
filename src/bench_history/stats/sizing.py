"""How many scenarios, or trials of each, the paired test needs to show a change four times in five."""

import math
from bisect import bisect_left
from collections.abc import Callable
from statistics import median_low
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtrit

from bench_history.model.reports.plan import Limit, ModelPlan
from bench_history.stats.matrix import Matrix, by_cluster, scores_by_cluster
from bench_history.stats.paired import POWER, smallest_p
from bench_history.stats.rounding import residue

_MOST = 10**9
# A source of noise counts only where the runs show it at this level; a guess at it would be multiplied up.
_SHOWN = 0.01
_CLEARLY = 2.5  # standard errors
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal variable


class Noise(NamedTuple):
    """Variances, for one scenario or cluster."""

    trial: float
    scenario: float  # from run to run, however many trials there are
    run: float  # shared by all scenarios of a run


def plan_for(
    model: str, matrix: Matrix, clusters: NDArray[np.int64], change: float, alpha: float
) -> ModelPlan:
    """The matrix's last row is the run to plan from."""
    scored = ~np.isnan(matrix.scores[-1])
    matrix, (_, clusters) = (
        matrix.of_scenarios(np.flatnonzero(scored)),
        np.unique(clusters[scored], return_inverse=True),
    )
    size, units, trials = (
        len(clusters),
        int(clusters.max()) + 1,
        max(1, round(float(matrix.trials[-1].mean()))),
    )
    plan = ModelPlan(model=model, runs=len(matrix.scores), scenarios=size, trials=trials)
    if not (noise := _noise(matrix, clusters)):
        return replace(plan, limited_by="noise_unknown")
    is_binary = _is_pass_fail(matrix)
    added = _added_by_change(matrix, noise, change) * units / size if is_binary else 0.0

    def shows(count: int, repeats: int) -> bool:
        # Where trials always agree, more of them do not thin out the change's own noise either.
        variance = 2 * noise.scenario + (2 * noise.trial + added) / (repeats if noise.trial else 1)
        if count < 2 or smallest_p(count) >= alpha:
            return False
        quantiles = float(stdtrit(count - 1, 1 - alpha / 2) + stdtrit(count - 1, POWER))
        # The exact test on whole flips is a little more cautious than the normal curve.
        caution = 0.5 / count if is_binary and repeats == 1 and noise.trial else 0.0
        return quantiles * math.sqrt(variance / count + 2 * noise.run) + caution <= change

    more_units, more_trials = _least(lambda n: shows(n, trials)), _least(lambda n: shows(units, n))
    limits: dict[Limit, bool] = {
        "runs_wobble": not more_units,
        "too_few_scenarios": units < 2 or smallest_p(units) >= alpha,
        "trials_agree": not noise.trial,
        "scenarios_vary": True,
    }
    return replace(
        plan,
        scenarios_needed=more_units and math.ceil(more_units * size / units),
        trials_needed=more_trials,
        limited_by=None if more_trials else next(limit for limit, holds in limits.items() if holds),
    )


def _noise(matrix: Matrix, clusters: NDArray[np.int64]) -> Noise | None:
    """None with one run of one trial. Without trials, all of a scenario's own noise is taken for theirs."""
    floor = residue(float(np.nanmax(np.abs(matrix.scores)))) ** 2
    repeated = (matrix.trials > 1) & ~np.isnan(matrix.scores)
    within = matrix.variances * matrix.trials / np.maximum(matrix.trials - 1, 1)
    in_cluster = by_cluster(np.where(repeated, within, np.nan), clusters) / np.bincount(clusters)
    trial = float(np.nanmean(in_cluster)) if repeated.any() else None
    # The mean square less the squared mean leaves more rounding than a difference does.
    trial = trial and (trial if trial > 1e-12 * float(np.nanmax(matrix.scores**2)) else 0.0)
    changes = [each[~np.isnan(each)] for each in np.diff(scores_by_cluster(matrix.scores, clusters), axis=0)]
    if not (changes := [each for each in changes if len(each) > 1]):
        return None if trial is None else Noise(trial, 0.0, 0.0)
    # A history holds real changes too. Neighbouring runs that differ clearly are left out, if others remain.
    quiet = [
        each for each in changes if each.mean() ** 2 <= _CLEARLY**2 * each.var(ddof=1) / len(each)
    ] or changes
    freedom = sum(len(each) - 1 for each in quiet)
    between = sum(float(each.var()) * len(each) for each in quiet) / freedom / 2
    between = between if between > floor else 0.0
    # For the same reason the wobble of whole runs is taken from the median, and only from three pairs on.
    shifts = median_low(float(each.mean()) ** 2 for each in changes) / _MEDIAN_OF_SQUARE / 2
    expected = between / len(changes[-1]) + floor
    run = _excess(shifts, len(changes) // 3, expected, freedom) if len(changes) >= 3 else 0.0
    freedom = 2 * freedom // 3  # neighbouring differences share a run
    if trial is None:
        return Noise(between, 0.0, run)
    from_trials = trial * float(np.mean(1 / matrix.trials[matrix.trials > 0]))
    return Noise(
        trial, _excess(between, freedom, from_trials + floor, int((matrix.trials[repeated] - 1).sum())), run
    )


def _excess(variance: float, freedom: int, expected: float, expected_freedom: int) -> float:
    """How far a variance exceeds the expected one, if an F test shows that it does."""
    return variance - expected if fdtrc(freedom, expected_freedom, variance / expected) < _SHOWN else 0.0


def _is_pass_fail(matrix: Matrix) -> bool:
    """Only trials of 0 and 1 have a variance of m(1 - m) around their mean m."""
    seen = ~np.isnan(matrix.scores)
    return np.allclose(matrix.variances[seen], (matrix.scores * (1 - matrix.scores))[seen])


def _added_by_change(matrix: Matrix, noise: Noise, change: float) -> float:
    """The variance that a trial gains when every scenario's chance of passing falls in proportion."""
    mean = max(float(np.nanmean(matrix.scores)), change, 1e-9)
    return max(change * (1 - 2 * noise.trial / mean) - change**2 * bool(noise.trial), -noise.trial)


def _least(is_enough: Callable[[int], bool]) -> int | None:
    return bisect_left(range(_MOST), True, lo=1, key=is_enough) if is_enough(_MOST) else None
