"""Which suite, commit, branch and start a run has after `ingest`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from bench_history.model.records import RunInfo, storable_name
from bench_history.select.git import Head, same_commit


class Labels(NamedTuple):
    """What one command says of the runs that it stores."""

    suite: str | None = None
    tags: Sequence[str] = ()
    commit: str | None = None
    branch: str | None = None
    checkout: Head | None = None  # with --git
    date: datetime | None = None
    subset: bool = False

    def put_on_new(self, info: RunInfo) -> None:
        """The flags outrank the run's files, which outrank the checkout."""
        self._fill_from_checkout(info)
        info.suite = self.suite or info.suite
        info.commit, info.branch = self.commit or info.commit, self.branch or info.branch
        info.subset |= self.subset
        if self.date:
            info.started_at, info.dated_by_file, info.is_date_given = self.date, False, True

    def put_on_stored(self, info: RunInfo, *, overwrite: bool) -> None:
        """Without `overwrite`, only gaps are filled."""
        if overwrite:
            self.put_on_new(info)
        elif same_commit(info.commit or "", self.commit or ""):  # else they describe another run
            lacking = self._replace(
                suite=self.suite if info.suite == info.default_suite else None,
                commit=None if info.commit else self.commit,
                branch=None if info.branch else self.branch,
                date=self.date if info.dated_by_file else None,
            )
            lacking.put_on_new(info)

    def put_on_same_run(self, info: RunInfo, old: RunInfo, *, overwrite: bool) -> None:
        """For a stored run that was read again, or that keeps some of its files."""
        _inherit(info, old)
        if old.commit:
            info.commit, info.dirty = old.commit, old.dirty
        info.branch, info.subset = old.branch or info.branch, old.subset
        self.put_on_stored(info, overwrite=overwrite)

    def put_on_new_rows(self, info: RunInfo, old: RunInfo) -> None:
        """Rows that take the place of all of `old`'s: a correction, unless the commit or branch is new."""
        start, is_undated = info.started_at, info.dated_by_file
        knows_state = bool(info.commit or self.checkout)
        _inherit(info, old)
        self.put_on_new(info)
        is_new_commit = bool(info.commit) and not (old.commit and same_commit(info.commit or "", old.commit))
        if not self.date and (is_new_commit or info.branch not in (None, old.branch)):
            info.started_at, info.dated_by_file, info.is_date_given = start, is_undated, False
        if not knows_state and not is_new_commit:
            info.dirty = old.dirty
        info.commit = info.commit or old.commit
        # A detached checkout of another commit is not on the old branch.
        if not (is_new_commit and self.checkout):
            info.branch = info.branch or old.branch

    def are_on(self, info: RunInfo, tags: Sequence[str]) -> bool:
        commit = self.commit or (self.checkout and self.checkout.commit)
        return (
            self.suite in (None, info.suite)
            and self.branch in (None, info.branch)
            and (not commit or same_commit(info.commit or "?", commit))
            and self.date in (None, info.started_at)
            and self.subset <= info.subset
            and set(map(storable_name, self.tags)) <= set(tags)
        )

    def _fill_from_checkout(self, info: RunInfo) -> None:
        # A run that records another commit was not made from this checkout.
        if self.checkout and same_commit(info.commit or "", self.checkout.commit):
            # A commit that the run already has was recorded when it ran, and so was its state.
            info.dirty = info.dirty if info.commit else self.checkout.is_dirty
            info.commit, info.branch = self.checkout.commit, info.branch or self.checkout.branch


def _inherit(info: RunInfo, old: RunInfo) -> None:
    """What the user gave a run outlives a change of its rows, and so does its place in time."""
    info.name, info.note, info.excluded, info.marked_at = old.name, old.note, old.excluded, old.marked_at
    info.suite = info.default_suite if old.suite == old.default_suite else old.suite
    if info.dated_by_file or old.is_date_given:
        info.started_at, info.dated_by_file, info.is_date_given = (
            old.started_at,
            old.dated_by_file,
            old.is_date_given,
        )
