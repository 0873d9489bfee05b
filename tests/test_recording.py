"""History.record: what is stored, what survives, and what is never written."""

import asyncio
import inspect
import json
import os
import re
import signal
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import children
import numpy as np
import pandas as pd
import pytest
from helpers import REPOSITORY, blocks, write, write_lines

from bench_history import BenchError, History
from bench_history.keep import recording
from bench_history.model import options

ROWS = "SELECT scenario, status, score FROM result_rows WHERE run = 'r' ORDER BY scenario, trial"
STATUS = "SELECT name, status FROM runs ORDER BY name"
KEY = "sk-proj-" + "a1B2c3D4e5" * 4


def journals():
    places = (Path(), Path(os.environ["XDG_STATE_HOME"]))
    found = (path for place in places for path in place.rglob("*") if "recording" in path.parent.as_posix())
    return [path for path in found if path.is_file() and path.name != ".gitignore"]


def doubts(name):
    return [each["code"] for each in History().show(name)["warnings"]]


def killed(db, scores):
    child = children.start(
        children.record_until_killed, db, os.getcwd(), os.environ["XDG_STATE_HOME"], scores
    )
    child.join()
    assert child.exitcode == -signal.SIGKILL


def test_a_recording_has_its_rows_values_groups_and_commit(bench, db, git):
    write("prompt.txt", "a")
    git("add", "."), git("commit", "-m", "first")
    write("prompt.txt", "b")
    with History().record("r", suite="s", model="m", config={"temperature": 0}, tags=["night"]) as run:
        run.add("a", score=np.float32(0.5), input="2+2?", output=4, cost=0.25, language="de", f1=0.75)
        run.add(np.int64(7), 1, model="other", status="fail", exact=True, category="sums")
        run.add("b", error=TimeoutError("slow"))
    assert bench.query(
        "SELECT model, scenario, score, status, category, cost FROM result_rows ORDER BY 2"
    ) == [
        ("other", "7", 1, "fail", "sums", None),
        ("m", "a", 0.5, "pass", None, 0.25),
        ("m", "b", None, "error", None, None),
    ]
    assert bench.query("SELECT metric, value FROM metric_rows ORDER BY 1") == [("exact", 1), ("f1", 0.75)]
    assert bench.query("SELECT input, output FROM text_rows") == [("2+2?", "4")]
    assert bench.query("SELECT reason FROM failure_reasons") == [("TimeoutError: slow",)]
    ((row,),) = bench.query("SELECT fields FROM result_rows WHERE scenario = 'a'")
    assert json.loads(row)["language"] == "de"
    assert bench.query("SELECT suite, status, commit_sha, branch, config FROM runs") == [
        ("s", "completed", git("rev-parse", "HEAD"), "main", '{"temperature":0}')
    ]
    shown = History().show("r")
    assert (shown["dirty"], shown["tags"], journals()) == (True, ["night"], [])


def test_it_compares_with_a_table_of_the_same_rows_without_doubts(bench):
    table = [{"score": n % 2, "output": f"a{n}", "f1": n / 9, "language": "de"} for n in range(9)]
    write_lines("t.jsonl", [{"model": "m", "scenario_id": f"q{n}"} | row for n, row in enumerate(table)])
    bench("ingest", "t.jsonl")
    with History().record("r", model="m") as run:
        for n, row in enumerate(table):
            run.add(f"q{n}", **row)
    for metric in (None, "f1"):
        diff = History().diff("previous", "latest", metric=metric)
        assert (diff["warnings"], [each["verdict"] for each in diff["models"]]) == ([], ["unchanged"])


def test_threads_and_tasks_add_while_the_run_is_stored_now_and_then(bench, monkeypatch):
    monkeypatch.setattr(recording, "_SECONDS_BETWEEN_UPDATES", 0)

    async def add_all():
        async def add(number):
            run.add(f"task{number}", 0)

        await asyncio.gather(*map(add, range(50)))

    with History().record("r", subset=True) as run:
        before = set(threading.enumerate())
        run.add("first", 1)
        for thread in set(threading.enumerate()) - before:
            thread.join()
        assert (bench.query(ROWS), bench.query(STATUS)) == ([("first", "pass", 1)], [("r", "incomplete")])
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: run.add(number, 1), range(400)))
        asyncio.run(add_all())
    assert bench.query("SELECT count(*), sum(score) FROM result_rows") == [(451, 401)]
    assert bench.query("SELECT status, subset FROM runs") == [("completed", 1)]
    with pytest.raises(BenchError):
        run.add("late", 1)


