import json
import random
from pathlib import Path

import pytest
from helpers import write, write_lines

MACHINE = {"run_id": "1", "runner_cpu": "cpu", "clickhouse": "25"}


def line(letter, **fields):
    return {"commit": letter * 40, "first_refused_tic": None} | MACHINE | fields


def found(bench, *new, history=(), flags=()):
    arguments = (write_lines("new.jsonl", new), "--history", write_lines("history.jsonl", history), *flags)
    outcome = bench("regress", *arguments, "--findings", "findings.jsonl", code=None)
    findings = [json.loads(text) for text in Path("findings.jsonl").read_text().splitlines()]
    assert outcome.code == (3 if findings else 0)
    return [(each["commit"][0], each["against"][0], each["metric"]) for each in findings]


def test_the_log_and_the_findings(bench):
    a = line("a", first_refused_tic=120, stage1_analysis_s=2)
    b = line("b", first_refused_tic=90, stage1_analysis_s=3)
    write_lines("history.jsonl", [a])
    write_lines(
        "new.jsonl",
        [a, b, b | {"commit": "c" * 40}, line("d", error="the build failed"), b | {"commit": "e" * 40}],
    )
    outcome = bench("regress", "new.jsonl", "--history", "history.jsonl", "--findings", "f.jsonl", code=3)
    assert outcome.out.splitlines() == [
        "aaaaaaaaaaaa already recorded, not judged again",
        "bbbbbbbbbbbb against aaaaaaaaaaaa, cost against aaaaaaaaaaaa: 2 regression(s)",
        "  correctness: first_refused_tic 90 against 120 at aaaaaaaaaaaa",
        "  cost: stage1_analysis_s 3.000 (1.50x) against 2.000 at aaaaaaaaaaaa",
        "cccccccccccc against bbbbbbbbbbbb, cost against bbbbbbbbbbbb: no regression",
        "dddddddddddd not judged: the build failed",
        "eeeeeeeeeeee against cccccccccccc, cost not judged (the line before it has an error): no regression",
    ]
    assert outcome.err.startswith("2 regression(s)")
    assert Path("f.jsonl").read_text().splitlines()[1] == (
        f'{{"kind":"cost","commit":"{"b" * 40}","against":"{"a" * 40}","metric":"stage1_analysis_s",'
        '"before":"2.000","after":"3.000 (1.50x)"}'
    )
    body = bench("regress", "new.jsonl", "--history", "history.jsonl", "--format", "markdown", code=3).out
    assert "| bbbbbbbbbbbb | correctness | first_refused_tic | 120 | 90 | aaaaaaaaaaaa |" in body
    assert not Path("results").exists()


@pytest.mark.parametrize("field", ["first_refused_tic", "first_divergent_tic"])
@pytest.mark.parametrize(
    ("before", "after", "regresses"),
    [(None, 0, True), (9, 8, True), (9, 9, False), (9, 10, False), (9, None, False)],
)
def test_first_failure_positions(bench, field, before, after, regresses):
    old, new = (
        line(letter, compared_through=100, **{field: tic}) for letter, tic in (("a", before), ("b", after))
    )
    assert found(bench, new, history=[old, line("x", error="lost")]) == [("b", "a", field)] * regresses


@pytest.mark.parametrize(("tic", "bits", "regresses"), [(9, [2], True), (9, [1], False), (10, [2], False)])
def test_bits_matter_only_at_the_same_tic(bench, tic, bits, regresses):
    lines = (
        line("a", first_refused_tic=9, first_refused_bits=[1]),
        line("b", first_refused_tic=tic, first_refused_bits=bits),
    )
    assert found(bench, *lines) == [("b", "a", "first_refused_bits")] * regresses


def test_a_line_that_compared_nothing_says_nothing_about_divergence(bench):
    a, b = line("a", compared_through=99, first_divergent_tic=50), line("b", first_divergent_tic=1)
    assert found(bench, a, b, line("c", compared_through=99, first_divergent_tic=50)) == []
    c = line("c", compared_through=99, first_divergent_tic=40, first_divergent_field="health")
    assert found(bench, a, b, c) == [("c", "a", "first_divergent_tic")]
    assert "40 (health)" in Path("findings.jsonl").read_text()


@pytest.mark.parametrize(
    ("field", "before", "after", "regresses"),
    [
        ("stage1_analysis_s", 2, 2.5, False),
        ("stage1_analysis_s", 2, 2.501, True),
        ("stage1_analysis_s", 2, 1, False),
        ("tic_ms_p50", 0.7, 0.91, False),
        ("tic_ms_p50", 0.7, 0.911, True),
        ("tic_ms_p50", 0, 5, False),
        ("tic_ms_p50", None, 5, False),
    ],
)
def test_cost_limits(bench, field, before, after, regresses):
    assert (
        found(bench, line("a", **{field: before}), line("b", **{field: after}))
        == [("b", "a", field)] * regresses
    )


