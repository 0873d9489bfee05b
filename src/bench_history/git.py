"""The few questions that are put to the checkout."""

import subprocess
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench_history.errors import BenchError


def head(root: Path) -> tuple[str, str | None]:
    """The commit that is checked out, and its branch unless HEAD is detached."""
    commit, branch = _git(root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split()
    return commit, None if branch == "HEAD" else branch


def merge_base(root: Path, revision: str, other: str = "HEAD") -> str:
    return _git(root, "merge-base", "--end-of-options", other, revision).strip()


def ancestry(root: Path, commit: str) -> Iterator[str]:
    """The commit, then its ancestors, the nearest first."""
    lines = map(str.split, _git(root, "rev-list", "--parents", commit).splitlines())
    parents = {line[0]: line[1:] for line in lines}
    queue = deque([commit])
    while queue:
        current = queue.popleft()
        if current in parents:
            yield current
            queue.extend(parents.pop(current))


def default_branch(root: Path) -> str | None:
    """The remote's default branch, else main or master, as a revision such as origin/main."""
    names = (
        "remotes/origin/HEAD",
        "remotes/origin/main",
        "remotes/origin/master",
        "heads/main",
        "heads/master",
    )
    fields = "--format=%(refname) %(if)%(symref)%(then)%(symref:short)%(else)%(refname:short)%(end)"
    lines = _git(root, "for-each-ref", fields, *(f"refs/{name}" for name in names)).splitlines()
    found = dict(map(str.split, lines))
    return next((found[f"refs/{name}"] for name in names if f"refs/{name}" in found), None)


def same_commit(one: str, other: str) -> bool:
    """Harnesses record short hashes and people paste long ones, so either may be the prefix."""
    one, other = one.lower(), other.lower()
    return one.startswith(other) or other.startswith(one)


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, errors="replace")
    except (OSError, ValueError) as error:
        raise BenchError(f"cannot run git: {error}") from error
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0] or "no common ancestor; fetch the full history"
        raise BenchError(f"git {arguments[0]} failed in {root}: {cause}")
    return done.stdout


class CommitSet:
    """Commits that can be looked up by a shorter or longer hash."""

    def __init__(self, commits: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = {}
        for commit in commits:
            self._by_start.setdefault(commit[:4].lower(), []).append(commit)

    def __contains__(self, commit: str) -> bool:
        return any(same_commit(commit, each) for each in self._by_start.get(commit[:4].lower(), ()))


def commits_between(root: Path, base: str, new: str) -> list[tuple[str, str, list[str]]]:
    """Short hash, subject and changed files of each commit that `new` has and `base` lacks, oldest first."""
    options = ("--reverse", "--name-only", "--no-show-signature", "--format=%x00%h %s", "--end-of-options")
    log = _git(root, "-c", "core.quotePath=false", "log", *options, f"{base}..{new}", "--")
    entries = (entry.strip().split("\n") for entry in log.split("\0")[1:])
    return [(head.split()[0], head.partition(" ")[2], list(filter(None, files))) for head, *files in entries]
