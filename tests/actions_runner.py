"""Plays action.yml as GitHub's runner would, with a folder as the cache and a stand-in for `gh`."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from helpers import COMMAND, REPOSITORY, write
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


class Job(NamedTuple):
    code: int
    outcome: str
    summary: str
    log: str


class GitHub:
    def __init__(self, home, remote):
        self.home, self.remote = Path(home), Path(remote)
        self.caches = []  # (branch, key, path, file), the newest last
        self._ids = itertools.count(1)
        self._comments = write(self.home / "comments.json", [])
        _script(self.home / "bin/gh", [sys.executable, write(self.home / "gh.py", GH)])

    def comments(self, issue):
        return [each["body"] for each in json.loads(self._comments.read_text()) if each["issue"] == issue]

    def add_comment(self, issue, body):
        comments = json.loads(self._comments.read_text())
        write(self._comments, [*comments, {"id": len(comments), "issue": issue, "body": body}])

    def run(self, ref, *, depth=None, fork=False, rerun_of=None, **inputs):
        """`ref` is refs/heads/main or refs/pull/N/merge, of the remote."""
        number, temp = next(self._ids), self.home / "temp"
        work = self.home / "work"
        for folder in (work, temp):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self._check_out(work, ref, depth)
        # The install step finds this, and so needs no network.
        _script(temp / "bench-tools/bin/bench", COMMAND)
        pull = ref.split("/")[2] if ref.startswith("refs/pull/") else ""
        context = {
            "github.token": "token",
            "github.repository": "team/app",
            "github.event.repository.default_branch": "main",
            "github.event.pull_request.number": pull,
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
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_REF": ref,
            "GITHUB_REF_NAME": ref.split("/", 2)[2],
            "GITHUB_RUN_ID": str(rerun_of or number),
            "GITHUB_RUN_ATTEMPT": "2" if rerun_of else "1",
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(write(temp / "summary", "")),
        }
        code, log = self._steps(context, environment, work, ref)
        outcome = _expand(ACTION["outputs"]["outcome"]["value"], context)
        return Job(code, outcome, (temp / "summary").read_text(), log)

    def _check_out(self, work, ref, depth):
        """As actions/checkout does: detached, and with other branches only at full depth."""
        what = ["--depth", str(depth)] if depth else []
        branches = [] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
        own = ref.replace("refs/heads/", "refs/remotes/origin/").replace("refs/pull/", "refs/remotes/pull/")
        for arguments in (
            ["init"],
            ["remote", "add", "origin", self.remote.as_uri()],
            ["fetch", *what, "origin", *branches, f"+{ref}:{own}"],
            ["checkout", "--detach", own],
        ):
            subprocess.run(["git", *arguments], cwd=work, check=True, capture_output=True)

    def _steps(self, context, environment, work, ref):
        log = ""
        for step in ACTION["runs"]["steps"]:
            if not _holds(step.get("if"), context):
                continue
            if "uses" in step:
                settings = {name: _expand(value, context) for name, value in step["with"].items()}
                {"actions/cache/restore@v4": self._restore, "actions/cache/save@v4": self._save}[
                    step["uses"]
                ](ref, settings)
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

    def _restore(self, ref, settings):
        """A job sees its own branch's caches and the default branch's, and only those of the same path."""
        for prefix in (settings["key"], settings["restore-keys"]):
            for branch, key, path, file in reversed(self.caches):
                if branch in (ref, "refs/heads/main") and path == settings["path"] and key.startswith(prefix):
                    shutil.copyfile(file, path)
                    return

    def _save(self, ref, settings):
        assert all(key != settings["key"] for _, key, _, _ in self.caches)
        file = shutil.copyfile(settings["path"], self.home / settings["key"])
        self.caches.append((ref, settings["key"], settings["path"], file))


def _script(path, command):
    write(path, f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n').chmod(0o755)


def _expand(text, context):
    return re.sub(r"\$\{\{ (.*?) }}", lambda found: _value(found[1], context), text)


def _value(term, context):
    if term.startswith("steps."):
        return context.get(term, "")
    return term[1:-1] if term.startswith("'") else context[term]


def _holds(condition, context):
    comparisons = (each.split(" == ") for each in condition.split(" && ")) if condition else ()
    return all(_value(left, context) == _value(right, context) for left, right in comparisons)
