import math
import random

import pytest
from helpers import day, rows, write, write_run, write_runs
from scipy import stats


def failing(*numbers):
    return rows([float(n not in numbers) for n in range(30)])


def test_replay_gives_the_gates_own_outcomes(bench, db):
    write_runs(
        failing(), failing(0), failing(), failing(0), failing(), failing(*range(9)), failing(*range(9))[:15]
    )
    bench("ingest", f"results/{day(2)}")
    report = bench.json("replay")
    assert (report["fail_on"], report["without_base"]) == (["unusual"], [day(1)])
    assert [run["outcome"] for run in report["runs"]] == ["passed"] * 4 + ["failed", "failed"]
    assert [run["stays_open"] for run in report["runs"][-2:]] == [False, True]
    for number, run in enumerate(report["runs"], 1):
        for condition, outcome in run["conditions"].items():
            code = {"passed": 0, "undecided": 1, "failed": 3}[outcome]
            base = run["base"] if condition == "unusual" else day(number)
            bench("diff", base, run["run"], "--fail-on", condition, code=code)
    assert {each["condition"]: each["alarms_per_run"] for each in report["conditions"]}["broke"] == 0.5
    assert "8 scenarios that had passed in all 5 earlier runs" in bench("replay").out
    assert bench.json("replay", "--last", "2")["runs"] == report["runs"][-2:]
    write("bench.toml", '[diff]\nfail_on = ["broke"]')
    assert [bench.json("replay", *flags)["fail_on"] for flags in ([], ["--fail-on", "worse"])] == [
        ["broke"],
        ["worse"],
    ]


def test_replay_follows_each_line_and_needs_two_runs(bench):
    write_run(1, failing(), git_branch="main")
    assert "nothing to replay" in bench.error("replay")
    write_run(2, failing(*range(9)), git_branch="pr")
    write_run(3, failing(), git_branch="main")
    assert [(run["run"], run["base"]) for run in bench.json("replay")["runs"]] == [(day(3), day(1))]


def test_replay_on_the_story(bench, story):
    report = bench.json("replay", "--fail-on", "unusual")
    assert [run["outcome"] == "passed" for run in report["runs"]] == [True] * 2 + [False] * 6
    drops = {drop["commit"] for each in report["regressions"] for drop in each["drops"]}
    assert drops == {"4c5a6d0", "a756489"}


def planned(bench, *flags):
    return bench.json("plan", *flags)["models"][0]


def test_plan_names_the_size_that_the_noncentral_t_gives(bench, db):
    rng = random.Random(1)
    write_runs(*(rows([rng.gauss(0.3 + n / 1000, 0.1) for n in range(400)], cost=0.01) for _ in range(6)))
    bench("ingest")
    plan = planned(bench, "--detect", "0.02")

    def power(change, scenarios, trials):
        shift = change / math.sqrt(2 * 0.1**2 / trials / scenarios)
        return stats.nct.sf(stats.t.isf(0.025, scenarios - 1), scenarios - 1, shift)

    assert power(0.02, plan["scenarios_needed"], 1) == pytest.approx(0.8, abs=0.04)
    assert plan["cost_with_scenarios"] == pytest.approx(0.01 * plan["scenarios_needed"])
    plan = planned(bench, "--detect", "0.005")
    assert power(0.005, 400, plan["trials_needed"]) == pytest.approx(0.8, abs=0.05)
    assert plan["cost_with_trials"] == pytest.approx(4 * plan["trials_needed"])


def test_plan_says_when_more_cannot_help(bench):
    rng = random.Random(2)

    def limit(*runs):
        write_runs(*runs)
        plan = planned(bench, "--detect", "0.02")
        return plan["scenarios_needed"] is not None, plan["trials_needed"], plan["limited_by"]

    def trials(count, moves=0.0, shift=0.0):
        levels = [rng.gauss(0.5 + shift, moves) for _ in range(count)]
        return [each for _ in range(3) for each in rows([rng.gauss(level, 0.05) for level in levels])]

    assert limit(failing(1, 2) * 3) == (True, None, "trials_agree")
    assert "more trials cannot help" in bench("plan", "--detect", "0.02").out
    assert limit(trials(4)) == (True, None, "too_few_scenarios")
    assert limit(*(trials(30, moves=0.1) for _ in range(4))) == (True, None, "scenarios_vary")
    assert limit(*(trials(30, shift=each) for each in (0, 0.05, -0.04, 0.03, -0.05, 0.02))) == (
        False,
        None,
        "runs_wobble",
    )


def test_plan_needs_a_change_and_some_noise(bench):
    write_runs(failing(1))
    assert "--detect" in bench.error("plan", code=2)
    assert "noise is unknown" in bench.error("plan", "--detect", "0.1")
    assert "whole scale" in bench.error("plan", "--detect", "2", code=2)


def test_replay_judges_a_run_without_scores_too(bench):
    write_runs(failing(), rows([None] * 30, status="error"), failing())
    runs = bench.json("replay", "--fail-on", "errors")["runs"]
    assert [(run["base"], run["outcome"]) for run in runs] == [(day(1), "failed"), (day(1), "passed")]