def test_cost_needs_the_line_before_on_the_same_machine(bench):
    fast, slow = line("a", tic_ms_p50=1), line("b", tic_ms_p50=2)
    assert found(bench, slow, history=[fast]) == []
    assert found(bench, fast, slow, history=[fast, line("z")]) == [("b", "a", "tic_ms_p50")]
    assert found(bench, fast, slow, flags=["--max-ratio", "tic_ms_p50=2"]) == []
    for field in MACHINE:
        assert found(bench, fast, slow | {field: "other"}) == []
        assert f"{field} differs" in bench("regress", "new.jsonl").out
        assert bool(found(bench, fast | {field: None}, slow | {field: None})) == (field == "clickhouse")
    assert "tic_ms_p50" in bench.error("regress", "new.jsonl", "--max-ratio", "typo=2", code=2)


def test_a_recorded_commit_is_the_next_parent_and_one_that_errored_is_judged(bench):
    history = [line("a", first_refused_tic=5), line("b", first_refused_tic=9), line("c", error="lost")]
    assert found(bench, line("a", first_refused_tic=5), line("c", first_refused_tic=4), history=history) == [
        ("c", "a", "first_refused_tic")
    ]


def test_another_projects_fields(bench):
    lines = [
        {"commit": "a", "host": "h", "accuracy": 0.8, "crashes": 1, "bad_step": 10, "seconds": 10},
        {"commit": "b", "host": "h", "accuracy": 0.7, "crashes": 3, "bad_step": 10, "seconds": 11},
        {"commit": "c", "host": "h", "accuracy": 0.9, "crashes": 0},
        {"commit": "d", "host": "h", "seconds": 10},
        {"commit": "e", "host": "h", "accuracy": 0.79, "crashes": 3, "bad_step": 7, "seconds": 12},
    ]
    error = bench.error("regress", write_lines("new.jsonl", lines), "--record")
    assert "no rule applies" in error and "[[regress.rules]]" in error and not Path("results").exists()
    write(
        "bench.toml",
        """
        [regress]
        machine = ["host"]
        rules = [
            {kind = "must_not_fall", field = "accuracy", margin = 0.1},
            {kind = "must_not_rise", field = "crashes", margin = 2},
            {kind = "first_failure", field = "bad_step"},
            {kind = "cost_ratio", field = "seconds", max_ratio = 1.1},
        ]
        """,
    )
    assert found(bench, *lines) == [
        ("e", "c", "accuracy"),
        ("e", "c", "crashes"),
        ("e", "d", "bad_step"),
        ("e", "d", "seconds"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n\n", "empty"),
        ('{"commit": "a"}\n\n{"commit": \n', "line 3"),
        ('{"commit": "a"}\n{"tic": 1}', "line 2"),
        ("[1]", "line 1"),
        ('{"commit": "a", "tic_ms_p50": "slow"}', "line 1: tic_ms_p50"),
        ('{"commit": "a", "error": "no build"}', "nothing was judged"),
    ],
)
def test_nothing_passes_unjudged(bench, text, expected):
    error = bench.error("regress", write("new.jsonl", text))
    assert "new.jsonl" in error and expected in error


def test_a_history_that_does_not_exist(bench):
    assert "gone.jsonl" in bench.error(
        "regress", write_lines("new.jsonl", [line("a")]), "--history", "gone.jsonl"
    )


def test_the_store_judges_as_a_file_does(bench, db):
    rng, history = random.Random(3), []
    for _ in range(12):
        new = [
            line(
                rng.choice("abcdefghijklmnop"),
                first_refused_tic=rng.choice([None, 5, 9]),
                error=rng.choice([None] * 4 + ["x"]),
            )
            for _ in range(2)
        ]
        new.insert(rng.choice([0, 2]), rng.choice(history or new))
        from_file = bench(
            "regress", write_lines("new.jsonl", new), "--history", write_lines("h.jsonl", history), code=None
        )
        assert bench("regress", "new.jsonl", "--record", "--suite", "doom", code=None)[:2] == from_file[:2]
        history += new
    assert bench.query("SELECT count(*), min(suite) FROM measurements") == [
        (len(set(map(json.dumps, history))), "doom")
    ]
    assert "no earlier line" in bench("regress", write_lines("new.jsonl", [line("z")])).out


def test_a_cost_rule_must_say_what_a_machine_is(bench):
    rule = '[[regress.rules]]\nkind = "cost_ratio"\nfield = "secs"\nmax_ratio = 2'
    lines = [{"commit": "a", "secs": 1}, {"commit": "b", "secs": 100}]
    write("bench.toml", rule)
    assert "machine" in bench.error("regress", write_lines("new.jsonl", lines))
    write("bench.toml", f"[regress]\nmachine = []\n{rule}")
    assert found(bench, *lines) == [("b", "a", "secs")]
