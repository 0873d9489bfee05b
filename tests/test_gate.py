import math

import pytest
from harnesses import inspect_json, inspect_sample
from helpers import blocking, codes, day, message, row, rows, write, write_run, write_runs

GATE = ("diff", "previous", "latest", "--fail-on")
STEADY = rows([0.8] * 10)


@pytest.mark.parametrize(
    ("new", "failing"),
    [
        (STEADY, []),
        (rows([0.79] + [0.8] * 9), ["regressed"]),
        (rows([0.7] * 10), ["regressed", "worse"]),
        (rows([0] + [0.8] * 9), ["regressed", "broke"]),
        ([row("s00", 0.8, status="error"), *STEADY[1:]], ["regressed", "broke", "errors"]),
    ],
)
def test_each_condition(bench, new, failing):
    write_runs(STEADY, new)
    bench("diff", "previous", "latest")
    for condition in ("regressed", "worse", "broke", "errors"):
        bench(*GATE, condition, "--limit", "1", code=3 if condition in failing else 0)


@pytest.mark.parametrize(
    ("new", "doubt", "with_allow_missing"),
    [
        (rows([0.8] * 10, "other"), "no_shared_scenarios", 1),
        ([row("elsewhere", 0.9)], "no_shared_scenarios", 1),
        (rows([None] * 10), "no_shared_scenarios", 1),
        (rows([0.8] * 7), "scenario_set_changed", 0),
        (rows([0.8] * 7 + [None] * 3), "unscored_rows", 1),
    ],
)
def test_too_little_to_judge(bench, new, doubt, with_allow_missing):
    arguments = ("diff", *write_runs(STEADY, new), "--fail-on", "regressed")
    assert doubt in blocking(bench.json(*arguments, code=1))
    bench(*arguments, "--allow-missing", code=with_allow_missing)


def test_a_missing_model_blocks_unless_another_is_asked_for(bench):
    write_runs(STEADY + rows([0.5], "gone"), rows([0.8] * 8))
    assert blocking(bench.json(*GATE, "worse", code=1)) == {"models_changed"}
    bench(*GATE, "worse", "--model", "m")


def test_a_regression_outranks_too_little(bench):
    write_runs(STEADY + rows([0.5], "gone"), rows([0.1] * 10))
    assert bench.json(*GATE, "worse", code=3)["gate"]["outcome"] == "failed"


def test_one_run_on_both_sides(bench):
    (folder,) = write_runs(STEADY + rows([0.8] * 10, "twin"))
    for _ in ("on disk", "stored"):
        assert "same run" in bench.error("diff", folder, "latest", "--fail-on", "worse")
        bench("diff", folder, "latest", "--fail-on", "worse", "--base-model", "m", "--new-model", "twin")
        bench("ingest")


def test_different_measures_are_not_judged(bench):
    write_runs(*[rows([0.8] * 10, dimensions={"tone": 0.1})] * 2)
    bench("ingest", f"results/{day(2)}", "--score", "tone")
    report = bench.json(*GATE, "regressed", code=1)
    assert "score_changed" in codes(report) and not report["regressed"]


@pytest.mark.parametrize(("score", "advice"), [("overall_score", "--lower-is-better"), ("tone", "--metric")])
def test_a_direction_is_advised_only_where_it_is_the_whole_difference(bench, score, advice):
    write_runs(*[rows([0.8] * 10, dimensions={"tone": 0.1})] * 2)
    bench("ingest", f"results/{day(2)}", "--score", score, "--lower-is-better")
    assert f"try {advice}" in message(bench.json("diff", "previous", "latest"), "score_changed")


def test_an_incomplete_new_run(bench):
    arguments = ("diff", write_run(1, STEADY), write_run(2, STEADY, status="running"), "--fail-on", "worse")
    assert "incomplete_run" in codes(bench.json(*arguments, code=1))


@pytest.mark.parametrize("newest", ["[{", rows([None]), None])
def test_an_alias_that_passed_over_a_newer_run(bench, project, newest):
    write_runs(STEADY, STEADY)
    (project / "results" / day(3)).mkdir()
    if newest:
        write_run(3, newest)
    assert day(3) in bench.error(*GATE, "worse", "--allow-missing")
    write_run(4, STEADY)
    assert "run_skipped" in codes(bench.json(*GATE, "worse"))


def test_a_changed_source(bench):
    _, new = write_runs(STEADY, STEADY)
    bench("ingest")
    write_run(2, STEADY)
    bench(*GATE, "worse")
    write_run(2, rows([0.9] * 10))
    report = bench.json(*GATE, "worse", code=1)
    assert codes(report) == {"source_changed"} and report["models"][0]["delta"] == 0
    assert bench.json("diff", day(2), new, "--fail-on", "worse")["models"][0]["evidence"] == "better"


