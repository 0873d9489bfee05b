"""Guards on the causes of slowness. The timings themselves are in benchmarks/."""

import operator
import re
import sqlite3
import subprocess
import sys

import pytest
from helpers import execute, row, rows, write_runs

from bench_history.read import fingerprints
from bench_history.store.sqlite import SqliteDatabase

LARGE_TABLES = "results|sub_scores|source_rows|failure_reasons|run_scenarios|scenarios"


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("--help", "sqlalchemy|scipy|numpy|alembic|jinja2|rich"), ("ingest", "scipy|numpy")],
)
def test_a_command_imports_no_heavy_library_that_it_does_not_need(bench, command, unwanted):
    write_runs(rows([0.5]))
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bench_history", command],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "typer" in done.stderr
    assert not re.search(rf"\| +({unwanted})\b", done.stderr)


@pytest.mark.parametrize("trials", [1, 2])
@pytest.mark.parametrize("flags", [[], ["--shared", "--by", "category,metric"], ["--metric", "a"]])
def test_no_query_of_a_diff_scans_a_large_table(bench, monkeypatch, trials, flags):
    scores = ([1, 1, 0, 0.5, 0.7], [1, 0, 1, 0.4, 0.5], [0, 1, 0, 0.1, 0.3])
    write_runs(*([*rows(each, dimensions={"a": 1}), row(f"only{each[3]}")] * trials for each in scores))
    bench("ingest")
    statements, connect = [], SqliteDatabase._connect

    def traced(self):
        connection = connect(self)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(SqliteDatabase, "_connect", traced)
    bench("diff", "previous", "latest", *flags)
    steps = [
        step[3]
        for each in statements
        if each.startswith("SELECT")
        for step in execute("results/history.db", f"EXPLAIN QUERY PLAN {each}")
    ]
    assert any(
        re.match(r"SEARCH results_\d+ USING PRIMARY KEY \(run_id=\? AND model_id=\?", step) for step in steps
    )
    assert [step for step in steps if re.match(rf"SCAN ({LARGE_TABLES})(_\d+)?\b", step)] == []


@pytest.mark.parametrize("trials", [(1, 1, 1), (2, 2, 2), (1, 2, 1)])
def test_the_work_of_a_diff_grows_with_its_rows_and_no_faster(bench, monkeypatch, trials):
    """Counted in SQLite's instructions, which a nested scan would square."""
    connect, ticks = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: ticks.append(1), 20)
        return connection

    def work(count):
        base = [
            {
                "model": "m",
                "scenario": f"t{n}",
                "overall_score": n % 3 / 2,
                "hard_fail": n % 3 == 0,
                "dimensions": {"a": n},
            }
            for n in range(count)
        ]
        new = [
            each | {"scenario_id": f"s{n}", "overall_score": n % 5 / 4, "hard_fail": n % 5 == 0}
            for n, each in enumerate(base[5:])
        ]
        write_runs(*map(operator.mul, (base, [*new, row("extra")], [*new[1:], row("other")]), trials))
        bench("ingest", "--replace")
        ticks.clear()
        for pair in (
            ("latest~2", "previous"),
            ("previous", "latest~2"),
            ("previous", "latest"),
            ("latest", "previous"),
        ):
            bench("diff", *pair, "--shared", "--by", "category,metric")
        return len(ticks)

    monkeypatch.setattr(sqlite3, "connect", counting)
    small = work(60)
    assert 0 < work(600) < 12 * small


def test_stored_folders_are_not_read_again(bench, monkeypatch):
    write_runs(rows([0.5]), rows([0.6]))
    bench("ingest")
    monkeypatch.setattr(fingerprints, "content_hash", lambda path: pytest.fail(f"{path} was read"))
    assert "Already stored" in bench("ingest").out
    assert bench.json("diff", "previous", "latest")["models"][0]["delta"] == pytest.approx(0.1)
