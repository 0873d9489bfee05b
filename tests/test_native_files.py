import json
from pathlib import Path

import pytest
from helpers import codes, message, row, rows, write, write_lines, write_run

GOOD = [row("s1", 0.8), row("s2", 0.0, status="fail")]


def totals(bench, path, *flags):
    (model,) = bench.json("show", path, *flags)["models"]
    return model["avg_score"], model["pass"], model["fail"], model["error"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (json.dumps(GOOD).replace("}, {", "},\n{")[:-30], ["cut off at line 2,"]),
        (json.dumps(GOOD)[:-1], [f"cut off at line 1, column {len(json.dumps(GOOD))}"]),
        (json.dumps(GOOD) * 2, ["after row 2", "Extra data"]),
        ("[]", ["no rows"]),
        (f"// results\n{json.dumps(GOOD)}", ["not valid JSON at line 1"]),
        ("", ["empty"]),
        ({"results": []}, ["no rows"]),
        ({"about": "notes"}, ["known format"]),
        ([1, 2], ["known format", "promptfoo", "inspect"]),
        ([*GOOD, {"scenario_id": "x", "overall_score": 1}], ["row 3", "no model"]),
        ([*GOOD, {"model": "m", "overall_score": 1}], ["row 3", "no scenario"]),
        ([{"model": "m", "scenario_id": "x", "mark": 1}], ["--map score=mark"]),
        ([*GOOD, row(score="high")], ["row 3", "overall_score", "'high'"]),
        ([*GOOD, row(score=[1])], ["row 3", "not a number"]),
        ([*GOOD, row(hard_fail="maybe")], ["row 3", "hard_fail"]),
        ([*GOOD, "text"], ["row 3", "expected an object"]),
    ],
)
def test_bad_input_gets_one_message_and_stores_nothing(bench, content, expected):
    path = write("in.json", content)
    error = bench.error("ingest", path)
    assert error.count("\n") == 1
    assert all(part in error for part in ["in.json", *expected]), error
    assert not Path("results").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_and_line_ends(bench, encoding):
    text = json.dumps([each | {"model": "é"} for each in GOOD], indent=2, ensure_ascii=False).replace(
        "\n", "\r\n"
    )
    assert totals(bench, write("in.json", text.encode(encoding))) == (0.4, 1, 1, 0)


def test_every_layout_gives_the_same(bench):
    bare = [{key: value for key, value in each.items() if key != "model"} for each in GOOD]
    write_run("wrapped", {"metadata": {"git_sha": "abc123"}, "results": GOOD})
    write("split/model_results/m.json", {"model": "m", "scenarios": bare})
    write("split/run_manifest.json", {"code_version": "2"})
    paths = [
        "results/wrapped",
        "split",
        write_lines("in.jsonl", GOOD),
        write("upper.json", [{k.upper(): v for k, v in each.items()} for each in GOOD]),
    ]
    assert [totals(bench, path) for path in paths] == [(0.4, 1, 1, 0)] * 4
    assert bench.json("show", "split")["config"] == {"code_version": "2"}
    assert bench.json("show", "split")["run"] == "split"


@pytest.mark.parametrize(
    ("fields", "status", "hard"),
    [
        ({"status": "PASS"}, "pass", 0),
        ({"status": " Failed "}, "fail", 1),
        ({"status": "timeout"}, "error", 1),
        ({"status": "Skipped"}, "skipped", 0),
        ({"status": "completed"}, "pass", 0),
        ({"status": "completed", "hard_fail": True}, "fail", 1),
        ({"status": None, "success": False}, "fail", 1),
        ({"status": "pass", "success": False}, "pass", 0),
        ({"status": "pass", "hard_fail": "TRUE"}, "pass", 1),
        ({"status": "completed", "hard_fail": "false"}, "pass", 0),
    ],
)
def test_statuses(bench, fields, status, hard):
    bench("ingest", write("in.json", [row(**fields)]))
    assert bench.query("SELECT status, hard_fail FROM result_rows") == [(status, hard)]


def test_an_unknown_status_is_named(bench):
    report = bench.json(
        "show", write("in.json", [row(status="borderline"), row("s2", status="borderline", hard_fail=True)])
    )
    assert "borderline" in message(report, "unknown_status")
    assert (report["models"][0]["pass"], report["models"][0]["fail"]) == (1, 1)


def test_unscored_rows_are_counted_and_never_zero(bench):
    scores = [None, float("nan"), float("inf"), "NaN", "0.8", 0.4]
    content = [*rows(scores), row("skip", 0.0, status="skipped"), row("err", 0.0, status="error")]
    (model,) = bench.json("show", write("in.json", content))["models"]
    assert (model["avg_score"], model["unscored"], model["skipped"]) == (pytest.approx(0.4), 4, 1)


def test_a_numeric_id_pairs_with_its_text(bench):
    write("a.json", [row(7), row(8.0), row(0)])
    write("b.json", [row("7"), row(" 8 "), row("0")])
    assert bench.json("diff", "a.json", "b.json")["models"][0]["shared"]["scenarios"] == 3


def test_sub_scores_and_fallback_columns(bench):
    dimensions = {"a": 0.5, "b": None, "c": {"score": 0.25}, "d": "n/a", "e": "0.75"}
    bench(
        "ingest",
        write(
            "in.json",
            [
                {
                    "model": None,
                    "model_id": "id",
                    "scenario": "Title",
                    "tier": 0,
                    "overall_score": 1,
                    "dimension_scores": dimensions,
                }
            ],
        ),
    )
    assert bench.query("SELECT metric, value FROM metric_rows") == [("a", 0.5), ("c", 0.25), ("e", 0.75)]
    assert bench.query("SELECT model, scenario, category FROM result_rows") == [("id", "Title", "0")]


def test_verdicts_where_the_file_has_none(bench):
    binary, graded = (
        write("a.json", rows([1, 0, 1], status=None)),
        write("b.json", rows([0.9, 0.5, 0], status=None)),
    )
    assert totals(bench, binary)[1:] == (2, 1, 0)
    assert totals(bench, binary, "--lower-is-better")[1:] == (1, 2, 0)
    assert totals(bench, graded)[1:] == (3, 0, 0)
    write("bench.toml", "pass_threshold = 0.5")
    assert totals(bench, graded)[1:] == (2, 1, 0)
    assert codes(bench.json("diff", graded, graded)) == {"same_run"}


def test_secret_fields_are_redacted_and_token_counts_kept(bench):
    bench(
        "ingest",
        write(
            "in.json",
            [row(tokens=12, request={"headers": {"Authorization": "Bearer hunter2"}, "apiKey": "hunter2"})],
        ),
    )
    assert b"hunter2" not in Path("results/history.db").read_bytes()
    assert bench.query("SELECT tokens FROM result_rows") == [(12,)]


def test_an_export_to_a_folder_keeps_the_direction(bench):
    bench("ingest", write("times.csv", "model,scenario,score\nm,a,12\n"), "--lower-is-better")
    bench("export", "times", "--output", "back")
    assert bench.json("show", "back")["lower_is_better"] is True
