"""Which run is the base, in a real repository."""

import itertools
import subprocess

import pytest
from helpers import blocking, codes, day, message, rows, write, write_run, write_runs

GOOD, BAD = rows([1] * 20), rows([0] * 10 + [1] * 10)


@pytest.fixture
def commit(git):
    def make(subject):
        git("commit", "--allow-empty", "-m", subject)
        return git("rev-parse", "HEAD")

    return make


@pytest.fixture
def measure(bench):
    """Stores a run of the checkout, a day after the last."""
    days = itertools.count(1)

    def store(content, *flags):
        folder = write_run(next(days), content, "out")
        bench("ingest", folder, *(flags or ["--git"]))
        return folder.name

    return store


def test_a_branch_is_judged_against_its_merge_base_and_main_against_the_run_before(
    bench, db, git, commit, measure
):
    commit("first")
    first = measure(GOOD)
    git("branch", "topic")
    commit("main breaks")
    broken = measure(BAD)
    git("checkout", "topic")
    for subject in ("one", "two"):
        commit(subject)
        measure(GOOD)
        report = bench.json("check")
        assert (report["base"]["run"], codes(report)) == (first, set())
    assert bench.json("check", broken, code=3)["base"]["run"] == first
    assert bench.json("check", write_run("unstored", BAD, "."), code=3)["base"]["run"] == first


def test_a_merge_base_without_a_run_is_said_in_every_format(bench, git, commit, measure):
    commit("first")
    measure(GOOD)
    culprit = commit("Drop the policy")
    git("checkout", "-b", "topic")
    commit("nothing")
    measure(BAD)
    for command in (["check"], ["diff", "merge-base:main", "latest"]):
        for format in ("text", "json", "markdown", "csv", "junit"):
            out = bench(*command, "--format", format, code=None).out
            assert culprit[:7] in out and "Drop the policy" in out and "may come from these" in out
    for command in ("why", "compare"):
        assert "baseline_behind" in codes(bench.json(command, "merge-base:main", "latest"))


def test_a_clean_run_is_preferred_to_a_later_dirty_one(bench, db, git, commit, measure):
    write("prompt.txt", "committed")
    git("add", "prompt.txt")
    first = commit("first")
    write("prompt.txt", "an experiment")
    early = measure(BAD)
    git("checkout", "--", "prompt.txt")
    git("checkout", "-b", "topic")
    commit("change")
    judged = measure(GOOD)
    report = bench.json("check", judged)
    assert (report["base"]["run"], report["base"]["dirty"], codes(report)) == (early, True, {"dirty_base"})
    git("checkout", "main")
    clean = measure(GOOD)
    write("prompt.txt", "another experiment")
    dirty = measure(BAD)
    assert f"{first[:12]}-dirty" in bench("runs").out
    assert bench.json("check", judged)["base"]["run"] == clean
    for reference in (f"commit:{first}", "branch:main", "merge-base:topic"):
        assert bench.json("diff", reference, judged)["base"]["run"] == clean
    assert bench.json("check", "branch:main", code=3)["new"]["run"] == dirty


def test_a_rerun_of_an_old_commit_takes_that_commits_place(bench, db, commit, measure):
    commits, names = [], []
    for number in range(8):
        commits.append(commit(f"c{number}"))
        names.append(measure(GOOD if number < 4 else BAD))
    rerun = measure(GOOD, "--commit", commits[1], "--branch", "main")
    assert bench.json("show", "branch:main")["run"] == names[-1]
    assert bench.json("flaky") == []
    assert "better" not in bench("trend").out and "worse" in bench("trend").out
    assert bench.json("check", rerun)["base"]["run"] == names[0]
    commit("next")
    measure(BAD)
    assert bench.json("check", code=3)["base"]["run"] == names[3]


def test_previous_passes_over_runs_of_other_models(bench, db):
    write_runs(rows([1] * 9, "a"), rows([1] * 9, "b"), rows([0] * 9, "a"))
    for report in (bench.json("diff", "previous", "latest"), bench.json("check", code=3)):
        assert report["base"]["run"] == day(1)
        assert "passed over 1 run" in message(report, "other_models_skipped")
    assert bench.json("diff", "latest~1", "latest")["base"]["run"] == day(2)
    across = bench.json("diff", "previous", "latest", "--base-model", "b", "--new-model", "a")
    assert across["base"]["run"] == day(2)
    write_run(4, rows([1] * 9, "c"))
    assert bench.json("diff", "previous", "latest")["base"]["run"] == day(3)


def test_commit_takes_any_revision(bench, git, commit, measure):
    commit("first")
    first = measure(GOOD)
    git("tag", "-a", "v1", "-m", "v1")
    commit("second")
    assert [bench.json("show", f"commit:{each}")["run"] for each in ("HEAD~1", "v1", "main^")] == [first] * 3
    assert "which is" in bench.error("show", "commit:HEAD")
    assert "git does not know the revision HEAD~5" in bench.error("show", "commit:HEAD~5")


def test_a_shallow_clone_and_a_missing_remote_branch_get_the_fix(
    bench, git, commit, measure, project, monkeypatch
):
    monkeypatch.setenv("BENCH_DB", str(project / "history.db"))
    commit("first")
    base = measure(GOOD)
    git("checkout", "-b", "topic")
    commit("change")
    measure(GOOD)
    git("checkout", "main")
    git("clone", "--depth", "1", "--branch", "topic", project.as_uri(), "clone")
    monkeypatch.chdir("clone")
    failed = bench("check", "--if-no-baseline", "pass", code=1).out + bench.error(
        "show", "merge-base:origin/main"
    )
    assert failed.count("git fetch origin main:refs/remotes/origin/main") == 2 and "fatal" not in failed
    git("fetch", "--depth", "1", "origin", "main:refs/remotes/origin/main")
    assert "git fetch --unshallow" in bench("check", "--if-no-baseline", "pass", code=1).out
    assert "git fetch --unshallow" in bench.error("show", "commit:HEAD~1")
    subprocess.run(["git", "fetch", "--quiet", "--unshallow"], check=True)
    assert bench.json("check")["base"]["run"] == base


def test_each_model_finds_its_own_base(bench, git, commit, measure):
    commit("first")
    own = measure(rows([1] * 20, "a"))
    measure(rows([1] * 20, "b"))
    git("checkout", "-b", "topic")
    commit("change")
    measure(rows([0] * 20, "a") + rows([1] * 20, "b"))
    report = bench.json("check", code=3)
    assert {each["model"]: each["outcome"] for each in report["checks"]} == {"a": "failed", "b": "passed"}
    assert codes(report) == {"other_models_skipped"} and own in message(report, "other_models_skipped")


def test_an_unknown_default_branch_is_not_taken_for_no_baseline(bench, git, commit, measure):
    git("checkout", "-b", "develop")
    for subject in ("first", "second"):
        commit(subject)
        measure(GOOD)
    bench("check")
    git("checkout", "-b", "topic")
    for subject in ("one", "two"):
        commit(subject)
        measure(BAD)
        assert "no default branch" in bench("check", "--if-no-baseline", "pass", code=1).out


def test_a_commit_that_was_never_measured_does_not_pass(bench, commit, measure):
    for subject in ("first", "second"):
        commit(subject)
        last = measure(GOOD)
    commit("never measured")
    assert blocking(bench.json("check", code=1)) == {"not_the_checkout"}
    for settled in ([last], ["latest"], ["--allow", "not_the_checkout"]):
        assert bench.json("check", *settled)["new"]["run"] == last
