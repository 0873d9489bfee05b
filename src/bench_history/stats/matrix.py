"""One model's results in several runs: a row for each run, oldest first, and a column for each scenario."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


class Matrix(NamedTuple):
    scores: Scores  # the mean of the trials, or NaN
    trials: Scores  # 0 where the scenario was not run
    failures: Scores  # trials that are hard failures
    variances: Scores  # of the trials' scores around their own mean

    def of_runs(self, rows: Sequence[int] | NDArray[np.int64] | slice) -> "Matrix":
        return Matrix(*(each[rows] for each in self))

    def of_scenarios(self, columns: NDArray[np.int64]) -> "Matrix":
        return Matrix(*(each.take(columns, axis=1) for each in self))

    def within(self, run: "Matrix") -> "Matrix":
        """As if no run had the scenarios that the last row of `run` lacks."""
        was_run = run.trials[-1] > 0
        return Matrix(
            np.where(was_run, self.scores, np.nan), *(np.where(was_run, each, 0.0) for each in self[1:])
        )


class Scenarios(NamedTuple):
    """What is known of a matrix's columns."""

    keys: Sequence[str]
    categories: NDArray[np.int64]  # an index into `category_names`, or -1
    category_names: Sequence[str]
    clusters: NDArray[np.int64]

    @classmethod
    def of(
        cls, keys: Sequence[str], categories: Sequence[str | None], clusters: Sequence[object]
    ) -> "Scenarios":
        """A scenario without a cluster is one by itself."""
        names = sorted({name for name in categories if name is not None})
        index_of: dict[str | None, int] = {None: -1} | {name: index for index, name in enumerate(names)}
        groups = {
            name: len(keys) + index for index, name in enumerate(dict.fromkeys(clusters)) if name is not None
        }
        numbers = (
            [groups.get(name, index) for index, name in enumerate(clusters)] if groups else range(len(keys))
        )
        return cls(keys, np.array([index_of[each] for each in categories]), names, np.array(numbers))

    def by_category(self, columns: NDArray[np.int64]) -> dict[str | None, NDArray[np.int64]]:
        """Each category's places among `columns`. Empty unless there are several."""
        codes = self.categories[columns]
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes + 1)
        places = zip((None, *self.category_names), np.split(order, sizes.cumsum()[:-1]), strict=False)
        return {name: own for name, own in places if len(own)} if np.count_nonzero(sizes) > 1 else {}

    def clusters_among(self, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Numbered from 0, without gaps."""
        own = self.clusters[columns]
        return np.asarray((np.bincount(own) > 0).cumsum()[own] - 1)


def means(scores: Scores, axis: int = 0) -> Scores:
    """NaN where there is no value, without NumPy's warning."""
    missing = np.isnan(scores)
    if scores.size and not missing.any():
        return np.asarray(scores.mean(axis=axis))
    counts = (~missing).sum(axis=axis)
    return np.where(counts > 0, np.nansum(scores, axis=axis) / np.maximum(counts, 1), np.nan)


def by_cluster(values: Scores, clusters: NDArray[np.int64]) -> Scores:
    """A column for each cluster, with the mean of its scenarios that have a value."""
    if np.array_equal(clusters, np.arange(len(clusters))):
        return values
    seen, size = ~np.isnan(values), int(clusters.max()) + 1
    sums = np.array([np.bincount(clusters, row, size) for row in np.where(seen, values, 0)])
    counts = np.array([np.bincount(clusters, row, size) for row in seen])
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def scores_by_cluster(scores: Scores, clusters: NDArray[np.int64]) -> Scores:
    """Each scenario is centred first, so that a cluster does not move when one of its members is missing."""
    return scores if clusters.max() + 1 == len(clusters) else by_cluster(scores - means(scores), clusters)
