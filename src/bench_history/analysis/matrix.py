"""One model's results in several runs: a row for each run, oldest first, and a column for each scenario."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


class Matrix(NamedTuple):
    scores: Scores  # the mean of the trials, or NaN
    trials: Scores  # 0 where the scenario was not run
    failures: Scores  # trials that are hard failures
    variances: Scores  # of the trials' scores around their own mean

    def take(self, runs: Any = slice(None), scenarios: Any = slice(None)) -> "Matrix":
        return Matrix(*(each[runs][:, scenarios] for each in self))


class Scenarios(NamedTuple):
    """What is known of a matrix's columns."""

    keys: Sequence[str]
    categories: NDArray[np.object_]
    clusters: NDArray[np.int64]


def means(scores: Scores, axis: int = 0) -> Scores:
    """NaN where there is no value, without NumPy's warning."""
    counts = (~np.isnan(scores)).sum(axis=axis)
    return np.where(counts > 0, np.nansum(scores, axis=axis) / np.maximum(counts, 1), np.nan)


def numbered(labels: Sequence[object]) -> NDArray[np.int64]:
    """Equal labels get one number, from 0 up. Each None gets its own."""
    numbers: dict[object, int] = {}
    keys = ((None, index) if label is None else label for index, label in enumerate(labels))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def by_cluster(values: Scores, clusters: NDArray[np.int64]) -> Scores:
    """A column for each cluster, with the mean of its scenarios that have a value."""
    seen, size = ~np.isnan(values), int(clusters.max()) + 1
    sums = np.array([np.bincount(clusters, row, size) for row in np.where(seen, values, 0)])
    counts = np.array([np.bincount(clusters, row, size) for row in seen])
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def scores_by_cluster(scores: Scores, clusters: NDArray[np.int64]) -> Scores:
    """Each scenario is centred first, so that a cluster does not move when one of its members is missing."""
    return scores if clusters.max() + 1 == len(clusters) else by_cluster(scores - means(scores), clusters)
