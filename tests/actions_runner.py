"""Plays action.yml as GitHub's runner would, with a folder as the cache and a stand-in for `gh`."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import traceback
import uuid
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from helpers import REPOSITORY, write
from ruamel.yaml import YAML

ACTION = YAML(typ="safe").load(REPOSITORY / "action.yml")

# As much of `gh api` as the action uses. Comments are kept in the file that COMMENTS names.
GH = """
import argparse, json, os, pathlib, subprocess
parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["api"])
parser.add_argument("path")
parser.add_argument("--paginate", action="store_true")
for flag in ("--method", "--jq", "--field"):
    parser.add_argument(flag)
given, file = parser.parse_args(), pathlib.Path(os.environ["COMMENTS"])
assert os.environ["GH_TOKEN"] == "token" and given.path.startswith("repos/team/app/issues/")
comments, parts = json.loads(file.read_text()), given.path.split("/")
if given.method:
    body = pathlib.Path(given.field.removeprefix("body=@")).read_text()
    if given.method == "PATCH":
        comments[int(parts[-1])]["body"] = body
    else:
        comments.append({"id": len(comments), "issue": int(parts[-2]), "body": body})
    file.write_text(json.dumps(comments))
else:
    own = [each for each in comments if each["issue"] == int(parts[-2])]
    subprocess.run(["jq", "-r", given.jq], input=json.dumps(own), text=True, check=True)
"""


# Hands its folder, database and arguments to `serving`, and waits for the answer.
BENCH = """#!/usr/bin/env bash
cd {folder} || exit
printf '%s\\0' "$OLDPWD" "$BENCH_DB" "$@" >request
read -r code <reply
cat output
exit "$code"
"""


@contextlib.contextmanager
def serving(bench, folder):
    """Yields a `bench` command that runs in this process: starting Python would be most of a job's time."""
    request, reply = folder / "request", folder / "reply"
    os.mkfifo(request)
    os.mkfifo(reply)

    def serve():
        while words := request.read_text().split("\0")[:-1]:
            directory, database, *arguments = words
            try:
                with contextlib.chdir(directory), mock.patch.dict(os.environ, BENCH_DB=database):
                    code, *streams = bench(*arguments, code=None)
            except Exception:
                code, streams = 70, [traceback.format_exc()]
            write(folder / "output", "".join(streams))
            reply.write_text(f"{code}\n")

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    command = write(folder / "bin/bench", BENCH.format(folder=shlex.quote(str(folder))))
    command.chmod(0o755)
    try:
        yield command
    finally:
        request.write_text("")
        server.join()


class Job(NamedTuple):
    code: int
    outcome: str
    summary: str
    log: str
    branch: str  # the run's label
    history: Path  # until the next job


class Entry(NamedTuple):
    scope: str  # the ref that started the job
    key: str
    path: str
    file: Path


