"""A history that a release wrote opens whole, and gives the documented answers that the release gave.

The pins are driven through the command line, `History` and SQL, so they say nothing of the source's layout.
"""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from fnmatch import fnmatchcase
from graphlib import TopologicalSorter
from pathlib import Path

import alembic.config
import pytest
import released_project as project
from helpers import REPOSITORY, blocking, codes, connect, execute, is_postgres, message, write

PINS = Path(__file__).parent / "released"

# A stored warning must stay, but may get another code or other words.
REWORDED = ("*/notes/*/code", "*/notes/*/message")

# Details that said how a reader had changed, and nothing of the run.
OBSOLETE = {"mended_in"}

# Where a release was wrong: the place in the answers, and the right value.
CORRECTIONS = {revision: {} for revision in project.RELEASES}
CORRECTIONS["0002"] = {
    # Microseconds are converted into the base's milliseconds.
    **{
        f"{command}/models/0/{place}": value
        for command in ("diff fast slow/json", "compare fast slow/json/comparisons/0")
        for place, value in {
            "new/avg_score": 2.25,
            "delta": 0.735,
            "shared/delta": 0.735,
            "shared/ci": [0.735 - 12.706204736 * 0.245, 0.735 + 12.706204736 * 0.245],
        }.items()
    },
    "diff fast slow/json/changes/0/new": 3.0,
    "diff fast slow/json/changes/1/new": 1.5,
    "compare fast slow/json/runs/1/scores/m": 2.25,
    # A row without a score is not fixed.
    "diff a b --fail-on broke/json/models/0/scenarios/fixed": 0,
    "diff a b --fail-on broke/json/changes": [{"scenario": "x", "change": "broke", "base": 1.0, "new": 0.0}],
    # An interval is never wider than the scale allows.
    "compare arc1 arc2 --no-save/json/comparisons/0/models/0/shared/ci": [-1.0, 1.0],
}


def only_for(revision):
    return pytest.mark.parametrize("revision", [revision])


def pinned_tables(revision):
    """Each table's columns and rows, parents first."""
    uri = f"{(PINS / revision / 'history.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        parents = {
            name: [key[2] for key in connection.execute(f"PRAGMA foreign_key_list({name})")]
            for (name,) in connection.execute(tables).fetchall()
        }
        names = TopologicalSorter(parents).static_order()
        cursors = {name: connection.execute(f"SELECT * FROM {name}") for name in names}
        return {name: ([c[0] for c in each.description], each.fetchall()) for name, each in cursors.items()}


@pytest.fixture(params=project.RELEASES)
def revision(request):
    return request.param


@pytest.fixture
def released(bench, db, revision):
    if not is_postgres(db):
        Path(db).parent.mkdir()
        shutil.copy(PINS / revision / "history.db", db)
        return db
    alembic.config.main(["--config", str(REPOSITORY / "pyproject.toml"), "upgrade", revision])
    with closing(connect(db)) as connection:
        for table, (columns, rows) in pinned_tables(revision).items():
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
            connection.cursor().executemany(insert, rows)
            if "id" in columns:
                connection.execute(
                    f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
                )
    bench("db", "upgrade")
    return db


