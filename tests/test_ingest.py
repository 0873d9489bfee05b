import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import day, row, rows, write, write_run, write_runs

from bench_history import BenchError, History

pytestmark = pytest.mark.usefixtures("db")


def test_project_folders_and_archive_are_stored_once(bench):
    write_run(2, rows([0.5, 0]))
    write_run(1, rows([0.5, 0]), parent="results/archive")
    write("results/leaderboard.json", {"unrelated": True})
    assert [run["outcome"] for run in bench.json("ingest")["runs"]] == ["stored", "stored"]
    before = bench.query("SELECT * FROM runs ORDER BY id")
    assert [run["outcome"] for run in bench.json("ingest")["runs"]] == ["unchanged", "unchanged"]
    assert bench.query("SELECT * FROM runs ORDER BY id") == before
    assert bench.names() == [day(2), day(1)]
    assert bench.query("SELECT count(*) FROM results") == [(4,)]


def test_a_moved_run_is_the_same_run_and_still_takes_labels(bench):
    bench("ingest", write_run(1, rows([0.5])))
    shutil.move(f"results/{day(1)}", f"results/archive/{day(1)}")
    labels = ("--tag", "old", "--suite", "nightly", "--commit", "abc123", "--branch", "main")
    bench("ingest", f"results/archive/{day(1)}", *labels)
    (run,) = bench.json("runs")
    assert (run["tags"], run["suite"], run["commit"], run["branch"]) == (["old"], "nightly", "abc123", "main")
    assert run["source"] == f"results/archive/{day(1)}"


def test_other_content_is_refused_until_replaced_and_labels_survive(bench):
    bench(
        "ingest", write_run(1, rows([0.5, 0.5])), "--tag", "kept", "--suite", "nightly", "--commit", "abc123"
    )
    write_run(1, rows([0.9]))
    error = bench.error("ingest")
    assert "--replace" in error and "--name" in error
    assert bench.query("SELECT avg_score FROM model_scores") == [(0.5,)]
    bench("ingest", "--replace")
    assert bench.query("SELECT score FROM result_rows") == [(0.9,)]
    (run,) = bench.json("runs")
    assert (run["tags"], run["suite"], run["commit"]) == (["kept"], "nightly", "abc123")


def test_a_folder_stored_under_a_name_is_that_run(bench):
    first, _ = write_runs(rows([0.5]), rows([0.6]))
    bench("ingest", first, "--name", "baseline")
    assert bench.json("diff", "previous", "latest")["base"]["run"] == "baseline"
    assert bench.json("show", day(1))["run"] == "baseline"
    shutil.move(first, f"results/archive/{day(1)}")
    assert "only 2" in bench.error("show", "latest~2")
    bench("ingest")
    assert bench.names() == [day(2), "baseline"]


def test_the_same_file_read_another_way_is_not_silently_unchanged(bench):
    path = write_run(1, [row(dimensions={"tone": 0.9})])
    bench("ingest", path)
    assert "other options" in bench.error("ingest", path, "--score", "tone")
    bench("ingest", path, "--score", "tone", "--replace")
    assert bench.query("SELECT score FROM results") == [(0.9,)]


def test_one_bad_file_among_many(bench):
    write_runs(rows([0.5]), '[{"model": "m", "scen', rows([0.6]))
    assert day(2) in bench.error("ingest", "results")
    assert bench.names() == [day(3), day(1)]


def test_other_files_in_a_folder_of_runs_are_mentioned(bench):
    write("out/a.json", rows([0.5]))
    write("out/notes.json", {"about": "nothing"})
    assert "notes.json" in bench("ingest", "out").err
    write("none/notes.json", {"about": "nothing"})
    assert "known format" in bench.error("ingest", "none")