class GitHub:
    def __init__(self, home, remote, bench):
        self.home, self.remote, self._bench = Path(home), Path(remote), bench
        self.caches = []  # the newest last
        self._ids = itertools.count(1)
        self._comments = write(self.home / "comments.json", [])
        gh = shlex.join([sys.executable, "-S", str(write(self.home / "gh.py", GH))])
        write(self.home / "bin/gh", f'#!/bin/sh\nexec {gh} "$@"\n').chmod(0o755)

    def comments(self, issue):
        return [each["body"] for each in json.loads(self._comments.read_text()) if each["issue"] == issue]

    def add_comment(self, issue, body):
        comments = json.loads(self._comments.read_text())
        write(self._comments, [*comments, {"id": len(comments), "issue": issue, "body": body}])

    def run(
        self,
        ref,
        *,
        pull=None,
        target="main",
        checkout=None,
        depth=1,
        before="",
        fork=False,
        rerun_of=None,
        restores=True,
        temp="temp",
        **inputs,
    ):
        """`ref` started the workflow, and `checkout` is the input `ref` of actions/checkout.

        `before` is a script that runs after the checkout. `pull` is for an event such as pull_request_target.
        """
        number, temp, work = next(self._ids), self.home / temp, self.home / "work"
        for folder in (work, temp):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self._check_out(work, checkout or ref, depth)
        subprocess.run(["sh", "-ec", before], cwd=work, check=True)
        # The install step finds this, and so needs no network.
        shutil.copytree(self._bench.parent, temp / "bench-tools/bin")
        pull = ref.split("/")[2] if ref.startswith("refs/pull/") else str(pull or "")
        is_queued = ref.startswith("refs/heads/gh-readonly-queue/")
        context = {
            "github.token": "token",
            "github.repository": "team/app",
            "github.event.repository.default_branch": "main",
            "github.event.merge_group.base_ref": f"refs/heads/{target}" * is_queued,
            "github.event.pull_request.number": pull,
            "github.event.pull_request.base.ref": pull and target,
            "github.event.pull_request.base.sha": pull and _git(self.remote, "rev-parse", target),
            "github.event.pull_request.head.repo.full_name": pull and ("other/app" if fork else "team/app"),
        }
        given = {name.replace("_", "-"): value for name, value in inputs.items()}
        assert given.keys() <= ACTION["inputs"].keys()
        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = (
                given[name] if name in given else _expand(declared["default"], context)
            )
        environment = os.environ | {
            "PATH": f"{self.home / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "COMMENTS": str(self._comments),
            "RUNNER_TEMP": str(temp),
            "GITHUB_ACTION_PATH": str(REPOSITORY),
            "GITHUB_WORKSPACE": str(work),
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_REF": ref,
            "GITHUB_REF_NAME": ref.split("/", 2)[2],
            "GITHUB_SHA": _git(self.remote, "rev-parse", ref),
            "GITHUB_RUN_ID": str(rerun_of or number),
            "GITHUB_RUN_ATTEMPT": str(number) if rerun_of else "1",
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(write(temp / "summary", "")),
        }
        # A job searches its own ref's entries, then a pull request's target's, then the default branch's.
        is_merge = ref.startswith("refs/pull/")
        scopes = [ref, *[f"refs/heads/{target}"] * is_merge, "refs/heads/main"] if restores else []
        code, log = self._steps(context, environment, work, scopes)
        assert code not in (0, 3) or not _git(work, "ls-files", "--others")
        return Job(
            code,
            _expand(ACTION["outputs"]["outcome"]["value"], context),
            (temp / "summary").read_text(),
            log,
            _value("steps.prepare.outputs.branch", context),
            Path(_value("steps.prepare.outputs.folder", context), "history.db"),
        )

    def _check_out(self, work, ref, depth):
        """As actions/checkout does: detached unless on a branch, with other branches only at full depth."""
        what = ["--depth", str(depth)] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
        own = ref.replace("refs/heads/", "refs/remotes/origin/").replace("refs/pull/", "refs/remotes/pull/")
        how = ["-B", ref.removeprefix("refs/heads/")] if ref.startswith("refs/heads/") else ["--detach"]
        _git(work, "init")
        _git(work, "remote", "add", "origin", self.remote.as_uri())
        _git(work, "fetch", "origin", *what, f"+{ref}:{own}" if ref.startswith("refs/") else ref)
        _git(work, "checkout", *how, own)

    def _steps(self, context, environment, work, scopes):
        log = ""
        for step in ACTION["runs"]["steps"]:
            if not _holds(step.get("if"), context):
                continue
            if "uses" in step:
                settings = {name: _expand(value, context) for name, value in step["with"].items()}
                if step["uses"] == "actions/cache/restore@v4":
                    self._restore(scopes, settings, work)
                else:
                    assert step["uses"] == "actions/cache/save@v4"
                    self.save(environment["GITHUB_REF"], **settings, file=work / settings["path"])
                continue
            assert "${{" not in step["run"]
            output = write(environment["GITHUB_OUTPUT"], "")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=work / _expand(step.get("working-directory", "."), context),
                env=environment
                | {name: _expand(value, context) for name, value in step.get("env", {}).items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            log += done.stdout
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                context[f"steps.{step['id']}.outputs.{name}"] = value
            if done.returncode:
                return done.returncode, log
        return 0, log

    def _restore(self, scopes, settings, work):
        """The newest entry under the first prefix that has one. Its path must be written the same."""
        prefixes = [settings["key"], *settings["restore-keys"].split()]
        for scope, prefix, entry in itertools.product(scopes, prefixes, reversed(self.caches)):
            if (entry.scope, entry.path) == (scope, settings["path"]) and entry.key.startswith(prefix):
                shutil.copyfile(entry.file, work / entry.path)
                return

    def save(self, scope, key, path, file):
        """An entry is never overwritten, and trying to is no error."""
        if all(each[:3] != (scope, key, path) for each in self.caches):
            copy = self.home / f"cache-{uuid.uuid4().hex}"
            self.caches.append(Entry(scope, key, path, shutil.copyfile(file, copy)))


def _git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def _expand(text, context):
    return re.sub(r"\$\{\{ (.*?) }}", lambda found: _value(found[1], context), text)


def _value(term, context):
    if " || " in term:
        return next(filter(None, (_value(each, context) for each in term.split(" || "))), "")
    if term.startswith("steps."):
        return context.get(term, "")
    return term[1:-1] if term.startswith("'") else context[term]


def _holds(condition, context):
    comparisons = (each.split(" == ") for each in condition.split(" && ")) if condition else ()
    return all(_value(left, context) == _value(right, context) for left, right in comparisons)
