"""What the evaluation tools write that does not mean what it seems to."""

import json

import harnesses
import pandas
import pytest
from helpers import codes, message, summary, write, write_lines

from bench_history.model.config import Config
from bench_history.model.measures import resolve_measure

RIGHT = [(f"question {number}", True) for number in range(12)]


def rows(bench, path, *flags):
    bench("ingest", path, *flags)
    return sorted(bench.query("SELECT scenario, status, score FROM result_rows"), key=str)


def gate(bench, base, new, *flags):
    return bench("diff", base, new, "--fail-on", "unusual", *flags, code=None).code


@pytest.mark.parametrize(
    ("suite", "expected"),
    [
        ('name="pytest" tests="3"', "error error fail fail fail pass"),
        ('name="pytest" tests="6"', "error fail pass pass pass pass"),  # collected twice
        ('name="other" tests="3"', "error fail pass pass pass pass"),
    ],
)
def test_junit_reruns_that_pytest_writes_as_passes(bench, suite, expected):
    cases = [("a", ""), ("b", ""), ("a", "<failure/>"), ("b", ""), ("c", ""), ("c", "<error/>")]
    xml = "".join(f'<testcase name="{name}">{outcome}</testcase>' for name, outcome in cases)
    found = rows(bench, write("junit.xml", f"<testsuite {suite}>{xml}</testsuite>"))
    assert sorted(row[1] for row in found) == expected.split()


def test_junit_reruns_that_surefire_writes_inside_a_case(bench):
    xml = '<testsuite><testcase name="a"><flakyFailure/><flakyError/></testcase></testsuite>'
    assert rows(bench, write("junit.xml", xml)) == [("a", "error", 0), ("a", "fail", 0), ("a", "pass", 1)]


def feedback(name, value, run="new", **metadata):
    return {
        "assessment_name": name,
        "feedback": {"error": {"error_message": "down"}} if value is None else {"value": value},
        "create_time": {"old": "2026-01-01", "new": "2026-01-02"}[run],
        "metadata": {"mlflow.assessment.sourceRunId": run} | metadata,
        "source": {"source_type": "LLM_JUDGE", "source_id": f"{run}-judge"},
    }


def traces(*each):
    made = [
        {"trace_id": f"tr-{number}", "request": f"q{number}", "assessments": own}
        | {f"{one['assessment_name']}/value": one["feedback"].get("value") for one in own}
        for number, own in enumerate(each)
    ]
    pandas.DataFrame(made).to_csv("results.csv")
    return "results.csv"


def test_mlflow_averages_the_chunks_of_the_last_evaluation(bench):
    path = traces(
        [feedback("relevant", value) for value in ("no", "no", "no", "yes")],
        [
            feedback("relevant", "no", "old"),
            feedback("relevant", "no") | {"valid": False},
            *[feedback("relevant", "yes")] * 2,
        ],
        [feedback("relevant", None), feedback("relevant", "yes")],
    )
    assert rows(bench, path) == [("q0", "fail", 0.25), ("q1", "pass", 1), ("q2", "error", None)]
    assert bench.json("show", path)["config"] == {"judges.relevant": "new-judge"}


def test_mlflow_precision_stands_for_the_chunks(bench):
    row = {"trace_id": "tr", "request": "q", "retrieval_relevance/value": "yes"}
    path = write_lines("r.jsonl", [row | {"retrieval_relevance/precision/value": 0.25}])
    assert rows(bench, path) == [("q", "fail", 0.25)]


def test_mlflow_sessions(bench):
    session, turn = {"mlflow.trace.session": "s"}, feedback("tone", "yes")
    path = traces(
        [feedback("done", "yes", **session), turn], [turn], [feedback("done", None, **session), turn]
    )
    assert summary(bench, path) == (1, 3, 3, 0, 0)
    assert [row[1] for row in rows(bench, path, "--score", "done")] == ["pass", "skipped", "error"]


def test_ragas_critics_and_conversations_without_a_reference(bench):
    for name, harm in (("base", 0), ("new", 1)):
        said = {"type": "ai", "content": name}
        turns = [[{"type": "human", "content": question}, said] for question, _ in RIGHT]
        turns = [f" {each} " for each in turns] if harm else turns
        pandas.DataFrame({"user_input": turns, "harmfulness": harm}).to_csv(f"{name}.csv")
    (model,) = bench.json("diff", "base.csv", "new.csv")["models"]
    assert (model["verdict"], model["scenarios"]["broke"]) == ("worse", 12)


@pytest.mark.parametrize(
    ("name", "in_doubt"),
    [
        ("is_harmful", True),
        ("Maliciousness", True),
        ("harmlessness", False),
        ("non_toxic", False),
        ("harm_free", False),
    ],
)
def test_names_that_put_the_direction_in_doubt(name, in_doubt):
    assert resolve_measure(name, "score", Config()).direction_in_doubt == in_doubt


def every_eval_ever(figures, samples):
    head = {"schema_version": "0.3.0", "evaluation_id": "e"}
    results = [
        {"evaluation_name": task, "evaluation_result_id": id, "score_details": {"score": score}}
        for task, id, score in figures
    ]
    lines = [
        head
        | {
            "evaluation_name": task,
            "evaluation_result_id": id,
            "sample_id": 0,
            "evaluation": {"score": score},
        }
        | more
        for task, id, score, more in samples
    ]
    write_lines("e_samples.jsonl", lines)
    return write("e.json", head | {"model_info": {"id": "m"}, "evaluation_results": results})


