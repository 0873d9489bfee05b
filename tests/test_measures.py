"""A measure's direction, unit, smallest change and scale."""

import pytest
from helpers import codes, day, message, row, rows, write, write_run, write_runs

GATE = ("diff", "previous", "latest", "--fail-on", "worse")


def table(path, header, *lines):
    return write(
        path, "\n".join([f"model,scenario_id,{header}", *(f"m,s{n},{x}" for n, x in enumerate(lines))])
    )


def costing(cost):
    return [row(f"s{n}", 0.8, cost=cost * (1 + n / 100), dimensions={"tone": cost}) for n in range(12)]


def test_a_minimum_in_score_units_does_not_hide_a_rise_in_cost(bench, db):
    write_runs(costing(0.002), costing(0.010))
    write("bench.toml", "[diff]\nmin_delta = 0.01\n[models.m]\nmin_delta = 0.02")
    for _ in ("on disk", "stored"):
        bench(*GATE, "--metric", "cost", code=3)
        bench(*GATE, "--metric", "cost", "--min-delta", "0.01")
        assert bench.json(*GATE, "--metric", "tone")["models"][0]["min_delta"] == 0.02
        bench("ingest")
    write(
        "bench.toml",
        "[diff]\nmin_delta = 0.5\n[metrics.cost]\nmin_delta = 0.01\n[metrics.tone]\nmin_delta = 0",
    )
    bench(*GATE, "--metric", "cost")
    bench(*GATE, "--metric", "cost", "--min-delta", "0", code=3)
    assert bench.json(*GATE, "--metric", "tone")["models"][0]["evidence"] == "better"


def test_trend_finds_a_step_in_cost(bench):
    write_runs(*map(costing, [0.002] * 3 + [0.0068] * 3))

    def steps():
        found = bench.json("trend", "--metric", "cost")["models"][0]["change_points"]
        return [(step["run"], step["direction"]) for step in found]

    assert steps() == [(day(4), "worse")]
    write("bench.toml", "[metrics.cost]\nmin_delta = 0.01")
    assert steps() == []


def test_compare_shows_lower_is_better_in_its_own_units(bench):
    files = table("a.csv", "score", 0.001, 0.001), table("b.csv", "score", 0.008, 0.001005)

    def statuses(*flags):
        report = bench.json("compare", *files, "--lower-is-better", *flags)
        return report["scale"], [each["status"] for each in report["comparisons"][0]["models"][0]["rows"]]

    assert statuses() == (1, ["regressed", "unchanged"])
    assert (
        "| s0 | 0.001 | 0.008 | +0.007 | **Regressed** |" in bench("compare", *files, "--lower-is-better").out
    )
    assert statuses("--tolerance", "1") == (1, ["unchanged", "unchanged"])
    assert statuses("--tolerance", "0.5") == (1, ["regressed", "unchanged"])


@pytest.mark.parametrize(
    ("top", "flags", "widest"), [(1, [], 1), (100, [], 100), (100, ["--lower-is-better"], None)]
)
def test_an_interval_is_no_wider_than_the_scale(bench, top, flags, widest):
    write_runs(rows([top, top / 2]), rows([0, top / 2]))
    low, high = bench.json("diff", "previous", "latest", *flags)["models"][0]["shared"]["ci"]
    # The t interval on two pairs is 12.706 standard errors wide on each side.
    unbounded = [(-0.5 - 12.7062 / 2) * top, (-0.5 + 12.7062 / 2) * top]
    assert [low, high] == pytest.approx([-widest, widest] if widest else unbounded, rel=1e-4)


def test_a_name_that_suggests_lower_is_better_gets_a_warning(bench):
    files = [table(f"{ms}.csv", "accuracy,latency", *[f"0.9,{ms}"] * 10) for ms in (200, 100)]
    assert "--lower-is-better" in message(
        bench.json("diff", *files, "--score", "latency"), "direction_assumed"
    )
    assert not codes(bench.json("diff", *files, "--score", "latency", "--lower-is-better"))
    assert not codes(bench.json("diff", *files, "--score", "accuracy"))
    write("bench.toml", "[metrics.latency]\nlower_is_better = false")
    assert not codes(bench.json("diff", *files, "--score", "latency"))


