import json
import re
from pathlib import Path

import pytest
from harnesses import arc_run, game
from helpers import REPOSITORY, codes, row, rows, write, write_runs

pytestmark = pytest.mark.usefixtures("db")
ONE_GAME = [game("aa-1", 0.5)]


@pytest.fixture
def three_runs():
    common = [game("edge-1", 0.30), game("zero-1", 0.0)]
    arc_run(
        "first",
        1,
        [
            game("fell-1", 0.8, [1, 0.9, 0.5]),
            game("dip-1", 0.5),
            game("rose-1", 0.2),
            game("gone-1", 0.6),
            *common,
        ],
        harness_config={"model": "a", "plugins": ["old", "kept"], "skills": [], "limits": {"steps": 10}},
    )
    arc_run(
        "second",
        2,
        [
            game("fell-2", 0.4, [1, 0.2]),
            game("dip-1", 0.45),
            game("rose-1", 0.5),
            game("fresh-1", 0.1),
            game("edge-1", 0.31),
            common[1],
        ],
        harness_config={
            "model": "b",
            "plugins": ["kept", "new"],
            "skills": ["maps"],
            "limits": {"steps": 20},
        },
        config_hash="h2",
        seed=2,
        game_set="hard",
        arc_agi_version="0.9.1",
    )
    arc_run(
        "third", 3, [game("fell-1", 0.8), game("dip-1", 0.5)], harness="other", score=0.7, config_hash="h3"
    )


def saved():
    (path,) = Path(".arc-agi-benchmarks/comparisons").iterdir()
    return path, json.loads(path.read_text())


@pytest.mark.parametrize("stored", [False, True])
def test_the_whole_report(bench, three_runs, stored):
    if stored:
        bench("ingest")
    assert (
        bench("compare", "previous", "latest", "third").out
        == (REPOSITORY / "tests/golden/compare.md").read_text()
    )


def test_the_saved_result(bench, three_runs):
    notice = bench("compare", "first", "second", "third").err
    path, result = saved()
    assert notice == f"Saved {path}\n" and path.stem == result["comparison_id"]
    assert result["runs"][2] == {
        "run_id": "third",
        "harness": "other",
        "timestamp": "2026-01-03T09:00:00Z",
        "overall_score": 0.7,
        "config_hash": "h3",
    }
    assert result["overall_delta"] == pytest.approx(
        {
            "baseline_run_id": "first",
            "current_run_id": "second",
            "score_delta": -0.64 / 6,
            "score_delta_percent": -64 / 2.4,
        }
    )
    games = {each.pop("game_id"): each for each in result["environment_deltas"]}
    assert games["fell"].pop("level_deltas") == [
        {"level_index": 1, "baseline_score": 100, "current_score": 100, "delta": 0},
        {"level_index": 2, "baseline_score": 90, "current_score": 20, "delta": -70},
        {"level_index": 3, "baseline_score": 50, "current_score": 0, "delta": -50},
    ]
    assert list(games["fell"].values()) == ["regressed", 0.8, 0.4, -0.4, 3, 2]
    assert list(games["gone"].values()) == ["missing", 0.6, 0, -0.6, 1, 0, []]
    assert list(result["config_diff"].values()) == [True, "a", "b", ["new"], ["old"], ["maps"], []]
    assert result["summary"] == {
        "total_improved": 1,
        "total_regressed": 2,
        "total_unchanged": 2,
        "total_new": 1,
        "total_missing": 1,
    }


def test_a_rise_from_zero_and_matching_hashes(bench):
    arc_run("a", 1, [game("aa", 0.0)])
    arc_run("b", 2, ONE_GAME, harness_config={"model": "other"})
    assert "| 0.0 | 50.0 | +50.0 | N/A |" in bench("compare", "a", "b").out
    result = saved()[1]
    assert result["overall_delta"]["score_delta_percent"] is None and not any(result["config_diff"].values())


