import os
import re
import shlex

import pytest
from helpers import blocking, codes, day, row, write, write_run

ALL, SMOKE = range(40), range(10)


def results(scenarios=ALL, failing=(), model="m"):
    return [
        row(f"s{n:02}", int(n not in failing), model, status="fail" if n in failing else "pass")
        for n in scenarios
    ]


@pytest.fixture
def store(bench):
    def store(number, content, *flags):
        bench("ingest", write_run(number, content, "out"), *flags)
        return day(number)

    return store


def verdicts(report):
    return {each["model"]: each["verdict"] for each in report["diff"]["models"]}


def test_a_subset_is_judged_on_what_each_model_has(bench, db, store):
    store(1, results(failing=range(20, 40)) + results(model="n") + results(model="gone"))
    content = results([*SMOKE, 50], failing=range(8)) + results(range(15, 25), model="n")
    path = write_run(2, content, "out")
    report = bench.json("check", path, "--subset", code=3)
    assert report["new"]["subset"] and verdicts(report) == {"m": "worse", "n": "unchanged"}
    m, n = report["diff"]["models"]
    assert (m["base"]["avg_score"], m["new"]["avg_score"], m["base"]["scenarios"]) == (1, 0.2, 10)
    assert m["scenarios"] == {"broke": 8, "fixed": 0, "added": 1, "removed": 0}
    assert n["base"]["scenarios"] == 10
    bench("ingest", path, "--subset")
    assert bench.json("check", code=3)["diff"]["models"] == [m, n]
    assert bench.json("diff", "previous", "latest")["models"][0]["delta"] == pytest.approx(-0.8)
    compared = bench.json("compare", "previous", "latest")["comparisons"][0]["models"][0]
    assert (compared["base_score"], compared["new_score"]) == (1, 0.2)
    assert [each["subset"] for each in bench.json("runs")] == [True, False]
    assert "subset" in bench("runs").out and "subset" in bench("show", "latest").out
    assert not bench.json("diff", "previous", "latest", "--model", "gone", "--fail-on", "worse", code=1)[
        "models"
    ]


def test_a_subset_passes_only_with_the_flag_and_on_what_it_shares(bench, store):
    store(1, results())
    smoke = write_run(2, results(SMOKE), "out")
    bench("check", smoke, code=1)
    assert not bench.json("check", smoke, "--subset")["warnings"]
    for number, content in enumerate((results(range(50, 60)), results(SMOKE, model="other")), 3):
        report = bench.json("check", write_run(number, content, "out"), "--subset", code=1)
        assert report["outcome"] == "undecided"


def test_a_subset_answers_for_its_own_errors(bench, store):
    def errors(scenarios):
        return [row(f"s{n:02}", None, status="error") for n in scenarios]

    store(1, results(range(30)) + errors(range(30, 40)))
    store(2, results(range(4)) + errors(range(4, 10)), "--subset")
    for condition in ("errors", "regressed", "unusual"):
        bench("diff", "previous", "latest", "--fail-on", condition, code=3)


def test_a_subset_is_no_base_and_no_point_of_a_history(bench, store):
    for number in (1, 2):
        store(number, results(), "--branch", "main", "--commit", f"abcdef{number}")
    smoke = store(3, results(SMOKE, failing=[0]), "--subset", "--branch", "main", "--commit", "abcdef2")
    new = write_run(4, results(failing=range(20, 40)), "out")
    for base in ("previous", "latest~1", "branch:main", "commit:abcdef2"):
        assert bench.json("diff", base, new)["base"]["run"] == day(2), base
    assert [each["run"] for each in bench.json("rank", "latest", "--last", "5")["runs"]] == [day(2)]
    one_more = write_run(6, results(range(11)), "out")
    assert blocking(bench.json("diff", smoke, one_more, "--fail-on", "worse", code=1)) == {"subset_base"}
    bench("diff", smoke, write_run(5, results(SMOKE), "out"), "--fail-on", "worse")

    bench("ingest", new, "--branch", "main", "--commit", "abcdef4")
    report = bench.json("check", code=3)
    assert report["diff"]["models"][0]["baseline"]["used"] == [day(1), day(2)]
    assert bench.json("diff", "previous", "latest")["models"][0]["baseline"]["used"] == [day(1), day(2)]
    assert [each["run"] for each in bench.json("trend")["models"][0]["points"]] == [day(1), day(2), day(4)]
    assert [each["run"] for each in bench.json("replay")["runs"]] == [day(2), day(4)]
    assert bench.json("flaky") == []


def test_a_subset_neither_opens_nor_closes_nor_hides_a_regression(bench, store):
    store(1, results())
    store(2, results(SMOKE, failing=SMOKE), "--subset")
    bench("check", code=3)
    assert "subset" in bench.error("accept", "--reason", "Meant") and not os.path.exists("bench.toml")
    assert not any(each["regressions"] for each in bench.json("runs"))
    broken = range(9, 30)
    store(3, results(failing=broken))
    # One of its ten scenarios is in the regression, which by itself is within noise.
    store(4, results(SMOKE, failing=broken), "--subset")
    assert bench.json("check", code=3)["suites"][0]["regressions"][0]["runs"] == [day(3)]
    store(5, results(SMOKE), "--subset")
    assert codes(bench.json("check")) == {"already_open"}
    store(6, results(failing=broken))
    assert bench.json("check", code=3)["suites"][0]["regressions"][0]["runs"] == [day(3), day(6)]
    bench("accept", "--reason", "Meant")
    store(7, results(SMOKE, failing=broken), "--subset")
    bench("check")


