"""Where a chart's marks go, in percent of its box. The templates draw them as SVG."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from bench_history.model.reports.history import Point
from bench_history.model.reports.pages import HeatMap

HEAT_SHADES = 6


class Scale(NamedTuple):
    low: float
    high: float
    is_log: bool = False

    @classmethod
    def around(cls, values: Iterable[float | None], *, may_be_log: bool = False) -> "Scale":
        known = [each for each in values if each is not None] or [0.0]
        is_log = may_be_log and min(known) > 0 and max(known) > 8 * min(known)
        low, high = (math.log10(each) if is_log else each for each in (min(known), max(known)))
        margin = (high - low) * 0.08 or abs(high) * 0.1 or 0.05
        return cls(low - margin, high + margin, is_log)

    def across(self, value: float) -> float:
        return round(
            100 * ((math.log10(value) if self.is_log else value) - self.low) / (self.high - self.low), 2
        )

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)

    def ticks(self) -> list[float]:
        """A few round values within the scale."""
        if self.is_log:
            powers = range(math.floor(self.low), math.ceil(self.high) + 1)
            steps = (1,) if len(powers) > 4 else (1, 3)
            values = [step * 10.0**power for power in powers for step in steps]
        else:
            rough = (self.high - self.low) / 5
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
            values = [
                count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            ]
        return [float(f"{each:.10g}") for each in values if 0 <= self.across(each) <= 100]


def places(runs: Sequence[str]) -> dict[str, float]:
    """Runs are evenly spaced, whatever the time between them."""
    return {run: round(100 * (index + 0.5) / len(runs), 2) for index, run in enumerate(runs)}


def run_labels(times: Sequence[datetime | None]) -> list[str]:
    """The shortest form of their times that tells the runs apart; those of one minute are numbered."""
    year = "%Y-" if len({each.year for each in times if each}) > 1 else ""
    for pattern in ("%m-%d", "%m-%d %H:%M"):
        labels = [each.strftime(year + pattern) if each else "?" for each in times]
        if len(set(labels)) == len(labels):
            return labels
    uses = Counter(labels)
    return [
        f"{label} ({labels[: index + 1].count(label)})" if uses[label] > 1 else label
        for index, label in enumerate(labels)
    ]


def axis_labels(runs: Sequence[str], points: Iterable[Point]) -> list[str]:
    times = {point.run: point.started_at for point in points}
    return run_labels([times.get(run) for run in runs])


def shade(heat: HeatMap, score: float, *, lower_is_better: bool) -> int:
    """0 for the best score, and higher for worse."""
    share = ((score - heat.low) if lower_is_better else (heat.high - score)) / (heat.high - heat.low or 1)
    return min(HEAT_SHADES - 1, int(share * HEAT_SHADES))
