"""The power of the paired test at the sizes that `bench plan` names, over seeded histories.

uv run python benchmarks/plan.py [HISTORIES]
"""

import sys

import numpy as np

from bench_history.stats import paired
from bench_history.stats.differences import sample_of
from bench_history.stats.matrix import Matrix
from bench_history.stats.sizing import plan_for

ALPHA, SCENARIOS, COMPARISONS = 0.05, 100, 10


def graded(rng, runs, scenarios, trials, drop, moves=0.0):
    """Noise of 0.1 in each trial. `moves` is how far a scenario moves between runs, in all its trials."""
    levels = rng.normal(rng.uniform(0.5, 0.9, scenarios), moves, (runs, scenarios))
    levels[-1] -= drop
    return rng.normal(levels[..., None], 0.1, (runs, scenarios, trials))


def pass_fail(rng, runs, scenarios, trials, drop, shape=(0.35, 0.085)):
    chances = np.tile(rng.beta(*shape, scenarios), (runs, 1))
    chances[-1] *= 1 - drop * sum(shape) / shape[0]
    return 1.0 * (rng.random((runs, scenarios, trials)) < chances[..., None])


# The scores, the history's runs and trials, and the change to show.
CASES = {
    "graded, 5 runs": (graded, 5, 1, 0.02),
    "graded, 1 run of 3 trials": (graded, 1, 3, 0.02),
    "graded, scenarios move by 0.03, 5 runs of 3 trials": (lambda *a: graded(*a, moves=0.03), 5, 3, 0.02),
    "pass/fail, mostly stable, 5 runs": (pass_fail, 5, 1, 0.05),
    "pass/fail, mostly stable, 5 runs of 3 trials": (pass_fail, 5, 3, 0.02),
    "pass/fail, chances around 0.7, 2 runs": (lambda *a: pass_fail(*a, shape=(7, 3)), 2, 1, 0.1),
}


def shows(rng, make, scenarios, trials, change):
    shared = paired.paired_test(sample_of(*make(rng, 2, scenarios, trials, change).mean(axis=2)))
    return shared.p < ALPHA and shared.delta < 0


def powers(rng, make, runs, trials, change, histories):
    found = ([], [])
    for _ in range(histories):
        each = make(rng, runs, SCENARIOS, trials, 0)
        scores = each.mean(axis=2)
        matrix = Matrix(scores, np.full_like(scores, trials), np.zeros_like(scores), each.var(axis=2))
        plan = plan_for("m", matrix, np.arange(SCENARIOS), change, ALPHA)
        for own, size in zip(
            found, ((plan.scenarios_needed, trials), (SCENARIOS, plan.trials_needed)), strict=True
        ):
            own += [shows(rng, make, *size, change) for _ in range(COMPARISONS)] if all(size) else []
    return [np.mean(each) for each in found]


def main():
    histories = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| History of 100 scenarios | Change | Power by scenarios | Power by trials |")
    print("| --- | ---: | ---: | ---: |")
    missed = 0
    for seed, (name, (make, runs, trials, change)) in enumerate(CASES.items()):
        found = powers(np.random.default_rng(seed), make, runs, trials, change, histories)
        missed += sum(not 0.7 <= power <= 0.9 for power in found)
        print(f"| {name} | {change} | {' | '.join(f'{power:.0%}' for power in found)} |", flush=True)
    sys.exit(f"{missed} targets missed" if missed else 0)


if __name__ == "__main__":
    main()
