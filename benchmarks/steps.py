"""How often a step is reported, and where, over seeded histories; Apache Otava sees the same ones.

uv run --with apache-otava python benchmarks/steps.py [HISTORIES]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from otava.analysis import compute_change_points

from bench_history.stats.steps import find_steps

RUNS, SCENARIOS, MIN_DELTA = 40, 100, 0.01
FALL_AT, MENDED_AT = 25, 31  # counted from 0


def history(rng, *, wobble=0.0, added=0, fall=0.0, mended=False):
    """Scores spread over 0.5 to 0.9, noise of 0.05, and one row in twenty a zero."""
    level = np.concatenate([rng.uniform(0.5, 0.9, SCENARIOS), rng.uniform(0.1, 0.4, added)])
    shift = rng.normal(0, wobble, (RUNS, 1))
    shift[FALL_AT : MENDED_AT if mended else None] -= fall
    scores = rng.normal(level + shift, 0.05)
    scores[rng.random(scores.shape) < 0.05] = 0
    scores[: RUNS // 2, SCENARIOS:] = np.nan
    return scores


def near(*places):
    return lambda steps: all(any(abs(step - place) <= 1 for step in steps) for place in places)


CASES = {
    "flat": ({}, "a step is reported", bool, (0, 0.05)),
    "flat, whole runs wobbling by 0.02": ({"wobble": 0.02}, "a step is reported", bool, (0, 0.10)),
    "flat, 30 hard scenarios added half way": ({"added": 30}, "a step is reported", bool, (0, 0.05)),
    "a fall of 0.05 at run 25": ({"fall": 0.05}, "placed within one run", near(FALL_AT), (0.90, 1)),
    "the same, mended six runs later": (
        {"fall": 0.05, "mended": True},
        "both placed",
        near(FALL_AT, MENDED_AT),
        None,
    ),
    "a fall of 0.05, with wobble": (
        {"fall": 0.05, "wobble": 0.02},
        "placed within one run",
        near(FALL_AT),
        None,
    ),
}


def case(name, histories):
    settings, outcome, counts, target = CASES[name]
    rng = np.random.default_rng(list(CASES).index(name))
    ours = theirs = 0
    for _ in range(histories):
        scores = history(rng, **settings)
        ours += counts([step.first_run for step in find_steps(scores, MIN_DELTA)])
        # Otava takes one number a run, and runs at its defaults.
        theirs += counts(
            [point.index for point in compute_change_points(np.nanmean(scores, axis=1).tolist())[0]]
        )
    met = not target or target[0] <= ours / histories <= target[1]
    wanted = "" if not target else f"at least {target[0]:.0%}" if target[0] else f"at most {target[1]:.0%}"
    return f"| {name} | {outcome} | {ours / histories:.1%} | {theirs / histories:.1%} | {wanted} |", met


def main():
    histories = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| History | Counted | bench | Otava | Target |\n| --- | --- | ---: | ---: | --- |")
    missed = 0
    with ProcessPoolExecutor() as pool:
        for row, met in pool.map(case, CASES, [histories] * len(CASES)):
            print(row + ("" if met else " missed"), flush=True)
            missed += not met
    sys.exit(f"{missed} targets missed" if missed else 0)


if __name__ == "__main__":
    main()
