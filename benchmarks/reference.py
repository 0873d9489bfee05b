"""How often `bench check` fails a run, over whole seeded histories. It walks them as the command does.

uv run python benchmarks/reference.py REPEATS [HISTORIES]

REPEATS is the folder of real repeated runs that benchmarks/baseline.py takes.
"""

import csv
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from bench_history import History
from bench_history.judge.levels import State
from bench_history.judge.standings import Settings
from bench_history.judge.stretch import Stretch
from bench_history.judge.walk import Walk
from bench_history.model.measures import Measure
from bench_history.stats.baseline import Rules
from bench_history.stats.matrix import Matrix, Scenarios

RUNS, SCENARIOS, ALPHA = 60, 50, 0.05
NUMBERS = np.arange(RUNS)[:, None]


def failed(scores, *, graded):
    """For each run, whether it fails."""
    none = [None] * SCENARIOS
    failures = np.zeros_like(scores) if graded else 1 - scores
    matrix = Matrix(scores, np.ones_like(scores), failures, np.zeros_like(scores))
    scenarios = Scenarios.of(list(map(str, range(SCENARIOS))), none, none)
    stretch = Stretch.of_one_model("m", matrix, scenarios, Measure(name="score"), Rules())
    walk = Walk(stretch, Settings(ALPHA), State())
    return [any(each.is_failing for each in walk.step(name).values()) for name in stretch.runs]


def pass_fail(rng, broken=0):
    """`broken` gives, for each run, how many of the most stable scenarios fail."""
    chances = np.sort(rng.beta(0.35, 0.085, SCENARIOS))[::-1]
    scores = (rng.random((RUNS, SCENARIOS)) < chances) & (np.arange(SCENARIOS) >= broken)
    return failed(1.0 * scores, graded=False)


def graded(rng, shift=0.0, wobble=0.0):
    levels = rng.uniform(0.5, 0.9, SCENARIOS) + shift + rng.normal(0, wobble, (RUNS, 1))
    return failed(rng.normal(levels, 0.05), graded=True)


# A history, the first run that is counted, and the target in percent: at most if negative, else at least.
CASES = {
    "Flat, pass/fail": (pass_fail, 1, -4),
    "Flat, graded": (graded, 1, -4),
    "Flat, whole runs wobble by 0.02": (partial(graded, wobble=0.02), 1, -6),
    "Four stable scenarios break at run 20: from then on": (
        partial(pass_fail, broken=4 * (NUMBERS >= 20)),
        20,
        97,
    ),
    "Graded, falls by 0.03 at run 20: from then on": (partial(graded, shift=-0.03 * (NUMBERS >= 20)), 20, 93),
    "The same, mended at run 30: from then on": (
        partial(graded, shift=-0.03 * ((NUMBERS >= 20) & (NUMBERS < 30))),
        30,
        -4,
    ),
    "From run 10, one more scenario breaks in each: from the sixth": (
        partial(pass_fail, broken=np.maximum(NUMBERS - 9, 0)),
        15,
        97,
    ),
    "Graded, drifts down by 0.001 a run: from 0.04 down": (partial(graded, shift=-0.001 * NUMBERS), 40, 93),
    "Gains 0.05 at run 15, and loses it at run 45: from then on": (
        partial(graded, shift=0.05 * ((NUMBERS >= 15) & (NUMBERS < 45))),
        45,
        95,
    ),
}


def case(name, histories):
    make, first, target = CASES[name]
    rng = np.random.default_rng(list(CASES).index(name))
    shares = np.array([make(rng) for _ in range(histories)])[:, first:].mean(axis=1)
    stuck = (shares > 0.25).mean() if name.startswith("Flat") else None
    is_met = 100 * shares.mean() <= -target if target < 0 else 100 * shares.mean() >= target
    wanted = f"at most {-target}%" if target < 0 else f"at least {target}%"
    row = f"| {name} | {shares.mean():.1%} | {wanted} | {'' if stuck is None else f'{stuck:.1%}'} |"
    return row, is_met and (stuck or 0) <= 0.01


def replayed(path, model):
    """The runs judged, the regressions opened, and those of them that are not within two runs of a step."""
    with path.open(newline="") as file:
        own = sorted((r for r in csv.DictReader(file) if r["model"] == model), key=lambda r: int(r["run"]))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        history = History("history.db")
        for number, (_, rows) in enumerate(groupby(own, lambda row: row["run"])):
            table = [{key: value for key, value in row.items() if key != "run"} for row in rows]
            name = str(np.datetime64("2020-01-01") + number)
            history.ingest(table, name=name, lower_is_better="timings" in path.name)
        replay, (trend,) = history.replay(), history.trend()["models"]
    place = {point["run"]: index for index, point in enumerate(trend["points"])}
    opened = [
        place[run["run"]] for run in replay["runs"] if run["outcome"] == "failed" and not run["stays_open"]
    ]
    # The trend also marks each open regression, so only a step with ten runs on either side counts as real.
    steps = [
        place[each["run"]]
        for each in trend["change_points"]
        if each["direction"] == "worse" and min(each["runs_before"], each["runs_after"]) >= 10
    ]
    failed = sum(run["outcome"] == "failed" for run in replay["runs"])
    return len(replay["runs"]), failed, len(opened), sum(all(abs(a - b) > 2 for b in steps) for a in opened)


def real_rows(folder, pool):
    print("\n| Real history | Runs | Fail | New drops | Of those, at no step |")
    print("| --- | ---: | ---: | ---: | ---: |")
    missed = 0
    for path in sorted(folder.glob("*.csv")):
        with path.open(newline="") as file:
            models = sorted({row["model"] for row in csv.DictReader(file)})
        runs, *counts = np.sum(list(pool.map(partial(replayed, path), models)), axis=0).tolist()
        is_missed = counts[-1] > 0.04 * runs
        print(f"| `{path.name}` | {runs} | {' | '.join(map(str, counts))} |" + " missed" * is_missed)
        missed += is_missed
    return missed


def main():
    folder, histories = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else 200
    print("| History | Runs that fail | Target | Histories that fail over a quarter |")
    print("| --- | ---: | --- | ---: |")
    missed = 0
    with ProcessPoolExecutor() as pool:
        for row, met in pool.map(partial(case, histories=histories), CASES):
            print(row + ("" if met else " missed"), flush=True)
            missed += not met
        missed += real_rows(folder, pool)
    sys.exit(f"{missed} targets missed" if missed else 0)


if __name__ == "__main__":
    main()
