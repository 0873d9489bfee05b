"""The units that a score may be given in. Two convert into each other when they have the same base."""

import re
from typing import NamedTuple

_SECONDS = {
    1e-12: "ps picosecond",
    1e-9: "ns nsec nanosecond",
    1e-6: "us \u00b5s \u03bcs usec microsecond",
    1e-3: "ms msec millis millisecond",
    1.0: "s sec second",
    60.0: "min minute",
    3600.0: "h hr hour",
}
_PREFIXES = list(enumerate("kmgt", 1))


class Unit(NamedTuple):
    base: str
    size: float  # in base units


_KNOWN = {
    **{name: Unit("s", size) for size, names in _SECONDS.items() for name in names.split()},
    **dict.fromkeys(("b", "byte"), Unit("B", 1.0)),
    **{f"{prefix}b": Unit("B", 1000.0**power) for power, prefix in _PREFIXES},
    **{f"{prefix}ib": Unit("B", 1024.0**power) for power, prefix in _PREFIXES},
}


def parse_unit(text: str) -> Unit:
    """An unknown word is its own base, so that `ms/op` converts into `ns/op` and `points` into nothing."""
    top, *per = (_simple(part) for part in re.split(r"/|\sper\s", text))
    for part in per:
        top = Unit(f"{top.base}/{part.base}", top.size / part.size)
    return top


def is_known(text: str) -> bool:
    return bool({"s", "B"} & set(parse_unit(text).base.split("/")))


def conversion(source: str | None, target: str | None) -> float | None:
    """What to multiply by, or None if there is no way. A missing unit is taken to be the other one."""
    if source is None or target is None:
        return 1.0
    have, want = parse_unit(source), parse_unit(target)
    return float(f"{have.size / want.size:.15g}") if have.base == want.base else None


def _simple(text: str) -> Unit:
    word = text.strip()
    # Mb is megabits, and only its small b tells it from megabytes.
    if re.fullmatch(r"[KMGT]i?b", word):
        return _KNOWN[word.lower()]._replace(size=_KNOWN[word.lower()].size / 8)
    word = word.lower()
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _KNOWN.get(word) or _KNOWN.get(singular) or Unit(singular, 1.0)
