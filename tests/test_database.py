"""The schema, its migrations, and databases that are not what they should be."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from helpers import (
    REPOSITORY,
    connect,
    day,
    execute,
    is_postgres,
    make_older,
    process,
    row,
    rows,
    unavailable,
    write_lines,
    write_run,
    write_runs,
)
from sqlalchemy import inspect, make_url

from bench_history.select.project import Project
from bench_history.store import schema
from bench_history.store.migrate import alembic_config
from bench_history.store.sqlite import scratch_database

FILE = "results/history.db"
EVERYTHING = [
    f"SELECT * FROM {view} ORDER BY run, model, scenario, trial" for view in ("result_rows", "metric_rows")
]


@pytest.fixture
def fill(bench):
    def fill():
        write_runs(
            *(
                rows([score, 0], dimensions={"a": score}, hard_fail_reasons=["why"], cost=0.1) * 2
                for score in (0.5, 0.6)
            )
        )
        bench("ingest", "--tag", "t")
        return [bench.query(query) for query in EVERYTHING]

    return fill


@pytest.fixture
def unprivileged():
    """What to start a process with, so that file permissions hold even for root."""
    if os.geteuid():
        return []
    return [
        shutil.which("setpriv") or unavailable("root ignores permissions, and setpriv is missing"),
        "--bounding-set=-dac_override",
        "--inh-caps=-all",
    ]


def test_the_tables_and_the_migrations_agree(db):
    database = Project().database
    database.upgrade()
    assert (
        tuple(each.revision for each in ScriptDirectory.from_config(alembic_config()).walk_revisions())[::-1]
        == schema.REVISIONS
    )
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        for table in schema.metadata.tables:
            for kind in ("foreign_keys", "unique_constraints", "check_constraints"):
                assert all(each["name"] for each in getattr(inspect(connection), f"get_{kind}")(table))


def test_scratch_tables_are_the_migrated_ones_to_the_letter():
    """Alembic's comparison does not see checks, primary keys or WITHOUT ROWID."""

    def definitions(connection):
        found = connection.exec_driver_sql(
            "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        )
        # A column that was added later stands on the line of the one before it.
        return {name: sorted(re.split(r",\s+(?![^(]*\))|\s*\n\s*", sql)) for name, sql in found}

    Project().database.upgrade()
    with Project().database.reading() as migrated, scratch_database() as scratch:
        assert definitions(migrated) == definitions(scratch)


def test_the_alembic_command_works_from_a_checkout(db):
    for command in ("upgrade head", "check"):
        subprocess.run(
            [sys.executable, "-m", "alembic", *command.split()],
            cwd=REPOSITORY,
            check=True,
            capture_output=True,
        )
    assert execute(db, "SELECT version_num FROM alembic_version") == [(schema.REVISIONS[-1],)]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (["UPDATE alembic_version SET version_num = '9999'"], "newer release"),
        (["CREATE TABLE runs (shoe_size int)"], "not a bench history"),
        (
            [
                "CREATE TABLE alembic_version (version_num text)",
                "INSERT INTO alembic_version VALUES ('0001')",
                "CREATE TABLE users (id int)",
            ],
            "not a bench history",
        ),
    ],
)
def test_other_databases_are_refused_and_untouched(bench, db, fill, statements, expected):
    if "newer" in expected:
        fill()
    execute(db, *statements)

    def state():
        return (
            execute(db, "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()")
            if is_postgres(db)
            else Path(db).read_bytes()
        )

    before = state()
    for command in (["ingest", write_run(3, [row()])], ["runs"], ["sql", "SELECT 1"], ["db", "upgrade"]):
        assert expected in bench.error(*command)
    assert state() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:-100],
        lambda data: b"some text\n" * 50,
        lambda data: data[:1],
    ],
)
def test_a_damaged_file_gets_one_message_and_is_untouched(bench, fill, damage):
    fill()
    Path(FILE).write_bytes(damaged := damage(Path(FILE).read_bytes()))
    for command in (["ingest", write_run(3, [row()])], ["diff", "previous", "latest"], ["db", "check"]):
        assert re.fullmatch(
            r"Error: results/history.db: .*(truncated|not a SQLite).*\n", bench.error(*command)
        )
    assert Path(FILE).read_bytes() == damaged


