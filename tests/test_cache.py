"""Runs that are not stored are parsed once, into a cache that nothing depends on."""

import io
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import children
import pytest
from harnesses import encoded, inspect_json, inspect_sample
from helpers import codes, day, rows, write, write_run, write_runs
from test_limits import FOLDERS

from bench_history.model.errors import InputError
from bench_history.read.base import ReadOptions
from bench_history.read.discovery import find_sources
from bench_history.select import files

SECRET = "sk-ant-api03-" + "aB3dE5gH7j" * 5


@pytest.fixture
def parsed(monkeypatch):
    paths, read_parts = [], files.read_parts
    monkeypatch.setattr(
        files, "read_parts", lambda path, *rest: paths.append(path) or read_parts(path, *rest)
    )
    return paths


def cached():
    return [each for each in Path(os.environ["XDG_CACHE_HOME"]).rglob("*") if each.is_file()]


def cached_bytes():
    return b"".join(each.read_bytes() for each in cached())


def delta(bench, *flags):
    return bench.json("diff", "previous", "latest", *flags)["models"][0]["delta"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_folder_is_parsed_once_wherever_the_project_goes(
    bench, parsed, tmp_path_factory, monkeypatch, is_stored
):
    for run, value in (("one", "C"), ("two", "I")):
        for task in ("sums", "words"):
            inspect_json(f"logs/{run}-{task}.json", [inspect_sample(1, value)], run_id=run, task=task)
    write("logs/notes.json", {"about": "nothing"})
    if is_stored:
        bench("ingest")
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "copy"))
    assert (delta(bench), len(parsed)) == (-1, 5)
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "again"))
    assert (delta(bench), len(parsed)) == (-1, 5)
    assert bench.json("show", "two")["stored"] == is_stored


def test_whatever_changes_a_reading_is_noticed(bench, monkeypatch):
    def shown(*flags, path="t.csv"):
        run = bench.json("show", path, *flags)
        return run["run"], run["started_at"][:4], run["models"][0]["avg_score"], run["models"][0]["fail"]

    monkeypatch.setattr(files, "_SETTLED_SECONDS", -1)
    for score, seconds, year in ((0.25, 1e9, "2001"), (0.75, 1e9, "2001"), (0.75, 1.5e9, "2017")):
        os.utime(write("t.csv", f"model,scenario,score,other\nm,a,{score},3\n"), (seconds, seconds))
        assert shown() == ("t", year, score, 0)
    assert shown("--score", "other") == ("t", "2017", 3, 0)
    assert shown(path=shutil.copy("t.csv", "u_2020-02-02.csv")) == ("u_2020-02-02", "2020", 0.75, 0)
    write("bench.toml", "pass_threshold = 0.8")
    assert shown()[3] == 1
    for seed in (1, 2):
        assert bench.json("show", write_run(1, rows([1]), seed=seed))["config"]["seed"] == seed


def test_runs_and_sql_answer_from_the_folders_where_nothing_is_stored(bench):
    bench("show", write("elsewhere.json", rows([1], "other", output="not of the project")))
    write_runs(rows([0.5, 0], output="a", dimensions={"x": 1}), rows([1, 1], output="b"))
    for folder, score in (("x", 0.1), ("y", 0.2)):
        write(f"results/{folder}/t.json", rows([score], timestamp="2020-01-01"))
    assert bench.query("SELECT run FROM model_scores WHERE avg_score < 0.21 ORDER BY 1") == [
        ("results/x/t.json",),
        ("results/y/t.json",),
    ]
    shutil.rmtree("results/y")
    queries = [
        *(
            f"SELECT * FROM {view} ORDER BY 1, 2, 3, 4, 5"
            for view in ("result_rows", "model_scores", "metric_rows", "text_rows")
        ),
        "SELECT name, suite, started_at, source, content_hash FROM runs ORDER BY 1",
        *(
            f"SELECT count(*) FROM {table}"
            for table in ("models", "scenarios", "texts", "sources", "results")
        ),
    ]
    listed, answers = bench.json("runs"), list(map(bench.query, queries))
    assert (
        "read-only" in bench.error("sql", "DELETE FROM main.runs") and not Path("results/history.db").exists()
    )
    bench("ingest")
    assert list(map(bench.query, queries)) == answers and len(listed) == 3
    assert bench.json("runs") == [each | {"stored": True} for each in listed]


def test_it_is_private_and_holds_no_secret_and_no_unwanted_text(bench):
    write_runs(*[rows([1], output=f"the private answer, with {SECRET}")] * 2)
    delta(bench)
    assert b"private answer" in cached_bytes() and SECRET.encode() not in cached_bytes()
    assert all(
        not stat.S_IMODE(path.stat().st_mode) & 0o077 for each in cached() for path in (each, each.parent)
    )
    write("bench.toml", "keep_text = false")
    for _ in range(2):
        delta(bench)
        assert b"private answer" not in cached_bytes()
    assert cached()


