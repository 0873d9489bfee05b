"""How often the evidence is wrong, and how much it sees, over seeded comparisons.

uv run python benchmarks/evidence.py [COMPARISONS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from scipy import stats

from bench_history.stats import paired
from bench_history.stats.differences import sample_of

ALPHA = 0.05
SIZES = (10, 50, 200, 1000)
MODELS = 15


def pass_fail(rng, shape, drop):
    chance = rng.uniform(0.5, 0.95, shape)
    return 1.0 * (rng.random(shape) < chance), 1.0 * (rng.random(shape) < chance - drop), -drop


def graded(rng, shape, drop, extra_zeros=0.0):
    """Noise of 0.05 around each scenario's level, and one row in twenty a zero."""
    level = rng.uniform(0.5, 0.9, shape)
    base = rng.normal(level, 0.05) * (rng.random(shape) >= 0.05)
    new = rng.normal(level - drop, 0.05) * (rng.random(shape) >= 0.05 + extra_zeros)
    return base, new, (0.7 - drop) * (0.95 - extra_zeros) - 0.7 * 0.95


def extra_zeros(rng, shape, drop):
    return graded(rng, shape, 0.0, extra_zeros=drop / 0.7)


def mostly_tied(rng, shape, drop):
    """Nine pairs in ten are identical, as when responses are cached."""
    base, new, truth = graded(rng, shape, drop)
    return base, np.where(rng.random(shape) < 0.1, new, base), truth / 10


# Each kind's drop shrinks with the number of scenarios, so that power stays away from 0 and 1.
KINDS = {
    "pass/fail": (pass_fail, 1.4),
    "graded": (graded, 0.6),
    "extra zeros": (extra_zeros, 0.7),
    "mostly tied": (mostly_tied, 1.5),
}
WITH_TARGETS = ("pass/fail", "graded")


def test(base, new):
    sample = sample_of(base, new)
    return paired.paired_test(sample), sample


@cache
def scipy_binomial(fell, rose):
    return stats.binomtest(fell, fell + rose).pvalue if fell + rose else 1.0


def scipy_power(kind, base, new):
    if kind == "pass/fail":
        p = np.array(
            list(map(scipy_binomial, (new < base).sum(axis=1).tolist(), (new > base).sum(axis=1).tolist()))
        )
    else:
        p = stats.ttest_rel(new, base, axis=1).pvalue
    return np.mean((p < ALPHA) & (new.mean(axis=1) < base.mean(axis=1)))


def power(results):
    return np.mean([shared.p < ALPHA and shared.delta < 0 for shared, *_ in results])


def coverage(results, truth):
    return np.mean([shared.ci[0] <= truth <= shared.ci[1] for shared, *_ in results])


def cell(kind, size, comparisons):
    make, strength = KINDS[kind]
    rng, shape = np.random.default_rng([list(KINDS).index(kind), size]), (comparisons, size)
    flat = list(map(test, *make(rng, shape, 0.0)[:2]))
    families = (map(test, *make(rng, (MODELS, size), 0.0)[:2]) for _ in range(comparisons))
    family_alarms = np.mean(
        [min(paired.holm([shared.p for shared, *_ in family])) < ALPHA for family in families]
    )
    base, new, truth = make(rng, shape, strength / size**0.5)
    dropped = list(map(test, base, new))
    alarms = np.mean([shared.p < ALPHA for shared, *_ in flat])
    figures = (
        alarms,
        family_alarms,
        coverage(flat, 0),
        coverage(dropped, truth),
        power(dropped),
        scipy_power(kind, base, new),
    )
    met = (
        max(figures[:2]) <= 0.06
        and min(figures[2:4]) >= 0.93
        and (size < 50 or figures[4] >= 0.9 * figures[5])
    )
    at_detectable = ""
    if kind in WITH_TARGETS and size >= 50:
        claimed = np.median([paired.detectable(sample, ALPHA) for _, sample in flat])
        drop = claimed * claimed / -make(rng, (1, 1), claimed)[2]
        at_detectable = f"{power(map(test, *make(rng, shape, drop)[:2])):.0%}"
    shown = [f"{figure:.1%}" for figure in figures]
    row = [kind, f"{size:,}", *shown[:4], f"{-truth:.3f}", *shown[4:], at_detectable]
    return f"| {' | '.join(row)} |", met or kind not in WITH_TARGETS


def main():
    comparisons = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    headers = [
        "Scores",
        "Scenarios",
        "False alarms",
        f"With {MODELS} models",
        "Coverage, no change",
        "Coverage, drop",
    ]
    headers += ["Drop", "Power", "scipy's power", "Power at `detectable`"]
    print(f"| {' | '.join(headers)} |\n| --- |{' ---: |' * (len(headers) - 1)}")
    missed = 0
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(cell, kind, size, comparisons) for kind in KINDS for size in SIZES]:
            row, met = job.result()
            print(row + ("" if met else " missed"), flush=True)
            missed += not met
    sys.exit(f"{missed} cells missed a target" if missed else 0)


if __name__ == "__main__":
    main()
