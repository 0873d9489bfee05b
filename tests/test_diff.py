import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import codes, day, message, row, rows, write, write_run, write_runs

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def diff(bench):
    """Stores two runs and compares them."""

    def compare(base, new, *flags):
        write_runs(base, new)
        bench("ingest", "--replace")
        return bench.json("diff", "previous", "latest", *flags)

    return compare


def test_a_model_in_one_run_is_not_judged(bench, diff):
    report = diff(rows([0.5], "both") + rows([0.9], "gone"), rows([0.5], "both") + rows([0], "new"))
    _, gone, new = report["models"]
    assert (gone["new"], gone["delta"], gone["regressed"], gone["shared"], new["base"]) == (None,) * 5
    assert not report["regressed"] and codes(report) == {"models_changed"}
    line = next(
        line for line in bench("diff", "previous", "latest").out.splitlines() if line.startswith("gone  ")
    )
    assert line.split() == ["gone", "0.900", "N/A", "N/A", "1/0/0", "N/A", "N/A", "undecided"]


def test_hard_failures_regress_a_higher_average(diff):
    (model,) = diff([row(score=0.5)], [row(score=0.9, hard_fail=True)])["models"]
    assert model["regressed_by"] == ["hard_failures"]


def test_more_trials_and_another_order_are_no_regression(diff):
    trials = [
        row(score=score, status=status) for score, status in ((0.1, "fail"), (0.2, "pass"), (0.3, "error"))
    ]
    report = diff(trials, trials[::-1] * 7, "--fail-on", "regressed,errors,broke,worse")
    assert (report["models"][0]["delta"], report["models"][0]["evidence"], report["changes"]) == (
        0,
        "unchanged",
        [],
    )


def test_min_delta_by_flag_config_and_model(diff):
    runs = rows([0.8] * 10, "a") + rows([0.8] * 10, "b"), rows([0.7] * 10, "a") + rows([0.7] * 10, "b")

    def verdicts(*flags):
        return [(model["regressed"], model["evidence"]) for model in diff(*runs, *flags)["models"]]

    assert verdicts("--min-delta", "0.1") == [(False, "inconclusive")] * 2
    write("bench.toml", "[diff]\nmin_delta = 0.05\n[models.b]\nmin_delta = 0.2")
    assert verdicts() == [(True, "worse"), (False, "inconclusive")]
    assert verdicts("--min-delta", "0") == [(True, "worse")] * 2


def test_shared_leaves_out_a_changed_scenario_set(diff):
    runs = rows([0.8, 0.6]), rows([0.9, 0.6, 0])
    assert diff(*runs)["regressed"]
    (model,) = diff(*runs, "--shared")["models"]
    assert (model["regressed"], model["delta"], model["new"]["fail"]) == (False, pytest.approx(0.05), 0)


def test_causes(diff):
    new = [row("s00", 0.6), row("s01", 0.0, status="error"), row("s02", None), row("extra", 0.9)]
    (model,) = diff(rows([0.8, 0.8, 0.5]), new)["models"]
    assert model["delta"] == pytest.approx(0.5 - 0.7)
    assert model["causes"] == pytest.approx({"scores": -0.1, "errors": -0.3, "scenario_set": 0.2})


def test_broke_needs_a_clean_base_and_most_new_trials(diff):
    def trials(**failures):
        return [
            row(key, status="fail" if n < count else "pass", hard_fail_reasons=["why", "why"])
            for key, count in failures.items()
            for n in range(4)
        ]

    changes = diff(trials(most=0, half=0, dirty=1, mended=3), trials(most=3, half=2, dirty=4, mended=0))[
        "changes"
    ]
    assert [(each["scenario"], each["change"]) for each in changes] == [
        ("most", "broke"),
        ("mended", "fixed"),
    ]
    assert changes[0]["reasons"] == ["why"]


def test_metric_follows_its_direction(bench, diff):
    write("bench.toml", "[metrics.ms]\nlower_is_better = true")
    runs = (rows([0.5] * 8, dimensions={"ms": ms, "tone": ms / 1000}, cost=ms / 100) for ms in (100, 150))
    assert diff(*runs, "--metric", "ms")["models"][0]["evidence"] == "worse"
    for metric, evidence in (("tone", "better"), ("cost", "worse")):
        assert (
            bench.json("diff", "previous", "latest", "--metric", metric)["models"][0]["evidence"] == evidence
        )
    assert "tone" in bench.error("diff", "previous", "latest", "--metric", "toan")
    assert bench.json("diff", "previous", "latest", "--score", "tone")["models"][0]["evidence"] == "better"


def test_breakdowns(diff):
    base = [
        row("a", 0.8, category="old", dimensions={"x": 1}, cost=1),
        row("b", 0.8, category="kept"),
        row("c", 0.2, category="kept"),
    ]
    new = [
        row("a", 0.5, category="moved", dimensions={"x": 0.5, "y": 1}, cost=3),
        row("b", 0.8),
        row("c", 0.8),
    ]
    (model,) = diff(base, new, "--by", "category", "--by", "metric")["models"]
    assert {each["name"]: each["contribution"] for each in model["by_category"]} == pytest.approx(
        {"kept": 0.2, "moved": -0.1}
    )
    assert {each["name"]: each["delta"] for each in model["by_metric"]} == {"x": -0.5, "y": None, "cost": 2}


