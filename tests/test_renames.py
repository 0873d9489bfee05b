import re

import pytest
from helpers import codes, day, message, row, rows, write, write_run, write_runs

GOOD, BAD = [1] * 20, [0] * 10 + [1] * 10


def asked(keys, scores=None, **fields):
    """The first scenario always asks question 0, whatever its key."""
    return [
        row(key, score, input=f"question {number}", expected="yes", status="pass" if score else "fail")
        | fields
        for number, (key, score) in enumerate(zip(keys, scores or [1] * len(keys), strict=True))
    ]


def test_a_model_alias_joins_every_answer_and_rewrites_nothing(bench, db):
    write_runs(
        *(rows(scores, name, cost=1) for name, scores in (("a", GOOD), ("b", GOOD), ("b", GOOD), ("c", BAD)))
    )
    write("bench.toml", '[aliases.models]\na = "b"\nb = "c"\n[[check.rules]]\nmodel = "a"\nmax_fall = 0.1')
    for _ in ("on disk", "stored"):
        (model,) = bench.json("diff", "previous", "latest", "--fail-on", "unusual", code=3)["models"]
        assert (model["model"], model["baseline"]["runs"], model["scenarios"]["broke"]) == ("c", 3, 10)
        assert [len(each["points"]) for each in bench.json("trend", "--model", "a")["models"]] == [4]
        assert bench.json("check", code=3)["checks"][0]["model"] == "c"
        assert bench.json("why", day(1), "latest", "s00")["scenarios"][0]["history"][0]["outcome"] == "pass"
        assert bench.json("diff", day(1), "latest", "--metric", "cost", "--shared")["models"][0]["delta"] == 0
        assert [run["outcome"] for run in bench.json("replay")["runs"]] == ["passed", "passed", "failed"]
        bench("ingest")
    assert bench.query("SELECT name FROM models ORDER BY 1") == [("a",), ("b",), ("c",)]


def test_a_scenario_alias_may_leave_out_the_task(bench, db):
    write_runs(
        [row("quiz/geo_1", 1), row("old", 1)], [row("quiz/geography_1", 0, status="fail"), row("new", 1)]
    )
    write("bench.toml", '[aliases.scenarios]\ngeo_1 = "geography_1"\nold = "new"')
    for _ in ("on disk", "stored"):
        diff = bench.json("diff", "previous", "latest")
        assert diff["models"][0]["scenarios"] == {"broke": 1, "fixed": 0, "added": 0, "removed": 0}
        assert diff["changes"][0]["record"] == {"passed": 1, "trials": 1} and codes(diff) == {"too_few_pairs"}
        assert (
            bench.json("why", "previous", "latest", "geo_1")["scenarios"][0]["scenario"] == "quiz/geography_1"
        )
        assert bench.json("diff", "previous", "latest", "--scenario", "geo_*")["models"][0]["delta"] == -1
        bench("ingest")


@pytest.mark.parametrize(
    ("aliases", "expected"),
    [
        ('[aliases.models]\na = "b"\nb = "a"', "cycle: a -> b -> a"),
        ('[aliases.models]\na = "b"', "joins a and b into b"),
        ('[aliases.scenarios]\ns00 = "x"\ns01 = "x"', "joins s00 and s01 into x"),
        ('[aliases.models]\ngpt-4.1 = "b"', "put quotes"),
    ],
)
def test_aliases_that_cannot_hold_are_errors(bench, aliases, expected):
    write_runs(*[rows([1, 1], "a") + rows([1, 1], "b")] * 2)
    write("bench.toml", aliases)
    assert expected in bench.error("diff", "previous", "latest")
    assert expected in bench.error("trend")


def test_renamed_scenarios_pair_by_their_question(bench, db):
    write_runs(asked("abc"), asked("abc"), asked("xyc"), asked("xzc", [0, 1, 1]))
    for _ in ("on disk", "stored"):
        diff = bench.json("diff", day(2), "latest")
        assert diff["models"][0]["scenarios"] == {"broke": 1, "fixed": 0, "added": 0, "removed": 0}
        assert "a with x, b with z" in message(diff, "matched_by_input")
        assert bench.json("diff", "previous", "latest")["changes"][0]["record"] == {"passed": 3, "trials": 3}
        assert [p["added"] for p in bench.json("trend")["models"][0]["points"]] == [0] * 4
        bench("ingest")


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (asked("ab"), asked("xy", expected="no")),
        (asked("ab", input="same"), asked("xy", input="same")),
        (asked("ab", input="same"), asked("xb", input="same")),
    ],
)
def test_another_answer_or_a_repeated_question_does_not_pair(bench, base, new):
    write_runs(base, new)
    assert "matched_by_input" not in codes(bench.json("diff", "previous", "latest"))


def test_a_like_named_model_gets_the_line_to_paste(bench):
    write_runs(
        rows(GOOD, "acme-large") + rows(GOOD, "m"), rows(BAD, "acme-large-2026-12-01") + rows(GOOD, "m")
    )
    error = bench.error("diff", "previous", "latest", "--fail-on", "worse")
    assert "--allow-missing" not in error + bench("check", code=1).out
    line, table = re.search(r'put (".*") under (\S+)', error).groups()
    write("bench.toml", f"{table}\n{line}")
    bench("diff", "previous", "latest", "--fail-on", "worse", code=3)
    write_run(3, rows(GOOD, "m") + rows(GOOD, "unrelated"))
    assert "--allow-missing" in bench.error("diff", "previous", "latest", "--fail-on", "worse")


def test_the_story_is_unbroken_with_one_alias(bench, story):
    write("bench.toml", '[aliases.models]\n"scripted/acme-large" = "scripted/acme-large-2026-12-01"')
    assert [len(model["points"]) for model in bench.json("trend")["models"]] == [9, 9]
    diff = bench.json("diff", "commit:4be06a0", "commit:924f903")
    assert [model["shared"]["scenarios"] for model in diff["models"]] == [60, 60]
    assert "15 scenarios" in message(diff, "matched_by_input")


def test_renumbered_scenarios_pair_by_their_question(bench, db):
    keys, scores = [f"q{number}" for number in range(22)], [1] * 10 + [0] * 10
    inserted = [row("q0", 1, input="a new first question"), *asked(keys[1:20], scores[:19])]
    write_runs(asked(keys[:20], scores), asked(keys[:20], scores), inserted, inserted[:-1])
    for _ in ("on disk", "stored"):
        diff = bench.json("diff", day(2), day(3), "--fail-on", "broke,unusual")
        assert diff["models"][0]["scenarios"] == {"broke": 0, "fixed": 0, "added": 1, "removed": 1}
        assert diff["models"][0]["evidence"] == "unchanged" and "19 scenarios" in message(
            diff, "matched_by_input"
        )
        assert bench.json("flaky") == []
        assert bench.json("diff", day(1), day(4), "--scenario", "q10")["models"][0]["base"]["avg_score"] == 1
        bench("ingest")
