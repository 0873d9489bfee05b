"""LangSmith, Langfuse and Braintrust."""

import json

import pandas
import pytest
from harnesses import braintrust_events, langfuse_traces, langsmith_rows
from helpers import write

from bench_history.model.errors import InputError
from bench_history.read.base import ReadOptions
from bench_history.read.reading import read_parts

ITEMS = [("fare", True), ('a "bicycle", folded', False)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.json", **options):
        write(tmp_path / name, content)
        return read_parts(tmp_path / name, ReadOptions(**options))[0]

    return read


def outcomes(run):
    return [(row.scenario, row.score, row.status) for row in run.results]


@pytest.mark.parametrize("left_out", [[], ["example_id"]])
def test_langsmith_runs_pair_by_example(bench, left_out):
    for run, items in (("a", ITEMS), ("b", [(question, True) for question, _ in ITEMS[::-1]])):
        pandas.DataFrame(langsmith_rows(items, run)).drop(columns=left_out).to_csv(f"{run}.csv")
    diff = bench.json("diff", "a.csv", "b.csv", "--score", "judge")
    assert diff["models"][0]["scenarios"] == {"broke": 0, "fixed": 1, "added": 0, "removed": 0}


def test_only_langsmiths_feedback_can_be_the_score(read):
    run = read(langsmith_rows(ITEMS))
    assert run.info.score_name == "feedback.brevity"
    assert "score_chosen" in [note.code for note in run.info.notes]
    assert [(row.metrics["feedback.judge"], row.duration) for row in run.results] == [(1, 2), (0, 2)]


def test_langfuse_csv_has_json_in_every_cell(read):
    frame = pandas.DataFrame(rows := langfuse_traces(ITEMS))
    text = frame.map(lambda cell: json.dumps("" if cell is None else cell)).to_csv(index=False)
    expected = [("fare", 1, "pass"), (ITEMS[1][0], 0, "fail")]
    assert outcomes(read(text, "t.csv")) == outcomes(read(rows)) == expected


@pytest.mark.parametrize(("cursor", "status"), [(None, "completed"), ("more", "incomplete")])
def test_langfuse_items(read, cursor, status):
    item = {"id": "o", "traceId": "t", "experimentName": "nightly", "level": "DEFAULT"}
    data = [
        item | {"experimentItemId": "a", "scores": [{"name": "right", "value": False}]},
        item | {"experimentItemId": "b", "scores": [], "level": "ERROR", "output": "Error: boom"},
    ]
    run = read({"data": data, "meta": {"cursor": cursor}})
    assert (outcomes(run), run.info.status) == ([("a", 0, "fail"), ("b", None, "error")], status)


@pytest.mark.parametrize(("name", "format"), [("right", "braintrust"), ("accuracy", "table")])
def test_what_braintrust_returns(read, name, format):
    results = [
        {"input": "a", "scores": {name: 1}, "error": None},
        {"input": "b", "scores": {}, "error": "boom"},
        {"input": "c", "scores": {name: None}, "error": None},
    ]
    run = read({"summary": {"project_name": "p", "experiment_name": "e"}, "results": results})
    assert (run.format, outcomes(run)[:2]) == (format, [("a", 1, "pass"), ("b", None, "error")])
    assert format == "table" or run.results[2].status == "skipped"


EVENTS = braintrust_events(ITEMS)["events"]


@pytest.mark.parametrize(
    "rows",
    [
        langfuse_traces(ITEMS) + langfuse_traces(ITEMS, "other"),
        [*EVENTS, EVENTS[1] | {"id": "x", "experiment_id": "other"}],
        EVENTS[:-1],
    ],
    ids=["langfuse-experiments", "braintrust-experiments", "no-root-span"],
)
def test_what_is_not_one_whole_experiment_is_refused(read, rows):
    with pytest.raises(InputError, match=r"several"):
        read(rows)
