"""Copies beside writers, half-written files, a pooler and an old SQLite."""

import os
import shutil
import socket
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from helpers import day, execute, process, rows, unavailable, write, write_run, write_runs
from sqlalchemy import make_url

from bench_history.store import writing
from bench_history.store.schema import metadata

HISTORY = "results/history.db"


def test_a_copy_to_a_new_file_has_every_row(bench, example):
    bench("ingest", "--tag", "t")
    assert len(bench.json("db", "copy", HISTORY, "backups/new.db")["copied"]) == 10
    for table in metadata.tables:
        assert execute("backups/new.db", f"SELECT * FROM {table}") == execute(
            HISTORY, f"SELECT * FROM {table}"
        )
    assert os.listdir("backups") == ["new.db"]


def test_a_journal_left_by_an_older_file_does_not_harm_a_restore(bench, example):
    bench("ingest", write_run(1, rows([1] * 2000), "elsewhere"), "--db", "old.db")
    with closing(sqlite3.connect("old.db", isolation_level=None)) as writer:
        writer.executescript(
            "PRAGMA cache_size = 1; BEGIN; UPDATE source_rows SET fields = 'x'; DELETE FROM results"
        )
        shutil.copy("old.db-journal", "restored.db-journal")
    bench("ingest")
    bench("db", "copy", HISTORY, "restored.db")
    bench("db", "check", "--db", "restored.db")
    assert len(bench.json("runs", "--db", "restored.db")) == 10


def test_a_merge_leaves_the_source_free_while_it_writes(bench, monkeypatch):
    bench("ingest", *write_runs(rows([1]), rows([0])))
    bench("db", "upgrade", "--db", "other.db")
    monkeypatch.setenv("BENCH_LOCK_TIMEOUT", "1")
    beside, write_as_usual = [], writing.write_run

    def write_with_an_ingest_beside(*arguments, **options):
        beside.append(process("ingest", write_run(5 + len(beside), rows([1]))).returncode)
        return write_as_usual(*arguments, **options)

    monkeypatch.setattr(writing, "write_run", write_with_an_ingest_beside)
    assert bench.json("db", "copy", HISTORY, "other.db")["copied"] == [day(1), day(2)]
    assert beside == [0, 0]


def test_a_file_copied_in_the_middle_of_a_write_is_refused(bench):
    bench("ingest", *write_runs(rows([1] * 2000)))
    with closing(sqlite3.connect(HISTORY, isolation_level=None)) as writer:
        writer.executescript(
            "PRAGMA cache_size = 1; BEGIN; UPDATE source_rows SET fields = fields || hex(zeroblob(200));"
            "SELECT count(*) FROM results; UPDATE results SET cost = 0.123"
        )
        subprocess.run(["cp", HISTORY, "copy.db"], check=True)
    for command in ("ingest", "runs"):
        assert "half of a write" in bench.error(command, "--db", "copy.db")


@pytest.mark.parametrize("table", ["run_models", "source_rows"])
def test_a_run_whose_last_rows_never_came_is_not_already_stored(bench, db, table):
    bench("ingest", *write_runs(rows([1])))
    execute(db, f"DELETE FROM {table}")
    assert "half of a write" in bench.error("ingest")


def test_an_old_sqlite_is_named_as_the_cause(bench, example, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 28, 0))
    assert "needs 3.30 or later" in bench.error("diff", "previous", "latest")


@pytest.fixture
def pooler(server, project):
    """A PgBouncer in transaction mode, with one connection to a new database for all its clients."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(
        "no pgbouncer on PATH"
    )
    url, name = make_url(server), f"pooled_{uuid.uuid4().hex}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = f"""[databases]
pooled = host={url.host} port={url.port or 5432} dbname={name} user={url.username} password={url.password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""
    as_nobody = ["--user", "nobody"] if os.getuid() == 0 else []
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with subprocess.Popen([program, "--quiet", *as_nobody, write("pgbouncer.ini", settings)]) as running:
            while running.poll() is None and not is_listening(port):
                time.sleep(0.05)
            yield f"postgresql://anyone@127.0.0.1:{port}/pooled"
            running.kill()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_every_kind_of_command_works_through_pgbouncer(bench, example, pooler):
    answers = []
    for db in (pooler, HISTORY):
        for command in (
            "ingest",
            "ingest --replace",
            "tag latest t",
            "trend",
            "flaky",
            "why previous latest",
            "db redact",
            "db check",
        ):
            bench(*command.split(), "--db", db)
        shutil.move("results/run_20260301_020000", "kept")
        bench("prune", "--keep-last", "9", "--yes", "--db", db)
        answers.append(
            (
                bench.json("diff", "previous", "latest", "--db", db)["changes"],
                bench("sql", "SELECT count(*) AS n FROM results", "--db", db).out,
            )
        )
        Path("kept").rename("results/run_20260301_020000")
    assert answers[0] == answers[1]
    assert "ALTER ROLE" in bench.error("runs", "--db", f"{pooler}?options=-csearch_path%3Dbench")
