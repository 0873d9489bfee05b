"""Notes, exclusions, pruning, and long suite names."""

import os
import re
from pathlib import Path

import pytest
from harnesses import lm_eval_results
from helpers import codes, day, is_postgres, row, rows, write, write_run, write_runs

from bench_history import History

pytestmark = pytest.mark.usefixtures("db")
GOOD, BAD = rows([1] * 20), rows([0] * 20)


def stored(bench, number, *flags, texts=True):
    said = {"output": os.urandom(9000).hex(), "input": "shared question"} if texts else {}
    content = [row(f"only_{number}_{n}", **said) for n in range(12)]
    bench("ingest", write_run(number, content, "elsewhere"), *flags)


def test_a_note_shows_wherever_the_run_is_named_and_outlasts_its_rows(bench):
    write_runs(GOOD, BAD)
    bench("ingest")
    bench("note", "latest", "new prompt")
    write_run(2, GOOD)
    bench("ingest", "--replace")
    bench("report", "--output", "page.html")
    for command in (["runs"], ["show", "latest"], ["diff", "previous", "latest"], ["trend"]):
        assert all(
            "new prompt" in bench(*command, "--format", each).out for each in ("text", "json", "markdown")
        )
    assert "new prompt" in Path("page.html").read_text()
    assert "it was" in bench("note", "latest", "").out
    assert bench.json("show", "latest")["note"] is None


def test_an_excluded_run_is_kept_and_counts_nowhere(bench):
    write_runs(GOOD, GOOD, BAD, GOOD, BAD)
    bench("ingest", "--branch", "main")
    for number in (3, 5):
        bench("exclude", day(number))
    for again in ([], ["--replace"]):
        bench("ingest", *again)
        diff = bench.json("diff", "previous", "latest", "--fail-on", "unusual")
        assert (diff["models"][0]["baseline"]["used"], diff["new"]["run"]) == ([day(1), day(2)], day(4))
        assert bench.json("trend")["runs"] == [day(1), day(2), day(4)]
        assert bench.json("flaky") == [] and not codes(diff)
        assert bench.json("show", "branch:main")["run"] == day(4)
    assert bench("runs").out.count("excluded") == 2
    assert "excluded" in bench("diff", day(4), day(5)).out
    assert day(5) in bench.error("exclude", "latest", "--undo")
    bench("exclude", day(5), "--undo")
    assert bench.json("show", "latest")["run"] == day(5)


def test_db_copy_carries_notes_and_exclusions(bench, db):
    bench("ingest", write_run(1, GOOD))
    bench("db", "copy", db, "early.db")
    bench("note", day(1), "outage")
    bench("exclude", day(1))
    for copy in ("early.db", "late.db"):
        bench("db", "copy", db, copy)
        (run,) = bench.json("runs", "--db", copy)
        assert (run["note"], run["excluded"]) == ("outage", True)
    bench("exclude", day(1), "--undo")
    bench("db", "copy", "late.db", db)
    bench("db", "copy", db, "early.db")
    assert not bench.json("runs")[0]["excluded"] and not bench.json("runs", "--db", "early.db")[0]["excluded"]


def test_prune_asks_keeps_what_matters_and_frees_the_rest(bench, db):
    labels = {1: ["--tag", "v1"], 2: ["--branch", "topic"], 3: ["--suite", "other"]}
    for number in range(1, 21):
        stored(bench, number, *labels.get(number, []))
    planned = bench.json("prune", "--keep-last", "2", "--dry-run")
    assert planned["runs"] == [day(number) for number in range(18, 3, -1)]
    assert day(4) in bench("prune", "--keep-last", "2", stdin="n\n", code=1).err
    assert len(bench.names()) == 20
    size = 0 if is_postgres(db) else os.path.getsize(db)
    assert bench.json("prune", "--keep-last", "2", "--yes")["freed_bytes"] > 15 * 9000
    assert is_postgres(db) or os.path.getsize(db) < size / 2
    assert bench.names() == [day(number) for number in (20, 19, 3, 2, 1)]
    counts = [
        bench.query(f"SELECT count(*) FROM {table}")[0][0] for table in ("models", "scenarios", "texts")
    ]
    assert counts == [1, 60, 6]
    bench("db", "check")


def test_prune_by_age_and_of_texts_alone(bench):
    for number in (1, 2, 3):
        stored(bench, number)
    assert bench.json("prune", "--older-than", "2026-01-02", "--texts-only", "--yes")["runs"] == [day(1)]
    assert len(bench.names()) == 3
    assert bench.query("SELECT DISTINCT run FROM text_rows ORDER BY 1") == [(day(2),), (day(3),)]
    assert "no_texts" in codes(bench.json("why", day(1), day(2)))
    bench("db", "check")
    for number in (4, 5, 6):
        bench("ingest", write_run(number, GOOD, "other"), "--suite", "other")
    bench("prune", "--older-than", "0d", "--suite", "other", stdin="y\n")
    assert bench.names() == [day(number) for number in (6, 5, 3, 2, 1)]
    for wrong in (
        [],
        ["--keep-last", "1", "--older-than", "1d"],
        ["--older-than", "soon"],
        ["--older-than", "90"],
    ):
        bench("prune", *wrong, code=2)


def test_prune_keeps_the_newest_usable_run_and_those_after_it(bench):
    write_runs(GOOD, GOOD, GOOD, GOOD)
    write_run(5, GOOD, status="killed")
    bench("ingest")
    bench("exclude", day(1))
    planned = bench.json("prune", "--keep-last", "0", "--dry-run")
    assert planned["runs"] == [day(2), day(1)]


def test_a_long_suite_is_shown_short_and_taken_as_shown(bench):
    for name in ("a", "b"):
        tasks = {f"task_number_{number}": {"acc": 0.5} for number in (*range(30), name)}
        bench("ingest", write(f"{name}.json", lm_eval_results(tasks)))
    shown = re.search(r"^a .* (lm-eval:\S+)", bench("runs").out, re.M)[1]
    assert len(shown) < 60 and len(bench.json("runs")[0]["suite"]) > 400
    assert bench.json("show", "latest", "--suite", shown)["run"] == "a"
    bench("ingest", write("c.json", lm_eval_results({"other": {"acc": 1}})), "--suite", shown)
    assert [run["run"] for run in bench.json("runs", "--suite", shown)] == ["c", "a"]


def test_python_gives_what_the_command_line_gives(bench, example):
    history = History()
    history.ingest()
    assert history.tag("latest", "a", "b") == ["a", "b"] and history.tag("tag:a", "a", remove=True) == ["b"]
    assert history.show("tag:b") == bench.json("show", "latest")
    assert history.rank(by="category") == bench.json("rank", "--by", "category")
    assert history.trend(models="cedar-small") == bench.json("trend", "--model", "cedar-small")
    assert history.flaky(limit=1) == bench.json("flaky", "--limit", "1")
    assert history.replay(last=2) == bench.json("replay", "--last", "2")