def test_two_names_and_model_filters(bench, diff):
    assert "--base-model" in message(
        diff(rows([0.9], "old"), rows([0.4], "new") + rows([0.6], "next")), "models_changed"
    )
    for base, name, delta in (("previous", "old", -0.3), ("latest", "new", 0.2)):
        (model,) = bench.json("diff", base, "latest", "--base-model", name, "--new-model", "next")["models"]
        assert model["delta"] == pytest.approx(delta)
    assert [
        model["model"] for model in bench.json("diff", "previous", "latest", "--model", "next")["models"]
    ] == ["next"]
    assert "Did you mean next" in bench.error("diff", "previous", "latest", "--model", "nxt")


def test_titles_pair_only_when_unique(diff):
    titled = [
        {"model": "m", "scenario": title, "overall_score": 0.9, "dimensions": {"x": 1}} for title in "ABC"
    ]
    with_ids = [row(f"id{title}", 0.4) | {"scenario": title} for title in "ABD"]
    for report, sign in ((diff(titled, with_ids), -1), (diff(with_ids, titled), 1)):
        assert "matched_by_title" in codes(report)
        assert (report["models"][0]["shared"]["scenarios"], report["models"][0]["shared"]["delta"]) == (
            2,
            sign * 0.5,
        )
    assert {"no_shared_scenarios"} <= codes(diff(titled, [*with_ids, row("twin") | {"scenario": "A"}]))


def test_config_and_error_warnings(diff):
    report = diff(
        [row(judge_model="j1", judge_temp=0, dimensions={"a": 1})],
        [row(judge_model="j2", judge_temp=0.0, status="error")],
    )
    assert codes(report) == {"config_changed", "errors_changed", "metrics_changed"}
    assert message(report, "config_changed") == "the set-up changed: judge_model from j1 to j2"


def test_all_models_moved_needs_three_and_three_quarters(diff):
    def run(*levels):
        return [each for n, level in enumerate(levels) for each in rows([level] * 12, f"m{n}")]

    assert codes(diff(run(0.8, 0.8, 0.8, 0.8), run(0.6, 0.6, 0.6, 0.8))) == {"all_models_moved"}
    assert codes(diff(run(0.8, 0.8, 0.8, 0.8, 0.8), run(0.6, 0.6, 0.6, 0.8, 0.8))) == set()
    assert codes(diff(run(0.8, 0.8), run(0.6, 0.6))) == set()


def test_stored_half_stored_and_unstored_agree(bench):
    base, _ = write_runs(rows([0.9, 0.5, 0.7, 0.7]), rows([0, 0.6, 0.6, 0.6, 0.1]))

    def figures():
        report = bench.json("diff", "previous", "latest", "--by", "category")
        return report["models"], report["changes"], report["warnings"]

    unstored = figures()
    assert not Path("results/history.db").exists()
    bench("ingest", base)
    assert figures() == unstored
    assert bench.names() == [day(1)]
    bench("ingest")
    assert figures() == unstored


def test_limit_bounds_text_and_leaves_data_whole(bench, diff):
    report = diff(rows([1] * 30, "a") + rows([1] * 30, "b"), rows([0] * 30, "a") + rows([0] * 30, "b"))
    arguments = ("diff", "previous", "latest")
    text = bench(*arguments).out
    assert len(report["changes"]) == 60
    assert text.count("s19") == 1 and "s20" not in text and "10 more" in text
    assert "s29" in bench(*arguments, "--limit", "0").out
    assert bench.json(*arguments, "--limit", "5")["changes_left_out"] == 55
    assert [
        each["kind"] for each in csv.DictReader(io.StringIO(bench(*arguments, "--format", "csv").out))
    ] == ["model"] * 2 + ["broke"] * 60
    failures = ElementTree.fromstring(bench(*arguments, "--format", "junit").out).findall(".//failure")
    assert [each.text.count(" broke: ") for each in failures] == [30, 30]


def test_runs_of_one_name_go_by_path(bench):
    for parent, score in (("one", 0.5), ("two", 0.6)):
        write_run("out", rows([score]), parent)
    report = bench.json("diff", "one/out", "two/out")
    assert (report["base"]["run"], report["new"]["run"]) == ("one/out", "two/out")


def test_a_fall_to_zero_is_listed_where_the_verdicts_cannot_be_compared(bench):
    def unjudged(*scores):
        return [{"model": "m", "scenario_id": f"s{n}", "score": each} for n, each in enumerate(scores)]

    base, new = write("base.json", unjudged(1, 0.5, 1)), write("new.json", unjudged(0, 1, 1))
    changes = bench.json("diff", base, new)["changes"]
    assert [(each["scenario"], each["change"], each["base"], each["new"]) for each in changes] == [
        ("s0", "fell", 1, 0)
    ]


def test_a_range_of_removed_scenarios_is_said_to_be_over_the_models(bench):
    write_runs(rows([1] * 5) + rows([1] * 5, "n"), rows([1] * 4) + rows([1] * 2, "n"))
    warning = message(bench.json("diff", "previous", "latest"), "scenario_set_changed")
    assert warning.endswith("1 to 3 removed, 0 added, depending on the model")
