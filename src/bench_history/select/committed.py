"""Files as git has them at a revision, written out for the readers."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath

from bench_history.read import discovery, spooling
from bench_history.select.git import Checkout, GitError

_ONLY_A_REVISION = re.compile(r"^(HEAD\b|origin/)|[~^]\d*$")


def is_at_revision(checkout: Checkout, reference: str) -> bool:
    """Whether it is REV:PATH. A run's name may have a colon too."""
    revision, colon, _ = reference.partition(":")
    return bool(revision and colon) and bool(
        _ONLY_A_REVISION.search(revision) or checkout.commit_of(revision)
    )


def file_at(checkout: Checkout, reference: str) -> Path:
    """As in git, PATH starts at the repository's top, unless it begins with ./ or ../."""
    revision, _, typed = reference.partition(":")
    commit = checkout.resolve(revision)
    here = within(checkout, Path(typed))
    choices = [here] if typed.startswith((".", "/")) else [PurePosixPath(typed), here]
    for path in choices:
        if found := _written_once(checkout, commit, path):
            return found
    raise GitError(f"{reference}: git has no {typed} at {commit[:7]}")


def within(checkout: Checkout, path: Path) -> PurePosixPath:
    own = Path(os.path.realpath(path))
    if not own.is_relative_to(checkout.top):
        raise GitError(f"{path} is outside the git checkout at {checkout.top}")
    return PurePosixPath(own.relative_to(checkout.top).as_posix())


@contextmanager
def written_out(
    checkout: Checkout, commit: spooling.Committed, paths: Sequence[PurePosixPath]
) -> Iterator[Path]:
    """The folder that stands for the repository's top."""
    top = spooling.folder_for(commit, checkout.top.name)
    try:
        for path in paths:
            _write(checkout, commit.sha, path, top)
        yield top
    finally:
        shutil.rmtree(top.parent)


@cache
def _written_once(checkout: Checkout, commit: str, path: PurePosixPath) -> Path | None:
    top = spooling.folder_for(checkout.dated(commit), checkout.top.name)
    _write(checkout, commit, path, top)
    return top / path if (top / path).exists() else None


def _write(checkout: Checkout, commit: str, path: PurePosixPath, top: Path) -> None:
    """A file comes with those that belong to it. They are found by name, so empty files show which."""
    wanted = {top / each for each in checkout.files_at(commit, path)}
    if wanted == {file := top / path}:
        is_run_folder = discovery.run_location(file) != file
        near = {top / each for each in checkout.files_at(commit, path.parent, nested=is_run_folder)}
        for each in (absent := {each for each in near if not each.exists()}):
            each.parent.mkdir(parents=True, exist_ok=True)
            each.touch()
        wanted |= near.intersection(discovery.companions(file))
        for each in absent - wanted:
            each.unlink()
    for each in wanted:
        each.parent.mkdir(parents=True, exist_ok=True)
        each.write_bytes(checkout.content_at(commit, each.relative_to(top).as_posix()))