def test_no_gate_passes_on_an_older_run_from_the_moment_a_recording_begins(bench):
    for name in ("a", "b"):
        with History().record(name) as run:
            run.add("q", 1)
    bench("check")
    run = History().record("r")
    bench("check", code=1)
    for replace in (False, True):
        with pytest.raises(BenchError, match="still being recorded"):
            History().record("r", replace=replace)
    with pytest.raises(BenchError, match="no row"):
        run.finish()
    bench("check", code=1)
    with History().record("r") as run:
        run.add("q", 1)
    bench("check")
    assert bench.query(ROWS) == [("q", "pass", 1)]


def test_after_a_kill_the_next_command_has_every_row_and_the_run_resumes(bench, db):
    killed(db, {"a": 1, "b": 0, "c": None})
    (journal,) = (path for path in journals() if path.suffix == ".journal")
    assert journal.stat().st_mode & 0o077 == 0
    with journal.open("a") as file:
        file.write('{"scenario_id": "torn", "sco')
    assert bench.query(ROWS) == [("a", "pass", 1), ("b", "fail", 0), ("c", "error", None)]
    assert (bench.query(STATUS), journals()) == ([("r", "incomplete")], [])
    assert "incomplete_run" in doubts("r")
    with History().record("r", model="m") as run:
        assert [run.done(each) for each in "abcd"] == [1, 1, 0, 0]
        run.add("c", 1)
    assert bench.query(ROWS) == [("a", "pass", 1), ("b", "fail", 0), ("c", "pass", 1)]
    assert bench.query(STATUS) == [("r", "completed")]
    assert "incomplete_run" not in doubts("r")


@pytest.mark.parametrize(
    ("settings", "scores", "statuses", "is_doubted"),
    [
        ("", [False, True, False], ["fail", "pass"], False),
        ("", [False, True, 0.7], ["fail", "pass"], False),
        ("pass_threshold = 5", [1, 0, 7], ["fail", "fail"], False),
        ("", [0, 0.7, 0], ["pass", "pass"], True),
    ],
)
def test_a_status_is_only_about_its_own_row(bench, settings, scores, statuses, is_doubted):
    write("bench.toml", settings)
    for status in ("fail", "pass"):
        with History().record("r", replace=True) as run:
            run.add("a", scores[0]), run.add("b", scores[1]), run.add("c", scores[2], status=status)
        assert [row[1] for row in bench.query(ROWS)] == [*statuses, status]
        assert ("unknown_status" in doubts("r")) == is_doubted


def test_a_missing_value_is_an_absent_keyword(bench):
    named = inspect.signature(recording.Recording.add).parameters.keys() - {
        "self",
        "scenario",
        "score",
        "fields",
    }
    with History().record("r", model="m") as run:
        for missing in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT):
            run.add("q", 1, **dict.fromkeys([*named, "f1"], missing))
            assert run.done("q", model=missing, category=missing)
    ((status, row),) = bench.query("SELECT DISTINCT status, fields FROM result_rows")
    assert (status, json.loads(row)) == ("pass", {"scenario_id": "q", "score": 1, "model": "m"})


def test_no_model_means_the_only_one_when_resuming(bench):
    run = History().record("r")
    run.add("a", 1, model="m"), run.add("b", 1), run.add("c", error="429")
    run.close()
    with History().record("r") as run:
        assert [run.done("a"), run.done("b", model="m"), run.done("a", model="n"), run.done("c")] == [
            1,
            1,
            0,
            0,
        ]
        run.add("c", 1, model="m")
    assert bench.query(ROWS) == [(each, "pass", 1) for each in "abc"]
    with History().record("two") as run:
        run.add("a", 1, model="m"), run.add("b", 1, model="n")
        assert run.done("c") == 0
        with pytest.raises(BenchError, match="model="):
            run.done("a")


def test_resuming_makes_no_label_of_private_values(bench):
    write("bench.toml", "keep_text = false")
    for numbers in (range(6), range(6, 12), range(12, 20)):
        run = History().record("r")
        for n in numbers:
            run.add(n, 1, patient=f"Jane Roe {n}", ward=f"w{min(n, 12)}", language="de")
        run.finish() if 19 in numbers else run.close()
    kept = [
        json.loads(row).keys() - {"scenario_id", "score"}
        for (row,) in bench.query("SELECT fields FROM result_rows")
    ]
    assert kept == [{"language"}] * 20