def test_hashes_that_differ_invisibly_and_saving_that_is_skipped_or_fails(bench):
    arc_run("a", 1, ONE_GAME)
    arc_run("b", 2, ONE_GAME, config_hash="h2")
    assert "hashes differ, but no visible setting does" in bench("compare", "a", "b", "--no-save").out
    write(".arc-agi-benchmarks/comparisons", "a file in the way")
    assert "not saved" in bench("compare", "a", "b").err


def test_both_layouts_and_missing_fields_land_on_one_scale(bench):
    plays = [
        {"score": 20, "level_scores": [20], "state": "WIN"},
        {"score": 60, "level_scores": [115, 5], "actions": 9, "state": "GAME_OVER"},
    ]
    write(
        "package.json",
        {"card_id": "c", "score": 30, "environments": [{"id": "aa-1", "runs": plays}, {"id": "bb-1"}]},
    )
    write(
        "plugin.json",
        {
            "games": [
                {"id": "aa", "runs": [{"score": 0.3, "level_scores": None}]},
                {"id": "bb", "score": None},
            ]
        },
    )
    report = bench.json("compare", "package.json", "plugin.json")
    (model,) = report["comparisons"][0]["models"]
    assert (model["base_score"], model["new_score"]) == (0.3, 0.15)
    first = model["rows"][0]
    assert [(each["base"], each["new"]) for each in first["sub_scores"]] == [(1.15, 0), (0.05, 0)]
    assert (first["base_play"]["actions"], first["base_play"]["state"], first["new_play"]["actions"]) == (
        9,
        "GAME_OVER",
        0,
    )
    assert "baseline_actions_unavailable" in codes(report)
    assert not Path(".arc-agi-benchmarks").exists()


def test_the_api_key_is_never_stored(bench):
    bench("ingest", arc_run("a", 1, ONE_GAME, api_key="hunter2hunter2"))
    assert "hunter2" not in str(
        [bench.query(f"SELECT * FROM {table}") for table in ("runs", "sources", "source_rows")]
    )


def test_errors(bench):
    def error(*references, code=1):
        return bench.error("compare", *references, code=code)

    assert re.search(r"Usage:.*Example: bench compare previous latest", error("latest", code=2), re.S)
    arc_run("busy", 9, ONE_GAME, status="running")
    arc_run("away", 8, ONE_GAME, harness="other")
    assert "no completed runs" in error("previous", "latest")
    arc_run("good", 1, ONE_GAME)
    assert "only one completed run" in error("previous", "latest")
    assert "busy (2026-01-09 09:00), away (2026-01-08 09:00), good (2026-01-01 09:00)" in error(
        "good", "nope"
    )
    write(arc_run("cut", 2, ONE_GAME) / "scorecard.json", '{"score": 0.')
    (arc_run("bare", 3, ONE_GAME) / "scorecard.json").unlink()
    assert "fewer than two runs remain" in error("good", "cut", "bare")
    report = bench.json("compare", "cut", "good", "bare", "away")
    assert [run["run"] for run in report["runs"]] == ["good", "away"]
    assert [warning["code"] for warning in report["warnings"]][:2] == ["run_skipped"] * 2
    assert "holds no scores" in error("good", write("plays.json", {"card_id": "c", "cards": {}}))
    assert "--tolerance" in error("good", "away", "--tolerance", "101", code=2)


def test_several_models_in_their_own_units_and_direction(bench):
    base = [row("a", 100, dimensions={"tone": 0.5}), row("b", 100), row("c", 100), *rows([5], "other")]
    new = [row("a", 300, dimensions={"size": 7}), row("b", 250), row("c", None), *rows([5], "other")]
    write_runs(base, new)
    bench("compare", "previous", "latest", "--tolerance", "150", "--lower-is-better", "--output", "out.md")
    text = Path("out.md").read_text()
    for line in (
        "### other",
        "| a | 100.000 | 300.000 | +200.000 | **Regressed** |",
        "| b | 100.000 | 250.000 | +150.000 | Unchanged |",
        "| c | 100.000 | N/A | N/A | Unscored |",
        "| a | tone | 50.0 | N/A | N/A |",
    ):
        assert line in text
