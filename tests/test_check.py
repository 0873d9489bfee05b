import csv
import io
from xml.etree import ElementTree

import pytest
from helpers import blocking, codes, day, row, rows, write, write_run, write_runs

from bench_history import History

GOOD, BAD = rows([0.9] * 20), rows([0.6] * 20)


def rules(*bodies, head="", check=""):
    """These alone, without the default rule."""
    write(
        "bench.toml",
        f"{head}\n[check]\ndefault_rule = false\n{check}"
        + "".join(f"\n[[check.rules]]\n{body}" for body in bodies),
    )


def verdicts(report):
    return [(each["model"], each["outcome"], each["code"]) for each in report["checks"]]


def test_without_settings_an_unusual_run_fails(bench, db):
    write_runs(GOOD, GOOD)
    assert bench.json("check")["outcome"] == "passed"
    write_run(3, BAD)
    for _ in ("on disk", "stored"):
        report = bench.json("check", code=3)
        assert (report["base"]["run"], report["new"]["run"]) == (day(2), day(3))
        assert verdicts(report) == [("m", "failed", "unusual")]
        assert "0.9 to 0.6" in report["checks"][0]["message"]
        assert History().check() == report
        bench("ingest")
    assert bench.json("check", "previous", "--base", "latest")["outcome"] == "passed"


def test_rules_add_to_the_default_and_the_diffs_gate_plays_no_part(bench):
    write_runs(GOOD, BAD)
    write("bench.toml", "[[check.rules]]\nmin = 0.5")
    assert verdicts(bench.json("check", code=3)) == [("m", "failed", "unusual"), ("m", "passed", "min")]
    rules("min = 0.5", head='[diff]\nfail_on = ["regressed"]')
    assert verdicts(bench.json("check")) == [("m", "passed", "min")]


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("min = 0.6", 0),
        ("min = 0.6001", 3),
        ("max = 0.6", 0),
        ("max = 0.59", 3),
        ("max_fall = 0.3", 0),
        ("max_fall = 0.29", 3),
        ('max_fall = "34%"', 0),
        ('max_fall = "33%"', 3),
        ("max_rise = 0", 0),
        ('fail_on = ["errors"]', 0),
        ('fail_on = "worse"', 3),
    ],
)
def test_a_value_on_its_limit_passes(bench, rule, code):
    write_runs(GOOD, BAD)
    rules(rule)
    bench("check", code=code)


def test_a_change_is_measured_on_shared_scenarios_and_from_zero(bench, db):
    dear = row("added", 1, cost=100)
    write_runs(rows([1] * 5, cost=0), rows([1] * 5, cost=1), [*rows([1] * 5, cost=1.2), dear])
    rules('metric = "cost"\nmax_rise = "20%"')
    assert "$1 to $1.2 (+20.0%) on 5 shared scenarios" in bench("check", "--base", day(2)).out
    assert "from 0 is nothing" in bench("check", "previous", code=3).out
    assert bench.json("check", day(1), "--base", day(2))["outcome"] == "passed"


def test_model_category_and_scenario_narrow_a_rule(bench, db):
    def run(score):
        return [
            row(
                f"{category}_{n}",
                score if (model, category) == ("small", "refund") else 1,
                model,
                category=category,
            )
            | {"status": "fail" if (model, category, score) == ("small", "refund", 0) else "pass"}
            for model in ("large", "small")
            for category in ("refund", "geo")
            for n in range(3)
        ]

    write_runs(run(1), run(0))
    for scope in ('scenario = "refund_*"', 'category = "ref*"'):
        for rule in ("must_pass = true", "min = 0.4", "max_fall = 0.7", 'fail_on = "broke"'):
            rules(f"{scope}\n{rule}")
            assert [each[:2] for each in verdicts(bench.json("check", code=3))] == [
                ("large", "passed"),
                ("small", "failed"),
            ]
    rules('model = "l*"\nmust_pass = true', 'category = "geo"\nmust_pass = true')
    assert len(bench.json("check")["checks"]) == 3
    narrowed = bench.json("diff", "previous", "latest", "--category", "refund", "--scenario", "*_1")
    assert [(m["delta"], m["shared"]["scenarios"]) for m in narrowed["models"]] == [(0, 1), (-1, 1)]
    assert "no scenario matches 'refnud*'" in bench.error(
        "diff", "previous", "latest", "--scenario", "refnud*"
    )


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ('scenario = "nope*"\nmust_pass = true', "no_match"),
        ('scenario = ["s0*", "nope"]\nmin = 0.1', "no_match"),
        ('category = "nope"\nmin = 0.1', "no_match"),
        ('model = "nope"\nmin = 0.1', "no_match"),
        ('metric = "nope"\nmax = 1', "no_match"),
        ('metric = "cost"\nmax = 1', "no_match"),
        ('metric = "cost"\nmax_rise = "20%"', "no_match"),
        ("min = 0", "cannot_fire"),
        ("max = 80", "cannot_fire"),
        ("max_fall = 5", "cannot_fire"),
        ('max_fall = "100%"', "cannot_fire"),
    ],
)
def test_a_rule_that_matches_nothing_or_cannot_fire_exits_1(bench, rule, code):
    write_runs(GOOD, GOOD)
    rules(rule)
    assert {each[1:] for each in verdicts(bench.json("check", code=1))} == {("undecided", code)}