def test_an_older_sqlite_file_is_backed_up_and_upgraded_whole(bench, fill):
    before = fill()
    make_older(FILE)
    assert [bench.query(query) for query in EVERYTHING] == before
    assert execute(
        f"{FILE}.schema-0001.bak", "SELECT version_num, (SELECT count(*) FROM results) FROM alembic_version"
    ) == [("0001", 8)]
    assert "up to date" in bench("db", "upgrade").out
    bench("db", "check")


def test_postgres_is_upgraded_only_when_asked(bench, fill, postgres, monkeypatch):
    monkeypatch.setenv("BENCH_DB", postgres)
    before = fill()
    make_older(postgres)
    assert "bench db upgrade" in bench.error("runs") and "bench db upgrade" in bench.error(
        "ingest", "--replace"
    )
    assert "upgraded from 0001" in bench("db", "upgrade").out
    assert [bench.query(query) for query in EVERYTHING] == before


@pytest.mark.parametrize("older", [False, True])
def test_a_read_only_folder_can_be_read_and_refuses_writes(fill, unprivileged, older):
    fill()
    if older:
        make_older(FILE)
    write_run(3, rows([0.1, 0]))
    before = Path(FILE).read_bytes()
    Path(FILE).chmod(0o444)
    Path("results").chmod(0o555)
    try:
        assert day(3) in process("diff", "previous", "latest", prefix=unprivileged, check=True).stdout
        assert process("sql", "SELECT count(*) FROM measurements", prefix=unprivileged).returncode == 0
        refused = process("ingest", prefix=unprivileged)
    finally:
        Path("results").chmod(0o755)
    assert refused.returncode == 1 and re.fullmatch(
        r"Error: results/history.db: .*read-only.*\n", refused.stderr
    )
    assert Path(FILE).read_bytes() == before


def test_a_read_only_postgres_session_reads_and_refuses_writes(bench, fill, postgres, monkeypatch):
    monkeypatch.setenv("BENCH_DB", postgres)
    fill()
    monkeypatch.setenv("BENCH_DB", f"{postgres}%20-cdefault_transaction_read_only%3Don")
    bench("diff", "previous", "latest")
    assert "read-only" in bench.error("ingest", write_run(3, [row()]))


