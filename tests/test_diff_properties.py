"""The SQL against a plain Python oracle, on seeded runs with gaps, trials, errors and null scores."""

import random
from collections import defaultdict
from statistics import fmean

import pytest
from helpers import row, write

from bench_history import History


def random_run(rng):
    most_trials = rng.choice([1, 3])
    content = [
        row(
            f"s{scenario}",
            rng.choice([None, 0, 1, 0.5, rng.random(), rng.random()]),
            model,
            status=rng.choice(["pass"] * 5 + ["fail", "fail", "error", "skipped"]),
            hard_fail=rng.random() < 0.05,
        )
        for model in rng.sample("abc", rng.randint(2, 3))
        for scenario in rng.sample(range(9), rng.randint(1, 9))
        for _ in range(rng.randint(1, most_trials))
    ]
    rng.shuffle(content)
    return content


def mean(values):
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def is_hard(each):
    return each["status"] != "pass" or each["hard_fail"]


class Oracle:
    def __init__(self, content, model):
        self.rows = [each for each in content if each["model"] == model and each["status"] != "skipped"]
        trials = defaultdict(list)
        for each in self.rows:
            trials[each["scenario_id"]].append(each)
        self.score = {key: mean(each["overall_score"] for each in group) for key, group in trials.items()}
        self.failing = {key: fmean(map(is_hard, group)) for key, group in trials.items()}
        self.errored = {each["scenario_id"] for each in self.rows if each["status"] == "error"}
        self.average = mean(self.score.values())

    def totals(self):
        counts = {
            status: sum(each["status"] == status for each in self.rows)
            for status in ("pass", "fail", "error")
        }
        unscored = sum(each["overall_score"] is None for each in self.rows)
        return counts | {
            "avg_score": self.average,
            "scenarios": len(self.score),
            "hard_failures": sum(map(is_hard, self.rows)),
            "unscored": unscored,
        }


def check(model, base, new):
    present = base.score.keys() & new.score.keys()
    pairs = {
        key: new.score[key] - base.score[key]
        for key in present
        if None not in (base.score[key], new.score[key])
    }
    assert (model["shared"]["scenarios"], model["shared"]["delta"]) == (
        len(pairs),
        pytest.approx(mean(pairs.values())),
    )
    assert model["scenarios"] == {
        "broke": sum(base.failing[key] == 0 and new.failing[key] > 0.5 for key in present),
        "fixed": sum(new.failing[key] == 0 and base.failing[key] > 0.5 for key in present),
        "added": len(new.score) - len(present),
        "removed": len(base.score) - len(present),
    }
    delta = None if None in (base.average, new.average) else new.average - base.average
    assert model["delta"] == pytest.approx(delta)
    if base.rows and new.rows:
        assert model["regressed"] == (
            (delta or 0) < -1e-9 or sum(new.failing.values()) > sum(base.failing.values()) + 1e-9
        )
    if pairs:
        over_present = mean(new.score[key] for key in present) - mean(base.score[key] for key in present)
        scores = sum(change for key, change in pairs.items() if key not in base.errored | new.errored) / len(
            pairs
        )
        expected = {"scores": scores, "errors": over_present - scores, "scenario_set": delta - over_present}
        assert model["causes"] == pytest.approx(expected, abs=1e-10)
    if delta is not None:
        assert sum(model["causes"].values()) == pytest.approx(delta, abs=1e-10)


def check_mirrored(one, other):
    opposite = {"worse": "better", "better": "worse"}
    assert other["evidence"] == opposite.get(one["evidence"], one["evidence"])
    assert list(other["scenarios"].values()) == [
        one["scenarios"][key] for key in ("fixed", "broke", "removed", "added")
    ]
    for key in ("p", "p_adjusted", "detectable", "scenarios"):
        assert other["shared"][key] == pytest.approx(one["shared"][key])
    if one["causes"]:
        assert other["delta"] == pytest.approx(-one["delta"])
        assert other["causes"] == pytest.approx(
            {key: -part for key, part in one["causes"].items()}, abs=1e-10
        )
    if one["shared"]["ci"]:
        assert other["shared"]["ci"] == pytest.approx([-end for end in reversed(one["shared"]["ci"])])


def test_figures_match_the_oracle_and_swapping_only_flips_signs(db):
    history, rng = History(db), random.Random(2026)
    for number in range(30):
        runs = {"base": random_run(rng), "new": random_run(rng)}
        history.ingest(*(write(f"{side}{number}.json", content) for side, content in runs.items()))
        forward, backward = (
            history.diff(f"{a}{number}", f"{b}{number}")["models"] for a, b in (runs, reversed(runs))
        )
        assert [model["model"] for model in forward] == sorted(
            {each["model"] for content in runs.values() for each in content}
        )
        for model, mirrored in zip(forward, backward, strict=True):
            oracles = {
                side: Oracle(content, model["model"])
                for side, content in runs.items()
                if any(each["model"] == model["model"] for each in content)
            }
            assert [side for side in runs if model[side]] == list(oracles)
            for side, oracle in oracles.items():
                assert {key: model[side][key] for key in oracle.totals()} == pytest.approx(oracle.totals())
            if len(oracles) == 2:
                check(model, *oracles.values())
                check_mirrored(model, mirrored)
