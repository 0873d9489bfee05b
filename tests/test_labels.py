"""What `ingest` may change of a run that is already stored: its labels, its place in time and its rows."""

import os

import pytest
from harnesses import lm_eval_results
from helpers import codes, day, row, rows, write, write_run

from bench_history import History

TONIGHT = ("--commit", "bbbb", "--branch", "feature", "--suite", "other", "--tag", "new")


def labels(bench):
    tags = "(SELECT max(tag) FROM tags WHERE run_id = runs.id)"
    return bench.query(f"SELECT commit_sha, branch, suite, {tags} AS tag FROM runs ORDER BY name")


def everything(bench):
    return bench.query("SELECT * FROM runs ORDER BY id"), bench.query("SELECT * FROM result_rows")


def shard(number, score=1):
    return write(f"s{number}.json", [row(f"q{number}{each}", score) for each in range(10)])


@pytest.mark.parametrize("given", [[], ["results"], ["results", "--replace"], ["results", "--score", "x"]])
def test_labels_go_to_the_runs_being_stored(bench, given):
    content = rows([1], dimensions={"x": 1})
    flags = given[1:] if "--score" in given else []
    bench("ingest", write_run(1, content), "--commit", "aaaa", "--branch", "main", *flags)
    bench("ingest", write_run(2, content), *flags)
    write_run(3, content)
    assert "labels_kept" not in codes(bench.json("ingest", *given, *TONIGHT))
    assert labels(bench) == [
        ("aaaa", "main", "default", None),
        (None, None, "default", None),
        ("bbbb", "feature", "other", "new"),
    ]


def test_a_folder_with_one_old_run_does_not_name_it(bench, git):
    git("commit", "--allow-empty", "-m", "one")
    bench("ingest", write_run(1, rows([1])))
    for flags in (TONIGHT, ["--git"]):
        assert "labels_kept" in codes(bench.json("ingest", "results", *flags))
    assert labels(bench) == [(None, None, "default", None)]


@pytest.mark.parametrize("again", [[], ["--replace"]])
def test_a_path_fills_gaps_and_only_the_name_changes_a_label(bench, db, again):
    folder = write_run(1, rows([1]))
    bench("ingest", folder, "--commit", "aaaa")
    assert "labels_kept" in codes(bench.json("ingest", folder, "--commit", "bbbb", "--branch", "b", *again))
    assert labels(bench) == [("aaaa", None, "default", None)]
    assert not codes(bench.json("ingest", folder, "--branch", "main", "--suite", "own", *again))
    bench("ingest", folder, "--branch", "feature", "--suite", "other", *again)
    assert labels(bench) == [("aaaa", "main", "own", None)]
    bench("ingest", folder, "--name", day(1), *TONIGHT)
    assert labels(bench) == [("bbbb", "feature", "other", "new")]


@pytest.mark.parametrize(("checkout", "branch"), [(["-b", "feature"], "feature"), (["--detach"], None)])
def test_new_rows_take_a_new_commit_and_its_time(bench, git, checkout, branch):
    def store(score, seconds):
        os.utime(write("r.json", rows([score])), (seconds, seconds))
        bench("ingest", "r.json", "--git", "--replace")
        (run,) = bench.json("runs")
        return run["commit"], run["branch"], run["started_at"][:4]

    git("commit", "--allow-empty", "-m", "one")
    assert store(1, 1e9) == store(0.5, 1.2e9) == (git("rev-parse", "HEAD"), "main", "2001")
    git("checkout", *checkout)
    git("commit", "--allow-empty", "-m", "two")
    assert store(0, 1.5e9) == (git("rev-parse", "HEAD"), branch, "2017")


def test_a_correction_keeps_its_place_in_time(bench):
    history = History()
    for name in ("a", "b"):
        history.ingest(rows([0.5, 0.5]), name=name, commit=name * 4, suite="own")
    query = "SELECT name, started_at, commit_sha, suite FROM runs ORDER BY name"
    before = bench.query(query)
    history.ingest(rows([1, 0.5]), name="a", replace=True)
    history.ingest(rows([1]), name="a", replace=True, commit="aaaa")
    assert bench.query(query) == before
    assert bench.query("SELECT score FROM result_rows WHERE run = 'a'") == [(1,)]


@pytest.mark.parametrize("by", ["flag", "flag, same bytes", "bench.toml", "format"])
def test_replace_leaves_another_suites_run(bench, by):
    def job(suite, score):
        content = lm_eval_results({suite: {"acc": score}}) if by == "format" else rows([score])
        write("bench.toml", f'suite = "{suite}"' if by == "bench.toml" else "")
        flags = ["--suite", suite] if by.startswith("flag") else []
        return "ingest", write(f"{suite}/out.json", content), "--name", "ci-77", *flags

    bench(*job("intent", 0), "--replace")
    before = everything(bench)
    assert "belongs to the suite" in bench.error(*job("rag", int(by != "flag, same bytes")), "--replace")
    assert "--replace" not in bench.error(*job("rag", 1))
    assert everything(bench) == before
    bench(*job("intent", 1), "--replace")
    assert bench.query("SELECT score FROM result_rows") == [(1,)]


def test_a_late_or_repeated_shard_does_not_take_the_whole_runs_place(bench, db):
    shards = [shard(number) for number in range(5)]
    bench("ingest", *shards, "--name", "job")
    before = everything(bench)
    for path, dropped in ((shard(5), 50), (shard(0, 0.5), 40)):
        for flags in ([], ["--replace"]):
            error = bench.error("ingest", path, "--name", "job", *flags)
            assert f"drop {dropped} rows" in error and "--replace" not in error
    assert everything(bench) == before
    assert "drops 50 stored rows" in bench.error("ingest", *shards, "s5.json", "--name", "job")
    bench("ingest", *shards, "s5.json", "--name", "job", "--replace")
    assert bench.query("SELECT count(*) FROM result_rows") == [(60,)]