def test_a_write_that_fails_loses_nothing(bench, fill):
    import resource

    before, limit = fill(), Path(FILE).stat().st_size + 50_000
    failed = process(
        "ingest",
        write_run(1, rows([0.5] * 9000)),
        "--replace",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert failed.returncode == 1 and re.fullmatch(
        r"Error: results/history.db: .*disk.*Nothing was changed.*\n", failed.stderr
    )
    assert [bench.query(query) for query in EVERYTHING] == before
    bench("db", "check")


def test_a_lock_held_too_long(bench, db, fill, monkeypatch):
    fill()
    monkeypatch.setenv("BENCH_LOCK_TIMEOUT", "0.2")
    with Project().database.writing():
        assert "locked for 0.2 s" in bench.error("ingest", write_run(3, [row()]))
        assert len(bench.names()) == 2
    bench("ingest")


@pytest.mark.parametrize("name", ["a?b.db", "a%20b #1.db", "new folder/é.db"])
def test_odd_paths(bench, name):
    bench("--db", name, "ingest", write_run(1, [row()]))
    assert execute(name, "SELECT name FROM runs") == [(day(1),)]


def test_copy_merges_across_engines_and_overwrites_nothing(bench, db, fill):
    before = fill()
    bench("regress", write_lines("n.jsonl", [{"commit": "a", "first_refused_tic": 1}]), "--record")
    assert bench.json("db", "copy", db, "backup.db")["copied"] == [day(1), day(2)]
    again = bench.json("db", "copy", db, "backup.db")
    assert (again["copied"], again["measurements"], len(again["already_there"])) == ([], 0, 2)
    bench("ingest", write_run(3, [row()], "shard"), write_run(2, [row()], "shard"), "--db", "shard.db")
    assert day(2) in bench.error("db", "copy", "shard.db", db)
    assert bench.names() == [day(3), day(2), day(1)]
    bench("rm", *bench.names(), "--yes")
    bench("db", "copy", "backup.db", db)
    assert [bench.query(query) for query in EVERYTHING] == before
    assert bench.json("runs") == bench.json("runs", "--db", "backup.db")
    assert execute("backup.db", "SELECT commit_sha FROM measurements") == [("a",)]
    assert "both" in bench.error("db", "copy", db, db) and "no history" in bench.error(
        "db", "copy", "none.db", db
    )


@pytest.mark.parametrize("is_new", [True, False])
def test_copy_leaves_an_older_source_as_it_is(bench, fill, is_new, monkeypatch):
    before = fill()
    make_older(FILE)
    Path(FILE).chmod(0o600)
    if not is_new:
        bench("db", "upgrade", "--db", "copy.db")
    state = Path(FILE).read_bytes(), os.listdir("results")
    bench("db", "copy", FILE, "copy.db")
    assert (Path(FILE).read_bytes(), os.listdir("results")) == state
    assert not is_new or Path("copy.db").stat().st_mode == Path(FILE).stat().st_mode
    monkeypatch.setenv("BENCH_DB", "copy.db")
    assert [bench.query(query) for query in EVERYTHING] == before


def test_a_killed_copy_leaves_no_stray_file_and_can_be_run_again(bench, fill, monkeypatch):
    fill()
    Path("backups").mkdir()
    script = (
        "import os, signal, sys; from bench_history.cli import main; from bench_history.store import sqlite;"
        "sqlite.SqliteDatabase._fill_from = lambda *_: os.kill(os.getpid(), signal.SIGKILL);"
        "main(sys.argv[1:])"
    )
    monkeypatch.setenv("SQLITE_TMPDIR", "backups")
    assert subprocess.run([sys.executable, "-c", script, "db", "copy", FILE, "backups/new.db"]).returncode < 0
    assert {each.name: each.stat().st_size for each in Path("backups").iterdir()} == {"new.db": 0}
    assert bench.json("db", "copy", FILE, "backups/new.db")["copied"] == [day(1), day(2)]


def test_a_copy_does_not_replace_a_history_that_appears_meanwhile(bench, fill):
    fill()
    source, destination = Project().open(FILE), Project().open("new.db")
    assert not source.clone_to(
        destination, lambda _: bench("ingest", write_run(3, [row()]), "--db", "new.db")
    )
    assert execute("new.db", "SELECT name FROM runs") == [(day(3),)]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("DELETE FROM source_rows WHERE position = 1", "not whole"),
        ("UPDATE results SET score = 0.9", "totals"),
    ],
)
def test_check_finds_a_run_that_is_not_whole(bench, db, fill, statement, expected):
    fill()
    assert "is ok" in bench("db", "check").out
    execute(db, statement)
    assert expected in bench.error("db", "check")


def test_check_finds_a_broken_foreign_key(bench, fill):
    fill()
    with closing(connect(FILE)) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        with pytest.raises(sqlite3.IntegrityError):
            connection.execute("DELETE FROM scenarios")
    execute(FILE, "DELETE FROM scenarios")
    assert "8 rows of results with no row in scenarios" in bench.error("db", "check")


def test_a_postgres_database_is_created_by_the_first_write(bench, server):
    name = f"test_{uuid.uuid4().hex}"
    url = make_url(server).set(database=name).render_as_string(hide_password=False)
    assert bench.json("runs", "--db", url) == []
    try:
        bench("ingest", write_run(1, [row()]), "--db", url)
        assert execute(url, "SELECT name FROM runs") == [(day(1),)]
    finally:
        execute(server, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://me:hunter2@/db?host={folder}", "cannot connect"),
        ("postgres:///db?host={folder}&password=hunter2", "cannot connect"),
        ("postgresql://me:a@hunter2@/db?host={folder}", "malformed"),
        ("postgresql://me:hunter2/db?host={folder}", "malformed"),
        ("mysql://me:hunter2@/db", "must be"),
    ],
)
def test_a_password_is_never_shown(bench, project, url, expected):
    error = bench.error("runs", "--db", url.format(folder=project))
    assert expected in error and "hunter2" not in error and error.count("\n") == 1


def test_a_missing_driver(bench, monkeypatch):
    monkeypatch.delitem(sys.modules, "bench_history.store.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "`postgres` extra" in bench.error("runs", "--db", "postgresql:///db")
