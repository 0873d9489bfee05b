"""A run against its history: the window, the four tests, clusters and the gate `unusual`."""

import itertools
import random
import shutil

import numpy as np
import pytest
from helpers import blocking, day, row, rows, write, write_run, write_runs
from scipy import stats

from bench_history.judge import window as workflow

DIFF = ("diff", "previous", "latest")
GATE = (*DIFF, "--fail-on", "unusual")


def failing(*numbers, size=30, model="m", **fields):
    return rows([float(n not in numbers) for n in range(size)], model, **fields)


def graded(rng, shift=0.0, size=30, noise=0.02, **fields):
    return rows([0.5 + n / 100 + shift + rng.gauss(0, noise) for n in range(size)], **fields)


def baseline(bench, *arguments, code=0):
    return bench.json(*(arguments or DIFF), code=code)["models"][0]["baseline"]


def signal(found, kind):
    (only,) = (each for each in found["findings"] if each["kind"] == kind)
    return only


def test_scenarios_that_never_failed(bench, db):
    write_runs(*(failing(9, *[8] * (n % 2), *[7] * (n == 4)) for n in range(10)), failing(0, 1, 2, 9))
    for to_store in (f"results/{day(4)}", "results", "results"):
        found = baseline(bench, *GATE, code=3)
        assert (found["runs"], found["verdict"], found["provisional"]) == (10, "unusual", False)
        assert signal(found, "first_failures")["scenarios"] == ["s00", "s01", "s02"]
        assert signal(found, "first_failures")["p"] == pytest.approx(stats.binom.sf(2, 4, 1 / 11))
        assert found["used"] == list(map(day, range(1, 11))) and found == baseline(bench)
        bench("ingest", to_store)
    (model,) = bench.json(*DIFF, "--fail-on", "worse", code=3)["models"]
    assert (model["verdict"], model["evidence"]) == ("worse", "inconclusive")
    text = bench(*DIFF).out
    assert text.startswith("m got worse: 3 scenarios that had passed in all 10 earlier runs now fail.")
    assert text.count("p = 0.0028") == 1 and f"History: 10 runs, {day(1)} to the base." in text
    assert bench(*GATE, code=3).out.startswith("Gate failed")
    assert baseline(bench, *GATE, "--baseline-runs", "2")["used"] == [day(9), day(10)]
    write("bench.toml", "[diff]\nbaseline_runs = 3")
    assert baseline(bench)["runs"] == 3


def test_broken_scenarios_come_most_surprising_first_with_their_record(bench):
    write_runs(failing(0), failing(), failing(0, 1), failing(), failing(0, 1, 2))
    lines = [line.split(maxsplit=3) for line in bench(*DIFF).out.splitlines() if line.startswith("s0")]
    assert [(each[0], each[3]) for each in lines] == [
        ("s02", "passed 4 of 4"),
        ("s01", "passed 3 of 4"),
        ("s00", "passed 2 of 4"),
    ]


def test_the_average_test_is_near_the_exact_permutation_test(bench):
    scores = np.random.default_rng(5).normal(0, 0.02, (4, 7))
    # With equal levels in the window, the test on wobble plays no part.
    scores += 0.5 - scores.mean(axis=1, keepdims=True)
    scores[-1] -= 0.02
    write_runs(*map(rows, scores.tolist()))
    sums = np.array([sum(each) for each in itertools.product(*scores.T)])
    found = signal(baseline(bench, *DIFF, "--alpha", "0.3"), "average")
    assert found["p"] == pytest.approx((sums <= scores[-1].sum() + 1e-12).mean(), abs=0.015)
    assert found["delta"] == pytest.approx(scores[-1].mean() - scores[:-1].mean())


def test_a_drop_within_the_wobble_is_within_noise(bench):
    rng = random.Random(1)
    write_runs(*(graded(rng, shift) for shift in (0, 0.05, -0.04, 0.02, -0.05, 0.03, -0.02, 0.04, -0.03)))
    (model,) = bench.json(*GATE)["models"]
    assert (model["verdict"], model["evidence"]) == ("within_noise", "worse")
    bench(*DIFF, "--fail-on", "worse", code=3)
    write_run(9, graded(rng, -0.2))
    bench(*GATE, code=3)
    bench(*GATE, "--min-delta", "0.3")
    bench(*GATE, "--lower-is-better")


def test_a_category_and_another_measure(bench):
    rng = random.Random(2)

    def run(shift):
        return [
            each
            | {"category": f"c{n % 6}", "cost": 1 + rng.random() / 10}
            | {"overall_score": each["overall_score"] + shift * (1 if n % 6 else -5)}
            for n, each in enumerate(graded(rng))
        ]

    write_runs(*(run(0) for _ in range(6)), run(0.02))
    assert [(each["kind"], each["category"]) for each in baseline(bench)["findings"]] == [("category", "c0")]
    bench(*GATE, "--metric", "cost")


def test_one_scenario_that_fails_all_its_trials_is_blamed_once(bench):
    write_runs(failing() * 10, failing(4) * 10)
    found = signal(baseline(bench, *GATE, code=3), "trials")
    exact = stats.fisher_exact([[10, 0], [0, 10]], alternative="greater").pvalue
    assert (found["scenarios"], found["p"]) == (["s04"], pytest.approx(exact))
    write_runs(*[failing() * 10] * 8, *[failing(4) * 10] * 2)
    bench(*GATE)


