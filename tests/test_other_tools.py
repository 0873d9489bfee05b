"""DeepEval, pydantic-evals, Ragas, MLflow, Every Eval Ever, OpenAI evals and JUnit."""

import json

import harnesses
import pandas
import pytest
from helpers import codes, message, summary, write, write_lines

LONG = "Tell me, in as many words as you need to be quite clear about it, what the boat's timetable is on "
BASE = [(f"{LONG}Monday", True), (f"{LONG}Friday", True), ("bicycle", False), ("fare", True)]
NEW = [("fare", None), ("bicycle", True), (f"{LONG}Friday", False), (f"{LONG}Monday", True)]


def save(folder, format, items):
    for name, value in harnesses.tool_files(items)[format].items():
        write(f"{folder}/{name}", harnesses.encoded(name, value))
    return folder


@pytest.mark.parametrize("format", harnesses.tool_files(BASE))
def test_reordered_runs_pair_with_no_flags(bench, format):
    assert summary(bench, save("base", format, BASE)) == (0.75, 4, 3, 1, 0)
    errors_score_zero = format in ("deepeval", "junit")
    assert summary(bench, save("new", format, NEW)) == (0.5 if errors_score_zero else 2 / 3, 4, 2, 1, 1)
    diff = bench.json("diff", "base", "new")
    assert diff["base"]["format"] == format and "headline_unexplained" not in codes(diff)
    assert diff["models"][0]["scenarios"] == {"broke": 2, "fixed": 1, "added": 0, "removed": 0}
    assert any("Tell me" in each["scenario"] for each in diff["changes"])
    if format != "junit":
        assert bench.json("why", "base", "new")["scenarios"][0]["base"][0]["output"] == "said"
    assert not bench("ingest", "base").err.count("left out")


@pytest.mark.parametrize("format", ["deepeval", "pydantic-evals", "mlflow"])
def test_costs_and_durations(bench, format):
    bench("ingest", save("run", format, BASE))
    assert bench.query("SELECT DISTINCT cost, duration FROM result_rows") == [(0.5, 2)]


@pytest.mark.parametrize(("format", "metric"), [("deepeval", "Toxicity"), ("ragas", "noise_sensitivity")])
def test_sub_scores_keep_their_direction(bench, format, metric):
    shown = bench.json("show", save("run", format, BASE), "--score", metric)
    assert (shown["lower_is_better"], shown["models"][0]["avg_score"]) == (True, pytest.approx(0.1))


def test_an_overwritten_file_is_a_new_run(bench):
    for items in (BASE, NEW):
        bench("ingest", save("out", "ragas", items))
    assert bench.json("diff", "previous", "latest")["models"][0]["scenarios"]["fixed"] == 1


@pytest.mark.parametrize("rows", [harnesses.ragas_rows, harnesses.mlflow_rows])
def test_a_frame_is_the_same_however_it_was_saved(bench, rows):
    frame = pandas.DataFrame(rows(BASE))
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_csv("b.csv")
    frame[frame.columns[::-1]].to_csv("c.csv", index=False, sep=";", decimal=",")
    frame.to_json("d.json")
    frame.to_excel("e.xlsx")
    frame.rename(columns=lambda name: name.replace("_", " ").title()).to_csv("f.csv")
    for name in ("f.csv", "b.csv", "c.csv", "d.json", "e.xlsx"):
        (model,) = bench.json("diff", "a.jsonl", name)["models"]
        assert (model["evidence"], model["shared"]["scenarios"]) == ("unchanged", 4)


def test_the_choice_of_metric_is_stated_and_flags_still_make_a_table(bench):
    path = write_lines("r.jsonl", harnesses.ragas_rows(BASE))
    assert "noise_sensitivity" in message(bench.json("show", path), "score_chosen")
    flags = ("--map", "scenario=user_input", "--map", "score=exact_match", "--model-name", "m")
    assert bench.json("show", path, *flags)["format"] == "table"


def test_a_conversation_is_known_by_the_users_turns(bench):
    for name in ("one", "two"):
        turns = [{"type": "human", "content": "Book it"}, {"type": "ai", "content": name}]
        write_lines(f"{name}.jsonl", [{"user_input": turns, "reference": "booked", "goal": 1}])
    assert bench.json("diff", "one.jsonl", "two.jsonl")["models"][0]["shared"]["scenarios"] == 1


def test_a_ragas_experiment_is_read_and_its_data_set_is_not(bench):
    write("lab/datasets/faq.csv", "question,expected\na,1\nb,2\n")
    write("lab/experiments/brave.csv", "question,score\nb,MetricResult(value=pass)\na,fail\n")
    assert summary(bench, "lab") == (0.5, 2, 1, 1, 0)
    assert "left out" not in bench("ingest", "lab").err


