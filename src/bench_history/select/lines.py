"""Which runs come before this one."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, dropwhile, islice

from bench_history.select.catalog import Catalog
from bench_history.select.entries import SAME_FILE_TIME, Entry, in_order
from bench_history.select.git import Checkout, CommitIndex

# Undated files can be put in order only together with those that were written just after them.
_LOOK_AHEAD = 100 * SAME_FILE_TIME
# Only this many of the newest runs are put in commit order, so that a long history is not read whole.
MOST_REORDERED = 500


def runs_before(catalog: Catalog, run: Entry, *, every_branch: bool = False) -> Iterator[Entry]:
    """The run's line, newest first, with the runs that cannot be used.

    A line is the earlier runs of a suite on one branch, after the default branch's runs up to the merge base.
    """
    until = run.started_at + _LOOK_AHEAD if run.info.dated_by_file else run.started_at
    others = (
        each for each in catalog.newest_first(run.info.suite, until=until) if each.identity != run.identity
    )
    by_time = in_order(heapq.merge([run], others, key=lambda each: each.started_at, reverse=True))
    is_on_line = (lambda _: True) if every_branch else line_test(catalog, run)

    def from_the_run(entries: Iterable[Entry]) -> Iterator[Entry]:
        return dropwhile(lambda each: each.identity != run.identity, entries)

    line = in_commit_order(catalog.checkout, filter(is_on_line, from_the_run(by_time)))
    return islice(from_the_run(line), 1, None)


def line_test(catalog: Catalog, run: Entry) -> Callable[[Entry], bool]:
    """Whether another run is on this one's line. An unreadable one may be on any."""
    checkout, branch, commit = catalog.checkout, run.info.branch, run.info.commit
    ancestors = cache(lambda: CommitIndex(checkout.ancestry(commit or "")))

    def is_on_line(each: Entry) -> bool:
        if each.problem or each.info.branch == branch:
            return True
        is_default = branch and commit and each.info.branch and each.info.branch == checkout.default_branch
        return bool(is_default and ancestors().find(each.info.commit or ""))

    return is_on_line


def in_commit_order(
    checkout: Checkout, newest_first: Iterable[Entry], most: int | None = MOST_REORDERED
) -> Iterator[Entry]:
    """Where git knows the commits, a branch's runs trade places, so that a re-run of an old commit is old."""
    entries = iter(newest_first)
    # Most histories have no commits or no checkout, and the first few runs tell.
    ordered = list(islice(entries, 10))
    if any(checkout.age(each.info.commit) is not None for each in ordered):
        ordered += islice(entries, most)
        places: dict[str | None, list[int]] = {}
        for index, each in enumerate(ordered):
            if checkout.age(each.info.commit) is not None:
                places.setdefault(each.info.branch, []).append(index)
        for own in places.values():
            by_commit = sorted(
                (ordered[index] for index in own), key=lambda each: checkout.age(each.info.commit) or 0
            )
            for index, each in zip(own, by_commit, strict=True):
                ordered[index] = each
    return chain(ordered, entries)
