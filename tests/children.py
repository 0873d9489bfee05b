"""Real processes that start with the libraries loaded, so that a seeded moment falls inside their work."""

import multiprocessing
import os
import signal
import sys
import time

from bench_history import History
from bench_history.cli import main
from bench_history.store import writing

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(
    ["bench_history.api", "bench_history.cli", "bench_history.store.migrate", "bench_history.store.postgres"]
)


def start(target, *arguments):
    child = context.Process(target=target, args=arguments)
    child.start()
    return child


def command(db, arguments, barrier=None, cache=None):
    # The fork server has the environment of the test that started it.
    os.environ.update({"XDG_CACHE_HOME": cache} if cache else {})
    if barrier:
        barrier.wait()
    main([*map(str, arguments), "--db", db])


def signalled_before_commit(db, arguments, sent):
    """Sends itself the signal when every row is written and nothing is committed."""
    sys.stderr = open("stderr.txt", "w")  # noqa: SIM115
    # A shell starts background jobs with SIGINT ignored, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt(*_):
        os.kill(os.getpid(), sent)
        time.sleep(60)

    writing.store_totals = interrupt
    command(db, arguments)


def read_while_writing(db, rows_in_a_run, barrier, done):
    barrier.wait()
    history = History(db)
    while not done.is_set():
        if history.runs():
            counts = history.sql(
                "SELECT (SELECT count(*) FROM results WHERE run_id = runs.id) AS n FROM runs"
            )
            assert {each["n"] for each in counts} == {rows_in_a_run}
        time.sleep(0.01)


def replace_in_turn(db, paths, times):
    for number in range(times):
        History(db).ingest(paths[number % 2], name="new", replace=True)


def pytest_session(folder, environment, arguments, output):
    import pytest

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.dont_write_bytecode = True
    with open(output, "w") as file:
        os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
    sys.exit(int(pytest.main(arguments)))


def record_until_killed(db, folder, state_home, scores):
    os.chdir(folder)
    os.environ["XDG_STATE_HOME"] = state_home
    with History(db).record("r", model="m") as run:
        for scenario, score in scores.items():
            run.add(scenario, score, error="429" if score is None else None)
        os.kill(os.getpid(), signal.SIGKILL)