def test_no_rule_passes_on_what_the_run_left_out(bench):
    write_runs(GOOD + rows([0.9] * 20, "other"), GOOD[:10] + rows([None] * 20)[10:])
    for rule in ("min = 0.8", "must_pass = true", "max_fall = 0.1"):
        rules(rule)
        assert {each[:2] for each in verdicts(bench.json("check", code=1))} == {
            ("m", "undecided"),
            ("other", "undecided"),
        }
        bench("check", "--allow-missing", "--allow", "unscored_rows")
    bench("check", write_run(3, GOOD, status="interrupted"), "--allow-missing", code=1)


def test_must_pass_needs_verdicts(bench):
    write("graded.csv", "model,scenario,score\nm,a,0.4\nm,b,0.9\n")
    rules("must_pass = true")
    assert verdicts(bench.json("check", "graded.csv", code=1)) == [("m", "undecided", "no_verdicts")]
    rules("must_pass = true", head="pass_threshold = 0.5")
    assert "1 of 2 scenarios failed: a" in bench("check", "graded.csv", code=3).out


def test_without_a_baseline_the_other_rules_are_judged_and_the_summary_is_written(bench, project):
    write_runs(BAD)
    rules('fail_on = "unusual"', "min = 0.5")
    bench("check", "--output", "summary.md", code=1)
    assert "--if-no-baseline pass" in (project / "summary.md").read_text()
    report = bench.json("check", "--if-no-baseline", "pass")
    assert report["base"] is None
    assert verdicts(report) == [(None, "passed", "no_baseline"), ("m", "passed", "min")]
    rules('fail_on = "unusual"', "min = 0.7", check='if_no_baseline = "pass"')
    bench("check", code=3)


@pytest.mark.parametrize("rule", ['name = "empty"', 'max_rise = "a lot"', "max_fall = -1", "mni = 0.5"])
def test_a_malformed_rule_is_an_error(bench, rule):
    write_runs(GOOD, GOOD)
    rules(rule)
    assert "check.rules[0]" in bench.error("check")


def test_every_format_has_every_check(bench):
    write_runs(GOOD, BAD)
    rules('name = "floor | @team"\nmin = 0.8', "max = 0.7")
    table = list(csv.DictReader(io.StringIO(bench("check", "--format", "csv", code=3).out)))
    assert [each["outcome"] for each in table] == ["failed", "passed"]
    junit = ElementTree.fromstring(bench("check", "--format", "junit", code=3).out)
    assert (junit.get("tests"), junit.get("failures")) == ("2", "1")
    markdown = bench("check", "--format", "markdown", code=3).out
    assert markdown.startswith("**Check failed: 1 of 2") and "floor | @team" not in markdown


def test_min_delta_takes_a_percentage_of_the_base(bench):
    write_runs(rows([200] * 10), rows([190] * 10))
    bench("diff", "previous", "latest", "--fail-on", "regressed,worse", "--min-delta", "5%")
    bench("diff", "previous", "latest", "--fail-on", "regressed", "--min-delta", "4.9%", code=3)
    bench("diff", "previous", "latest", "--min-delta", "five%", code=2)


def test_no_line_is_a_workflow_command(bench):
    names = {"model": "::error::m", "hard_fail_reasons": ["a\n::add-mask::b ##[group]"]}
    write_runs(rows([1] * 8, **names), rows([0] * 8, **names))
    for command in (
        ["check"],
        ["diff", "previous", "latest"],
        ["why", "previous", "latest"],
        ["show", "latest"],
    ):
        _, out, err = bench(*command, code=None)
        assert "error::m" in out and "##[" not in out + err
        assert not any(line.lstrip().startswith("::") for line in (out + err).splitlines())


def test_replay_follows_the_rules(bench):
    write_runs(GOOD, GOOD, BAD, BAD)
    rules("max_fall = 0.1")
    assert [run["outcome"] for run in bench.json("replay")["runs"]] == ["passed", "failed", "failed"]


def test_on_the_story_a_cost_rule_fails_from_one_commit_on(bench, story):
    rules('metric = "cost"\nmax_rise = "20%"')
    reports = {commit: bench.json("check", f"commit:{commit}", code=None) for commit in story}
    assert [each["outcome"] == "failed" for each in reports.values()] == [False] * 2 + [True] * 7
    regressions = reports[story[-1]]["suites"][0]["regressions"]
    assert {drop["commit"] for each in regressions for drop in each["drops"]} == {"8bd9a50"}
    assert all("baseline_behind" not in codes(each) for each in reports.values())


def test_a_floor_does_not_pass_on_a_fraction_of_the_bases_scenarios(bench):
    write_runs(GOOD, GOOD[:1])
    rules("min = 0.8")
    assert blocking(bench.json("check", code=1)) == {"scenario_set_changed"}


def test_a_min_delta_beyond_the_scale_does_not_open_the_gate(bench):
    write_runs(GOOD, BAD)
    assert "5%" in bench.error("diff", "previous", "latest", "--fail-on", "worse", "--min-delta", "5")
    for setting, code in (("5", 1), ('"5%"', 3), ('"50%"', 0)):
        write("bench.toml", f"[diff]\nmin_delta = {setting}")
        bench("check", code=code)
