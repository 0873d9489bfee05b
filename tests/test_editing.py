"""`export`, an edit and `ingest --replace` give the same run but for the edit."""

import json
from pathlib import Path

import pytest
from harnesses import encoded, inspect_json, inspect_sample
from helpers import codes, day, rows, write, write_run
from test_limits import FOLDERS

TABLES = ("results", "run_models", "run_scenarios", "failure_reasons", "result_texts", "source_rows")


def everything(bench, run="job"):
    shown = bench.json("show", run)
    del shown["source"]
    shown["metrics"].sort()
    # A native run's manifest is the one that it was last stored with.
    shown["metadata"] = shown["format"] != "all-results" and shown["metadata"]
    tables = [[each[1:] for each in bench.query(f"SELECT * FROM {name} ORDER BY 2, 3, 4")] for name in TABLES]
    return (
        *shown.items(),
        *(each for table in tables for each in table),
        *bench.query("SELECT * FROM metric_rows ORDER BY 4, 5, 6, 7"),
    )


def edit(bench, output, change=lambda rows: None, run="job"):
    bench("export", run, "--output", output)
    path = Path(output if output.endswith(".json") else f"{output}/all_results.json")
    change(content := json.loads(path.read_text()))
    write(path, json.dumps(content, indent=1))
    is_named = output.endswith(".json") and "exported_from" not in content[0]
    bench("ingest", output, *["--name", run] * is_named, "--replace")


@pytest.mark.parametrize("flags", [["fix"], ["fix.json", "--lower-is-better"]], ids=["folder", "file"])
@pytest.mark.parametrize("format", FOLDERS)
def test_without_an_edit_nothing_changes(bench, format, flags):
    for name, value in FOLDERS[format].items():
        write(f"own/{name}", encoded(name, value))
    bench("ingest", "own", "--name", "job", "--commit", "aaaa", "--tag", "t", "--subset", *flags[1:])
    before = everything(bench)
    for output in (flags[0], f"again-{flags[0]}"):
        edit(bench, output)
        assert everything(bench) == before


def test_a_table_keeps_its_columns_and_set_up(bench, db):
    for name, date in (("base", 1), ("job", 2)):
        lines = (f"m,q{n},{n % 2},5,j1,2026-01-0{date}" for n in range(4))
        write(
            f"results/all/{name}.csv",
            "\n".join(["model,scenario,accuracy,steps,judge_model,timestamp", *lines]),
        )
    bench("ingest")

    def change(rows):
        rows[0]["overall_score"], rows[1]["overall_score"], rows[2]["status"] = 1, 0, "pass"
        rows[3]["source"]["steps"] = 9

    edit(bench, "fix", change)
    assert bench.query(
        "SELECT score, status, hard_fail FROM result_rows WHERE run = 'job' ORDER BY scenario"
    ) == [
        (1, "pass", 0),
        (0, "fail", 1),
        (0, "pass", 0),
        (1, "pass", 0),
    ]
    diff = bench.json("diff", "previous", "latest", "--metric", "steps")
    assert (diff["models"][0]["delta"], diff["new"]["stored"]) == (1, True)
    assert not codes(bench.json("diff", "base", "job")) - {"too_few_pairs"}
    # The file that it was first read from does not come back as another run.
    bench("ingest")
    assert bench.names() == ["job", "base"] and "only 2" in bench.error("show", "latest~2")


def test_a_harnesss_own_verdicts_follow_an_edited_score(bench):
    samples = [inspect_sample(number, value) for number, value in enumerate("CPII")]
    bench("ingest", inspect_json("log.json", samples), "--name", "job")
    edit(bench, "fix", lambda rows: rows[3].update(overall_score=0.5))
    assert bench.query("SELECT status FROM result_rows ORDER BY scenario") == [
        ("pass",),
        ("pass",),
        ("fail",),
        ("pass",),
    ]


@pytest.mark.parametrize("settings", ["", "keep_text = false"])
@pytest.mark.parametrize("format", ["table", "junit"])
def test_one_export_can_be_edited_again_and_again(bench, format, settings):
    cases = "".join(f'<testcase name="q{n}"/>' for n in range(3))
    files = {
        "table": "model,scenario,score\nm,q0,1\nm,q1,1\nm,q2,1",
        "junit": f"<testsuite>{cases}</testsuite>",
    }
    write("bench.toml", settings)
    bench("ingest", write("own", files[format]), "--name", "job")
    bench("export", "job", "--output", "fix.json")
    content = json.loads(Path("fix.json").read_text())
    for place, score, failed in ((0, 0, 1), (0, 0, 1), (1, 0, 2), (0, 1, 1)):
        content[place]["overall_score"] = score
        bench("ingest", write("fix.json", content), "--replace")
        assert bench.query("SELECT run, failed FROM model_scores") == [("job", failed)]


@pytest.mark.parametrize("name", [[], ["--name", "job"]])
@pytest.mark.parametrize("since", ["another run", "a retry", "a shard to come"])
def test_an_export_never_drops_rows_that_it_has_not_seen(bench, since, name):
    own = write("a/job.json", rows([1, None], status=None))
    bench("ingest", own, "--name", "job", *["--part", "1/2"] * (since == "a shard to come"))
    bench("export", write("b/job.json", rows([0, 0])) if since == "another run" else "job", "--output", "fix")
    if since == "a retry":
        bench("ingest", write("retry.json", rows([1, 0])[1:]), "--name", "job", "--append")
    before = everything(bench)
    bench.error("ingest", "fix", "--replace", *name)
    assert everything(bench) == before


def test_a_corrected_logs_folder_is_still_the_projects(bench):
    inspect_json("logs/a.json", [inspect_sample(1, "C")])
    bench("ingest")
    edit(bench, "fix", run="RUN1")
    inspect_json("logs/b.json", [inspect_sample(1, "C")], run_id="RUN2")
    assert [run["run"] for run in bench.json("ingest")["runs"]] == ["RUN2"]


@pytest.mark.parametrize("output", ["fix", "fix.json"])
def test_native_rows_keep_what_their_manifest_said(bench, output):
    bench("ingest", write_run(1, rows([3, 4]), lower_is_better=True, seed=7, git_sha="aaaa"))
    before = bench.json("show", day(1))
    edit(bench, output, lambda rows: rows[0].update(overall_score=1), day(1))
    after = bench.json("show", "latest")
    kept = ("run", "started_at", "commit", "lower_is_better", "config", "warnings")
    assert [after[key] for key in kept] == [before[key] for key in kept] and after["models"][0][
        "avg_score"
    ] == 2.5
