"""A table's `unit` column, which benchmark tools fill with whatever suits each row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bench_history.units import conversion, is_known, parse_unit

_QUANTITY = re.compile(
    r"score|value|result|mean|median|average|avg|p\d\d|time|latency|duration|elapsed|memory|size|bytes"
    r"|throughput|speed"
)


class OneUnit(NamedTuple):
    unit: str | None
    factors: dict[str, float]  # what to multiply each spelling's values by
    is_mixed: bool  # the rows measure several things, such as time and memory


def describes(column: str) -> bool:
    """A unit beside `accuracy` and `latency` belongs to the latency."""
    return bool(_QUANTITY.search(column.lower()))


def one_unit(spellings: Sequence[str | None]) -> OneUnit:
    units = {text: parse_unit(text) for text in sorted({text for text in spellings if text})}
    if len({unit.base for unit in units.values()}) == 1:
        smallest = min(units, key=lambda text: units[text].size)
        return OneUnit(smallest, {text: conversion(text, smallest) or 1.0 for text in units}, False)
    # No one unit fits, so each row goes into its base unit. Unknown words may be mere labels.
    bases = sorted({unit.base for text, unit in units.items() if is_known(text)})
    return OneUnit("+".join(bases) or None, {text: unit.size for text, unit in units.items()}, bool(bases))