def test_shards_under_one_name_make_one_run_or_none(bench):
    write("a.json", [row("s1", 0.2)])
    write("b.json", [row("s2", 0.6)])
    write("bad.json", "[{")
    bench.error("ingest", "a.json", "bad.json", "--name", "job")
    assert bench.names() == []
    bench("ingest", "a.json", "b.json", "--name", "job")
    bench("ingest", "b.json", "a.json", "--name", "job")
    bench("ingest", "a.json")
    assert bench.query("SELECT run, scenarios, avg_score FROM model_scores") == [
        ("job", 2, pytest.approx(0.4))
    ]
    assert bench.json("show", "a.json")["models"][0]["scenarios"] == 1
    write("a.json", [row("s1", 0.4)])
    bench("ingest", "a.json", "--replace")
    assert bench.query("SELECT run, scenarios, avg_score FROM model_scores") == [("job", 2, 0.5)]


def test_titles_and_categories_belong_to_their_run(bench):
    write_runs(
        [row(scenario_id="s", category="old") | {"scenario": "Old"}],
        [row(scenario_id="s", tier=2) | {"scenario": "New"}],
    )
    bench("ingest")
    assert bench.query("SELECT title, category FROM result_rows ORDER BY run") == [
        ("Old", "old"),
        ("New", "2"),
    ]


def test_start_time_comes_from_manifest_then_name_then_rows_then_file(bench):
    stamped = [row(timestamp="2025-03-02T10:00:00"), row("s2", timestamp="2025-03-02T09:00:00+02:00")]
    write_run(1, stamped, run_date="2024-06-01T12:00:00-04:00", git_sha="ABCDEF12")
    write_run(2, stamped)
    write_run("by_rows", stamped)
    os.utime(write_run("by_file", rows([0.5])) / "all_results.json", (0, 1_000_000_000))
    bench("ingest")
    assert [(run["run"], run["started_at"], run["commit"]) for run in bench.json("runs")] == [
        (day(2), "2026-01-02T00:00:00Z", None),
        ("by_rows", "2025-03-02T07:00:00Z", None),
        (day(1), "2024-06-01T16:00:00Z", "abcdef12"),
        ("by_file", "2001-09-09T01:46:40Z", None),
    ]


def test_export_loses_nothing(bench):
    original = [
        row("z", 0.1 + 0.2, "b", gates={"deep": [1, {"x": None}]}, big=10**30, token="the"),
        row(7, "0.8", "a", status="PASS", note="nul \0 and é"),
        row("z", None, "b", status="error"),
    ]
    bench("ingest", write_run(1, original, git_sha="abc123", mode="full"))
    shutil.rmtree(f"results/{day(1)}")
    assert json.loads(bench("export", "latest").out) == original
    bench("export", "latest", "--output", "back")
    assert json.loads(Path("back/run_manifest.json").read_text())["mode"] == "full"
    assert bench.json("show", "back")["commit"] == "abc123"
    assert bench.json("show", "back")["started_at"] == "2026-01-01T00:00:00Z"


def test_export_of_another_format_reads_back_the_same(bench):
    bench(
        "ingest",
        write("t.csv", "Who,ID,Acc\na,1,1\na,2,0\n"),
        "--map",
        "model=Who",
        "--map",
        "scenario=ID",
        "--score",
        "Acc",
    )
    bench("export", "t", "--output", "back.json")
    assert bench.json("show", "back.json")["models"] == bench.json("show", "t")["models"]


def test_nul_surrogates_and_very_long_names_are_kept_apart(bench):
    names = ["a\0b", "cut \ud83d", "cut \ud83e", "é" * 5000 + "1", "é" * 5000 + "2"]
    content = [
        row(name, 0, name, status="fail", category=name, hard_fail_reasons=[name], dimensions={name: 1})
        for name in names
    ]
    bench("ingest", write_run(1, content), "--tag", "t\udcff")
    models = [name for (name,) in bench.query("SELECT model FROM model_scores ORDER BY model")]
    assert models[:3] == ["a\\x00b", "cut \\ud83d", "cut \\ud83e"]
    assert len(set(models)) == 5
    assert bench.json("show", "tag:t\udcff")["run"] == day(1)


