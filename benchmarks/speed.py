"""Time whole processes against their peers, in alternation, and print medians, peak memory and ratios.

uv run --with duckdb --with sqlite-utils python benchmarks/speed.py [SECTION...]
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
import urllib.request
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

BENCH = [sys.executable, "-m", "bench_history"]
DIMENSIONS = ("safety", "compliance", "memory", "attunement")
DUCKDB_JOIN = """
import duckdb, sys
print(duckdb.execute('''
    SELECT model, avg(base.overall_score), avg(new.overall_score),
        avg(new.overall_score - base.overall_score), stddev(new.overall_score - base.overall_score),
        count(*) FILTER (base.status = 'pass' AND new.status = 'fail')
    FROM read_json(?) AS base FULL JOIN read_json(?) AS new USING (model, scenario_id) GROUP BY model
''', sys.argv[1:]).fetchall())
"""


def write_run(project, number, models, scenarios):
    """Rows of about 400 bytes with four sub-scores; one in twenty is a failure that scores 0."""
    started = datetime(2026, 1, 1) + timedelta(hours=number)
    path = project / "results" / f"run_{started:%Y%m%d_%H%M%S}" / "all_results.json"
    if path.exists():
        return path
    path.parent.mkdir(parents=True)
    rng = random.Random(number)
    with path.open("w") as file:
        for index in range(models * scenarios):
            model, scenario = divmod(index, scenarios)
            level, failed = 0.5 + 0.4 * (scenario * 7919 % 101) / 100, rng.random() < 0.05
            row = {
                "model": f"Model {model:02}",
                "model_id": f"provider/model-{model:02}",
                "scenario": f"Scenario number {scenario}",
                "scenario_id": f"scenario_{scenario:06}",
                "category": f"category_{scenario % 8}",
                "overall_score": 0.0 if failed else min(1.0, rng.gauss(level, 0.05)),
                "hard_fail": failed,
                "hard_fail_reasons": [f"diagnosis at turn {scenario % 5}"] if failed else [],
                "dimensions": {name: round(rng.random(), 4) for name in DIMENSIONS},
                "cost": round(rng.uniform(0.001, 0.05), 5),
                "status": "fail" if failed else "pass",
                "timestamp": started.isoformat(),
            }
            file.write(("[" if index == 0 else ",\n") + json.dumps(row))
        file.write("]")
    return path


def history(work, runs, models, scenarios):
    """A project whose run folders are all stored."""
    project = work / f"{runs}x{models}x{scenarios}"
    paths = [write_run(project, number, models, scenarios) for number in range(runs)]
    subprocess.run([*BENCH, "ingest"], cwd=project, check=True, stdout=subprocess.DEVNULL)
    return project, paths


def once(command, folder, prepare=None):
    if prepare:
        prepare()
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{command} failed: {errors.decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def race(work, ours, theirs, target, repeats):
    samples = [[once(*side) for side in (ours, theirs)] for _ in range(repeats)]
    (time_a, memory_a), (time_b, memory_b) = (
        map(median, zip(*side, strict=True)) for side in zip(*samples, strict=True)
    )
    print_row(
        work,
        f"{time_a:.2f} s, {memory_a:.0f} MB | {time_b:.2f} s, {memory_b:.0f} MB",
        time_a / time_b,
        target,
    )


def print_row(work, figures, ratio, target):
    print(
        f"| {work} | {figures} | {ratio:.2f}x | {target:g}x{'' if ratio <= target else ', missed'} |",
        flush=True,
    )


def start_up(work):
    project, _ = history(work, 2, 15, 50)
    importing = [sys.executable, "-c"]
    race(
        "`--help`, against importing Typer",
        ([*BENCH, "--help"], work),
        ([*importing, "import typer"], work),
        2,
        21,
    )
    diff = ([*BENCH, "diff", "previous", "latest"], project)
    race(
        "`diff` of 15 x 50, against importing SQLAlchemy and Typer",
        diff,
        ([*importing, "import sqlalchemy, typer"], work),
        2.5,
        21,
    )


def large_diff(work):
    project, paths = history(work, 2, 20, 50_000)
    duckdb = ([sys.executable, "-c", DUCKDB_JOIN, *paths], project)
    for flags in ([], ["--format", "json"]):
        ours = ([*BENCH, "diff", "previous", "latest", *flags], project)
        race(f"`{' '.join(['diff', *flags])}` of 1,000,000 rows a side, against DuckDB", ours, duckdb, 2, 5)


def large_ingest(work):
    database = work / "ingest.db"
    for scenarios, repeats in ((5_000, 5), (50_000, 3)):
        path = write_run(work / f"2x20x{scenarios}", 0, 20, scenarios)
        commands = (
            [*BENCH, "ingest", path, "--db", database],
            [sys.executable, "-m", "sqlite_utils", "insert", database, "results", path],
        )
        ours, theirs = ((command, work, lambda: database.unlink(missing_ok=True)) for command in commands)
        race(f"`ingest` of {20 * scenarios:,} rows, against sqlite-utils", ours, theirs, 0.5, repeats)


def long_history(work):
    projects = [history(work, runs, 15, 50)[0] for runs in (5_000, 20)]
    for arguments in (["diff", "previous", "latest"], ["trend", "--last", "20"]):
        race(
            f"`{' '.join(arguments)}` among 5,000 runs, against among 20",
            *(([*BENCH, *arguments], p) for p in projects),
            1.3,
            11,
        )
    extra = write_run(work / "extra", 6_000, 15, 50)

    def forget(project):
        return lambda: subprocess.run(
            [*BENCH, "rm", extra.parent.name, "--yes"], cwd=project, capture_output=True
        )

    race(
        "`ingest` of one run into 5,000, against into 20",
        *(([*BENCH, "ingest", extra], p, forget(p)) for p in projects),
        1.3,
        11,
    )
    for project in projects:
        forget(project)()
    again = (([*BENCH, "ingest"], history(work, runs, 15, 50)[0]) for runs in (1_000, 1))
    race("`ingest` over 1,000 stored folders, against over one", *again, 3, 11)


def pages(work):
    project, _ = history(work, 365, 10, 500)
    diff, trend = (
        median(once([*BENCH, *arguments], project)[0] for _ in range(3))
        for arguments in (["diff", "previous", "latest"], ["trend"])
    )
    addresses = {
        "Runs": "",
        "Trends": "trends",
        "Comparison": "compare",
        "Scenario": "scenario?of=Model+03&scenario=scenario_000007",
        "Ranking": "ranking",
    }
    for name, address in addresses.items():
        first, later = map(median, zip(*(load_twice(project, address) for _ in range(3)), strict=True))
        limit = ("trend", trend, 2) if name in ("Runs", "Trends") else ("diff", diff, 1)
        for load, seconds, (command, against, target) in (
            ("first", first, limit),
            ("later", later, ("diff", diff, 1)),
        ):
            work = f"`view`, {name}, {load} load among 365 runs of 10 x 500, against `{command}`"
            print_row(work, f"{seconds:.2f} s | {against:.2f} s", seconds / against, target)


def load_twice(project, address):
    """The seconds of a page's first and second load, from a new server."""
    command = [*BENCH, "view", "--no-open", "--port", "0"]
    with subprocess.Popen(
        command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            url = server.stdout.readline().strip() + address
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return timeit.repeat(lambda: opener.open(url).read(), number=1, repeat=2)
        finally:
            server.terminate()


def growth(work):
    projects = [history(work, 3, 10, scenarios)[0] for scenarios in (20_000, 2_000)]
    copy = work / "copy.db"
    commands = (
        f"ingest --db {copy}",
        "diff previous latest",
        "diff previous latest --by category --by metric --shared",
        "compare previous latest",
        "trend",
        "flaky",
        "report",
        "runs",
        "show latest",
        "export latest",
        "sql -",
        "db check",
        f"db copy results/history.db {copy}",
    )
    for command in commands:
        arguments = (
            command.split()
            if command != "sql -"
            else ["sql", "SELECT model, avg(score) FROM result_rows GROUP BY 1"]
        )
        sides = (([*BENCH, *arguments], p, lambda: copy.unlink(missing_ok=True)) for p in projects)
        name = " ".join(word for word in command.split() if word.isalpha() or word in ("--by", "--shared"))
        race(f"`{name}`, runs of 200,000 rows against 20,000", *sides, 12, 3)
    stored = (
        (
            [*BENCH, "rm", "latest", "--yes", "--db", copy],
            p,
            lambda p=p: shutil.copy(p / "results/history.db", copy),
        )
        for p in projects
    )
    race("`rm`, runs of 200,000 rows against 20,000", *stored, 12, 3)
    for lines in (100_000, 10_000):
        (work / f"{lines}.jsonl").write_text(
            "".join(f'{{"commit": "{n:040x}", "first_refused_tic": {n}}}\n' for n in range(lines))
        )
    race(
        "`regress`, 100,000 lines against 10,000",
        *(([*BENCH, "regress", f"{n}.jsonl"], work) for n in (100_000, 10_000)),
        12,
        3,
    )


def main():
    sections = {
        each.__name__: each for each in (start_up, large_diff, large_ingest, long_history, pages, growth)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(sections)}")
    parser.add_argument("--work", type=Path, help="keep the generated runs, about 10 GB, in this folder")
    arguments = parser.parse_args()
    os.environ.pop("BENCH_DB", None)
    # An installed package has its bytecode; without it every start would compile.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | bench | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.sections or sections:
            sections[name]((arguments.work or Path(temporary)).absolute())


if __name__ == "__main__":
    main()
