"""How often `unusual` fires, on seeded histories and on real repeated runs.

uv run python benchmarks/baseline.py FOLDER [COMPARISONS]

FOLDER holds llm-stability.csv and runner-timings.csv, with columns model, run, scenario, category, score.
"""

import csv
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from bench_history.stats import baseline, paired
from bench_history.stats.differences import sample_of
from bench_history.stats.matrix import Matrix, Scenarios

SCENARIOS, ALPHA = 50, 0.05


def model(scores, *, trials=1, graded=False, categories=None, clusters=None, lower_is_better=False):
    """What `bench diff` loads for one model. The last two rows of `scores` are the base and the new run."""
    size = scores.shape[1]
    failures = np.zeros_like(scores) if graded else np.round((1 - scores) * trials)
    matrix = Matrix(scores, np.full_like(scores, trials), failures, np.zeros_like(scores))
    none = [None] * size
    scenarios = Scenarios.of(
        list(map(str, range(size))), none if categories is None else categories.tolist(), clusters or none
    )
    return matrix, scenarios, baseline.Rules(lower_is_better, has_verdicts=not graded)


def alarms(*models):
    """Whether `worse`, `broke` and `unusual` fire."""
    tests = [(paired.paired_test(sample_of(*m.scores[-2:])), rules) for m, _, rules in models]
    adjusted = paired.holm([shared.p for shared, _ in tests])
    worse = any(
        p < ALPHA and (s.delta > 0) == r.lower_is_better for p, (s, r) in zip(adjusted, tests, strict=True)
    )
    broke = any(((m.failures[-2] == 0) & (m.failures[-1] > m.trials[-1] / 2)).any() for m, *_ in models)
    verdicts = baseline.decide([baseline.assess(*each) for each in models], ALPHA)
    return worse, broke, any(each.signals for each in verdicts)


def chances(rng):
    """The most stable first."""
    return np.sort(rng.beta(0.35, 0.085, SCENARIOS))[::-1]


def pass_fail(rng, runs, *, failing=0, outage=False):
    scores = 1.0 * (rng.random((runs + 1, SCENARIOS)) < chances(rng))
    scores[-1, :failing] = 0
    if outage:
        scores[rng.integers(runs - 1), rng.random(SCENARIOS) < 0.8] = 0
    return model(scores)


def graded(rng, runs, *, wobble=0.0, drop=0.0, step=0.0):
    shifts = rng.normal(0, wobble, (runs + 1, 1))
    shifts[-1] -= drop
    if step:
        shifts[rng.integers(1, runs) :] -= step
    return model(rng.normal(rng.uniform(0.5, 0.9, SCENARIOS) + shifts, 0.05), graded=True)


def clustered(rng, runs):
    """Twenty clusters of five, whose members share a chance and 70% of their luck."""
    chance = np.repeat(rng.uniform(0.5, 0.95, 20), 5)
    luck = 0.7**0.5 * np.repeat(rng.normal(size=(runs + 1, 20)), 5, axis=1) + 0.3**0.5 * rng.normal(
        size=(runs + 1, 100)
    )
    return model(1.0 * (luck < ndtri(chance)), clusters=np.repeat(range(20), 5).tolist())


def one_breaks(rng, runs, *, since):
    """Ten trials of each scenario. The most stable passes them all, until it fails them all."""
    scores = rng.binomial(10, chances(rng), (runs + 1, SCENARIOS)) / 10
    scores[:since, 0], scores[since:, 0] = 1, 0
    return model(scores, trials=10)


def simulated(make, runs, models=1, **settings):
    return partial(_simulate, partial(make, runs=runs, **settings), models)


def _simulate(make, models, rng, comparisons, _):
    return [alarms(*(make(rng) for _ in range(models))) for _ in range(comparisons)]


@cache
def histories(path):
    """By model: a row of scores for each run, and each column's category."""
    cells = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            own = cells.setdefault(row["model"], {}).setdefault((row["scenario"], row["category"]), {})
            own[int(row["run"])] = float(row["score"])
    found = {}
    for name, columns in cells.items():
        runs = sorted({run for own in columns.values() for run in own})
        scores = np.array([[own.get(run, np.nan) for own in columns.values()] for run in runs])
        found[name] = scores, np.array([category for _, category in columns])
    return found


