"""What new files would do to the stored run of their name, and when even --replace may not do it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench_history.keep.labels import Labels
from bench_history.model.errors import counted, listed, short_suite
from bench_history.model.records import Run, Source
from bench_history.read.merging import merge_runs
from bench_history.select.entries import short_path
from bench_history.select.identity import Identity
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun


@dataclass
class Replacement:
    connection: Connection
    old: StoredRun
    new: Run
    identity: Identity

    @property
    def has_same_content(self) -> bool:
        return self.identity.kind in ("same", "moved")

    @property
    def rows(self) -> int:
        """Of the stored run."""
        return sum(each.rows for each in self._files)

    @cached_property
    def kept_files(self) -> list[int]:
        """The places of the stored files that stay in the run."""
        superseded = {record.number - 1 for record in self.identity.counterparts if record}
        places = range(len(self._files)) if self.identity.keeps_others else ()
        return [place for place in places if place not in superseded]

    def labelled(self, labels: Labels, *, by_name: bool) -> Run:
        """The run to store instead."""
        run = self.new
        if self.identity.keeps_others:
            kept = [self._parts[place] for place in self.kept_files]
            run = merge_runs(kept + run.parts(), self.old.info.name)
        if self.has_same_content:
            run.info.started_at = self.old.info.started_at
        if self.has_same_content or self.kept_files:
            labels.put_on_same_run(run.info, self.old.info, overwrite=by_name)
        else:
            labels.put_on_new_rows(run.info, self.old.info)
        return run

    def obstacle(self, suite: str | None, project_suite: str | None, *, by_name: bool) -> str | None:
        """Why the new files are no replacement for the stored run. `suite` is --suite."""
        old = self.old.info
        remove = f"`bench rm` the run first, which drops its {counted(self.rows, 'row')} and its labels"
        if other := self._other_suite(suite, project_suite, by_name=by_name):
            return (
                f"the run {old.name} belongs to the suite {short_suite(old.suite)}, not "
                f"{short_suite(other)}, and is kept. Store this one under another --name"
            )
        if lost := self._lost_files():
            return (
                f"this has none of the scenarios that the run {old.name} has from "
                f"{listed((short_path(Path(each.path)) for each in lost), 3)}, so replacing would drop "
                f"{counted(sum(each.rows for each in lost), 'row')}. Give all of the run's files together, "
                f"store this under another --name, or {remove}"
            )
        if old.read_with and not self.new.info.read_with:
            return (
                f"{old.name} was read with {', '.join(old.read_with)}, and its rows would mean something "
                f"else without. Give the same again, or {remove}"
            )
        return None

    def conflict(self, was_just_stored: bool) -> str:
        """What to say where only --replace is missing."""
        name, dropped = self.old.info.name, self.rows - sum(self._files[n].rows for n in self.kept_files)
        effect = f"drops {counted(dropped, 'stored row')} and stores these {len(self.new.results):,}"
        if was_just_stored:
            return (
                f"{short_path(Path(self.old.source))} is also called {name}, and has other content. "
                f"Ingest this one with --name to keep both; by itself with --replace, it {effect}"
            )
        difference = "with other content" if self.identity.kind == "changed" else "read with other options"
        return f"the run {name} is already stored, {difference}. --name keeps both; --replace {effect}"

    def _other_suite(self, suite: str | None, project_suite: str | None, *, by_name: bool) -> str | None:
        """The suite that the new files belong to, if it is not the stored run's."""
        old, new = self.old.info, self.new.info
        is_read_again = self.has_same_content and new.read_with == old.read_with and not by_name
        if is_read_again or (self.kept_files and not by_name):
            return None
        # bench.toml may have changed since the run's own files were stored, or --suite overrode it.
        has_own_files = self.kept_files or any(map(self._is_given, self._files))
        if stated := suite or (None if has_own_files else project_suite):
            return stated if stated != old.suite else None
        is_same_benchmark = self.has_same_content or self.kept_files or set(old.datasets) & set(new.datasets)
        if old.suite == old.default_suite != new.default_suite and not is_same_benchmark:
            return new.default_suite
        return None

    def _lost_files(self) -> list[Source]:
        """The stored files that would go with nothing in their place, as when one shard comes late."""
        gone = [place for place, file in enumerate(self._files) if not self._is_given(file)]
        if self.identity.keeps_others or not gone:
            return []
        pairs = {(row.model, row.scenario) for row in self.new.results}
        return [
            self._files[place]
            for place in gone
            if pairs.isdisjoint((row.model, row.scenario) for row in self._parts[place].results)
        ]

    def _is_given(self, stored: Source) -> bool:
        return any(new.path == stored.path or new.has_hash(stored.content_hash) for new in self.new.sources)

    @cached_property
    def _files(self) -> list[Source]:
        return stored_runs.sources_of(self.connection, self.old.id)

    @cached_property
    def _parts(self) -> list[Run]:
        return load_run(self.connection, self.old).parts()
