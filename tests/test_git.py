"""A checkout that git refuses is not the same as no checkout."""

import pytest
from helpers import rows, write_run

from bench_history.select.git import Checkout


@pytest.mark.parametrize("has_branch", [True, False])
def test_a_refused_checkout_is_reported_in_gits_words(bench, git, monkeypatch, has_branch):
    for number, branch in enumerate(("main", "feature"), 1):
        git("checkout", "-B", branch)
        git("commit", "--allow-empty", "-m", branch)
        labels = ["--commit", git("rev-parse", "HEAD"), *["--branch", branch] * has_branch]
        bench("ingest", write_run(number, rows([1] * 5)), *labels)
    bench("check")
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
        monkeypatch.setenv(name, "/dev/null")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    for command in (
        "check --if-no-baseline pass",
        "ingest --git",
        "show merge-base:main",
        "show commit:HEAD",
    ):
        outcome = bench(*command.split(), code=1)
        assert "safe.directory" in outcome.out + outcome.err
    bench("diff", "previous", "latest")


def test_no_repository_and_no_git_are_no_refusal(project, monkeypatch):
    assert Checkout(project).refusal is None
    monkeypatch.setenv("PATH", "")
    assert Checkout(project).refusal is None