def test_a_gate_that_could_not_have_fired(bench):
    write_runs(rows([0.8] * 5), rows([0.1] * 5))
    assert blocking(bench.json(*GATE, "worse", code=1)) == {"too_few_pairs"}
    write_run(2, rows([0.8] * 5))
    bench(*GATE, "worse")
    # Six pairs would do for one model, and do not after the correction for two.
    write_runs(rows([0.8] * 6) + rows([0.8] * 6, "b"), rows([0.1] * 6) + rows([0.8] * 6, "b"))
    bench(*GATE, "worse", code=1)
    bench(*GATE, "worse", "--model", "m", code=3)
    write_runs(rows([0.8] * 10, status=None), rows([0.1] * 10, status=None))
    assert "pass_threshold" in bench.error(*GATE, "broke")


def test_settings_in_bench_toml_from_a_subfolder(bench, project, monkeypatch):
    write_runs(STEADY, rows([0.7] * 10))
    write("bench.toml", '\ufeffdb = "kept/h.db"\r\nsuite = "nightly"\r\n[diff]\r\nfail_on = ["worse"]')
    monkeypatch.chdir(project / "results")
    bench("diff", "previous", "latest", code=3)
    bench(*GATE, "broke")
    bench(*GATE, "none")
    bench("ingest")
    assert (project / "kept/h.db").exists() and bench.json("runs")[0]["suite"] == "nightly"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[diff]\nfail_no = []", "did you mean `fail_on`"),
        ('[diff]\nfail_on = ["wrose"]', "wrose"),
        ("[diff]\nalpha = 5", "alpha"),
        ("db = ", "line 1"),
    ],
)
def test_a_mistake_in_bench_toml_is_an_error(bench, text, expected):
    write("bench.toml", f"{text}\n")
    assert expected in bench.error("runs")


@pytest.mark.parametrize(
    "flags",
    [
        ["--fail-on", "wrose"],
        ["--fail-on", ""],
        ["--alpha", "nan"],
        ["--min-delta", "-1"],
        ["--base-model", "a"],
        ["--format", "yaml"],
    ],
)
def test_wrong_usage(bench, flags):
    assert flags[0] in bench.error("diff", "a", "b", *flags, code=2)


def test_a_partial_score_does_not_turn_wrong_answers_into_passes(bench):
    write_runs(rows([0] + [1] * 19, status=None), rows([0, 0, 0, 0.5] + [1] * 16, status=None))
    report = bench.json(*GATE, "worse,broke", code=1)
    assert "verdicts_changed" in codes(report) and report["models"][0]["scenarios"]["fixed"] == 0
    assert not bench.json("diff", "latest", "previous")["regressed"]
    write("bench.toml", "pass_threshold = 0.5")
    bench(*GATE, "broke", code=3)


def test_shared_does_not_hide_errors_without_a_score(bench):
    write_runs(STEADY, [row("s00", None, status=None, error="HTTP 500"), *STEADY[1:]])
    assert {"errors_changed", "unscored_rows"} <= codes(bench.json(*GATE, "errors", "--shared", code=3))


def test_adding_broke_does_not_excuse_too_few_pairs(bench):
    write_runs(rows([0.9] * 4), rows([0.1] * 4))
    assert "too few" in bench.error(*GATE, "worse,broke")


@pytest.mark.parametrize("status", ["FAILED", "in progress"])
def test_the_manifest_counts_whatever_the_first_row_is(bench, status):
    new = write_run(2, [{"model": "m", "scenario_id": "x", "status": "skipped"}, *STEADY], status=status)
    assert "incomplete" in bench.error("diff", write_run(1, STEADY), new, "--fail-on", "worse")


def test_a_branch_whose_newest_run_is_incomplete(bench):
    for number, branch, status in ((1, "main", "completed"), (2, "pr", "completed"), (3, "pr", "cancelled")):
        write_run(number, STEADY, git_branch=branch, status=status)
    bench("ingest")
    assert day(3) in bench.error("diff", "branch:main", "branch:pr", "--fail-on", "worse")
    assert codes(bench.json("diff", "branch:pr", "branch:main", "--fail-on", "worse")) == {"run_skipped"}


def test_a_newer_run_folder_in_no_known_format(bench):
    write_runs(STEADY, STEADY)
    write(f"results/{day(3)}/results.csv", "who,what,mark\nm,a,0\n")
    assert day(3) in bench.error(*GATE, "worse")
    write(f"results/{day(3)}/results.csv", "llm,case,score\nm,a,0\n")
    assert "no_shared_scenarios" in blocking(bench.json(*GATE, "worse", code=1))