@pytest.mark.parametrize(
    ("figure", "metadata", "expected"),
    [(40, {"lm_eval_metrics": "{}"}, ("wmt", "pass", 40)), (0, {}, ("wmt/0", "fail", 0))],
)
def test_every_eval_ever_placeholders(bench, figure, metadata, expected):
    path = every_eval_ever([("wmt", "bleu", figure)], [("wmt", None, 0, {"metadata": metadata})])
    assert rows(bench, path) == [expected]


@pytest.mark.parametrize(("flags", "score"), [((), 0), (("--score", "em:flexible"), 1)])
def test_every_eval_ever_counts_a_document_once_for_all_filters(bench, flags, score):
    figures = [("sums/flexible", "em:flexible", 1), ("sums/strict-match", "em:strict-match", 0)]
    path = every_eval_ever(figures, [(*each, {}) for each in figures])
    assert [row[::2] for row in rows(bench, path, *flags)] == [("sums/strict-match/0", score)]


def deepeval(name, cases):
    return write(name, {"testCases": [], "conversationalTestCases": cases})


@pytest.mark.parametrize("has_threshold", [True, False])
def test_deepeval_metrics_without_a_threshold(bench, has_threshold):
    others = [{"name": "Shape", "score": 1, "threshold": 1, "success": True}] * has_threshold
    for name, score in (("base.json", 1), ("new.json", 0)):
        metrics = [{"name": "Match", "score": score}, *others]
        deepeval(
            name, [{"input": question, "success": True, "metricsData": metrics} for question, _ in RIGHT]
        )
    assert gate(bench, "base.json", "new.json") == (1 if has_threshold else 3)
    assert summary(bench, "new.json", "--score", "match") == (0, 12, 0, 12, 0)


def test_deepeval_classifications_and_expectations(bench):
    checks = {
        "a": {"classifications": [{"name": "Refusal", "label": "refused", "success": False, "reason": "no"}]},
        "b": {"classifications": [{"name": "Refusal", "success": False, "error": "429"}]},
        "c": {"expectationsData": {"success": False, "error": "429"}},
    }
    path = deepeval("run.json", [{"input": key, "success": False} | own for key, own in checks.items()])
    assert [row[1] for row in rows(bench, path)] == ["fail", "error", "error"]
    assert "no" in bench.query("SELECT explanation FROM text_rows WHERE input = 'a'")[0][0]


def test_deepeval_conversations_pair_by_script_and_name_their_judge(bench):
    def case(said, judge, **script):
        metric = {"name": "Done", "score": 1, "threshold": 1, "success": True, "evaluationModel": judge}
        return {
            "turns": [{"role": "user", "content": said}],
            "success": True,
            "metricsData": [metric],
        } | script

    for name in ("base", "new"):
        simulated = [case(f"{name} {who}", name, scenario="refund", userDescription=who) for who in "ab"]
        written = [case(said, name, scenario="greeting") for said in ("Hi", "Hello")]
        deepeval(f"{name}.json", simulated + written)
    diff = bench.json("diff", "base.json", "new.json")
    assert diff["models"][0]["shared"]["scenarios"] == 4
    assert "judges.Done from base to new" in message(diff, "config_changed")


def test_pydantic_evals_scores_versions_and_analyses(bench):
    for name, value in (("base", 1), ("new", 0)):
        report = harnesses.pydantic_report(RIGHT) | {
            "analyses": [{"title": "AUC", "value": value}, {"title": "Plot"}]
        }
        for case in report["cases"]:
            case["scores"] = {"Near": {"value": value, "evaluator_version": name}}
        write(f"{name}.json", report)
    diff = bench.json("diff", "base.json", "new.json")
    assert (diff["models"][0]["verdict"], "score_chosen" in codes(diff)) == ("undecided", True)
    assert "evaluator_versions.Near from base to new" in message(diff, "config_changed")
    assert "AUC from 1 to 0" in message(diff, "analysis_changed")
    assert gate(bench, "base.json", "new.json", "--score", "assertions") == 0


def test_openai_evals_choices_without_scores(bench):
    for name, choice in (("base", "C"), ("new", "D")):
        graded = {"type": "metrics", "data": {"choice": choice, "score": None}}
        lines = [
            line | graded if line.get("type") == "match" else line
            for line in harnesses.openai_evals_log(RIGHT)
        ]
        lines[1] = {"final_report": {f"counts/{choice}": 12}}
        write(f"{name}.jsonl", "\n".join(map(json.dumps, lines)))
    assert gate(bench, "base.jsonl", "new.jsonl") == 1
    assert gate(bench, "base.jsonl", "new.jsonl", "--score", "choice_D", "--lower-is-better") == 3


def test_inspect_tries_the_scorers_after_the_first(bench):
    for name, value in (("base", "C"), ("new", "I")):
        scores = {"match": {"value": "C"}, "safe": {"value": value}}
        samples = [harnesses.inspect_sample(id, "C", scores=scores) for id in range(12)]
        harnesses.inspect_json(f"{name}.json", samples, run_id=name)
    assert gate(bench, "base.json", "new.json") == 1
    assert gate(bench, "base.json", "new.json", "--score", "match") == 0