def test_any_numeric_column_can_be_the_metric(bench, db):
    files = [
        write(
            f"results/{day(n)}/t{n}.csv",
            f"model;scenario;score;Wait Time;note\nm;a;1;{x},5;hi\nm;b;1;1,250;\n",
        )
        for n, x in ((1, 2), (2, 4))
    ]
    for stored in (files[0], files[1], files[1]):
        (model,) = bench.json("diff", "previous", "latest", "--metric", "wait_time", "--lower-is-better")[
            "models"
        ]
        assert (model["base"]["avg_score"], model["delta"], model["regressed"]) == (1.875, 1, True)
        assert [
            p["avg_score"] for p in bench.json("trend", "--metric", "Wait Time")["models"][0]["points"]
        ] == [1.875, 2.875]
        assert bench.error("diff", "previous", "latest", "--metric", "note").endswith("They have Wait Time\n")
        bench("ingest", stored)


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        (["1.01,ms"] * 2, ["990,us"] * 2, 0.99),
        (["1,s", "500,ms"], ["0.5,Seconds", "0.25,sec"], 375),
        (["1,KiB/op"] * 2, ["512,B/op"] * 2, 0.5),
        (["1,ms", "1,MB"], ["2000,us", "2,kB"], (0.002 + 2000) / 2),
        (["1,algebra", "1,geometry"], ["0.5,algebra", "0.5,calculus"], 0.5),
        (["1,ms"] * 2, ["1,MB"] * 2, None),
        (["1,points"] * 2, ["1,stars"] * 2, None),
    ],
)
def test_units_are_converted_or_are_different_measures(bench, db, base, new, expected):
    files = table("a.csv", "score,unit", *base), table("b.csv", "score,Unit", *new)
    for stored in (*files, files[0]):
        report = bench.json("diff", *files, "--lower-is-better")
        assert ("score_changed" in codes(report)) == (expected is None)
        assert expected is None or report["models"][0]["new"]["avg_score"] == pytest.approx(expected)
        bench("ingest", stored)


def test_units_in_a_trend_in_shards_and_beside_another_score(bench):
    for number, line in enumerate(("1,ms", "2000,us"), 1):
        table(f"results/{day(number)}/t{number}.csv", "latency,unit,accuracy", f"{line},0.5")
    write("bench.toml", '[map]\nscore = "latency"')
    assert [p["avg_score"] for p in bench.json("trend")["models"][0]["points"]] == [1, 2]
    assert bench.json("diff", "previous", "latest", "--score", "accuracy")["models"][0]["delta"] == 0
    assert (
        bench.json("diff", "previous", "latest", "--score", "accuracy", "--metric", "latency")["models"][0][
            "delta"
        ]
        == 1
    )
    bench("ingest", "results", "--name", "both")
    assert bench.query("SELECT avg_score FROM model_scores") == [(1.5,)]


def test_the_report_follows_the_direction_flag_in_its_trends(bench):
    for number in range(1, 7):
        write_run(number, rows([0.5 + n / 100 + 0.2 * (number > 3) for n in range(12)]))
    bench("ingest")
    bench("report", "--lower-is-better")
    with open("report.html", encoding="utf-8") as page:
        assert f"Step at {day(4)}: worse" in page.read()


@pytest.mark.parametrize(("column", "metric"), [("cost", "cost"), ("cost", "Cost"), ("wait_ms", "Wait-MS")])
def test_a_setting_or_a_spelling_does_not_turn_a_measure_around(bench, column, metric):
    files = [table(f"{n}.csv", f"score,{column}", *[f"0.8,{n}"] * 10) for n in (1, 5)]
    write(
        "bench.toml",
        "[diff]\nmin_delta = 9\n[metrics.cost]\nmin_delta = 0.1\n[metrics.wait_ms]\nlower_is_better = true",
    )
    assert not codes(bench.json("diff", *files, "--metric", metric, "--fail-on", "worse", code=3))


def test_a_unit_belongs_to_the_column_before_it(bench):
    files = (
        table("a.csv", "score,duration,unit", "0.9,900,ms"),
        table("b.csv", "score,duration,unit", "0.4,2,s"),
    )
    deltas = [
        bench.json("diff", *files, *flags)["models"][0]["delta"] for flags in ([], ["--metric", "duration"])
    ]
    assert deltas == pytest.approx([-0.5, 1.1])
    assert "unit_assumed" in codes(bench.json("diff", table("c.csv", "score,unit", "1,ms"), files[0]))