def differences(old, new, place):
    """What `new` has lost or changed. It may have more keys, and more entries in a list."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "no such key"), f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        rest = iter(new)
        for index, value in enumerate(old):
            candidates = [new[index]] if len(old) == len(new) else rest
            found = (list(differences(value, each, f"{place}/{index}")) for each in candidates)
            if len(old) == len(new):
                yield from next(found)
            elif all(found):
                yield f"{place}/{index}: {value!r} is gone"
    elif type(old) is not type(new):
        yield f"{place}: {old!r} became {new!r}"
    elif new != (pytest.approx(old, rel=1e-9, abs=1e-12) if isinstance(old, float) else old):
        is_prose = any(fnmatchcase(place, each) for each in REWORDED)
        yield from () if is_prose else [f"{place}: {old!r} became {new!r}"]


def correct(answers, place, value):
    *way, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    for step in way:
        answers = answers[step]
    assert answers[last] != value, place
    answers[last] = value


def test_every_answer_holds(bench, released, revision):
    pinned = json.loads((PINS / revision / "answers.json").read_text())
    for place, value in CORRECTIONS[revision].items():
        correct(pinned, place, value)
    project.write_tonight()
    answers = {}
    for command in project.RELEASES[revision].commands:
        done = bench(*command, "--format", "json", code=None)
        answers[" ".join(command)] = {"exit": done.code, "json": json.loads(done.out)}
    answers["export"] = {run: json.loads(bench("export", run).out) for run in pinned["export"]}
    answers |= {f"History.{each[0]}": project.call(*each) for each in project.CALLS}
    found = [
        each
        for question, old in pinned.items()
        for each in differences(old, project.documented(question, answers[question]), question)
    ]
    assert not found, "\n".join(found)


def plain(column, value):
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S.%f}"
    return json.loads(value) if column in ("details", "info") else value


def test_every_row_is_there(bench, released, revision):
    bench("db", "check")
    for table, (columns, rows) in pinned_tables(revision).items():
        order = ", ".join(str(number) for number, _ in enumerate(columns[:5], 1))
        stored = execute(released, f"SELECT {', '.join(columns)} FROM {table} ORDER BY {order}")
        old, new = ([list(map(plain, columns, row)) for row in each] for each in (sorted(rows), stored))
        assert len(old) == len(new) > 0
        assert list(differences(old, new, table)) == []


def test_the_details_of_a_run_are_decoded_whole(bench, released, revision):
    """A merge and a note each decode them and store them again, so a key that is no longer read would go."""
    bench("db", "upgrade", "--db", "merged.db")

    def details(location):
        runs = execute(location, "SELECT name, details FROM runs")
        files = execute(location, "SELECT runs.name, number, info FROM sources JOIN runs ON id = run_id")
        found = {" ".join(map(str, key)): json.loads(text) for *key, text in runs + files}
        return {key: {name: own[name] for name in own.keys() - OBSOLETE} for key, own in found.items()}

    bench("db", "upgrade")
    before = details(released)
    bench("db", "copy", released, "merged.db")
    assert list(differences(before, details("merged.db"), "merged")) == []
    for run in bench.names():
        bench("note", run, "Looked at")
        before[run].pop("marked_at", None)
    assert list(differences(before, details(released), "noted")) == []


def test_the_same_files_are_already_stored_and_new_ones_can_join(bench, released, revision):
    release = project.RELEASES[revision]
    release.write_files()
    before = bench.names()
    for arguments in release.ingests:
        assert {run["outcome"] for run in bench.json("ingest", *arguments)["runs"]} == {"unchanged"}
    assert bench.names() == before
    bench("ingest", project.write_run(7, [project.native_row(7, "large", 0)]))
    bench("db", "check")


@only_for("0006")
@pytest.mark.parametrize("settings", ["", "keep_text = false"], ids=["with texts", "without"])
def test_a_run_that_is_stored_now_pairs_with_a_released_one(bench, released, settings):
    project.write_files_with_texts()
    write("bench.toml", settings)
    for name, end in project.PAIRS_WITH_TEXTS.items():
        path = f"texts/{name}2.{end}"
        (again,) = bench.json("ingest", path)["runs"]
        assert again["outcome"] == "unchanged"
        bench("rm", again["run"], "--yes")
        bench("ingest", path, "--name", f"{name}-now", "--suite", name)
        (model,) = bench.json("diff", f"{name}1", f"{name}-now")["models"]
        assert (model["shared"]["scenarios"], model["shared"]["delta"] < 0) == (3, True), name
        assert [model["scenarios"][kind] for kind in ("broke", "fixed", "added", "removed")] == [1, 0, 0, 0]


# What a user of the first release is told. These are ordinary tests, which change with the messages.


@only_for("0002")
def test_ingest_reads_old_runs_again_and_keeps_their_labels_and_flags(bench, released):
    def labels():
        kept = ("run", "started_at", "suite", "commit", "branch", "tags", "note", "score", "lower_is_better")
        return [[run[key] for key in kept] for run in bench.json("runs")]

    def old_runs():
        query = "SELECT DISTINCT runs.name FROM sources JOIN runs ON id = run_id WHERE reader_version = 1"
        return {name for (name,) in bench.query(f"{query} AND runs.format IN ('table', 'all-results')")}

    project.write_files()
    bench("note", project.day(2), "Looked at")
    bench("prune", "--texts-only", "--keep-last", "5", "--yes")
    before, pruned = labels(), bench.query("SELECT name FROM runs WHERE details LIKE '%is_textless\":true%'")
    for arguments in project.RELEASES["0002"].ingests:
        if "tables/b.csv" not in arguments:
            assert {run["outcome"] for run in bench.json("ingest", *arguments)["runs"]} == {"unchanged"}
    assert (labels(), old_runs()) == (before, {"a", "b"})
    with_texts = set(bench.query("SELECT DISTINCT run FROM text_rows"))
    assert pruned and with_texts and with_texts.isdisjoint(pruned)
    assert "read_again" not in codes(bench.json("ingest", "results"))
    bench("db", "check")


@only_for("0002")
def test_a_run_of_an_older_reader_earns_no_pass_until_it_is_read_again(bench, released):
    project.write_files()
    twin = shutil.copy("tables/a.csv", "twin.csv")
    gate = ("diff", "a", twin, "--map", "score=accuracy", "--fail-on", "regressed,broke,errors")
    # A table's reader is no other format's.
    assert "reader_changed" not in codes(bench.json("diff", "a", "logs/RUN1.json"))
    bench("ingest", twin, "--map", "score=accuracy")
    Path("tables").rename("away")
    assert blocking(bench.json(*gate, code=1)) == {"reader_changed"}
    bench(*gate, "--allow", "reader_changed")
    Path("away").rename("tables")
    bench("ingest", "tables/a.csv")
    assert "reader_changed" not in codes(bench.json(*gate))


@only_for("0002")
def test_an_upgrade_forgets_no_open_regression(bench, released):
    still_worse = [project.native_row(6, model, n) for model in ("large", "small") for n in range(10)]
    bench("ingest", project.write_run(7, still_worse, git_sha="0000007", git_branch="main"))
    (suite,) = bench.json("check", project.day(7), code=3)["suites"]
    assert "reader_changed" in codes(suite)
    assert {"model": "large", "runs": [project.day(6), project.day(7)]} in project.only(
        suite["regressions"], project.keys("model runs")
    )


@only_for("0002")
def test_why_says_how_to_get_the_texts_of_a_released_run(bench, released):
    project.write_files()
    bench("ingest", "results")
    runs = (project.day(5), project.day(6))
    for command in re.findall("`bench (.*?)`", message(bench.json("why", *runs), "no_texts")):
        bench(*shlex.split(command))
    assert bench.json("why", *runs)["scenarios"][0]["new"][0]["output"].startswith("answer")


@only_for("0002")
def test_released_runs_follow_a_threshold_that_is_set_later(bench, released):
    write("bench.toml", "pass_threshold = 2")
    assert [bench.json("show", run)["models"][0]["fail"] for run in ("fast", "a")] == [1, 1]