def test_a_retry_supersedes_one_error_and_no_failure(bench):
    with pytest.raises(KeyboardInterrupt), History().record("r", model="m") as run:
        for scenario in ("twice", "twice", "skipped", "other model"):
            run.add(scenario, error="429")
        run.add("failed", 0)
        run.add("unscored")
        run.add("1", 1, category="algebra")
        raise KeyboardInterrupt
    with History().record("r", model="m") as run:
        assert (run.done(1, category="algebra"), run.done(1, category="poetry")) == (1, 0)
        for scenario in ("twice", "failed", "unscored"):
            run.add(scenario, 1)
        run.add("skipped", status="skipped")
        run.add("other model", 1, model="n")
    assert sorted(row[:2] for row in bench.query(ROWS)) == [
        *(("1", "pass"), ("failed", "fail"), ("failed", "pass"), ("other model", "error")),
        *(("other model", "pass"), ("skipped", "error"), ("skipped", "skipped")),
        *(("twice", "error"), ("twice", "pass"), ("unscored", "pass")),
    ]


def test_a_name_is_resumed_only_if_incomplete_and_alike(bench, git):
    git("commit", "--allow-empty", "-m", "first")
    first, history = git("rev-parse", "HEAD"), History()
    run = history.record("r", suite="s", config={"t": 0})
    run.add("a", 1, seed=3)
    run.close()
    for other in ({"suite": "x"}, {"config": {"t": 1}}, {"subset": True}, {"lower_is_better": True}):
        with pytest.raises(BenchError, match=f"another {min(other)}"):
            history.record("r", **other)
    git("commit", "--allow-empty", "-m", "second")
    with pytest.raises(BenchError, match="another commit"):
        history.record("r")
    history.record("r", commit=first[:12], config={"t": 0}).finish()
    assert [history.show("r")[key] for key in ("commit", "dirty", "suite")] == [first, True, "s"]
    with pytest.raises(BenchError, match="finished"):
        history.record("r")
    assert bench.query(ROWS) == [("a", "pass", 1)]
    with history.record("r", replace=True) as run:
        run.add("b", 0)
    assert bench.query(ROWS) == [("b", "fail", 0)]


def test_a_late_journal_does_not_undo_what_another_machine_finished(bench, postgres, monkeypatch, caplog):
    monkeypatch.setenv("BENCH_DB", postgres)
    killed(postgres, {"a": 0})
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_STATE_HOME", str(Path("elsewhere").absolute()))
        with History().record("r", model="m") as run:
            run.add("b", 1)
    assert (bench.query(ROWS), bench.query(STATUS)) == ([("b", "pass", 1)], [("r", "completed")])
    (kept,) = journals()
    assert str(kept) in caplog.text
    assert History().ingest(kept, name="late")["runs"][0]["rows"] == 1


def test_a_run_that_was_removed_meanwhile_stays_removed(bench):
    with pytest.raises(BenchError, match="are kept in"), History().record("r") as run:
        run.add("a", 1)
        bench("rm", "r", "--yes")
    assert bench.names() == []


def test_a_finished_recording_takes_a_retry_and_an_edit_like_any_run(bench):
    with History().record("r", model="m") as run:
        run.add("a", 1, f1=0.5), run.add("b", error="429")
    History().ingest([{"model": "m", "scenario_id": "b", "score": 0}], name="r", append=True)
    bench("export", "r", "--output", "copy")
    bench("ingest", "copy", "--replace")
    assert bench.query(ROWS) == [("a", "pass", 1), ("b", "fail", 0)]
    assert bench.query("SELECT metric, value FROM metric_rows") == [("f1", 0.5)]


def test_a_recording_never_drops_rows_that_were_appended_to_it(bench):
    with pytest.raises(BenchError, match="are kept in"), History().record("r", model="m") as run:
        run.add("a", 1)
        History().ingest([{"model": "m", "scenario_id": "b", "score": 0}], name="r", append=True)
    with pytest.raises(BenchError, match="replace=True"):
        History().record("r")
    assert ("b", "fail", 0) in bench.query(ROWS)


def test_a_run_that_finishes_while_the_database_is_locked_is_stored_later(bench, monkeypatch):
    monkeypatch.setenv("BENCH_LOCK_TIMEOUT", "0.05")
    run = History().record("r")
    run.add("a", 1)
    with History()._project.database.writing(), pytest.raises(BenchError):
        run.finish()
    assert (bench.query(ROWS), bench.query(STATUS)) == ([("a", "pass", 1)], [("r", "completed")])


def test_a_journal_that_cannot_be_locked_leaves_the_history_readable(bench):
    killed("results/history.db", {"a": 1})
    # Permissions do not bind root. A folder in the lock's place refuses anyone.
    (lock,) = (path for path in journals() if path.suffix == ".lock")
    lock.unlink(), lock.mkdir()
    assert bench.query(STATUS) == [("r", "incomplete")]