def test_pydantic_evals_does_not_pass_a_case_whose_grader_crashed(bench):
    report = harnesses.pydantic_report(BASE)
    report["cases"][0]["evaluator_failures"] = [{"name": "Judge", "error_message": "down"}]
    assert summary(bench, write("report.json", report)) == (2 / 3, 4, 2, 1, 1)


def test_openai_evals_pairs_across_system_prompts_and_needs_its_report(bench):
    write_lines("a.jsonl", harnesses.openai_evals_log(BASE))
    write_lines(
        "b.jsonl", [line for line in harnesses.openai_evals_log(BASE, "Think.") if "final_report" not in line]
    )
    diff = bench.json("diff", "a.jsonl", "b.jsonl")
    assert (diff["models"][0]["shared"]["scenarios"], diff["new"]["status"]) == (4, "incomplete")


def test_junit_nested_suites_skips_and_a_test_written_twice(bench):
    xml = """<testsuites><testcase name="top"/>
        <testsuite name="a"><testsuite name="b"><testcase name="t"/></testsuite>
          <testcase name="t"><failure message="no"/></testcase>
          <testcase name="t"><error message="teardown"/></testcase>
          <testcase name="later"><skipped/></testcase>
          <testcase name="p"><properties><property name="f1" value="0.25"/></properties></testcase>
        </testsuite></testsuites>"""
    bench("ingest", write("junit.xml", xml))
    assert dict(bench.query("SELECT scenario, status FROM result_rows")) == {
        "top": "pass",
        "a::b::t": "pass",
        "a::t": "fail",
        "later": "skipped",
        "p": "pass",
    }
    assert bench.query("SELECT metric, value FROM metric_rows") == [("f1", 0.25)]


def test_junit_text_properties(bench):
    def properties(**values):
        each = (f'<property name="{name}" value="{value}"/>' for name, value in values.items())
        return f"<properties>{''.join(each)}</properties>"

    said = properties(model="m", input="2+2?", expected=4, output=5, category="sums", language="de", f1=0.5)
    xml = f"""<testsuites>
        <testsuite><testcase name="a">{said}</testcase><testcase name="b"><failure/></testcase></testsuite>
        <testsuite>{properties(model="m")}<testcase name="c"/></testsuite></testsuites>"""
    bench("ingest", write("junit.xml", xml))
    found = bench.query("SELECT model, scenario, category, fields FROM result_rows ORDER BY 2")
    assert [row[:3] for row in found] == [("m", "a", "sums"), ("m", "b", None), ("m", "c", None)]
    assert json.loads(found[0][3])["language"] == "de"
    assert bench.query("SELECT input, expected, output FROM text_rows WHERE input > ''") == [
        ("2+2?", "4", "5")
    ]
    assert bench.query("SELECT metric FROM metric_rows") == [("f1",)]
    write("bench.toml", "keep_text = false")
    bench("ingest", write("other.xml", xml.replace("language", "answer")), "--name", "textless")
    assert not bench.query("SELECT 1 FROM result_rows WHERE run = 'textless' AND fields LIKE '%answer%'")


def test_every_real_sample_gives_its_tools_figure_and_changes(bench, samples):
    for case in json.loads((samples / "more-tools/cases.json").read_text()):
        folder = samples / "more-tools" / case["case"]
        (model,) = bench.json("show", folder)["models"]
        counts = (model["scenarios"], model["pass"] + model["fail"] + model["error"], model["error"])
        assert counts == (case["n_items"], case["n_rows"], case["errors"]), folder
        assert case["mean"] is None or model["avg_score"] == pytest.approx(case["mean"], abs=5e-4)
        if folder.name == "new":
            why = bench.json("why", folder.with_name("base"), folder)
            changed = {
                word: [each["change"] for each in why["scenarios"] if word in each["input"]]
                for word in ("refund", "last boat", "bicycle", "children")
            }
            # These two log no question for the item that raised, so it shows as removed.
            error = [] if folder.parent.name in ("ragas-experiment", "openai-evals") else ["broke"]
            assert list(changed.values()) == [["broke"], ["broke"], ["fixed"], error], folder
            diff = bench.json("diff", folder.with_name("base"), folder)
            assert diff["models"][0]["scenarios"]["removed"] == (not error)


def test_the_real_junit_and_pandas_samples(bench, samples):
    assert [summary(bench, samples / "junit" / side)[0] for side in ("base", "new")] == [1, 0.6]
    for ending in (".csv", ".csv.gz", ".parquet", ".xlsx", "-columns.json", "-wide.csv"):
        flags = ["--wide", "--model", "gpt"] if "wide" in ending else []
        (model,) = bench.json(
            "diff", *(samples / f"pandas/{side}{ending}" for side in ("base", "new")), *flags
        )["models"]
        assert [model[side]["avg_score"] for side in ("base", "new")] == pytest.approx([0.814625, 0.652550])