def test_a_misspelt_metric_in_bench_toml_is_pointed_out(bench):
    write("bench.toml", "[metrics.latncy]\nlower_is_better = true")
    write_runs(*[rows([0.5], dimensions={"latency": 1})] * 2)
    assert "setting_unused" in codes(bench.json("diff", "previous", "latest", "--metric", "latency"))


@pytest.mark.parametrize("status", ["error", None, "fail"])
def test_lost_scores_that_are_failures_fail(bench, status):
    write_runs(rows([0.8] * 40), rows([None] * 8, status=status) + rows([0.8] * 40)[8:])
    bench(*GATE, "worse", code=3)


@pytest.mark.parametrize(("score", "flags"), [(1, []), (0.8, []), (200, ["--lower-is-better"])])
def test_lost_scores_that_could_hide_a_drop(bench, db, score, flags):
    def losing(count):
        return rows([None] * count) + rows([score] * 40)[count:]

    write_runs(losing(0), losing(8))
    for _ in ("on disk", "stored"):
        assert blocking(bench.json(*GATE, "worse", *flags, "--allow-missing", code=1)) == {"unscored_rows"}
        bench(*GATE, "worse", *flags, "--allow", "unscored_rows")
        bench("ingest")
    # Five one-sided changes give p = 0.0625, and scores that were lost before are not new.
    for number, (before, after) in enumerate([(0, 5), (8, 8)], 2):
        pair = write_run(2 * number, losing(before)), write_run(2 * number + 1, losing(after))
        bench("diff", *pair, "--fail-on", "worse", "--baseline-runs", "1", *flags)


def test_lost_and_missing_trials_count_by_their_share(bench):
    write_runs(rows([1] * 10) * 3, rows([1] * 10) + rows([None] * 10) * 2)
    assert blocking(bench.json(*GATE, "worse", code=1)) == {"unscored_rows"}
    write_run(2, rows([1] * 10) + rows([1]) * 2)
    assert blocking(bench.json(*GATE, "worse", code=1)) == {"scenario_set_changed"}
    write_run(2, rows([1] * 10))
    bench(*GATE, "worse")


def test_a_row_with_nothing_in_it_is_an_error_and_cannot_be_fixed(bench):
    files = [write(f"{n}.csv", f"model,scenario,score\nm,a,1\nm,b,{n}\n") for n in ("0", "nan")]
    (model,) = bench.json("diff", *files, "--fail-on", "errors", code=3)["models"]
    assert (model["new"]["pass"], model["new"]["error"], model["new"]["unscored"]) == (1, 1, 1)
    assert model["scenarios"]["fixed"] == 0


def test_only_the_bases_own_line_teaches_flakiness(bench, db):
    for number, branch in enumerate(["main", "pr", "main", "pr"], 1):
        write_run(number, rows([float(branch == "main"), 1]), git_branch=branch)
    for _ in ("on disk", "stored"):
        bench(*GATE, "broke", "--ignore-flaky", code=3)
        assert bench.json("flaky") == []
        assert codes(bench.json("trend")) == {"other_branches"}
        bench("ingest")


@pytest.mark.parametrize(("flips_before_branching", "code"), [(True, 0), (False, 3)])
def test_a_line_takes_in_the_default_branch_up_to_the_merge_base(bench, git, flips_before_branching, code):
    numbers = iter(range(1, 10))

    def run(branch, *scores):
        for score in scores:
            git("commit", "--allow-empty", "-m", day(number := next(numbers)))
            write_run(
                number, rows([score, 1]), git_branch=branch, git_sha=git("rev-parse", "--short", "HEAD")
            )

    run("main", 1, float(not flips_before_branching), 1)
    git("branch", "pr")
    run("main", 0, 1)
    git("checkout", "pr")
    run("pr", 1, 0)
    bench(*GATE, "broke", "--ignore-flaky", code=code)


def test_samples_that_a_scorer_declined_are_neither_fixed_nor_ignored(bench):
    base = inspect_json("a.json", [inspect_sample(n, "C" if n else "I") for n in range(40)])
    samples = [inspect_sample(n, "C" if n > 7 else math.nan) for n in range(39)]
    new = inspect_json("b.json", [*samples, inspect_sample(39, "C", scores={})], run_id="RUN2")
    (model,) = bench.json("diff", base, new, "--fail-on", "worse", code=1)["models"]
    assert (model["scenarios"]["fixed"], model["new"]["error"], model["verdict"]) == (0, 1, "undecided")


def test_full_marks_do_not_make_a_graded_run_another_kind(bench):
    graded, full = (write(f"{last}.csv", f"id,score\na,1\nb,{last}\n") for last in (0.5, 1))
    bench("diff", graded, full, "--fail-on", "worse")
    assert blocking(bench.json("diff", full, graded, "--fail-on", "broke", code=1)) >= {"verdicts_changed"}
