"""From paired scores to what the tests take: sums of differences, the worst case, and the largest falls."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bench_history.model.measures import Measure
from bench_history.model.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE
from bench_history.model.reports.diff import LARGEST_FALLS
from bench_history.model.reports.figures import Differences, Sample
from bench_history.model.reports.paired_rows import PairedRows
from bench_history.stats.matrix import Scores


def sample_of(base: Scores, new: Scores, has_error: NDArray[np.bool_] | None = None) -> Sample:
    """Of the pairs that have both scores."""
    differences = _real_differences(base, new)
    each, is_pair = differences[differences != 0], ~np.isnan(new - base)
    sizes = np.abs(each) if each.size else np.zeros(1)
    with_errors = 0 if has_error is None else differences[has_error].sum()
    figures = (each.sum(), np.square(each).sum(), sizes.min(), sizes.max(), with_errors)
    sums = Differences(each.size, int((each > 0).sum()), *map(float, figures))
    is_binary = sums.could_be_binary and bool(np.isin([base[is_pair], new[is_pair]], (0, 1)).all())
    return Sample(int(is_pair.sum()), sums, each.tolist() if sums.needs_each else (), is_binary)


def observed(rows: PairedRows) -> Sample:
    base, new = rows.in_both
    return sample_of(base.score, new.score, base.erroring + new.erroring > 0)


def score_range(rows: PairedRows) -> tuple[float, float]:
    scores = np.concatenate([rows.base.score, rows.new.score])
    scores = scores[~np.isnan(scores)]
    return (float(scores.min()), float(scores.max())) if scores.size else (0.0, 0.0)


def at_worst(rows: PairedRows, measure: Measure) -> tuple[int, Sample] | None:
    """How many scenarios lost scores since the base, and the sample if those had been the worst possible."""
    base, new = rows.in_both
    lost = np.flatnonzero((new.lost > base.lost) & ~np.isnan(base.score))
    if not lost.size:
        return None
    worst, filled = measure.worst(*score_range(rows)), new.score.copy()
    share = (new.lost[lost] - base.lost[lost]) / (1 - base.lost[lost])
    filled[lost] = np.nan_to_num(filled[lost], nan=worst) * (1 - share) + worst * share
    return lost.size, sample_of(base.score, filled)._replace(is_binary=False)


def largest_falls(
    rows: PairedRows, measure: Measure, other_than: Collection[int]
) -> dict[int, tuple[float, float]]:
    """By scenario ID, the base's score and the new one. Those that tie for the last place are all there."""
    base, new = rows.in_both
    sizes = _real_differences(base.score, new.score) * (1 if measure.lower_is_better else -1)
    falls = np.flatnonzero((sizes > 0) & ~np.isin(new.scenario_ids, list(other_than)))
    if len(falls) > LARGEST_FALLS:
        falls = falls[sizes[falls] >= np.partition(sizes[falls], -LARGEST_FALLS)[-LARGEST_FALLS]]
    ids, before, after = (each[falls].tolist() for each in (new.scenario_ids, base.score, new.score))
    return dict(zip(ids, zip(before, after, strict=True), strict=True))


def _real_differences(base: Scores, new: Scores) -> Scores:
    """New minus base; 0 where a score is missing, or rounding could be the cause."""
    differences = new - base
    return np.where(
        np.abs(differences) > ABSOLUTE_RESIDUE + RELATIVE_RESIDUE * np.abs(base), differences, 0.0
    )
