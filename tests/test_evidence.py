"""The paired tests, against scipy.stats and figures worked out on paper."""

import random

import numpy as np
import pytest
from helpers import rows, write
from scipy import stats

from bench_history import History


def judge(base, new, **options):
    return History().diff(write("a.json", rows(base)), write("b.json", rows(new)), **options)["models"][0]


def test_ten_equal_falls_are_worse():
    base = [0.3 + n / 17 for n in range(10)]
    model = judge(base, [score - 0.1 for score in base])
    assert (model["evidence"], model["shared"]["p"]) == ("worse", pytest.approx(2 / 1024))


def test_five_flips_are_inconclusive_and_the_interval_agrees(bench):
    model = judge([1] * 50, [0] * 5 + [1] * 45)
    assert (model["evidence"], model["shared"]["p"]) == ("inconclusive", pytest.approx(0.0625))
    assert model["shared"]["ci"][1] >= 0
    assert "no change" not in bench("diff", "a.json", "b.json").out.lower()


def test_no_differences_and_one_pair():
    assert [judge([0.5, 0.7], [0.5, 0.7])["shared"][key] for key in ("p", "delta", "ci")] == [1, 0, [0, 0]]
    assert [judge([0.5], [0.1])["shared"][key] for key in ("p", "ci", "detectable")] == [1, None, None]


def test_pass_fail_uses_mcnemar_and_bonett_price():
    shared = judge([1] * 40 + [0] * 15 + [1] * 143, [0] * 40 + [1] * 15 + [1] * 143)["shared"]
    assert shared["p"] == pytest.approx(stats.binomtest(15, 55).pvalue)
    # (16 - 41) / 200 = -0.125, and 1.96 * sqrt((0.285 - 0.125**2) / 200) = 0.07193
    assert shared["ci"] == pytest.approx([-0.19693, -0.05307], abs=1e-5)


@pytest.mark.parametrize("count", [2, 7, 12])
def test_few_differences_use_the_exact_sign_flip_test(count):
    rng = random.Random(count)
    changes = [round(rng.gauss(-0.05, 0.1), 2) or 0.01 for _ in range(count)]
    exact = stats.permutation_test(
        [np.array(changes)], np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert judge([0.5] * 30, [0.5 + change for change in changes] + [0.5] * (30 - count))["shared"][
        "p"
    ] == pytest.approx(exact.pvalue)


def test_many_differences_use_the_t_test_and_detectable_has_its_power():
    rng = random.Random(5)
    base = [rng.uniform(0.4, 0.9) for _ in range(60)]
    new = [score + rng.gauss(-0.02, 0.05) for score in base]
    shared, expected = judge(base, new)["shared"], stats.ttest_rel(new, base)
    assert [shared["p"], *shared["ci"]] == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    shift = shared["detectable"] / stats.sem(np.subtract(new, base))
    assert stats.nct.sf(stats.t.ppf(0.975, 59), 59, shift) == pytest.approx(0.8, abs=0.005)


def test_holm_across_models(bench):
    flips = {"a": 6, "b": 9, "c": 1}
    write("a.json", [each for name in flips for each in rows([1] * 20, name)])
    write(
        "b.json",
        [each for name, count in flips.items() for each in rows([0] * count + [1] * (20 - count), name)],
    )
    models = bench.json("diff", "a.json", "b.json")["models"]
    assert [model["shared"]["p_adjusted"] for model in models] == pytest.approx([2 * 2 / 64, 3 * 2 / 512, 1])
    assert [model["evidence"] for model in models] == ["inconclusive", "worse", "inconclusive"]
    assert models[0]["shared"]["held_back_by"] == "correction"
    assert bench.json("diff", "a.json", "b.json", "--alpha", "0.1")["models"][0]["evidence"] == "worse"
