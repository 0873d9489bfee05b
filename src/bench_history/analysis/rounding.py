"""Tell a real change from what summing in another order can cause."""

from bench_history.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE


def residue(*magnitudes: float) -> float:
    return ABSOLUTE_RESIDUE + RELATIVE_RESIDUE * max(map(abs, magnitudes))


def change(base: float | None, new: float | None, magnitude: float = 0.0) -> float | None:
    """New minus base, and exactly 0 where only rounding tells them apart."""
    if base is None or new is None:
        return None
    return new - base if abs(new - base) > residue(base, new, magnitude) else 0.0


def rose(base: float, new: float) -> bool:
    return new - base > residue(base, new)
