"""Parallel writers, kills and Ctrl-C. BENCH_KILLS sets how many kills each operation gets."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import children
import pytest
from helpers import day, execute, make_older, rows, write, write_run

KILLS = int(os.environ.get("BENCH_KILLS", 3))


def large(score, count=3000):
    return rows([score] * count, dimensions={"a": score, "b": score}, padding="x" * 200)


def state(bench):
    bench("db", "check")
    return bench.query(
        "SELECT run, count(*), min(value), max(value) FROM metric_rows GROUP BY run ORDER BY run"
    )


@pytest.mark.parametrize("distinct", [16, 1])
def test_sixteen_ingests_at_once_beside_a_reader(bench, db, distinct):
    folders = [write_run(1 + number % distinct, large(0.5, 200)) for number in range(16)]
    barrier, done = children.context.Barrier(17), children.context.Event()
    reader = children.start(children.read_while_writing, db, 200, barrier, done)
    writers = [children.start(children.command, db, ["ingest", folder], barrier) for folder in folders]
    for writer in writers:
        writer.join()
    done.set()
    reader.join()
    assert [child.exitcode for child in (reader, *writers)] == [0] * 17
    assert state(bench) == [(day(number), 400, 0.5, 0.5) for number in range(1, distinct + 1)]


@pytest.mark.parametrize("operation", ["ingest", "replace", "append", "migration"])
def test_a_kill_leaves_the_old_state_or_the_new(bench, db, operation):
    old, new = write("old.json", large(0.25)), write("new.json", large(0.75))
    bench("ingest", old, "--name", "kept")
    before = state(bench)
    arguments, undo = {
        "ingest": (["ingest", new], lambda: bench("rm", "new", "--yes")),
        "replace": (
            ["ingest", new, "--name", "kept", "--replace"],
            lambda: bench("ingest", old, "--name", "kept", "--replace"),
        ),
        "append": (
            ["ingest", new, "--name", "kept", "--append"],
            lambda: bench("ingest", old, "--name", "kept", "--replace"),
        ),
        "migration": (["db", "upgrade"], lambda: make_older(db)),
    }[operation]

    def attempt(seconds):
        barrier = children.context.Barrier(2)
        child = children.start(children.command, db, arguments, barrier)
        barrier.wait()
        began = time.monotonic()
        child.join(seconds)
        child.kill()
        child.join()
        return time.monotonic() - began

    def is_done():
        if operation != "migration":
            now = state(bench)
            assert now in (before, after)
            return now == after
        revision = execute(db, "SELECT version_num FROM alembic_version")
        # With the table and not the revision, or the reverse, one of these would fail.
        bench("db", "upgrade")
        assert state(bench) == before and bench.query("SELECT * FROM measurements") == []
        undo()
        return revision != [("0001",)]

    if operation == "migration":
        undo()
    duration, after = attempt(None), state(bench)
    undo()
    rng, outcomes = random.Random(operation), Counter()
    for _ in range(KILLS):
        attempt(rng.uniform(0.1, 1.1) * duration)
        done = is_done()
        outcomes["new" if done else "old"] += 1
        if done and operation != "migration":
            undo()
    print(f"{operation}: {dict(outcomes)}")


@pytest.mark.parametrize(("sent", "exit_code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_signal_just_before_the_commit(bench, db, sent, exit_code):
    bench("ingest", write("run.json", large(0.25, 10)))
    # Too large for SQLite's cache, so that uncommitted pages are already in the file.
    write("run.json", rows([0.75] * 6000, padding="x" * 3000))
    child = children.start(children.signalled_before_commit, db, ["ingest", "run.json", "--replace"], sent)
    child.join()
    assert (child.exitcode, Path("stderr.txt").read_text().strip()) == (exit_code, "")
    assert state(bench) == [("run", 20, 0.25, 0.25)]


def test_a_diff_during_a_replace_sees_one_state(bench, db):
    paths = [write("a.json", large(0.25, 500)), write("b.json", large(0.75, 400))]
    bench("ingest", write("base.json", large(0.5, 500)))
    bench("ingest", paths[1], "--name", "new")
    writer, seen = children.start(children.replace_in_turn, db, paths, 12), set()
    while writer.is_alive() or not seen:
        (model,) = bench.json("diff", "base", "new")["models"]
        seen.add(
            (
                model["new"]["scenarios"],
                model["delta"],
                model["shared"]["scenarios"],
                model["shared"]["delta"],
            )
        )
    assert writer.exitcode == 0 and seen <= {(500, -0.25, 500, -0.25), (400, 0.25, 400, 0.25)}
