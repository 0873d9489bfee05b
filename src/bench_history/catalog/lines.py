"""Which runs come before this one."""

import heapq
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from bench_history import git
from bench_history.catalog.catalog import Catalog
from bench_history.catalog.entries import SAME_FILE_TIME, Entry, in_order
from bench_history.errors import BenchError

# Undated files can be put in order only together with those that were written just after them.
_LOOK_AHEAD = 100 * SAME_FILE_TIME


def runs_before(catalog: Catalog, run: Entry, *, every_branch: bool = False) -> Iterator[Entry]:
    """The run's line, newest first, with the runs that cannot be used.

    A line is the earlier runs of a suite on one branch, after the default branch's runs up to the merge base.
    """
    until = run.started_at + _LOOK_AHEAD if run.info.dated_by_file else run.started_at
    others = (
        each for each in catalog.newest_first(run.info.suite, until=until) if each.identity != run.identity
    )
    ordered = in_order(heapq.merge([run], others, key=lambda each: each.started_at, reverse=True))
    for each in ordered:
        if each.identity == run.identity:
            break
    is_inherited = cache(lambda: _before_the_branch(catalog.root, run))
    for each in ordered:
        on_branch = every_branch or each.problem or each.info.branch == run.info.branch
        if on_branch or is_inherited()(each):
            yield each


def _before_the_branch(root: Path, run: Entry) -> Callable[[Entry], bool]:
    """A test for the default branch's runs up to where the run's branch left it. None passes without git."""
    try:
        default = git.default_branch(root) if run.info.branch and run.info.commit else None
        if not default or run.info.branch == default.removeprefix("origin/"):
            return lambda _: False
        commits = git.CommitSet(git.ancestry(root, git.merge_base(root, default, run.info.commit or "")))
    except BenchError:
        return lambda _: False
    branch = default.removeprefix("origin/")
    return lambda each: each.info.branch == branch and (each.info.commit or "") in commits
