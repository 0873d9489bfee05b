"""Which files are the project's runs, which are one run twice, and in what order they come."""

import os
import shutil
from pathlib import Path

import pytest
from harnesses import harbor_job, harbor_trial, inspect_json, inspect_sample
from helpers import codes, day, row, rows, write, write_run, write_runs

GATE = ("diff", "previous", "latest", "--fail-on", "worse")
GOOD, BAD = rows([0.9] * 10), rows([0.2] * 10)


@pytest.mark.parametrize("link", ["current", "a_link", "archive/current"])
@pytest.mark.parametrize("stored", ["never", "before", "after"])
def test_a_link_to_a_run_is_that_run(bench, link, stored):
    _, newest = write_runs(GOOD, BAD)
    Path("results/archive").mkdir()
    if stored == "before":
        bench("ingest")
    Path("results", link).symlink_to(newest.absolute())
    if stored == "after":
        bench("ingest", "results")
    assert bench.json(*GATE, code=3)["new"]["run"] == day(2)
    bench("ingest")
    assert bench.names() == [day(2), day(1)]


def test_a_link_that_was_stored_before_its_target(bench):
    _, newest = write_runs(GOOD, BAD)
    Path("results/current").symlink_to(newest.absolute())
    bench("ingest", "results/current")
    assert bench(*GATE, code=None).code in (1, 3)


@pytest.mark.parametrize("target", ["results/zz", "results/zz/all_results.json", "results/zz/copy.json"])
def test_an_export_among_the_runs_does_not_pass_for_a_new_run(bench, target):
    write_runs(GOOD, BAD)
    bench("export", "latest", "--output", target)
    for _ in ("on disk", "stored"):
        assert "one run and its copy" in bench.error(*GATE)
        bench("ingest")


def test_a_copied_folder_is_a_copy_and_equal_runs_are_not(bench):
    write_runs(GOOD, GOOD)
    write_run(f"{day(2)}_again", GOOD)
    bench(*GATE)
    write_run("undated", GOOD)
    assert codes(bench.json(*GATE, code=1)) == {"possible_copy"}
    bench(*GATE, "--allow", "possible_copy")
    shutil.copytree(write_run(3, BAD, run_date="2099-01-03T10:00:00"), "results/saved")
    assert "one run and its copy" in bench.error(*GATE)


def log(number, value, model="acme/a", folder="logs"):
    samples = [inspect_sample(n, value) for n in range(10)]
    return inspect_json(
        f"{folder}/{number}{model[-1]}.json",
        samples,
        model=model,
        run_id=f"R{number}",
        created=f"2026-01-0{number}",
    )


def test_logs_hold_runs_once_one_was_stored_from_there(bench, db):
    bench("ingest", log(1, "C"), log(2, "C"))
    log(3, "C"), log(4, "I")
    report = bench.json(*GATE, code=3)
    assert (report["base"]["run"], report["new"]["run"]) == ("R3", "R4")
    bench("ingest")
    assert bench.names() == ["R4", "R3", "R2", "R1"]


def test_a_log_that_its_stored_run_lacks_stops_a_gate(bench):
    bench("ingest", log(1, "C"), log(2, "C"))
    log(2, "I", "acme/b")
    assert "logs/2b.json" in bench.error(*GATE)


def test_logs_and_jobs_count_when_there_is_nothing_else_and_run_folders_always(bench):
    harbor_job("jobs/job", [harbor_trial("t", 1)])
    assert bench.json("show", "latest")["run"] == "job"
    shutil.rmtree("jobs")
    log(2, "C"), log(3, "C", folder="evals/out")
    assert bench.json("show", "latest")["run"] == "R2"
    write_run(1, GOOD)
    assert bench.json("show", "latest")["run"] == day(1)
    write("bench.toml", 'run_folders = ["evals/out", "evals/typo"]')
    shown = bench.json("show", "latest")
    assert (shown["run"], codes(shown)) == ("R3", {"setting_unused"})


@pytest.mark.parametrize("seconds_apart", [0, 0.01])
def test_undated_files_with_one_time_go_by_their_numbers(bench, db, seconds_apart):
    # A checkout writes them in the alphabet's order.
    for index, name in enumerate(["run10", "run11", "run8", "run9"]):
        path = write(f"out/{name}.csv", f"model,scenario,score\nm,s,0.5{index}\n")
        os.utime(path, (1e9 + index * seconds_apart,) * 2)
    write("bench.toml", 'run_folders = ["out"]')
    for _ in ("on disk", "stored"):
        report = bench.json("diff", "previous", "latest")
        assert (report["base"]["run"], report["new"]["run"], codes(report)) == (
            "run10",
            "run11",
            {"order_assumed"},
        )
        assert bench.json("trend")["runs"] == ["run8", "run9", "run10", "run11"]
        bench("ingest")
    assert bench.names() == ["run11", "run10", "run9", "run8"]


@pytest.mark.parametrize("root", ["cross-harness", "cross-harness/x/runs"])
def test_a_project_under_a_folder_named_cross_harness(bench, monkeypatch, root):
    Path(root).mkdir(parents=True)
    monkeypatch.chdir(root)
    bench("ingest", *write_runs(GOOD, BAD))
    bench(*GATE, code=3)


@pytest.mark.parametrize("neighbour", ["run_metadata.json", "a__b_c.jsonl"])
def test_another_formats_side_file_is_not_part_of_a_table(bench, neighbour):
    path = write("out/results.json", [{"model": "m", "scenario": "s", "score": 1}])
    bench("ingest", path)
    write(f"out/{neighbour}", {"unrelated": True})
    assert "Already stored" in bench("ingest", path).out
    assert "Already stored" in bench("ingest", shutil.copytree("out", "moved") + "/results.json").out
    assert not codes(bench.json("show", "latest"))


@pytest.mark.parametrize(
    "command",
    [
        ["report", "out/a.csv", "out/b.csv"],
        ["report"],
        ["diff", "previous", "latest"],
        ["diff", "a", "b"],
        ["compare", "a", "b"],
        ["show", "latest"],
        ["export", "latest"],
        ["trend"],
        ["flaky"],
    ],
    ids=" ".join,
)
def test_no_command_overwrites_its_input(bench, command):
    text = "model,scenario,score,date\nm,s,0.5,2026-01-0{}\n"
    write("out/a.csv", text.format(1))
    os.link(write("out/b.csv", text.format(2)), "alias.csv")
    write("bench.toml", 'run_folders = ["out"]')
    for _ in ("on disk", "stored"):
        for target in ("out/b.csv", "alias.csv"):
            assert "is an input" in bench.error(*command, "-o", target, code=2)
        bench("ingest")
    assert Path("out/b.csv").read_text() == text.format(2)


def test_a_manifest_is_an_input_too(bench):
    folder = write_run(1, [row()], seed=1)
    assert "is an input" in bench.error("show", "latest", "-o", folder / "run_manifest.json", code=2)
