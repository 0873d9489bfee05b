"""The GitHub action's own steps, and the documented jobs."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from actions_runner import ACTION, GitHub, serving
from helpers import REPOSITORY, blocks, execute, rows, unavailable, write
from ruamel.yaml import YAML

MAIN, DEVELOP = "refs/heads/main", "refs/heads/develop"
GOOD, BAD = [1] * 20, [0] * 10 + [1] * 10
# Where main is weak and develop strong, a line of only those two runs would look like noise.
# A gain and its loss within three runs are otherwise undecided.
BASE_ALONE = "[diff]\nbaseline_runs = 1\n"
NO_ACCESS = "git remote set-url origin ./nowhere"


@pytest.fixture
def command(bench, tmp_path_factory):
    with serving(bench, tmp_path_factory.mktemp("bench")) as path:
        yield path


@pytest.fixture
def github(git, project, command, tmp_path_factory):
    if not shutil.which("jq"):
        unavailable("no jq, which stands in for gh's --jq")
    git("config", "uploadpack.allowAnySHA1InWant", "true")
    return GitHub(tmp_path_factory.mktemp("github"), project, command)


@pytest.fixture
def job(github):
    """Every call states the exit code that it expects."""

    def run(ref, code, **settings):
        done = github.run(ref, **({} if "suites" in settings else {"results": "out"}) | settings)
        assert done.code == code, done.log
        return done

    return run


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

    def open(number, scores=None, target="main"):
        git("checkout", "-b", f"topic{number}", target)
        git("update-ref", f"refs/pull/{number}/head", commit(f"Change {number}", scores))
        git("checkout", "--detach", target)
        git("merge", "--no-ff", f"topic{number}")
        git("update-ref", f"refs/pull/{number}/merge", "HEAD")
        git("checkout", "main")
        return f"refs/pull/{number}/merge"

    return open


def stored(history, column="commit_sha"):
    return sorted(value for (value,) in execute(str(history), f"SELECT {column} FROM runs"))


def compared(done):
    """The numbers of the jobs whose runs the summary names first: the one that is judged, and its base."""
    names = dict.fromkeys(re.findall(r"ci-(\d+)-(\d+)-", done.summary))
    return [max(map(int, name)) for name in names][:2]


def test_the_life_of_a_repository(github, job, git, commit, pull_request):
    commit("First", GOOD)
    unjudged = job(pull_request(1), 1)
    assert unjudged.outcome == "undecided" and github.comments(1) == [unjudged.summary] and not github.caches
    assert job(MAIN, 0).outcome == "passed"
    assert compared(job(pull_request(2), 0, depth=None)) == [3, 2]

    breaking, saved = pull_request(3, BAD), list(github.caches)
    assert job(breaking, 3).outcome == "failed"
    github.add_comment(3, f"> {github.comments(3)[0]}\nWhy?")
    rerun = job(breaking, 3, rerun_of=4)
    assert github.comments(3)[0] == rerun.summary and len(github.comments(3)) == 2
    assert compared(rerun) == [5, 2] and github.caches == saved

    git("merge", "--squash", "topic3")
    commit("Change 3, squashed")
    assert compared(job(MAIN, 3)) == [6, 2]
    job(pull_request(4), 0)
    unmeasured = commit("Never measured", [0] * 20)
    assert unmeasured[:7] in job(pull_request(5), 3).summary


def test_a_lost_cache_passes_no_pull_request(job, commit, pull_request):
    write("bench.toml", '[check]\nif_no_baseline = "pass"\n')
    commit("First", GOOD)
    job(MAIN, 0)
    ref = pull_request(1, BAD)
    job(ref, 3, temp="another-runner")
    job(ref, 1, restores=False)
    job(ref, 1, restores=False, if_no_baseline="pass")


@pytest.mark.parametrize("restores", [(True, False), (True, True, False), (True, True, False, True, False)])
def test_a_failed_restore_does_not_cut_the_history_short(job, commit, restores):
    commits = []
    for each in restores:
        commit("Pushed with the next", GOOD)
        commits.append(commit("Measured"))
        job(MAIN, 0, restores=each)
    commits.append(commit("Worse", BAD))
    assert stored(job(MAIN, 3).history) == sorted(commits)


def test_a_damaged_cache_is_not_used_and_jobs_that_overlap_lose_no_run(github, job, commit, pull_request):
    commits = [commit("First", GOOD)]
    job(MAIN, 0)
    commits.append(commit("Second"))
    job(MAIN, 0)
    slower = github.caches.pop()
    commits.append(commit("Third"))
    job(MAIN, 0)
    github.caches.append(slower)
    commits.append(commit("Fourth"))
    assert stored(job(MAIN, 0).history) == sorted(commits)

    damaged = github.caches[-1].file
    os.truncate(damaged, damaged.stat().st_size // 2)
    assert "::warning::" in job(pull_request(1), 1).log
    commit("Fifth")
    job(MAIN, 0)
    job(pull_request(2, BAD), 3)


def test_a_history_that_an_earlier_release_cached_is_carried_on(github, job, commit):
    first = commit("First", GOOD)
    history = job(MAIN, 0).history
    github.caches.clear()
    github.save(MAIN, f"{history.parent.name}-{first}-1-1", str(history.with_name("cached.db")), history)
    commit("Worse", BAD)
    assert compared(job(MAIN, 3, if_no_baseline="pass")) == [2, 1]


def test_a_pull_request_is_judged_against_its_target(job, git, commit, pull_request):
    write("bench.toml", BASE_ALONE)
    commit("Weak", BAD)
    job(MAIN, 0)
    git("branch", "develop")
    assert compared(job(pull_request(1, target="develop"), 0, target="develop")) == [2, 1]

    git("checkout", "develop")
    commit("Better", GOOD)
    ref = pull_request(2, BAD, target="develop")
    # No history of develop is restored, and by main's nothing fell.
    job(ref, 1, target="develop")
    job(ref, 0, target="develop", if_no_baseline="pass")
    assert job(DEVELOP, 0).branch == "develop"
    assert compared(job(ref, 3, target="develop")) == [6, 5]

    queued = "refs/heads/gh-readonly-queue/main/pr-3"
    git("update-ref", queued, pull_request(3, [0] * 20))
    assert compared(job(queued, 3)) == [7, 1]
    assert stored(job(MAIN, 0).history, "branch") == ["main", "main"]


def test_a_run_is_labelled_by_what_is_checked_out(github, job, git, commit, pull_request):
    first = commit("First", GOOD)
    job(MAIN, 0)
    pull_request(1, BAD)
    saved, head = list(github.caches), git("rev-parse", "topic1")
    assert job(MAIN, 3, checkout="refs/pull/1/head").branch == f"detached/{head[:12]}"
    assert job(MAIN, 3, pull=1, checkout=head).branch == "pull/1"
    take = "git fetch -q origin topic1; git"
    assert job(MAIN, 3, before=f"{take} reset -q --hard FETCH_HEAD").branch == f"detached/{head[:12]}"
    assert job(MAIN, 3, pull=1, before=f"{take} checkout -q FETCH_HEAD -- out").branch == "pull/1"
    assert github.caches == saved
    assert job(MAIN, 3, checkout="refs/heads/topic1").branch == "topic1"

    git("merge", "--squash", "topic1")
    squashed = commit("Squashed")
    assert stored(job(MAIN, 3).history) == sorted([first, squashed])
    assert job(MAIN, 0, checkout=first).branch == "main"


@pytest.mark.parametrize("before", ["", NO_ACCESS])
def test_a_second_attempt_is_not_judged_against_the_first(job, commit, before):
    commit("First", GOOD)
    job(MAIN, 0, before=before)
    commit("Worse", BAD)
    job(MAIN, 3, before=before)
    assert compared(job(MAIN, 3, before=before, rerun_of=2)) == [3, 1]
    job(MAIN, 1, before=before, rerun_of=2, restores=False)
    assert compared(job(MAIN, 3, before=before, rerun_of=2)) == [5, 1]


def test_a_pull_request_needs_a_fetch_or_a_whole_clone(job, commit, pull_request):
    commit("First", GOOD)
    job(MAIN, 0)
    ref = pull_request(1, BAD)
    job(ref, 1, before=NO_ACCESS, if_no_baseline="pass")
    job(ref, 3, before=NO_ACCESS, depth=None)


def test_several_suites_leave_one_comment(github, job, commit, pull_request):
    write("rag/a=1.json", rows(GOOD, model="a"))
    write("rag/b.json", rows(GOOD, model="b"))
    commit("First", GOOD)
    job(MAIN, 0, suites="rag=rag/a=1.json\nrag=rag/b.json")
    suites = "rag=rag/a=1.json\n\n  the intent = out\nrag=rag/b.json\n"
    job(pull_request(1), 1, suites=suites)
    job(pull_request(2), 0, suites=suites, if_no_baseline="pass")
    commit("Add a suite")
    assert stored(job(MAIN, 0, suites=suites).history, "suite") == ["rag", "rag", "the intent"]

    done = job(pull_request(3, BAD), 3, suites=suites)
    assert github.comments(3) == [done.summary] and len(set(re.findall(r"ci-5-1-\w+", done.summary))) == 2
    job("refs/pull/3/merge", 1, suites=suites, name="other")
    assert len(github.comments(3)) == 2


def test_a_fork_gets_a_summary_and_each_use_its_own_comment(github, job, commit, pull_request):
    odd = "$(touch made) '; ::error::x"
    commit("First", GOOD)
    for suite in ("fast", odd):
        job(MAIN, 0, suite=suite)
    ref = pull_request(1, BAD)
    assert compared(job(ref, 3, suite="fast", fork=True)) == [3, 1] and not github.comments(1)
    jobs = [job(ref, 3, results="\nout\n", suite=suite) for suite in ("fast", odd)]
    assert github.comments(1) == [each.summary for each in jobs]
    assert not list(github.home.rglob("made")) and "\n::" not in jobs[1].log


def test_a_postgresql_url_replaces_the_cache(github, job, commit, pull_request, postgres):
    commit("First", GOOD)
    job(MAIN, 0, db=postgres)
    job(pull_request(1, BAD), 3, db=postgres)
    assert not github.caches and stored(postgres, "branch") == ["main", "pull/1"]


def test_results_that_cannot_be_read_fail_the_job(github, job, commit):
    commit("First", GOOD)
    for inputs in (
        {"results": "nowhere"},
        {"results": " "},
        {"suites": "out"},
        {"suites": "a=out\nb=nowhere"},
        {"suites": "a=out", "results": "out"},
    ):
        job(MAIN, 1, **inputs)
    assert not github.caches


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


class Registry(BaseHTTPRequestHandler):
    """GitLab's generic packages, for one file name. The server has `uploads` and `is_down`."""

    def do_GET(self):
        uploads = self.server.uploads
        self._answer(
            503 if self.server.is_down else 200 if uploads else 404, uploads[-1] if uploads else b"{}"
        )

    def do_PUT(self):
        self.server.uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(201, b"{}")

    def _answer(self, status, body):
        self.send_response(status if self.headers["JOB-TOKEN"] == "token" else 401)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    if not shutil.which("curl"):
        unavailable("no curl, which the GitLab job uses")
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.uploads, server.is_down = [], False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_gitlab_job(git, commit, project, command, registry, tmp_path_factory):
    (recipe,) = YAML(typ="safe").load(blocks("docs/ci.md", "yaml")[1]).values()
    script = "\n".join(line for line in recipe["script"] if not line.startswith(("pip ", "./evaluate")))
    numbers = itertools.count(1)

    def job(code, into=None):
        """Of the remote's present branch: a push to it, or a merge request `into` another."""
        work = tmp_path_factory.mktemp("gitlab")
        git("clone", "--single-branch", str(project), str(work))
        git("-C", str(work), "checkout", "--detach")
        variables = recipe["variables"] | {
            "PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
            "CI_API_V4_URL": f"http://127.0.0.1:{registry.server_port}",
            "CI_PROJECT_ID": "1",
            "CI_JOB_TOKEN": "token",
            "CI_JOB_ID": str(next(numbers)),
            "CI_DEFAULT_BRANCH": "main",
        }
        if into:
            variables |= {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": into}
        else:
            variables["CI_COMMIT_BRANCH"] = git("branch", "--show-current")
        assert subprocess.run(["sh", "-ec", script], cwd=work, env=os.environ | variables).returncode == code
        return work

    write("bench.toml", '[check]\nif_no_baseline = "pass"\n')
    commit("Weak", BAD)
    job(1, into="main")
    write("bench.toml", BASE_ALONE)
    commit("Other settings")
    job(0)
    git("checkout", "-b", "develop")
    commit("Better", GOOD)
    job(0)
    git("checkout", "-b", "topic")
    commit("Weak again", BAD)
    job(0, into="main")
    assert "<failure" in (job(3, into="develop") / recipe["artifacts"]["reports"]["junit"]).read_text()

    git("checkout", "main")
    commit("Worse", [0] * 20)
    registry.is_down = True
    job(1)
    assert len(registry.uploads) == 2
    registry.is_down = False
    job(3)
    retried = job(3)
    assert stored(retried / recipe["variables"]["BENCH_DB"], "branch") == ["develop", "main", "main", "main"]