def real_pairs(name, failing, category, rng, comparisons, folder):
    """Every ordered pair of one model's runs, with its other runs as the window."""
    scores, categories = histories(folder / "llm-stability.csv")[name]
    pairs = list(permutations(range(len(scores)), 2))
    among = np.flatnonzero(categories == category if category else (scores == 1).all(axis=0))
    found = []
    for base, new in pairs * (max(1, comparisons // len(pairs)) if failing else 1):
        ordered = scores[[*(run for run in range(len(scores)) if run not in (base, new)), base, new]]
        ordered[
            -1, rng.choice(among, round(failing * len(among)) if category else failing, replace=False)
        ] = 0
        found.append(alarms(model(ordered, categories=categories)))
    return found


def real_timings(factor, _rng, _comparisons, folder):
    """Every run that has twenty before it."""
    slower = np.array([[1]] * 20 + [[factor]])
    return [
        alarms(model(scores[end - 20 : end + 1] * slower, graded=True, lower_is_better=True))
        for scores, _ in histories(folder / "runner-timings.csv").values()
        if scores.shape[1] == 2
        for end in range(20, len(scores))
    ]


def at_most(limit):
    return f"at most {limit:g}%", lambda share: share <= limit / 100


def at_least(limit):
    return f"at least {limit:g}%", lambda share: share >= limit / 100


KINDS = {"pass/fail": pass_fail, "graded": graded}
NO_TARGET = ("", lambda _: True)
CASES = {
    **{
        f"Nothing changed, real `{name}`": (partial(real_pairs, name, 0, None), at_most(3))
        for name in ("4o", "35", "35ft")
    },
    **{
        f"Nothing changed, {kind}, K = {runs}": (simulated(make, runs), at_most(4.5))
        for kind, make in KINDS.items()
        for runs in (2, 5, 10, 20)
    },
    **{
        f"Nothing changed, {kind}, K = 10, 15 models": (simulated(make, 10, 15), at_most(5))
        for kind, make in KINDS.items()
    },
    **{
        f"Graded, runs wobble by 0.02, K = {runs}": (simulated(graded, runs, wobble=0.02), at_most(6))
        for runs in (5, 10, 20)
    },
    **{
        f"Graded, an earlier step of {step}, K = 20": (simulated(graded, 20, step=step), at_most(5))
        for step in (0.02, 0.05)
    },
    "20 clusters of 5, correlation 0.7, K = 10": (simulated(clustered, 10), at_most(4.5)),
    "The run after a lasting break, 10 trials, K = 20": (simulated(one_breaks, 20, since=-2), at_most(5)),
    "Three stable scenarios fail, K = 10": (simulated(pass_fail, 10, failing=3), at_least(88)),
    "The same, with an outage in the window": (
        simulated(pass_fail, 10, failing=3, outage=True),
        at_least(75),
    ),
    "Real `35`, three stable scenarios fail": (partial(real_pairs, "35", 3, None), at_least(100)),
    "Real `4o`, a fifth of the category `pr` fails": (partial(real_pairs, "4o", 0.2, "pr"), at_least(85)),
    "Graded, a drop of 0.02, K = 10": (simulated(graded, 10, drop=0.02), at_least(59)),
    "One scenario, 10 of 10 trials to 0 of 10, K = 1": (simulated(one_breaks, 1, since=-1), at_least(100)),
    "Real timings of two scenarios, K = 20": (partial(real_timings, 1), at_most(3)),
    "The same, 50% slower": (partial(real_timings, 1.5), at_least(83)),
    "Graded, a drop of 0.06 where runs wobble by 0.02, K = 10": (
        simulated(graded, 10, wobble=0.02, drop=0.06),
        NO_TARGET,
    ),
}


def case(name, comparisons, folder):
    run, (target, is_met) = CASES[name]
    shares = np.mean(run(np.random.default_rng(list(CASES).index(name)), comparisons, folder), axis=0)
    return f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {target} |", is_met(shares[2])


def main():
    folder, comparisons = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2000
    print("| Case | `worse` | `broke` | `unusual` | Target |\n| --- | ---: | ---: | ---: | --- |")
    missed = 0
    with ProcessPoolExecutor() as pool:
        for row, met in pool.map(partial(case, comparisons=comparisons, folder=folder), CASES):
            print(row + ("" if met else " missed"), flush=True)
            missed += not met
    sys.exit(f"{missed} targets missed" if missed else 0)


if __name__ == "__main__":
    main()