def test_the_window_drops_an_old_level_and_an_outage(bench):
    rng = random.Random(3)
    shifts = [0.2] * 5 + [0, 0, -0.4, 0, 0, 0, 0, 0, 0]
    write_runs(*(graded(rng, shift) for shift in shifts))
    found = baseline(bench, *GATE)
    assert [(each["run"], each["reason"]) for each in found["dropped"]] == [
        *((day(n), "before_step") for n in range(1, 6)),
        (day(8), "outage"),
    ]
    assert (
        f"dropped 5 runs from before the level last stepped; dropped {day(8)} as far off" in bench(*DIFF).out
    )


def test_only_earlier_runs_of_the_bases_line_measure_and_model_count(bench):
    for number in range(1, 10):
        content = failing(model="other" if number == 3 else "m", dimensions={"tone": 1})
        branch, status = "pr" if number == 2 else "main", "running" if number == 4 else "completed"
        write_run(number, content, git_branch=branch, status=status)
    bench("ingest", f"results/{day(5)}", "--score", "tone")
    found = baseline(bench, "diff", day(7), day(8))
    assert (found["used"], found["dropped"]) == (
        [day(1), day(6), day(7)],
        [{"run": day(5), "reason": "other_measure"}],
    )
    assert baseline(bench, "diff", day(9), day(7))["used"] == [day(1), day(6), day(9)]
    assert baseline(bench, "diff", day(3), day(6))["verdict"] is None


def test_large_runs_shorten_the_default_window(bench, monkeypatch):
    monkeypatch.setattr(workflow, "ROW_BUDGET", 100)
    write_runs(*[failing()] * 7)
    for _ in ("on disk", "stored"):
        assert [(each["runs"], each["shortened"]) for each in (baseline(bench), baseline(bench, *GATE))] == [
            (3, True)
        ] * 2
        assert baseline(bench, *DIFF, "--baseline-runs", "20")["runs"] == 6
        bench("ingest")


def test_from_one_base_run_it_fires_whenever_worse_does(bench):
    rng = random.Random(4)
    verdicts = set()
    for _ in range(12):
        write_runs(
            *(
                [e for m in "abc" for e in graded(rng, shift * rng.uniform(-0.03, 0.02), 12, model=m)]
                for shift in (0, 1)
            )
        )
        verdicts |= {
            (m["evidence"] == "worse", m["baseline"]["verdict"]) for m in bench.json(*DIFF)["models"]
        }
    assert verdicts == {(True, "unusual"), (False, "usual")}


@pytest.mark.parametrize("trials", [1, 10])
def test_it_does_not_pass_where_it_could_not_have_fired(bench, trials):
    write_runs(rows([0.8, 0.7]) * trials, rows([0.1, 0.1]) * trials)
    assert baseline(bench, *GATE, code=1)["verdict"] is None and blocking(bench.json(*GATE, code=1)) == {
        "too_few_pairs"
    }
    write_runs(*(rows([0.8 + n / 1000, 0.7]) * trials for n in (0, 1, 0, 2, 1, 0, 2, 1)), rows([0.1, 0.1]))
    bench(*GATE, code=3)


def test_it_does_not_pass_on_missing_scores_or_one_run_twice(bench):
    write_runs(rows([0.8] * 40), rows([None] * 8 + [0.8] * 32))
    assert blocking(bench.json(*GATE, code=1)) == {"unscored_rows"}
    assert "same run" in bench.error("diff", "latest", "latest", "--fail-on", "unusual")


def test_clusters_count_once(bench, db):
    def run(*numbers):
        return [
            each | {"group": n // 5, "category": f"c{n // 5}"} for n, each in enumerate(failing(*numbers))
        ]

    write_runs(*[run()] * 5, run(*range(5)))
    bench(*GATE, code=3)
    bench(*GATE, "--map", "cluster=group")
    write("bench.toml", 'cluster_by = "category"')
    bench(*GATE)
    write("bench.toml", "")
    bench("ingest", "--map", "cluster=group")
    shutil.rmtree(f"results/{day(6)}")
    bench(*GATE)
    write_run(7, run(*range(5, 25)))
    assert len(signal(baseline(bench, *GATE, code=3), "first_failures")["scenarios"]) == 20


def test_runs_without_ids_join_the_window_by_title(bench):
    titled = [row(f"s{n}", 1) | {"scenario": f"Title {n}"} for n in range(9)]
    bare = [{key: value for key, value in each.items() if key != "scenario_id"} for each in titled]
    write_runs(
        *[bare] * 5,
        titled,
        [each | {"overall_score": 0, "status": "fail"} for each in titled[:3]] + titled[3:],
    )
    assert baseline(bench, *GATE, code=3)["runs"] == 6


@pytest.mark.parametrize(
    ("history", "code"),
    [
        ([failing(), failing(*range(30)), failing()], "history_too_short"),
        ([*[failing()] * 6, failing()[-4:]], "base_partial"),
        ([*[failing()] * 6, failing(*range(30), status="error")], "base_partial"),
    ],
)
def test_a_broken_base_or_short_history_does_not_vouch_for_a_collapse(bench, history, code):
    write_runs(*history, failing(*range(20)))
    assert code in [each["code"] for each in bench.json(*GATE, code=1)["gate"]["checks"]]


def test_an_outage_makes_nothing_flaky_and_as_the_base_gets_a_warning(bench):
    write_runs(*[failing()] * 6, failing(*range(30)), failing(), failing(), failing(3))
    bench(*DIFF, "--fail-on", "broke", "--ignore-flaky", code=3)
    assert "base_stands_out" in bench("diff", day(7), day(8)).out
