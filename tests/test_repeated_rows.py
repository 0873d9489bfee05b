import pytest
from harnesses import inspect_json, inspect_sample
from helpers import blocking, codes, summary, write

from bench_history import History


def table(name, lines, head="model,scenario_id,score"):
    return write(name, "\n".join([head, *(",".join(map(str, each)) for each in lines)]))


def scored(scenarios, score, *more):
    return [("m", f"t{n}", score, *more) for n in scenarios]


def test_keep_last_reads_a_resumed_run_and_is_kept_with_it(bench):
    table("base.csv", scored(range(20), 1))
    table("new.csv", scored(range(10), 0) + scored(range(10, 20), 1) + scored(range(10), 1))
    gate = ("diff", "base.csv", "new.csv", "--fail-on", "worse")
    assert blocking(bench.json(*gate, code=3)) == {"rows_repeated"}
    assert bench.json(*gate, "--keep", "last")["models"][0]["verdict"] == "unchanged"
    bench("ingest", "new.csv", "--keep", "last")
    assert summary(bench, "new") == (1, 20, 20, 0, 0)
    bench("show", "new", "--keep", "first", code=2)


def test_a_base_that_was_resumed_earns_no_pass(bench):
    table("base.csv", scored(range(20), 0) + scored(range(20), 1) + scored(range(20, 40), 1))
    table("new.csv", scored(range(10), 0) + scored(range(10, 40), 1))
    gate = ("diff", "base.csv", "new.csv", "--fail-on", "regressed")
    assert blocking(bench.json(*gate, code=1)) == {"rows_repeated"}
    bench(*gate, "--allow", "rows_repeated")
    bench(*gate, "--keep", "last", code=3)


def test_a_row_that_is_left_out_has_no_say_in_the_verdicts(bench):
    path = table("a.csv", [("a", 0.5), ("b", 1), ("a", 0)], "scenario_id,score")
    assert summary(bench, path, "--keep", "last") == (0.5, 2, 1, 1, 0)
    assert not blocking(bench.json("show", path, "--keep", "last"))


def test_keep_last_does_not_hide_that_rows_are_different_metrics(bench):
    path = table("a.csv", scored([1], 0.5, "f1") + scored([1], 9, "bleu"), "model,scenario_id,score,metric")
    assert blocking(bench.json("show", path, "--keep", "last")) == {"rows_merged"}


def test_keep_last_takes_a_harness_last_row_too(bench):
    inspect_json(
        "log.json", [inspect_sample(0, "I", 1), inspect_sample(1, "I", 1), inspect_sample(0, "C", 2)]
    )
    assert summary(bench, "log.json", "--keep", "last") == (0.5, 2, 1, 1, 0)


def test_a_recording_says_that_its_repeats_are_trials(bench):
    with History().record("r", model="m") as run:
        for scenario, score in (("a", 0), ("a", 1), ("b", 1)):
            run.add(scenario, score=score)
    assert not blocking(bench.json("show", "r"))


@pytest.mark.parametrize(
    ("passes", "column", "is_doubted"),
    [
        pytest.param([(20, 1), (18, 0), (17, 1)], "note", False, id="three trials, a few lost"),
        pytest.param([(20, 1), (17, 0)], "note", False, id="two trials, a few lost"),
        pytest.param([(20, 1), (5, 1)], "note", False, id="repeats that agree"),
        pytest.param([(20, 1), (5, 0)], "trial", False, id="numbered trials"),
        pytest.param([(20, 1), (5, 0)], "attempt", True, id="some were run again"),
        pytest.param([(18, 0), (20, 1)], "note", True, id="most had failed"),
    ],
)
def test_which_repeats_are_doubted(bench, passes, column, is_doubted):
    lines = [row for n, (size, score) in enumerate(passes) for row in scored(range(size), score, n)]
    path = table("a.csv", lines, f"model,scenario_id,score,{column}")
    assert ("rows_repeated" in codes(bench.json("show", path))) == is_doubted