def test_a_subset_repeats_an_open_fall_of_scores_without_failures(bench, store):
    def scored(scenarios, fall):
        return [row(f"s{n:02}", 0.9 - fall * (n >= 8)) for n in scenarios]

    store(1, scored(ALL, 0))
    store(2, scored(ALL, 0.3))
    bench("check", store(3, scored(SMOKE, 0.3), "--subset"), code=3)
    bench("check", store(4, scored(SMOKE, 0.01), "--subset"))


def test_in_git_a_subset_hides_no_full_run_and_stands_for_no_merge_base(bench, git, store):
    def commit():
        git("commit", "--allow-empty", "-m", "A change")

    write(".gitignore", "*")
    commit()
    bench("check", store(1, results(SMOKE), "--git", "--subset"), code=1)
    commit()
    bench("check", store(2, results(), "--git"))
    commit()
    full = store(3, results(failing=range(20, 40)), "--git")
    smoke = store(4, results(SMOKE), "--git", "--subset")
    for arguments in ([], ["--subset"], ["commit:HEAD"], ["--base", day(2)]):
        assert bench.json("check", *arguments, code=3)["new"]["run"] == full, arguments
    bench("check", smoke)
    commit()
    store(5, results(SMOKE), "--git", "--subset")
    git("switch", "-c", "topic")
    commit()
    store(6, results(SMOKE, failing=SMOKE), "--git", "--subset")
    assert bench.json("check", code=3)["base"]["run"] == full
    assert bench.json("diff", "merge-base:main", "latest")["base"]["run"] == full


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ('scenario = "s3*"\nmust_pass = true', 0),
        ('scenario = ["s00", "s3*"]\nmust_pass = true', 0),
        ('scenario = "s3*"\nmax_fall = 0.1', 0),
        ('model = "n"\nmin = 0.5', 0),
        ('metric = "tone"\nmax_fall = 0.1', 0),
        ('scenario = "s0*"\nmust_pass = true', 3),
        ("max_fall = 0.05", 3),
        ('metric = "cost"\nmax_rise = 1', 1),
        ('model = "misspelt"\nmin = 0.5', 1),
        ('scenario = "misspelt"\nmin = 0.5', 1),
        ('scenario = "s3*"\nmin = 0.5\n[check]\ndefault_rule = false', 1),
    ],
)
def test_a_rule_about_what_a_subset_lacks_is_skipped(bench, store, rule, code):
    content = [each | {"cost": 1} for each in results() + results(model="n")]
    store(1, [each | {"dimensions": {"tone": 1}} if each["scenario_id"] > "s2" else each for each in content])
    store(2, results(SMOKE, failing=[9]), "--subset")
    write("bench.toml", f"[[check.rules]]\n{rule}")
    assert bench.json("check", code=code)["checks"]


def test_a_stored_run_that_is_marked_later_leaves_the_cached_line(bench, store):
    for number in range(1, 15):
        store(number, results())
    assert day(13) == bench.json("check")["base"]["run"]
    store(13, results(), "--subset")
    assert day(12) == bench.json("check")["base"]["run"]


def test_prune_does_not_count_a_subset(bench, store):
    for number in range(1, 7):
        store(number, *([results(SMOKE), "--subset"] if number in (2, 5, 6) else [results()]))
    bench("prune", "--keep-last", "2", "--yes")
    assert bench.names() == [day(6), day(5), day(4), day(3)]


def test_a_subset_starts_no_history(bench, store):
    for number in (1, 2):
        store(number, results(SMOKE, failing=SMOKE), "--subset")
        assert blocking(bench.json("check", "--if-no-baseline", "pass", code=1)) == {"no_baseline"}
    store(3, results())
    bench("check", "--if-no-baseline", "pass", "--subset", code=1)
    bench("check", "--if-no-baseline", "pass")


def test_a_floor_is_on_a_subsets_own_average_and_checking_marks_no_run(bench, store):
    for number in (1, 2):
        store(number, results(failing=range(5)))
    write("bench.toml", "[[check.rules]]\nmin = 0.8")
    bench("check", "--subset")
    assert [each["subset"] for each in bench.json("runs")] == [False, False]
    store(3, results(SMOKE, failing=range(5)), "--subset")
    assert [each["outcome"] for each in bench.json("check", code=3)["checks"]] == ["passed", "failed"]


def test_accept_behind_a_passing_subset_names_the_command_that_works(bench, store):
    store(1, results())
    store(2, results(failing=range(20, 40)))
    store(3, results(SMOKE), "--subset")
    (command,) = re.findall("`bench (.*?)`", bench.error("accept", "--reason", "Meant"))
    assert not os.path.exists("bench.toml")
    assert [each["after"] for each in bench.json(*shlex.split(command))["accepted"]] == [0.5]
    assert not codes(bench.json("check"))
    assert bench.json("accept", "--reason", "Meant")["accepted"] == []


@pytest.mark.parametrize(
    ("later", "flags", "code"),
    [
        (results([20]), ["--subset"], 3),
        (results(range(9)), ["--subset"], 3),
        (results(SMOKE, model="n"), ["--subset"], 3),
        ([*results(range(9)), row("s09", None, status="skipped")], ["--subset"], 3),
        (results(SMOKE), ["--subset"], 0),
        (results() + results(model="n"), [], 0),
    ],
)
def test_a_subset_is_judged_until_a_later_run_covers_it(bench, store, later, flags, code):
    store(1, results() + results(model="n"), "--commit", "abcdef1")
    store(2, results(SMOKE, failing=SMOKE), "--subset", "--commit", "abcdef2")
    store(3, later, *flags, "--commit", "abcdef2")
    for arguments in ([], ["latest"], ["--base", day(1)]):
        bench("check", *arguments, code=code)
