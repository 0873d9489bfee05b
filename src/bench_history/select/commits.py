"""The run that stands for a commit, or for a merge base."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from bench_history.model.doubts import Doubt
from bench_history.model.errors import counted, listed
from bench_history.model.records import COMPLETED
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry
from bench_history.select.git import CommitIndex, same_commit
from bench_history.store import runs as stored_runs


class AtMergeBase(NamedTuple):
    entry: Entry
    doubts: tuple[Doubt, ...]


def clean_where_possible(runs: Iterable[Entry]) -> Iterator[Entry]:
    """Leaves out runs with uncommitted changes, unless their commit has no clean run beside them."""
    for commit, group in groupby(runs, lambda each: (each.info.commit or "")[:7].lower()):
        if commit:
            alike = list(group)
            yield from [each for each in alike if not each.info.dirty] or alike
        else:
            yield from group


def clean_first(runs: Iterable[Entry]) -> Entry | None:
    return next(clean_where_possible(runs), None)


def at_or_before(
    catalog: Catalog,
    merge_base: str,
    suite: str | None,
    choose: Callable[[list[Entry]], Entry | None] = clean_first,
) -> AtMergeBase | None:
    """The run at the commit, else at its nearest ancestor that has one. `choose` picks among its runs."""
    on_disk = [each for each in catalog.disk.entries() if suite in (None, each.info.suite)]
    stored = stored_runs.distinct_labels(catalog.connection, "commit") if catalog.connection else []
    measured = CommitIndex([*stored, *filter(None, (each.info.commit for each in on_disk))])
    for commit in filter(measured.find, catalog.checkout.ancestry(merge_base)):
        runs = [*catalog.stored(suite=suite, commit=commit)]
        runs += [each for each in on_disk if same_commit(each.info.commit or "?", commit)]
        completed = (each for each in runs if each.info.status == COMPLETED and not each.info.excluded)
        completed = (each for each in completed if not each.info.subset)
        if entry := choose(sorted(completed, key=lambda each: each.order, reverse=True)):
            return AtMergeBase(entry, () if commit == merge_base else (_behind(catalog, commit, merge_base),))
    return None


def _behind(catalog: Catalog, measured: str, merge_base: str) -> Doubt:
    between = catalog.checkout.commits_between(measured, merge_base)
    named = listed((f'{each.sha} "{each.subject}"' for each in reversed(between)), 10)
    message = (
        f"the merge base {merge_base[:7]} has no run, so the base is from {counted(len(between), 'commit')} "
        f"earlier, at {measured[:7]}. A change may come from these, and not from this branch: {named}"
    )
    return Doubt("baseline_behind", message)
