"""The paired test, its interval, and the change that it could have seen."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

from scipy.special import bdtr, stdtr, stdtrit

from bench_history.reports.diff import Shared
from bench_history.reports.figures import Differences

MOST_FOR_SIGN_FLIP = 20
INTERVAL_ALPHA = 0.05
POWER = 0.8

_SAME_SIZE = 1e-9
_normal_quantile = NormalDist().inv_cdf


def has_one_size(differences: Differences) -> bool:
    return differences.largest - differences.smallest <= _SAME_SIZE * differences.largest


def needs_each_difference(differences: Differences) -> bool:
    return not has_one_size(differences) and differences.differing <= MOST_FOR_SIGN_FLIP


def could_be_binary(differences: Differences) -> bool:
    return not differences.differing or differences.smallest == differences.largest == 1


def paired_test(pairs: int, differences: Differences, each: Sequence[float], *, binary: bool) -> Shared:
    """`each` is needed only where `needs_each_difference`; `binary` means that every score is 0 or 1."""
    if not pairs:
        return Shared(scenarios=0)
    rose, fell = differences.rises, differences.differing - differences.rises
    cancels = abs(differences.total) <= 1e-12 * differences.largest * differences.differing
    delta = 0.0 if cancels else differences.total / pairs
    shared = Shared(scenarios=pairs, delta=delta, rose=rose, fell=fell)
    error = _standard_error(pairs, differences)
    if not differences.differing:
        p = 1.0
    elif has_one_size(differences):
        shared.test, p = "binomial", 2 * float(bdtr(min(rose, fell), rose + fell, 0.5))
    elif needs_each_difference(differences):
        shared.test, p = "sign_flip", sign_flip_p(each)
    else:
        shared.test, p = "t", 2 * float(stdtr(pairs - 1, -abs(delta) / error)) if error else 0.0
    shared.p = min(p, 1.0)
    if pairs > 1:
        margin = float(stdtrit(pairs - 1, 1 - INTERVAL_ALPHA / 2)) * error
        low, high = _bonett_price(pairs, rose, fell) if binary else (delta - margin, delta + margin)
        # The exact tests and the interval come from different models; they must not tell two stories.
        if shared.p >= INTERVAL_ALPHA:
            shared.ci = (min(low, 0.0), max(high, 0.0))
        else:
            shared.ci = (max(low, 0.0), high) if delta > 0 else (low, min(high, 0.0))
    return shared


def sign_flip_p(differences: Sequence[float]) -> float:
    """The share of all sign patterns whose sum is as far from 0, counted by meeting in the middle."""
    observed = abs(math.fsum(differences)) - _SAME_SIZE * max(map(abs, differences))
    if observed <= 0:
        return 1.0
    half = len(differences) // 2
    left, right = _signed_sums(differences[:half]), sorted(_signed_sums(differences[half:]))
    as_high = sum(len(right) - bisect_left(right, observed - part) for part in left)
    return 2 * as_high / (len(left) * len(right))


def smallest_p(pairs: int) -> float:
    """What the most one-sided outcome gives. Beyond the exact tests' range there is no floor."""
    return min(1.0, 2.0 ** (1 - pairs)) if pairs <= MOST_FOR_SIGN_FLIP else 0.0


def detectable(pairs: int, differences: Differences, alpha: float, *, binary: bool) -> float | None:
    """The true change that this much noise would let through four times in five; None if none would."""
    if pairs < 2 or smallest_p(pairs) >= alpha:
        return None
    if binary:
        # The change itself adds flips to those seen, so it solves d = z * sqrt((flips + d) / n).
        z2 = (_normal_quantile(1 - alpha / 2) + _normal_quantile(POWER)) ** 2
        return min(1.0, (z2 + math.sqrt(z2 * z2 + 4 * z2 * differences.differing)) / (2 * pairs))
    if not differences.differing:
        return None
    return float(stdtrit(pairs - 1, 1 - alpha / 2) + stdtrit(pairs - 1, POWER)) * _standard_error(
        pairs, differences
    )


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted


def _standard_error(pairs: int, differences: Differences) -> float:
    spread = differences.total_of_squares - differences.total**2 / pairs
    if pairs < 2 or spread <= 1e-13 * differences.total_of_squares:
        return 0.0
    return math.sqrt(spread / (pairs - 1) / pairs)


def _bonett_price(pairs: int, rose: int, fell: int) -> tuple[float, float]:
    up, down = (rose + 1) / (pairs + 2), (fell + 1) / (pairs + 2)
    margin = _normal_quantile(1 - INTERVAL_ALPHA / 2) * math.sqrt(
        (up + down - (up - down) ** 2) / (pairs + 2)
    )
    return max(-1.0, up - down - margin), min(1.0, up - down + margin)


def _signed_sums(values: Sequence[float]) -> list[float]:
    sums = [0.0]
    for value in values:
        sums = [total + value for total in sums] + [total - value for total in sums]
    return sums
