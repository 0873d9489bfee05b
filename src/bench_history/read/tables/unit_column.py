"""A table's `unit` column, which benchmark tools fill with whatever suits each row."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from bench_history.model.units import conversion, is_known, parse_unit
from bench_history.read.tables.columns import normal

_AMOUNT = re.compile(r"time(?!stamp)|latency|duration|elapsed|memory|size|bytes|throughput|speed")
_ANY_NUMBER = re.compile(r"score|value|result|mean|median|average|avg|p\d\d")


class OneUnit(NamedTuple):
    unit: str | None
    factors: dict[str, float]  # what to multiply each spelling's values by
    is_mixed: bool  # the rows measure several things, such as time and memory


def describes(column: str, columns: Iterable[str]) -> bool:
    """A unit beside `score` and `latency` belongs to the latency, unless it directly follows the score."""
    name, names = normal(column), [normal(each) for each in columns]
    before_unit = next((one for one, after in pairwise(names) if after in ("unit", "units")), "")
    if _AMOUNT.search(before_unit) or (before_unit == name and _ANY_NUMBER.search(name)):
        return before_unit == name
    return bool(_AMOUNT.search(name) or (_ANY_NUMBER.search(name) and not any(map(_AMOUNT.search, names))))


def one_unit(spellings: Sequence[str | None]) -> OneUnit:
    units = {text: parse_unit(text) for text in sorted({text for text in spellings if text})}
    if len({unit.base for unit in units.values()}) == 1:
        smallest = min(units, key=lambda text: units[text].size)
        return OneUnit(smallest, {text: conversion(text, smallest) or 1.0 for text in units}, False)
    # No one unit fits, so each row goes into its base unit. Unknown words may be mere labels.
    bases = sorted({unit.base for text, unit in units.items() if is_known(text)})
    return OneUnit("+".join(bases) or None, {text: unit.size for text, unit in units.items()}, bool(bases))