def test_tag_and_untag(bench):
    write_runs(rows([0.5]), rows([0.6]))
    assert "bench ingest" in bench.error("tag", "latest", "x")
    bench("ingest")
    bench("tag", "previous", "good", "release")
    bench("tag", "latest", "good")
    assert [bench.json("show", f"tag:{tag}")["run"] for tag in ("good", "release")] == [day(2), day(1)]
    bench("tag", "latest", "good", "--remove")
    assert [run["run"] for run in bench.json("runs", "--tag", "good")] == [day(1)]


def test_rm_asks_and_removes_only_its_run(bench):
    write_runs(*[rows([0.5, 0], dimensions={"a": 1}, hard_fail_reasons=["why"])] * 2)
    bench("ingest", "--tag", "t")
    assert "--yes" in bench("rm", day(1), code=1).err
    bench("rm", day(1), stdin="n\n", code=1)
    bench("rm", day(1), stdin="y\n")
    assert bench.names() == [day(2)]
    assert bench.query("SELECT count(*) FROM metric_rows") == [(2,)]
    bench("rm", day(2), "--yes")
    for table in ("results", "sub_scores", "source_rows", "failure_reasons", "tags", "sources", "run_models"):
        assert bench.query(f"SELECT count(*) FROM {table}") == [(0,)]


def test_the_python_api_mirrors_the_json(bench, db):
    base, new = write_runs(rows([0.5, 0.7]), rows([0.4, 0]))
    history = History(db)
    assert [run["outcome"] for run in history.ingest(base, new, tags="t")["runs"]] == ["stored", "stored"]
    assert history.runs() == bench.json("runs")
    assert history.diff(base, "latest") == bench.json("diff", "previous", "latest")
    assert history.diff(
        base, new, by="category", limit=1, lower_is_better=True, allow_missing=True
    ) == bench.json(
        "diff", base, new, "--by", "category", "--limit", "1", "--lower-is-better", "--allow-missing"
    )
    assert history.diff("previous", "latest", fail_on="broke")["gate"]["outcome"] == "failed"
    assert history.sql("SELECT count(*) AS n FROM result_rows WHERE score < :x", {"x": 0.45}) == [{"n": 2}]
    with pytest.raises(BenchError, match="no such file"):
        history.ingest("missing.json")


def test_replace_does_not_drop_the_flags_that_a_run_was_read_with(bench):
    bench("ingest", write_run(1, rows([100])), "--lower-is-better")
    assert "--lower-is-better" in bench.error("ingest", "--replace")
    assert bench.json("runs")[0]["lower_is_better"]


def test_replace_keeps_an_undated_runs_place_and_mentions_lost_rows(bench):
    for seconds, name in enumerate(("old", "new"), 1_000_000_000):
        os.utime(write_run(name, rows([0.5, 0.5])) / "all_results.json", (seconds, seconds))
    bench("ingest")
    assert "had 2 rows, and now has 1" in bench("ingest", write_run("old", rows([0.9])), "--replace").err
    assert bench.names() == ["new", "old"]


def test_one_replace_does_not_overwrite_its_own_work(bench):
    paths = [write(f"{folder}/scores.json", rows([score])) for folder, score in (("x", 0.1), ("y", 0.2))]
    assert "also called scores" in bench.error("ingest", *paths, "--replace")
    assert bench.query("SELECT score FROM results") == [(0.1,)]


def test_export_keeps_labels_set_up_and_the_lack_of_verdicts(bench):
    bench(
        "ingest",
        write_run(1, {"metadata": {"seed": 7}, "results": rows([0.5])}, git_sha="aaaa"),
        "--commit",
        "bbbb",
    )
    bench("export", "latest", "--output", "out/v1.2")
    shown = bench.json("show", "out/v1.2")
    assert (shown["commit"], shown["config"]) == ("bbbb", {"seed": 7})
    assert (
        "status" not in json.loads(bench("export", write("t.csv", "model,scenario,score\nm,s,0.5\n")).out)[0]
    )
