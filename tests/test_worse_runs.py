"""A run that went badly is read by the same layout as one that went well."""

import pytest
from helpers import blocking, write, write_lines

GOOD = [{"id": "a", "score": 1}, {"id": "b", "score": 1}]
BAD = {"id": "c", "score": 0}


def outcomes(bench, path, *flags):
    bench("ingest", path, *flags)
    rows = bench.query("SELECT status, score FROM result_rows ORDER BY status, score")
    return " ".join(f"{status}={score:g}" if score is not None else status for status, score in rows)


@pytest.mark.parametrize("passed", [0, 1, 2])
@pytest.mark.parametrize(("beside", "flags"), [({"model": "m"}, []), ({}, []), ({}, ["--rows", "details"])])
def test_a_count_of_passes_is_no_verdict(bench, passed, beside, flags):
    details = [{"id": f"q{n}", "correct": n < passed} for n in range(3)]
    path = write_lines("t.jsonl", [beside | {"passed": passed, "total": 3, "details": details}])
    assert outcomes(bench, path, *flags).split() == ["fail=0"] * (3 - passed) + ["pass=1"] * passed


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y,notes\na,error,1,timeout\nb,timeout,1,\nc,1,1,\n",
        "id,x_answer,x_score,y_answer,y_score\na,,error,u,1\nb,,error,v,1\nc,w,1,w,1\n",
    ],
)
def test_a_column_of_mostly_errors_is_still_a_model(bench, text):
    assert outcomes(bench, write("t.csv", text), "--wide") == "error error" + " pass=1" * 4


def test_a_models_column_of_other_words_is_refused_and_not_dropped(bench):
    path = write("t.csv", "id,gpt-4o,claude\na,rate limit,1\nb,rate limit,1\nc,1,1\n")
    assert "line 2" in bench.error("show", path, "--wide")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"a": {"error": "timeout"}, "b": {"score": 1}, "c": {"score": 1}}, "error pass=1 pass=1"),
        ({"a": {"exception": "Boom"}, "b": {"score": 1}}, "error pass=1"),
        ({"q1": None, "q2": "timeout", "q3": {"score": 1}}, "error error pass=1"),
        ({"q1": {}, "q2": {"error": ""}, "q3": {"score": 1}}, "error error pass=1"),
        ({"a": None, "b": True, "c": False}, "error fail=0 pass=1"),
        ({"notes": None, "tag": None, "metrics": {"accuracy": 1, "n": 9}}, "pass=1"),
        ({"results": GOOD, "errors": [{"id": "c", "error": "timeout"}]}, "error pass=1 pass=1"),
        ({"run": {"cases": GOOD, "failures": [{"id": "c"}]}}, "fail=0 pass=1 pass=1"),
        ({"passed": GOOD, "failed": [BAD]}, "fail=0 pass=1 pass=1"),
        ({"passed": [], "failed": [BAD]}, "fail=0"),
        ({"passed": [{"id": "a"}], "failed": [{"id": "b"}]}, "fail=0 pass=1"),
        ({"results": [*GOOD, BAD], "failures": [BAD]}, "fail=0 pass=1 pass=1"),
        ({"results": GOOD, "errors": [{"message": "slow disk"}]}, "pass=1 pass=1"),
    ],
)
def test_errors_and_failures_are_rows_wherever_they_stand(bench, content, expected):
    assert outcomes(bench, write("t.json", content)) == expected


@pytest.mark.parametrize("beside", [{"total": 5}, {"num_questions": 5, "accuracy": 1}])
def test_fewer_rows_than_the_files_total_pass_no_gate(bench, beside):
    assert "rows_unlisted" in blocking(bench.json("show", write("t.json", beside | {"results": GOOD})))


def test_a_row_of_verdicts_is_no_header(bench):
    path = write("t.csv", "ref,expected_result,actual_result\nTC1,PASS,FAIL\nTC2,PASS,PASS\n")
    assert "ref, expected_result, actual_result" in bench.error("show", path)
    assert outcomes(bench, write("u.csv", "Model,m\nid,passed\na,PASS\n")) == "pass=1"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"baseline_accuracy": 0.8, "tuned_accuracy": 0.6}, "pass=0.6"),
        ({"baseline_accuracy": 0.8, "n": 9}, "pass=0.8"),
        ({"passed": 1, "total": 5, "accuracy": 0.2}, "pass=0.2"),
        ({"n": 5, "correctness": 90}, "pass=90"),
        ("model,mae\nlinear,0.2\narima,\n", "error pass=0.2"),
    ],
)
def test_a_summarys_score(bench, content, expected):
    assert outcomes(bench, write("t.txt", content)) == expected
