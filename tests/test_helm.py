"""HELM's run folders and suites."""

import pytest
from harnesses import helm_entry, helm_files, helm_stat
from helpers import codes, summary, write

from bench_history.read.base import ReadOptions
from bench_history.read.reading import read_parts

ITEMS = [("id0", True), ("id1", False)]


def save(folder, files):
    for name, value in files.items():
        write(f"{folder}/{name}", value)


def read(tmp_path, files, **options):
    save(tmp_path, helm_files(ITEMS) | files)
    return read_parts(tmp_path / "per_instance_stats.json", ReadOptions(**options))[0]


def test_a_suite_is_one_run_of_its_tasks_and_models(bench):
    for suite in ("v1", "v2"):
        for task in ("qa:", "mmlu:subject=law,"):
            for model in "ab":
                name = f"{task}model=acme_{model}"
                folder = name if suite == "v1" else name.replace(":", "-")
                save(f"out/runs/{suite}/{folder}", helm_files(ITEMS, name, f"acme/{model}"))
        write(f"out/runs/{suite}/costs.json", {"acme/a": {"score": 1}})
    for other in ("scenarios/mmlu/data.csv", "runs/v1/groups/t.csv"):
        write(f"out/{other}", "model,scenario,score\nm,q,1\n")
    assert "left out" not in bench("ingest", "out").err
    assert sorted(bench.names()) == ["v1", "v2"]
    assert bench.query("SELECT scenario, count(*) FROM result_rows GROUP BY 1 ORDER BY 1") == [
        (f"{task}/id{number}", 4) for task in ("mmlu:subject=law", "qa") for number in (0, 1)
    ]


def test_a_side_file_is_never_read_as_results(bench):
    save("run", helm_files(ITEMS))
    assert "per_instance_stats.json" in bench("ingest", "run/scenario_state.json", code=1).err


def test_perturbations_splits_and_trials(bench):
    entries = [
        helm_entry("id0", helm_stat("exact_match", 1)),
        helm_entry("id0", helm_stat("exact_match", 0), trial=1),
        helm_entry("id0", helm_stat("exact_match", 0, name="typos", prob=0.1, robustness=True)),
        helm_entry("id1", helm_stat("exact_match", 1, "valid")),
    ]
    save("run", helm_files(ITEMS) | {"per_instance_stats.json": entries})
    assert summary(bench, "run") == (0.75, 2, 2, 1, 0)
    assert codes(bench.json("show", "run")) == {"score_chosen", "headline_differs"}
    assert summary(bench, "run", "--score", "exact_match (typos, prob=0.1)")[0] == 0


def test_a_total_that_the_instances_do_not_give(tmp_path):
    run = read(tmp_path, {"stats.json": [helm_stat("exact_match", 0.9)]})
    assert [note.code for note in run.info.notes] == ["headline_unexplained"]


def test_a_failed_request_is_an_error(tmp_path):
    state = helm_files(ITEMS)["scenario_state.json"]
    state["request_states"][1]["result"] = {"success": False, "error": "blocked"}
    row = read(tmp_path, {"scenario_state.json": state}).results[1]
    assert (row.status, row.score, row.reasons) == ("error", 0, ("blocked",))


@pytest.mark.parametrize(
    ("method", "group", "names", "main"),
    [
        ("multiple_choice_joint", "mmlu", "quasi_exact_match exact_match@5 exact_match", "exact_match"),
        ("generation", "boolq", "exact_match quasi_exact_match", "quasi_exact_match"),
        ("generation", "narrative_qa", "exact_match bleu_4 f1_score", "f1_score"),
        ("generation", "wmt_14", "exact_match bleu_4 f1_score", "bleu_4"),
        ("generation", "own", "logprob safety_gpt_score safety_score", "safety_score"),
    ],
)
def test_the_main_metric(tmp_path, method, group, names, main):
    files = {
        "run_spec.json": {"name": group, "groups": [group], "adapter_spec": {"method": method}},
        "per_instance_stats.json": [helm_entry("id0", *(helm_stat(name, 1) for name in names.split()))],
    }
    assert read(tmp_path, files).info.score_name == main


@pytest.mark.parametrize(("score", "value"), [(None, None), ("bits_per_byte", 1.5)])
def test_a_task_with_only_totals(tmp_path, score, value):
    files = {
        "per_instance_stats.json": [helm_entry("id0", helm_stat("logprob", -9))],
        "stats.json": [helm_stat("bits_per_byte", 1.5)],
    }
    run = read(tmp_path, files, score=score)
    assert [(row.scenario, row.score) for row in run.results] == [("qa/test", value)]
    assert run.info.lower_is_better == bool(score)
