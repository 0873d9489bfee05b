"""The GitHub action's own steps, and the documented jobs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from actions_runner import ACTION, GitHub
from helpers import REPOSITORY, blocks, rows, unavailable, write
from ruamel.yaml import YAML

MAIN = "refs/heads/main"
GOOD, BAD = [1] * 20, [0] * 10 + [1] * 10


@pytest.fixture
def github(git, project, tmp_path_factory):
    if not shutil.which("jq"):
        unavailable("no jq, which stands in for gh's --jq")
    git("config", "uploadpack.allowAnySHA1InWant", "true")
    return GitHub(tmp_path_factory.mktemp("github"), project)


@pytest.fixture
def commit(git):
    """The results are committed, so that each checkout has its own."""

    def make(subject, scores=None):
        if scores:
            write("out/all_results.json", rows(scores))
        git("add", ".")
        git("commit", "--allow-empty", "-m", subject)
        return git("rev-parse", "HEAD")

    return make


@pytest.fixture
def pull_request(git, commit):
    """GitHub tests a pull request as it would be once merged."""

    def open(number, scores=None):
        git("checkout", "-b", f"topic{number}")
        commit(f"Change {number}", scores)
        git("checkout", "--detach", "main")
        git("merge", "--no-ff", f"topic{number}")
        git("update-ref", f"refs/pull/{number}/merge", "HEAD")
        git("checkout", "main")
        return f"refs/pull/{number}/merge"

    return open


def test_the_life_of_a_repository(github, git, commit, pull_request):
    def job(ref, code, **settings):
        done = github.run(ref, results="out", **settings)
        assert done.code == code, done.log
        return done

    first = commit("First", GOOD)
    unjudged = job(pull_request(1), 1)
    assert unjudged.outcome == "undecided" and "no run of the suite default" in unjudged.summary
    assert github.comments(1) == [unjudged.summary] and not github.caches
    job(MAIN, 0, if_no_baseline="pass")

    clean = job(pull_request(2), 0)
    assert clean.outcome == "passed" and first[:7] in clean.summary and "Warning" not in clean.summary

    breaking = pull_request(3, BAD)
    assert job(breaking, 3).outcome == "failed"
    github.add_comment(3, f"> {github.comments(3)[0]}\nWhy?")
    rerun = job(breaking, 3, rerun_of=4)
    assert github.comments(3)[0] == rerun.summary and len(github.comments(3)) == 2
    assert "ci-4-2" in rerun.summary and "Check failed" in rerun.summary and len(github.caches) == 1

    git("merge", "--squash", "topic3")
    squashed = commit("Change 3, squashed")
    assert first[:7] in job(MAIN, 3).summary
    assert first[:7] in job(MAIN, 3, rerun_of=6).summary
    assert squashed[:7] in job(pull_request(4), 0).summary

    unmeasured = commit("Never measured", [0] * 20)
    behind = job(pull_request(5), 3).summary
    assert "baseline" in behind and f"{unmeasured[:7]}" in behind and "Never measured" in behind

    job(MAIN, 3, depth=1)
    shallow = job(pull_request(6), 0, depth=1).summary
    assert unmeasured[:7] in shallow and "behind" not in shallow


def test_a_fork_gets_a_summary_and_each_suite_its_own_comment(github, commit, pull_request):
    odd = "$(touch made) '; ::error::x"
    commit("First", GOOD)
    for suite in ("fast", odd):
        assert github.run(MAIN, results="out", suite=suite, if_no_baseline="pass").code == 0
    ref = pull_request(1, BAD)
    forked = github.run(ref, results="out", suite="fast", fork=True)
    assert forked.code == 3 and "Check failed" in forked.summary and not github.comments(1)
    jobs = [github.run(ref, results="\nout\n", suite=suite) for suite in ("fast", odd)]
    assert github.comments(1) == [each.summary for each in jobs] and [each.code for each in jobs] == [3, 3]
    assert not list(github.home.rglob("made")) and "\n::" not in jobs[1].log


def test_a_damaged_cache_is_not_used_and_jobs_that_overlap_lose_no_run(github, git, commit, pull_request):
    commit("First", GOOD)
    github.run(MAIN, results="out", if_no_baseline="pass")
    older = git("rev-parse", "HEAD")
    unseen = github.caches.pop()
    newer = commit("Second")
    github.run(MAIN, results="out", if_no_baseline="pass")
    github.caches.append(unseen)
    commit("Third")
    merged = github.run(MAIN, results="out")
    assert merged.code == 0 and newer[:7] in merged.summary and older[:7] not in merged.summary
    assert "History: 2 runs" in merged.summary

    damaged = Path(github.caches[-1][-1])
    os.truncate(damaged, damaged.stat().st_size // 2)
    done = github.run(pull_request(1), results="out")
    assert done.code == 1 and "A cached history was damaged" in done.summary


def test_a_postgresql_url_replaces_the_cache(github, commit, pull_request, postgres):
    commit("First", GOOD)
    assert github.run(MAIN, results="out", db=postgres, if_no_baseline="pass").code == 0
    assert github.run(pull_request(1, BAD), results="out", db=postgres).code == 3
    assert not github.caches


def test_results_that_cannot_be_read_fail_the_job(github, commit):
    commit("First", GOOD)
    for results in ("nowhere", " "):
        assert github.run(MAIN, results=results, if_no_baseline="pass").code == 1 and not github.caches


def test_the_action_and_the_documented_jobs_fit_their_platforms_schemas():
    workflow, gitlab = blocks("docs/ci.md", "yaml")
    files = {
        "github-actions": REPOSITORY / "action.yml",
        "github-workflows": write("workflow.yml", workflow),
        "gitlab-ci": write("gitlab.yml", gitlab),
    }
    for schema, file in files.items():
        command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", file]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    (job,) = YAML(typ="safe").load(workflow)["jobs"].values()
    assert job["steps"][-1]["with"].keys() <= ACTION["inputs"].keys()
    manual = (REPOSITORY / "docs/ci.md").read_text()
    assert all(f"| `{name}` |" in manual for name in ACTION["inputs"])


def test_the_gitlab_job_gates_a_merge_request(git, commit, project, tmp_path_factory):
    (job,) = YAML(typ="safe").load(blocks("docs/ci.md", "yaml")[1]).values()
    script = "\n".join(line for line in job["script"] if not line.startswith(("pip ", "./evaluate")))
    work = tmp_path_factory.mktemp("gitlab")

    def run(number, **variables):
        kept = work / str(number - 1) / job["cache"]["paths"][0]
        git("clone", "--single-branch", str(project), str(work / str(number)))
        if kept.exists():
            shutil.copytree(kept, work / str(number) / kept.name)
        variables |= {"CI_JOB_ID": str(number), "CI_DEFAULT_BRANCH": "main"}
        variables |= {"CI_COMMIT_SHA": git("rev-parse", "HEAD"), **job["variables"]}
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(["sh", "-ec", script], cwd=work / str(number), env=os.environ | variables)

    commit("First", GOOD)
    assert run(1, CI_COMMIT_REF_NAME="main").returncode == 0
    git("checkout", "-b", "topic")
    commit("Worse", BAD)
    assert run(2, CI_COMMIT_REF_NAME="topic").returncode == 3
    assert "<failure" in (work / "2" / job["artifacts"]["reports"]["junit"]).read_text()
