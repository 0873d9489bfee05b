"""The few questions that are put to the checkout."""

import os
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bench_history.model.errors import BenchError
from bench_history.read.spooling import Committed

_UNSHALLOW = (
    "The clone is shallow: run `git fetch --unshallow`, or check out with fetch-depth: 0 on GitHub or "
    "GIT_DEPTH: 0 on GitLab"
)
_DEFAULT_REFS = (
    "remotes/origin/HEAD",
    "remotes/origin/main",
    "remotes/origin/master",
    "heads/main",
    "heads/master",
)


class GitError(BenchError):
    """git cannot answer. The message says how to let it."""


class Head(NamedTuple):
    commit: str
    branch: str | None  # None where HEAD is detached
    is_dirty: bool


class Commit(NamedTuple):
    sha: str  # shortened
    subject: str
    files: list[str]


class CommitIndex:
    """Commits that can be looked up by a shorter or longer hash."""

    def __init__(self, commits: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = {}
        for commit in commits:
            self._by_start.setdefault(commit[:4].lower(), []).append(commit)

    def find(self, commit: str) -> str | None:
        return next(
            (each for each in self._by_start.get(commit[:4].lower(), ()) if same_commit(commit, each)), None
        )


class Checkout:
    """The repository around a project. Without one, it knows no commit."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def head(self) -> Head:
        commit = self.resolve("HEAD")
        branch = self._git("rev-parse", "--abbrev-ref", "HEAD").strip()
        # Untracked files do not count, since a run's own results are usually among them.
        changes = self._git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        return Head(commit, None if branch == "HEAD" else branch, bool(changes))

    @property
    def branch(self) -> str | None:
        """The one that is checked out."""
        return (self._try("symbolic-ref", "--quiet", "--short", "HEAD") or "").strip() or None

    @cached_property
    def exists(self) -> bool:
        return self._try("rev-parse", "--git-dir") is not None

    @cached_property
    def refusal(self) -> GitError | None:
        """git's own error, where there is a repository that it will not read, such as another owner's."""
        try:
            self._git("rev-parse", "--git-dir")
        except GitError as error:
            is_git_missing = error.__cause__ is not None
            return None if is_git_missing or "not a git repository (or any" in str(error) else error
        return None

    @cached_property
    def is_shallow(self) -> bool:
        return (self._try("rev-parse", "--is-shallow-repository") or "").strip() == "true"

    @cached_property
    def default_revision(self) -> str | None:
        """The remote's default branch, else main or master, as in origin/main."""
        fields = "--format=%(refname) %(if)%(symref)%(then)%(symref:short)%(else)%(refname:short)%(end)"
        listing = self._try("for-each-ref", fields, *(f"refs/{name}" for name in _DEFAULT_REFS)) or ""
        found = dict(map(str.split, listing.splitlines()))
        return next((found[f"refs/{name}"] for name in _DEFAULT_REFS if f"refs/{name}" in found), None)

    @property
    def default_branch(self) -> str | None:
        return self.default_revision and self.default_revision.removeprefix("origin/")

    def is_default_head(self, commit: str | None) -> bool:
        """The default branch is checked out, and is at this commit."""
        return bool(commit and self._default_head and same_commit(commit, self._default_head))

    @cached_property
    def _default_head(self) -> str | None:
        is_checked_out = self.default_branch and self.branch == self.default_branch
        return self.resolve("HEAD") if is_checked_out and self.commit_of("HEAD") else None

    def revision_of(self, branch: str) -> str:
        """The remote's where there is one, since a local branch may lag behind it."""
        remote = f"origin/{branch}"
        is_only_local = self._try(
            "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"
        ) and not self._try("rev-parse", "--verify", "--quiet", f"refs/remotes/{remote}")
        return branch if is_only_local else remote

    def branches(self) -> list[tuple[str, str]]:
        """Each local and remote branch, by its name without the remote, with its commit."""
        listings = (
            self._try("for-each-ref", f"--format=%(refname:lstrip={depth}) %(objectname)", refs) or ""
            for refs, depth in (("refs/heads", 2), ("refs/remotes", 3))
        )
        found = (line.split() for listing in listings for line in listing.splitlines())
        return sorted({(name, commit) for name, commit in found if name != "HEAD"})

    def resolve(self, revision: str) -> str:
        """The full hash of any revision, such as HEAD~1."""
        if found := self.commit_of(revision):
            return found
        if not self.exists:
            raise self.refusal or GitError(
                f"there is no git checkout at {self._root} to look up {revision} in, or no git"
            )
        remote, _, branch = revision.partition("/")
        advice = []
        if branch and remote in (self._try("remote") or "").split():
            advice.append(f"Fetch it: `git fetch {remote} {branch}:refs/remotes/{revision}`")
        advice += [_UNSHALLOW] * self.is_shallow
        raise GitError(". ".join([f"git does not know the revision {revision}", *advice]))

    def commit_of(self, revision: str) -> str | None:
        found = self._try("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return found and found.strip()

    @cached_property
    def top(self) -> Path:
        return Path(os.path.realpath(os.fsdecode(self._run("rev-parse", "--show-toplevel")).rstrip("\n")))

    def dated(self, commit: str) -> Committed:
        return _dated(self._git("log", "-1", "--no-show-signature", "--format=%H %ct", commit))

    def files_at(self, commit: str, path: PurePosixPath, *, nested: bool = True) -> list[PurePosixPath]:
        """The regular files at a path from the top. Without `nested`, those directly in that folder."""
        options = ("-z", "--full-tree", *["-r"] * nested)
        where = [str(path) if nested else f"{path}/"] if path.parts else []
        entries = os.fsdecode(self._run("--literal-pathspecs", "ls-tree", *options, commit, "--", *where))
        paths = (
            PurePosixPath(each.partition("\t")[2]) for each in entries.split("\0") if each.startswith("100")
        )
        return [each for each in paths if ".." not in each.parts and not each.is_absolute()]

    def content_at(self, commit: str, path: str) -> bytes:
        """As a checkout would write it, so that LFS and line endings are as in the working tree."""
        return self._run("cat-file", "--filters", f"{commit}:{path}")

    def changes_to(self, paths: Iterable[PurePosixPath]) -> list[tuple[Committed, list[PurePosixPath]]]:
        """Oldest first, the branch's own commits with the files that each added or changed there."""
        options = (
            "--first-parent",
            "-m",
            "--root",
            "--reverse",
            "--no-renames",
            "--diff-filter=d",
            "--no-relative",
        )
        layout = ("--no-show-signature", "--no-follow", "--name-only", "-z", "--format=%x01%H %ct")
        log = os.fsdecode(
            self._run(
                "log",
                *options,
                *layout,
                "--",
                *(f":(top,literal){each}" if each.parts else ":/" for each in paths),
            )
        )
        entries = (entry.split("\0") for entry in log.split("\x01")[1:])
        return [
            (_dated(commit), [PurePosixPath(each.lstrip("\n")) for each in files if each])
            for commit, *files in entries
        ]

    def merge_base(self, one: str, other: str) -> str:
        if found := self._try("merge-base", self.resolve(one), self.resolve(other)):
            return found.strip()
        raise GitError(f"{one[:12]} and {other} have no commit in common{self.shallow_advice}")

    @property
    def shallow_advice(self) -> str:
        return f". {_UNSHALLOW}" if self.is_shallow else ""

    def age(self, commit: str | None) -> int | None:
        """Higher for older commits, and always higher for an ancestor. None if git does not know it."""
        full = self._index.find(commit) if commit else None
        return self._ages[full] if full else None

    def ancestry(self, commit: str) -> Iterator[str]:
        """The commit, then its ancestors, the nearest first."""
        queue, seen = deque(filter(None, [self._index.find(commit)])), set()
        while queue:
            if (current := queue.popleft()) not in seen:
                seen.add(current)
                yield current
                queue.extend(self._parents.get(current, ()))

    def commits_between(self, base: str, new: str) -> list[Commit]:
        """Those that `new` has and `base` lacks, oldest first. Empty if git does not know both."""
        options = (
            "--reverse",
            "--name-only",
            "--no-show-signature",
            "--format=%x00%h %s",
            "--end-of-options",
        )
        log = self._try("-c", "core.quotePath=false", "log", *options, f"{base}..{new}", "--") or ""
        entries = (entry.strip().split("\n") for entry in log.split("\0")[1:])
        return [
            Commit(head.split()[0], head.partition(" ")[2], list(filter(None, files)))
            for head, *files in entries
        ]

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        lines = (self._try("rev-list", "--all", "--parents", "--date-order") or "").splitlines()
        return {commit: parents for commit, *parents in map(str.split, lines)}

    @cached_property
    def _ages(self) -> dict[str, int]:
        return {commit: age for age, commit in enumerate(self._parents)}

    @cached_property
    def _index(self) -> CommitIndex:
        return CommitIndex(self._parents)

    def _try(self, *arguments: str) -> str | None:
        try:
            return self._git(*arguments)
        except GitError:
            return None

    def _git(self, *arguments: str) -> str:
        return self._run(*arguments).decode(errors="replace")

    def _run(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._root,
                env=os.environ | {"LANGUAGE": "en"},  # `refusal` reads the message
                capture_output=True,
            )
        except (OSError, ValueError) as error:
            raise GitError(f"cannot run git: {error}") from error
        if done.returncode:
            words = " ".join(done.stderr.decode(errors="replace").removeprefix("fatal: ").split())
            raise GitError(f"git failed in {self._root}: {words}")
        return done.stdout


def _dated(line: str) -> Committed:
    sha, seconds = line.split()
    return Committed(sha, datetime.fromtimestamp(int(seconds), UTC))


def same_commit(one: str, other: str) -> bool:
    """Harnesses record short hashes and people paste long ones, so either may be the prefix."""
    one, other = one.lower(), other.lower()
    return one.startswith(other) or other.startswith(one)
