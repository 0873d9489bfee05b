"""Find the runs at which a model's level moved for good.

Scores come as a matrix with a row per run, a column per scenario, and NaN where there is none.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from bench_history.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE

ALPHA = 0.05
# From this many runs on, the runs' own wobble can be estimated, and a step must stand out from it.
RUNS_TO_BE_SURE = 8

Scores = NDArray[np.float64]


class Step(NamedTuple):
    first_run: int  # the first after the step
    delta: float
    p: float
    before: Scores  # each scenario's mean since the previous step
    after: Scores  # and until the next one


def find_steps(scores: Scores, min_delta: float) -> list[Step]:
    check_levels = len(scores) >= RUNS_TO_BE_SURE
    steps = []
    for start, end in pairwise(_unrelated_stretches(scores)):
        found = _split(scores, start, end, check_levels)
        bounds = [start, *sorted(found), end]
        for left, index, right in zip(bounds, bounds[1:], bounds[2:], strict=False):
            before, after = _means(scores[left:index]), _means(scores[index:right])
            differences = _paired(before, after)
            size = abs(float(differences.mean())) if differences.size else 0.0
            if size and size >= min_delta * (1 - 1e-9):
                steps.append(Step(index, float(differences.mean()), found[index], before, after))
    return steps


def _unrelated_stretches(scores: Scores) -> list[int]:
    """Cut where no scenario is scored both before and after: levels on the two sides say nothing."""
    seen = ~np.isnan(scores)
    spanning = np.logical_or.accumulate(seen)[:-1] & np.logical_or.accumulate(seen[::-1])[::-1][1:]
    return [0, *(int(index) + 1 for index in np.flatnonzero(~spanning.any(axis=1))), len(scores)]


def _split(scores: Scores, start: int, end: int, check_levels: bool) -> dict[int, float]:
    """The steps between two runs, with their p values."""
    found: dict[int, float] = {}
    pending = [(start, end)]
    while pending:
        low, high = pending.pop()
        if high - low < 2:
            continue
        part = scores[low:high]
        levels = _run_levels(part)
        cuts, p = _one_step(part, levels, check_levels)
        if p >= ALPHA and high - low >= RUNS_TO_BE_SURE:
            cuts, p = _there_and_back(part, levels)
        if p < ALPHA:
            found |= {low + cut: p for cut in cuts}
            pending += pairwise([low, *(low + cut for cut in cuts), high])
    return found


def _one_step(scores: Scores, levels: Scores, check_levels: bool) -> tuple[list[int], float]:
    runs = len(levels)
    sizes = np.arange(1, runs)
    sums = np.cumsum(levels - levels.mean())[:-1]
    cut = int(np.argmax(np.abs(sums) / np.sqrt(sizes * (runs - sizes)))) + 1
    return [cut], _p_value(scores, levels, np.arange(runs) >= cut, runs - 1, check_levels)


def _there_and_back(scores: Scores, levels: Scores) -> tuple[list[int], float]:
    """A dip that was mended later, which leaves the two sides of any single cut looking alike."""
    runs = len(levels)
    sums = np.concatenate([[0.0], np.cumsum(levels - levels.mean())])
    best = (-1.0, 0, 0)
    # One odd run is an outlier, not a level.
    for width in range(2, runs - 1):
        inside = np.abs(sums[1 + width : runs] - sums[1 : runs - width])
        first = int(np.argmax(inside)) + 1
        best = max(best, (float(inside.max()) / math.sqrt(width * (runs - width)), first, first + width))
    cuts = list(best[1:])
    window = (np.arange(runs) >= cuts[0]) & (np.arange(runs) < cuts[1])
    # Bonferroni correction, times ten, so that this second search adds few false alarms.
    return cuts, _p_value(scores, levels, window, 10 * math.comb(runs - 2, 2), check_levels=True)


def _p_value(
    scores: Scores, levels: Scores, group: NDArray[np.bool_], candidates: int, check_levels: bool
) -> float:
    """That the group of runs differs from the rest, corrected for the number of groups that were tried."""
    differences = _paired(_means(scores[~group]), _means(scores[group]))
    if not differences.any():
        return 1.0
    if scores.shape[1] == 1:
        # With nothing to pair, the chance that the runs fell into this order by luck is the floor.
        p = max(_two_sample_p(levels, group), 2 / math.comb(len(group), int(group.sum())) / (len(group) - 1))
    else:
        p = max(_paired_p(differences), _two_sample_p(levels, group) if check_levels else 0.0)
    return min(1.0, p * candidates)


def _paired_p(differences: Scores) -> float:
    count = len(differences)
    if count < 2:
        return 1.0
    spread = float(differences.std(ddof=1))
    if spread <= 1e-9 * abs(differences.mean()):
        return 2.0 ** (1 - count)  # all moved alike, so only their signs are evidence
    return 2 * float(stdtr(count - 1, -abs(differences.mean()) / spread * math.sqrt(count)))


def _two_sample_p(levels: Scores, group: NDArray[np.bool_]) -> float:
    one, other = levels[group], levels[~group]
    freedom = len(levels) - 2
    if freedom < 1:
        return 1.0
    variance = float(one.var() * len(one) + other.var() * len(other)) / freedom
    error = math.sqrt(variance * (1 / len(one) + 1 / len(other)))
    return 2 * float(stdtr(freedom, -abs(one.mean() - other.mean()) / error)) if error else 0.0


def _run_levels(scores: Scores) -> Scores:
    """Fit score = scenario + run, so that a change of scenario set does not move a run's level."""
    seen = ~np.isnan(scores)
    weights, values = seen.astype(float), np.where(seen, scores, 0.0)
    per_run, per_scenario = np.maximum(weights.sum(axis=1), 1), np.maximum(weights.sum(axis=0), 1)
    run_sums, scenario_sums = values.sum(axis=1), values.sum(axis=0)
    levels: Scores = np.zeros(len(scores))
    for _ in range(1000):
        previous = levels
        levels = (run_sums - weights @ ((scenario_sums - levels @ weights) / per_scenario)) / per_run
        if np.abs(levels - previous).max() <= 1e-7 * np.abs(levels).max() + 1e-13:
            break
    return levels


def _means(scores: Scores) -> Scores:
    counts = (~np.isnan(scores)).sum(axis=0)
    return np.where(counts > 0, np.nansum(scores, axis=0) / np.maximum(counts, 1), np.nan)


def _paired(before: Scores, after: Scores) -> Scores:
    differences = np.where(
        np.isclose(after, before, rtol=RELATIVE_RESIDUE, atol=ABSOLUTE_RESIDUE), 0.0, after - before
    )
    return differences[~np.isnan(differences)]
