import io
import json
import os
import shutil
import subprocess
import sys
import uuid
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psycopg
import pytest
from helpers import REPOSITORY, unavailable
from hypothesis import HealthCheck, settings

from bench_history.cli import main

pytest_plugins = ["browsing", "shortcuts"]
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """A line for each cause of skipping, and not for each test."""
    causes = Counter(
        each.longrepr[2].removeprefix("Skipped: ") for each in terminalreporter.stats.get("skipped", ())
    )
    for cause, count in causes.most_common():
        terminalreporter.write_line(f"{count} skipped: {cause}")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Bench:
    """The command line, in this process. Every call states the exit code that it expects."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def __call__(self, *arguments, code=0, stdin=""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        outcome = Outcome(stopped.value.code or 0, *self._capsys.readouterr())
        assert code is None or outcome.code == code, outcome.out + outcome.err
        return outcome

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--format", "json", code=code).out, parse_constant=pytest.fail)

    def error(self, *arguments, code=1):
        return self(*arguments, code=code).err

    def query(self, sql):
        return [tuple(row.values()) for row in self.json("sql", sql)]

    def names(self):
        return [run["run"] for run in self.json("runs")]


@pytest.fixture(autouse=True)
def project(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("BENCH_DB", raising=False)
    monkeypatch.delenv("BENCH_LOCK_TIMEOUT", raising=False)
    return tmp_path


@pytest.fixture
def bench(capsys, monkeypatch):
    return Bench(capsys, monkeypatch)


@pytest.fixture
def server():
    return os.environ.get("BENCH_TEST_POSTGRES") or unavailable(
        "no PostgreSQL server: set BENCH_TEST_POSTGRES to its URL"
    )


@pytest.fixture
def postgres(server):
    """The URL of an empty schema."""
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, project, monkeypatch):
    """Runs the test on each engine, as the default database."""
    location = (
        request.getfixturevalue("postgres")
        if request.param == "postgresql"
        else str(project / "results/history.db")
    )
    monkeypatch.setenv("BENCH_DB", location)
    return location


@pytest.fixture
def samples():
    if not os.environ.get("BENCH_SAMPLES"):
        pytest.skip("no real samples: set BENCH_SAMPLES to their folder")
    return REPOSITORY / os.environ["BENCH_SAMPLES"]


@pytest.fixture
def example(project):
    """A project that holds the example history."""
    shutil.copytree(REPOSITORY / "results", project / "results", ignore=shutil.ignore_patterns("history.db*"))
    return Path(project)


@pytest.fixture
def git():
    """Runs git in a new repository, on the branch main."""

    def run(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *arguments], check=True, capture_output=True, text=True
        ).stdout.strip()

    run("init", "-b", "main")
    return run


@pytest.fixture
def story(bench, samples):
    """The commits, oldest first."""
    subprocess.run(["git", "clone", "-q", samples / "story/repo.bundle", "."], check=True)
    shutil.copytree(samples / "story/logs", "logs", copy_function=shutil.copyfile)
    bench("ingest")
    return [each["commit"] for each in reversed(bench.json("runs"))]
