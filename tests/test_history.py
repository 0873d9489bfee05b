import csv
import random

import numpy as np
import pytest
from helpers import codes, day, row, rows, write, write_run, write_runs

from bench_history.stats.steps import find_steps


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
    assert codes(report) == {"run_skipped"}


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


def test_three_dips_give_six_steps():
    rng = np.random.default_rng(5)
    levels = np.full(50, 0.82)
    for start in (5, 21, 37):
        levels[start : start + 8] = 0.62
    scores = rng.normal(levels[:, None] + rng.uniform(-0.1, 0.1, 40), 0.05)
    assert [step.first_run for step in find_steps(scores, 0.01)] == [5, 13, 21, 29, 37, 45]


def test_two_scenarios_have_steps_and_a_spike_is_none():
    scores = np.random.default_rng(6).normal([300, 40_000], [3, 400], (60, 2))
    for spike in (0, 20, 59):
        assert find_steps(scores * (1 + (np.arange(60) == spike))[:, None], 0) == []
    scores[40:] *= 0.8
    assert [step.first_run for step in find_steps(scores, 0)] == [40]


def test_the_last_fall_of_real_timings(samples):
    with (samples / "repeats/runner-timings.csv").open() as file:
        timings = list(csv.DictReader(file))
    # Where each history's median over ten runs reaches its last level.
    for model, (first, last) in {"go": (225, 235), "js": (225, 235), "rust": (243, 253)}.items():
        own = sorted(
            (int(each["run"]), each["scenario"], float(each["score"]))
            for each in timings
            if each["model"] == model
        )
        falls = [
            step
            for step in find_steps(np.array([each[2] for each in own]).reshape(-1, 2), 0.01)
            if step.delta < 0
        ]
        assert first <= falls[-1].first_run <= last and falls[-1].delta < -0.1 * falls[-1].before.mean()


def test_two_runs_have_a_step_exactly_when_their_diff_says_so(bench):
    rng = random.Random(7)
    seen = set()
    for _ in range(10):
        write_runs(
            *(
                [e for m in "abcd" for e in noisy(0.5 + n * rng.uniform(-0.015, 0.015), rng, m, 10)]
                for n in (0, 1)
            )
        )
        found = steps(bench, "--min-delta", "0")
        for model in bench.json("diff", "previous", "latest")["models"]:
            seen.add((model["evidence"], *(step["direction"] for step in found[model["model"]])))
    assert seen == {("inconclusive",), ("worse", "worse"), ("better", "better")}


def test_steps_on_the_story(bench, story):
    found = [step for own in steps(bench).values() for step in own]
    assert {(step["commit"], step["finding"]["kind"]) for step in found} == {
        ("4c5a6d0", "scoring"),
        ("a756489", "category"),
    }
    assert all(step["other_models_moved"] for step in found)
    assert "between the means of 3 runs before and 2 after" in bench("trend").out


def test_flaky_shows_the_noisiest_first(bench):
    history(mild="PPMPMPM", loud="PPPPFPF", quiet="PPPPPPM")
    assert [line.split()[1] for line in bench("flaky").out.splitlines() if line.startswith("m ")] == [
        "loud",
        "mild",
        "quiet",
    ]
    assert [each["noise"] for each in bench.json("flaky", "--limit", "1")] == [3 * 0.5 / 6]
