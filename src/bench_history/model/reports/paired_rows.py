"""One model's scenarios in two runs, as the store has paired them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]

# What the pairing query says became of a base scenario; 0 for none of these.
BROKE, FIXED, REMOVED = 1, 2, 3


class SideRows(NamedTuple):
    """A value for each scenario of one run, over its trials."""

    scenario_ids: NDArray[np.int32]
    score: Column  # the mean, or NaN
    square: Column  # the mean of the squared scores
    trials: Column
    failing: Column  # this and the next two are shares of the trials
    erroring: Column
    lost: Column


class PairedRows(NamedTuple):
    """The first `present` scenarios of each side are those that both have, in the same order."""

    base: SideRows
    new: SideRows
    present: int
    flips: NDArray[np.int8]  # for each of those, BROKE, FIXED or 0

    @property
    def in_both(self) -> tuple[SideRows, SideRows]:
        base, new = (SideRows._make(each[: self.present] for each in side) for side in (self.base, self.new))
        return base, new
