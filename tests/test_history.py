import random

import numpy as np
import pytest
from helpers import codes, day, row, rows, write, write_run, write_runs

from bench_history.analysis.steps import find_steps


def noisy(level, rng, model="m", count=30, **fields):
    return rows([level + n / 200 + rng.gauss(0, 0.01) for n in range(count)], model, **fields)


def steps(bench, *flags):
    return {model["model"]: model["change_points"] for model in bench.json("trend", *flags)["models"]}


def test_a_step_and_what_changed_there(bench, db):
    rng = random.Random(1)
    for number in range(1, 11):
        after = number >= 7
        content = (
            noisy(0.7 - 0.1 * after, rng, "a", dimensions={"v2" if after else "v1": 1})
            + noisy(0.6 - 0.1 * after, rng, "b")
            + noisy(0.5, rng, "c")
        )
        content[3]["overall_score"] -= 0.3 * after
        write_run(number, content, git_sha=f"{number:08}", code_version=1 + after)
        if number == 8:
            bench("ingest")
    found = steps(bench)
    (step,) = found["a"]
    assert (step["run"], step["commit"], step["delta"], step["provisional"]) == (
        day(7),
        "00000007",
        pytest.approx(-0.11, abs=0.005),
        False,
    )
    assert (step["movers"][0]["scenario"], step["other_models_moved"], found["c"]) == ("s03", ["b"], [])
    assert (step["config_changes"], step["metrics_added"]) == (
        [{"key": "code_version", "base": 1, "new": 2}],
        ["v2"],
    )
    assert steps(bench, "--last", "5")["a"][0]["provisional"]
    assert steps(bench, "--min-delta", "0.2")["a"] == steps(bench, "--since", "2026-01-07")["a"] == []
    assert steps(bench, "--scenario", "s03", "--model", "a")["a"][0]["delta"] == pytest.approx(-0.4, abs=0.03)
    assert [len(model["points"]) for model in bench.json("trend", "--metric", "v2")["models"]] == [4]
    assert f"Step at {day(7)}" in bench("trend").out
    assert "s03" in bench.error("trend", "--scenario", "s3")


def test_a_changed_scenario_set_is_labelled_and_is_no_step(bench):
    rng = random.Random(2)
    write_runs(
        *(noisy(0.7, rng) + [row(f"hard{n}", 0.1) for n in range(20 * (number >= 4))] for number in range(8))
    )
    (model,) = bench.json("trend")["models"]
    assert model["change_points"] == [] and [point["added"] for point in model["points"]] == [
        0,
        0,
        0,
        0,
        20,
        0,
        0,
        0,
    ]
    assert f"Scenario set changed at {day(5)}" in bench("trend").out


def test_direction_branch_and_runs_that_do_not_belong(bench):
    rng = random.Random(3)
    write("bench.toml", "[metrics.overall_score]\nlower_is_better = true")
    for number in range(1, 6):
        write_run(number, noisy(0.5 + 0.1 * (number > 3), rng), git_branch="main")
    write_run(6, noisy(0.9, rng), git_branch="topic")
    write_run(7, noisy(0.9, rng), git_branch="main", status="running")
    report = bench.json("trend", "--branch", "main")
    assert [(step["run"], step["direction"]) for step in report["models"][0]["change_points"]] == [
        (day(4), "worse")
    ]
    assert codes(report) == {"incomplete_run"}


def test_steps_in_hard_histories():
    rng = np.random.default_rng(4)

    def found(levels, change=lambda scores: scores):
        scores = rng.normal(np.array(levels)[:, None] + rng.uniform(-0.2, 0.2, 60), 0.03)
        return [step.first_run for step in find_steps(change(scores), 0.01)]

    def replace_the_set(scores):
        scores[:10, :30] = scores[10:, 30:] = np.nan
        return scores

    assert found([0.7] * 18 + [0.6] * 4 + [0.7] * 18) == [18, 22]
    assert found([0.7] * 19 + [0.6]) == [19]
    assert found([0.7] * 10 + [0.3] * 5 + [0.2] * 5, replace_the_set) == [15]
    assert find_steps(np.full((12, 5), 0.1), 0) == find_steps(np.ones((1, 1)), 0) == []


def history(**strips):
    """A run for each letter of the strips; M is a trial of each."""
    statuses = {"P": ["pass"], "F": ["fail"], "E": ["error"], "M": ["pass", "fail"], ".": []}
    length = len(next(iter(strips.values())))
    write_runs(
        *(
            [row(key, status=status) for key, strip in strips.items() for status in statuses[strip[n]]]
            for n in range(length)
        )
    )


def test_flaky(bench, db):
    history(flicker="PF.PEF", lasting="PPPFFF", errors="PEPEPE", trials="PPPPMP", steady="PPPPPP")
    for _ in ("on disk", "stored"):
        listed = [
            (each["scenario"], each["flips"], each["pass_rate"], each["errors"])
            for each in bench.json("flaky")
        ]
        assert listed == [("flicker", 3, 0.5, 1), ("trials", 1, 6 / 7, 0)]
        bench("ingest")
    assert "PF.PEF" in bench("flaky").out
    assert [each["scenario"] for each in bench.json("flaky", "--last", "3")] == ["trials"]


def test_diff_knows_flaky_only_from_before_the_break(bench, db):
    history(known="PFPFP", first_time="PPPFP", once_mended="FPPFP")
    for to_store in (f"results/{day(3)}", "results", "results"):
        marks = {each["scenario"]: each["flaky"] for each in bench.json("diff", day(3), day(4))["changes"]}
        assert marks == {"known": True, "first_time": False, "once_mended": False}
        bench("ingest", to_store)
    write_run(6, [row(key, status="fail") for key in ("known", "first_time", "once_mended")])
    bench("diff", day(3), day(4), "--fail-on", "broke", "--ignore-flaky", code=3)
    bench("diff", "previous", "latest", "--fail-on", "broke", code=3)
    bench("diff", "previous", "latest", "--fail-on", "broke", "--ignore-flaky")
