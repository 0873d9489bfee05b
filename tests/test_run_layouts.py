"""A folder for each run, a log with a row for each run, and which of a folder's files is the run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import blocking, codes, message, write, write_lines

from bench_history.read.discovery import giving_way

HEADER = "timestamp,provider,n,accuracy,latency_ms\n"


def run_folder(name, score, prompt="Be brief.", parent="out"):
    write_lines(f"{parent}/{name}/eval.jsonl", [{"question": f"Q{n}", "rating": score} for n in range(4)])
    write(f"{parent}/{name}/summary.json", {"rating": {"mean": score, "spread": 0.5}})
    write(
        f"{parent}/{name}/parameters.json",
        {"overrides": {"prompt": prompt}, "api_key": "hunter2", "run_id": name},
    )


def scores(bench):
    return bench.query("SELECT run, model, avg_score FROM model_scores ORDER BY started_at, run, model")


def log(*days, path="log.csv"):
    lines = (
        f"2026-07-0{day}T09:00:00Z,{model},100,{score},9{day}0.5\n"
        for day, own in enumerate(days, 1)
        for model, score in zip("ab", own, strict=False)
    )
    return write(path, HEADER + "".join(lines))


@pytest.mark.parametrize("paths", [["out"], ["out/plain", "out/wild"]])
def test_each_folder_names_its_run_and_its_parameters_are_the_set_up(bench, paths):
    run_folder("plain", 5)
    run_folder("wild", 2, "Make things up.")
    write_lines("out/wild/failures.jsonl", [{"question": "Q1", "rating": 2}])
    files = [f"out/{name}/eval.jsonl" for name in ("plain", "wild")]
    assert "Make things up" in message(bench.json("diff", *files), "config_changed")
    bench("ingest", *paths)
    assert sorted(scores(bench)) == [("plain", "unknown", 5), ("wild", "unknown", 2)]
    assert bench.json("show", "wild")["config"] == {
        "overrides.prompt": "Make things up.",
        "api_key": "[redacted]",
    }
    for again in (files, [shutil.copytree("out", "copy")], ["copy/plain/eval.jsonl"]):
        assert {run["outcome"] for run in bench.json("ingest", *again)["runs"]} == {"unchanged"}


def test_a_summary_does_not_stand_in_for_rows_that_need_a_flag(bench):
    for name, score in (("plain", 5), ("wild", 2)):
        run_folder(name, score)
        write_lines(f"out/{name}/eval.jsonl", [{"question": f"Q{n}", "grounded": score} for n in range(4)])
    assert "score=grounded" in bench.error("show", "out/plain")
    bench(*shlex.split(re.findall("`bench (.*?)`", bench.error("ingest", "out"))[0]))
    assert sorted(scores(bench)) == [("plain", "unknown", 5), ("wild", "unknown", 2)]


def test_the_first_folders_run_is_not_stored_again_when_a_second_comes(bench):
    run_folder("2026-03-01", 5, parent="results")
    bench("ingest")
    run_folder("2026-03-02", 5, parent="results")
    shutil.copy("results/history.db", shutil.copytree("results", "moved/results"))
    shutil.rmtree("results")
    shutil.move("moved/results", ".")
    bench("ingest", "--replace")
    runs = {run["run"]: run["started_at"][:10] for run in bench.json("runs")}
    assert runs.keys() == {"eval", "2026-03-02"} and runs["2026-03-02"] == "2026-03-02"


def test_a_projects_own_config_is_no_set_up_and_two_tables_keep_their_names(bench):
    write("config.json", {"theme": "dark"})
    assert bench.json("show", write("t.csv", "id,score\na,1\n"))["config"] == {}
    for name in ("x/a.csv", "x/b.csv", "y/a.csv", "y/b.csv"):
        write(f"out/{name}", "id,score\na,1\n")
    bench("ingest", "out")
    assert sorted(bench.names()) == ["x/a", "x/b", "y/a", "y/b"]


@pytest.mark.parametrize(
    ("files", "left_out"),
    [
        ({"a/rows": 1, "a/summary": 3, "b/summary": 3}, {"a/summary"}),
        ({"a/rows": 0, "a/plots/points": 1, "junit": 2}, {"a/plots/points", "junit"}),
        ({"a/rows": 0, "b/rows": 1, "b/more": 1}, set()),
    ],
)
def test_a_file_gives_way_to_a_surer_one_in_its_folder_or_above_or_below(files, left_out):
    assert set(map(str, giving_way({Path(name): own for name, own in files.items()}))) == left_out


def test_a_log_gives_a_run_for_each_time_and_grows(bench, db):
    bench("ingest", log((0.84, 0.85)), "--commit", "aaaa")
    grown = log((0.84, 0.85), (0.41, 0.85), (0.82,))
    report = bench.json("ingest", grown, "--branch", "main")
    assert [run["outcome"] for run in report["runs"]] == ["unchanged", "stored", "stored"]
    first, second, third = (f"log@2026070{day}_090000" for day in (1, 2, 3))
    assert scores(bench) == [
        *[(first, "a", 0.84), (first, "b", 0.85)],
        *[(second, "a", 0.41), (second, "b", 0.85), (third, "a", 0.82)],
    ]
    assert [(run["commit"], run["branch"]) for run in bench.json("runs")][1:] == [
        (None, "main"),
        ("aaaa", None),
    ]
    assert "source_changed" not in codes(bench.json("diff", first, second))
    bench("rm", first, "--yes")
    bench("ingest", grown)
    assert bench.names() == [third, second]
    assert "log of 3 runs" in bench.error("show", grown) and "--name" in bench.error(
        "ingest", grown, "--name", "n"
    )


def test_a_log_in_the_projects_folders_need_not_be_stored(bench):
    log((0.8,), (0.7,), path="results/all/log.csv")
    assert bench.json("diff", "previous", "latest")["models"][0]["delta"] == pytest.approx(-0.1)
    bench("ingest")
    log((0.8,), (0.7,), (0.2,), path="results/all/log.csv")
    assert bench.json("diff", "previous", "latest")["models"][0]["delta"] == pytest.approx(-0.5)
    log((0.8,), (0.1,), path="results/all/log.csv")
    assert "source_changed" in blocking(bench.json("diff", "previous", "latest"))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Run ID;Date;Accuracy;Loss\nv1;2026-01-02;0,5;2\nv2;2026-01-02;0,75;1\n", ["t@v2", "t@v1"]),
        (
            "run,date,accuracy,f1\nx,2026-01-01,0.5,0.5\nx,2026-01-02,0.7,0.7\n",
            ["t@x_20260102_000000", "t@x"],
        ),
        ("date,accuracy\n2026-01-01,0.5\nAverage,0.5\n", ["t@20260101_000000"]),
        ("date,id,score\n2026-01-01,a,0.5\n2026-01-02,b,0.7\n", ["t"]),
        ("timestamp,correct\n2026-01-01T10:00,1\n2026-01-01T10:01,0\n", []),
    ],
)
def test_what_is_a_log(bench, content, names):
    bench("ingest", write("t.csv", content), code=int(not names))
    assert bench.names() == names


def test_the_flag_that_gives_a_run_its_score_needs_no_replace(bench):
    path = write("t.json", {"mae": 0.2, "r2": 0.9})
    assert "no_scores" in codes(bench.json("ingest", path))
    bench("ingest", path, "--score", "r2")
    assert scores(bench) == [("t", "unknown", 0.9)]
    bench.error("ingest", path, "--score", "mae")


@pytest.mark.parametrize(
    ("worse", "flags", "code"),
    [({"f1": 0.1}, [], "score_chosen"), ({"mae": 0.9}, ["--score", "mae"], "direction_assumed")],
)
def test_a_fall_too_small_to_test_blocks_under_any_reading(bench, worse, flags, code):
    figures = {"accuracy": 0.8, "f1": 0.8, "mae": 0.2}
    gate = ("diff", write("a.json", figures), write("b.json", figures | worse), "--fail-on", "worse", *flags)
    assert blocking(bench.json(*gate, code=1)) == {code}
    bench(*gate, "--allow", "too_few_pairs")