@pytest.mark.parametrize("command", ["db redact", "prune --texts-only --keep-last 1 --yes"])
def test_what_takes_texts_out_of_the_history_empties_it(bench, command):
    write_runs(*[rows([1], output="private")] * 2)
    delta(bench)
    bench("ingest")
    bench(*command.split())
    assert not cached()


@pytest.mark.parametrize("megabytes", [0, 0.1, 1])
def test_its_size_is_bounded(bench, monkeypatch, megabytes):
    monkeypatch.setenv("BENCH_CACHE_MB", str(megabytes))
    for number in range(1, 5):
        run = write_run(number, rows([number] * 300, padding="x" * 1000))
        assert bench.json("show", run)["models"][0]["avg_score"] == number
        assert len(cached_bytes()) <= megabytes * 1024**2


@pytest.mark.parametrize("harm", ["deleted", "garbage", "truncated", "no folder", "deleted while in use"])
def test_nothing_depends_on_it(bench, monkeypatch, harm):
    write_runs(rows([0.25]), rows([1]))
    bench("show", day(1))
    (path,), read_parts = cached(), files.read_parts
    {
        "deleted": path.unlink,
        "garbage": lambda: path.write_bytes(b"garbage" * 999),
        "truncated": lambda: os.truncate(path, 40_000),
        "no folder": lambda: monkeypatch.setenv("XDG_CACHE_HOME", str(write("a-file", "").absolute())),
        "deleted while in use": lambda: monkeypatch.setattr(
            files, "read_parts", lambda *given: shutil.rmtree(path.parent) or read_parts(*given)
        ),
    }[harm]()
    assert delta(bench) == 0.75
    monkeypatch.setattr(files, "read_parts", read_parts)
    assert delta(bench) == 0.75


def test_many_commands_may_fill_it_at_once(bench):
    write_runs(*(rows([number / 10] * 200) for number in range(5)))
    barrier, cache = children.context.Barrier(6), os.environ["XDG_CACHE_HOME"]
    arguments = ["diff", "previous", "latest", "--fail-on", "regressed"]
    readers = [children.start(children.command, "none.db", arguments, barrier, cache) for _ in range(6)]
    for each in readers:
        each.join()
    assert [each.exitcode for each in readers] == [0] * 6 and cached()
    assert bench.query("SELECT count(*) FROM results") == [(1000,)]


@pytest.mark.parametrize("command", [f"rm {day(1)} --yes", "prune --keep-last 2 --yes"])
@pytest.mark.parametrize("moves", [False, True])
def test_a_removed_run_stays_removed_until_it_is_ingested_by_name(bench, db, command, moves):
    first, *_ = write_runs(*(rows([1, 1], run=number) for number in range(3)))
    bench("ingest")
    bench(*command.split())
    if moves:
        first = shutil.move(first, f"results/archive/{day(1)}")
    for paths in ([], ["results"], ["results", "--replace"]):
        assert "runs_removed" in codes(bench.json("ingest", *paths))
    assert bench.names() == [day(3), day(2)] and "only 2" in bench.error("show", "latest~2")
    assert "was removed" in bench.error("show", day(1)) and not bench.json("show", first)["stored"]
    bench("ingest", first)
    assert bench.names() == [day(3), day(2), day(1)]


def test_other_rows_in_a_removed_runs_place_are_a_new_run(bench):
    bench("ingest", write_run("nightly", rows([0.5])))
    bench("rm", "nightly", "--yes")
    assert bench.names() == [] and codes(bench.json("ingest")) == {"runs_removed"}
    write_run("nightly", rows([0.7]))
    assert bench.json("show", "latest")["models"][0]["avg_score"] == 0.7


def test_a_removed_runs_failed_log_goes_with_it(bench):
    inspect_json("logs/a.json", [inspect_sample(1, "C")], status="error")
    inspect_json("logs/b.json", [inspect_sample(1, "C")], run_id="RETRY", created="2026-01-05T11:00:00+02:00")
    bench("ingest")
    bench("rm", "RUN1", "--yes")
    assert bench.names() == []


@pytest.mark.parametrize("format", FOLDERS)
def test_a_reader_opens_no_file_that_the_key_leaves_out(format, monkeypatch):
    for name, value in FOLDERS[format].items():
        write(f"own/{name}", encoded(name, value))
    opened, real = set(), io.open
    monkeypatch.setattr(io, "open", lambda file, *a, **k: opened.add(str(file)) or real(file, *a, **k))
    for path, *_ in find_sources(Path("own").absolute()):
        opened.clear()
        with suppress(InputError):
            files.read_parts(path, ReadOptions())
        assert set() < {Path(each) for each in opened if "/own/" in each} <= set(files.every_file(path))
