"""A history that a release wrote opens whole, and gives the answers that the release gave."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import released_project as project
from helpers import codes, connect, execute, is_postgres, message, write

from bench_history.store.migrate import migrate
from bench_history.workflows.project import Project

REVISION = "0002"
PINNED = Path(__file__).parent / "released" / REVISION
ANSWERS = json.loads((PINNED / "answers.json").read_text())

# Sentences for people, which may be reworded.
PROSE = ("*/message", "*/obstacles/*", "schema/json/*/row", "schema/json/*/columns/*")

# Where the release was wrong: the place in the answers, and the right value.
CORRECTIONS = {
    # Microseconds are converted into the base's milliseconds.
    **{
        f"{command}/models/0/{place}": value
        for command in ("diff fast slow/json", "compare fast slow/json/comparisons/0")
        for place, value in {
            "new/avg_score": 2.25,
            "new/magnitude": 2.25,
            "delta": 0.735,
            "shared/delta": 0.735,
            "shared/ci": [0.735 - 12.706204736 * 0.245, 0.735 + 12.706204736 * 0.245],
            "causes/scores": 0.735,
        }.items()
    },
    "diff fast slow/json/changes/0/new": 3.0,
    "diff fast slow/json/changes/1/new": 1.5,
    "compare fast slow/json/runs/1/scores/m": 2.25,
    **{
        f"compare fast slow/json/comparisons/0/models/0/{place}": value
        for place, value in {
            "new_score": 2.25,
            "score_delta": 0.735,
            "score_delta_percent": 100 * 0.735 / 1.515,
            "rows/0/new": 3.0,
            "rows/0/delta": 0.98,
            "rows/1/new": 1.5,
            "rows/1/delta": 0.49,
        }.items()
    },
    # A row without a score is not fixed.
    "diff a b --fail-on broke/json/models/0/scenarios/fixed": 0,
    "diff a b --fail-on broke/json/changes": [{"scenario": "x", "change": "broke", "base": 1.0, "new": 0.0}],
    # An interval is never wider than the scale allows.
    "compare arc1 arc2 --no-save/json/comparisons/0/models/0/shared/ci": [-1.0, 1.0],
}


def pinned_tables():
    with closing(sqlite3.connect(f"{(PINNED / 'history.db').as_uri()}?immutable=1", uri=True)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rootpage")
        cursors = {name: connection.execute(f"SELECT * FROM {name}") for (name,) in names.fetchall()}
        del cursors["alembic_version"]
        return {name: ([c[0] for c in each.description], each.fetchall()) for name, each in cursors.items()}


@pytest.fixture
def released(bench, db):
    if not is_postgres(db):
        Path(db).parent.mkdir()
        shutil.copy(PINNED / "history.db", db)
        return db
    with Project().database.migrating() as connection:
        migrate(connection, REVISION)
    with closing(connect(db)) as connection:
        for table, (columns, rows) in pinned_tables().items():
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
            connection.cursor().executemany(insert, rows)
            if "id" in columns:
                connection.execute(f"SELECT setval('{table}_id_seq', (SELECT max(id) FROM {table}))")
    bench("db", "upgrade")
    return db


def differences(old, new, place, corrected):
    """What `new` has lost or changed. It may have more keys, and more entries in a list."""
    if place in CORRECTIONS:
        corrected.add(place)
        old = CORRECTIONS[place]
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "no such key"), f"{place}/{key}", corrected)
    elif isinstance(old, list) and isinstance(new, list):
        rest = iter(new)
        for index, value in enumerate(old):
            candidates = [new[index]] if len(old) == len(new) else rest
            found = (list(differences(value, each, f"{place}/{index}", corrected)) for each in candidates)
            if len(old) == len(new):
                yield from next(found)
            elif all(found):
                yield f"{place}/{index}: {value!r} is gone"
    elif type(old) is not type(new):
        yield f"{place}: {old!r} became {new!r}"
    elif new != (pytest.approx(old, rel=1e-9, abs=1e-12) if isinstance(old, float) else old):
        is_prose = any(fnmatchcase(place, each) for each in PROSE)
        yield from () if is_prose else [f"{place}: {old!r} became {new!r}"]


def test_every_answer_holds(bench, released):
    project.write_tonight()
    answers = {}
    for command in project.COMMANDS:
        done = bench(*command, "--format", "json", code=None)
        answers[" ".join(command)] = {"exit": done.code, "json": json.loads(done.out)}
    answers["export"] = {run: json.loads(bench("export", run).out) for run in ANSWERS["export"]}
    answers |= {f"History.{each[0]}": project.call(*each) for each in project.CALLS}
    corrected = set()
    found = [each for key, old in ANSWERS.items() for each in differences(old, answers[key], key, corrected)]
    assert not found, "\n".join(found)
    assert corrected == set(CORRECTIONS)


def test_every_row_is_there(bench, released):
    bench("db", "check")

    def plain(column, value):
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%d %H:%M:%S.%f}"
        return json.loads(value) if column in ("details", "info") else value

    for table, (columns, rows) in pinned_tables().items():
        order = ", ".join(str(number) for number, _ in enumerate(columns[:5], 1))
        stored = execute(released, f"SELECT {', '.join(columns)} FROM {table} ORDER BY {order}")
        old, new = ([list(map(plain, columns, row)) for row in each] for each in (sorted(rows), stored))
        assert len(old) == len(new) > 0
        assert list(differences(old, new, table, set())) == []


def test_the_same_files_are_already_stored_and_new_ones_can_join(bench, released):
    project.write_files()
    before = bench.names()
    for arguments in project.INGESTS:
        assert {run["outcome"] for run in bench.json("ingest", *arguments)["runs"]} == {"unchanged"}
    assert bench.names() == before
    bench("ingest", project.write_run(7, [project.native_row(7, "large", 0)]))
    bench("db", "check")


def test_ingest_says_once_which_runs_would_gain_from_being_read_again(bench, released):
    project.write_files()
    assert bench("ingest", "results").err.count("6 stored runs would gain") == 1
    assert "would gain" not in bench("ingest", "results", "--replace").err


def test_an_upgrade_alone_never_fails_a_gate(bench, released):
    project.write_files()
    twin = shutil.copy("tables/b.csv", "twin.csv")
    gate = ("diff", "b", twin, "--map", "score=accuracy", "--fail-on", "regressed,broke,errors")
    assert "--replace" in message(bench.json(*gate, code=1), "reader_changed")
    bench("ingest", "tables/b.csv", "--map", "score=accuracy", "--replace")
    assert "reader_changed" not in codes(bench.json(*gate))
    # A run that the mend does not touch compares as ever.
    twin = shutil.copy("tables/a.csv", "twin.csv")
    assert "reader_changed" not in codes(bench.json("diff", "a", twin, *gate[3:]))


def test_why_says_how_to_get_the_texts_of_a_released_run(bench, released):
    project.write_files()
    bench("ingest", "results")
    runs = (project.day(5), project.day(6))
    for command in re.findall("`bench (.*?)`", message(bench.json("why", *runs), "no_texts")):
        bench(*shlex.split(command))
    assert bench.json("why", *runs)["scenarios"][0]["new"][0]["output"].startswith("answer")


def test_released_runs_follow_a_threshold_that_is_set_later(bench, released):
    write("bench.toml", "pass_threshold = 2")
    assert [bench.json("show", run)["models"][0]["fail"] for run in ("fast", "a")] == [1, 1]