def test_a_bad_row_is_refused_at_once_and_costs_no_other(bench):
    bad = {"score": "high", "status": "great", "success": "maybe", "overall_score": 1, "model": ["m"]}
    bad |= {"tokens": {"input": 3}, "cost": "free", "duration": [1], "category": ["a"], "title": ["a"]}
    with History().record("r") as run:
        for name, value in bad.items():
            with pytest.raises(BenchError):
                run.add("bad", **{"score": 1, name: value})
        run.add("good", 1, output="cut \ud83d", nested={"x": float("nan")})
    assert bench.query(ROWS) == [("good", "pass", 1)]


def on_disk():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file()).decode("latin-1")


def test_no_secret_reaches_the_disk(bench):
    with History().record("r", model=f"host?key={KEY}", config={"api_key": "hunter2hunter2"}) as run:
        run.add(f"q {KEY}", 1, output=f"use {KEY}", password="swordfish1", error=KEY, status="fail")
        assert run.done(f"q {KEY}") == 1
        with pytest.raises(BenchError, match="two models"):
            run.add("q", 1, model=f"host?key={KEY}x")
        written = on_disk()
    assert "use [redacted]" in written
    assert not any(secret in written + on_disk() for secret in (KEY, "hunter2", "swordfish"))


def test_no_text_reaches_the_disk_without_keep_text(bench):
    write("bench.toml", "keep_text = false")
    question, prompt = "What is the capital of Zembla?", "You are a helpful and very private assistant."
    run = History().record("r", config={"system": prompt})
    for n in range(4):
        run.add(
            n, 0, status="fail", error="got 'Onhava'", output="Onhava", trace=prompt, language="de", f1=0.5
        )
    run.add(question, error="429", input=question)
    run.add("empty", 0, status="fail", output="")
    written = on_disk()
    run.close()
    with History().record("r", config={"system": prompt}) as run:
        assert (run.done(0), run.done(question)) == (1, 0)
        run.add(question, 1, status="pass")
        assert run.done(question) == 1
    assert not any(text in written + on_disk() for text in ("Zembla", "Onhava", "private"))
    assert bench.query("SELECT status, count(*), sum(cut_off) FROM results GROUP BY 1") == [
        ("fail", 5, 1),
        ("pass", 1, 0),
    ]
    assert bench.query("SELECT count(*) FROM result_rows WHERE fields LIKE '%\"de\"%'") == [(4,)]
    assert bench.query("SELECT reason, count(*) FROM failure_reasons GROUP BY 1") == [("got [text]", 4)]
    assert bench.query("SELECT count(*) FROM metric_rows") == [(4,)]


def test_the_documented_recordings_run(bench):
    for page in ("README.md", "docs/recording.md"):
        for block in blocks(page, "python"):
            exec(block, {})
    assert {status for _, status in bench.query(STATUS)} == {"completed"}


def test_each_methods_keywords_are_its_options():
    checked = 0
    for name, method in inspect.getmembers(History, inspect.isfunction):
        if unpacked := method.__annotations__.get("options"):
            keywords = typing.get_type_hints(typing.get_args(unpacked)[0])
            declared = fields(getattr(options, f"{name.title()}Options"))
            types = {each.name: typing.get_args(each.type)[0] for each in declared}
            assert keywords == types | ({"base": str | os.PathLike[str] | None} if name == "check" else {})
            assert types.keys() <= inspect.signature(method).parameters.keys()
            checked += 1
    assert checked == 11


def test_a_type_checker_sees_the_keywords():
    calls = [
        'h.diff("a", "b", fail_on=["worse"], min_delta="5%")',
        'h.record("r", suite="s").add("q", 1, language="de")',
        'h.diff("a", "b", fail_onn=["worse"])',
        'h.check(allow_missing="yes")',
        'h.record("r", suit="s")',
        'h.record("r").add("q", status="great")',
    ]
    write("calls.py", "\n".join(["from bench_history import History; h = History()", *calls]))
    # Only the modules that the signatures need, since the whole package takes half a minute.
    needed = ("__init__", "api", "keep/recording", "model/keywords", "model/records")
    files = [REPOSITORY / f"src/bench_history/{name}.py" for name in needed]
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=skip",
        "--no-site-packages",
        "calls.py",
        *files,
    ]
    out = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.findall(r"^calls.py:(\d+): error", out, re.M) == ["4", "5", "6", "7"], out
