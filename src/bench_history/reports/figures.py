"""The sums that the store hands to the analysis."""

from typing import NamedTuple

from msgspec import Struct, field


class Totals(Struct, kw_only=True):
    """One model in one run."""

    avg_score: float | None
    scenarios: int
    passed: int = field(name="pass")
    failed: int = field(name="fail")
    errored: int = field(name="error")
    hard_failures: int
    unscored: int
    skipped: int
    scored: int  # scenarios with a score
    cost: float | None
    failing: float  # hard failures, with each scenario counted by its share of trials
    erroring: float  # errors, counted the same way
    magnitude: float  # the mean absolute score


class Overlap(NamedTuple):
    """The scenarios that are present in both runs."""

    present: int
    pairs: int  # those scored in both
    base_average: float | None
    new_average: float | None


class Differences(NamedTuple):
    """The pairs whose scores differ by more than rounding, as new minus base."""

    differing: int
    rises: int
    total: float
    total_of_squares: float
    smallest: float  # in absolute size
    largest: float
    total_with_errors: float  # over the pairs with an error on either side
