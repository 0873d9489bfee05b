"""Every run that a project can see, stored or only on disk, and a database in which to query it."""

import heapq
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from bench_history.errors import BenchError, InputError, NotResultsError, listed
from bench_history.readers import discovery
from bench_history.readers.base import ReadOptions
from bench_history.readers.discovery import Found
from bench_history.readers.formats import FORMATS
from bench_history.readers.merging import merge_runs
from bench_history.readers.reading import guess_start, read_run
from bench_history.readers.times import time_in_name
from bench_history.records import COMPLETED, DEFAULT_SUITE, Run, RunInfo, Source, storable
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import SourceRecord, StoredRun
from bench_history.store.sqlite import scratch_database
from bench_history.store.writing import write_run

_FORMAT_SUITES = {DEFAULT_SUITE, *(format.name for format in FORMATS)}


class Entry(Struct):
    info: RunInfo
    paths: list[str]
    has_scores: bool = False
    stored: StoredRun | None = None
    problem: str | None = None  # why it cannot be read
    content_hash: str | None = None

    @property
    def is_usable(self) -> bool:
        return self.has_scores and self.info.status == COMPLETED

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.stored.id,) if self.stored else tuple(map(os.path.realpath, self.paths))

    @property
    def order(self) -> tuple[datetime, str]:
        return self.info.started_at or datetime.min.replace(tzinfo=UTC), self.info.name

    @property
    def location(self) -> str:
        return short_path(discovery.run_location(Path(self.paths[0])))


class Placed(NamedTuple):
    connection: Connection
    run: StoredRun


class Catalog:
    """Lives within one read transaction, so every answer is about one state of the store."""

    def __init__(
        self,
        root: Path,
        connection: Connection | None,
        options: ReadOptions,
        suite: str | None,
        default_suite: str | None,
        stack: ExitStack,
    ) -> None:
        self.root = root
        self.connection = connection
        self.options = options
        self.suite = suite or None
        # Naming a format's own suite selects runs; it does not pull other formats' folders into it.
        self._unstored_suite = (
            default_suite if not suite or suite.partition(":")[0] in _FORMAT_SUITES else suite
        )
        self._stack = stack
        self._placed: dict[tuple[object, ...], StoredRun] = {}
        self._entries_in: dict[str, list[Entry]] = {}
        self._read = lru_cache(maxsize=4)(lambda path: read_run(Path(path), options))

    def newest_first(
        self,
        suite: str | None = None,
        *,
        cross_harness: bool = False,
        until: tuple[datetime, str] | None = None,
    ) -> Iterator[Entry]:
        """Unreadable folders are included whatever the suite, since theirs is unknown."""
        folders = [
            e for folder in self.new_folders(cross_harness=cross_harness) for e in self.entries_in(folder)
        ]
        own = [entry for entry in folders if entry.problem or suite in (None, entry.info.suite)]
        own = [entry for entry in own if not until or entry.order <= until]
        # A run that was copied to the archive, not moved, is still one run.
        distinct = {(entry.info.name, entry.content_hash or entry.problem): entry for entry in own}.values()
        stored = self.stored(suite=suite, until=until)
        if not cross_harness:
            stored = (entry for entry in stored if f"{os.sep}cross-harness{os.sep}" not in entry.paths[0])
        return heapq.merge(sorted(distinct, key=_order, reverse=True), stored, key=_order, reverse=True)

    def stored(
        self,
        *,
        suite: str | None = None,
        branch: str | None = None,
        tag: str | None = None,
        commit: str | None = None,
        until: tuple[datetime, str] | None = None,
    ) -> Iterator[Entry]:
        if not self.connection:
            return iter(())
        return map(
            entry_for,
            stored_runs.runs_in(
                self.connection, suite=suite, branch=branch, tag=tag, commit=commit, until=until
            ),
        )

    def new_folders(self, *, cross_harness: bool = True) -> list[str]:
        """The project's run folders, less those that a name or path shows to be stored."""
        names, paths = self._known
        return [
            folder
            for folder in discovery.run_folders(self.root, cross_harness=cross_harness)
            if folder.rpartition(os.sep)[2] not in names and f"{folder}{os.sep}all_results.json" not in paths
        ]

    def entries_in(self, folder: str) -> list[Entry]:
        """The runs in a project folder that are not stored."""
        if folder not in self._entries_in:
            found = discovery.find_sources(Path(folder))
            unstored = [each for each in found if not self._is_stored_unchanged(each.path)]
            entries = self._entries(unstored)
            name = os.path.basename(folder)
            is_run_like = name.startswith("run_") or time_in_name(name) or discovery.ARC_FOLDER in folder
            if is_run_like and not entries and len(unstored) == len(found):
                entries = [
                    _unreadable(Path(folder), f"{short_path(Path(folder))} holds no file in a known format")
                ]
            self._entries_in[folder] = [each for each in entries if each.problem or not self._is_stored(each)]
        return self._entries_in[folder]

    def at_path(self, path: Path) -> Entry:
        """What is on disk there now; the stored run, if that is the same."""
        found = discovery.find_sources(path)
        found = [each for each in found if discovery.run_location(each.path) == path] or found
        if (
            len(found) == 1
            and (record := self._is_stored_unchanged(found[0].path))
            and (entry := self._whole(record, 1))
        ):
            return entry
        entries = self._entries(found, strict=len(found) == 1)
        if not entries:
            raise InputError(f"{path}: holds no results file")
        if len(entries) > 1:
            raise BenchError(
                f"{path} holds {len(entries)} runs; choose one of {listed(e.location for e in entries)}"
            )
        if entries[0].problem:
            raise InputError(entries[0].problem)
        if not self.connection:
            return entries[0]
        sources = [self._read(each).sources[0] for each in entries[0].paths]
        records = [stored_as(self.connection, source) for source in sources]
        if (
            all(r and r.content_hash == s.content_hash for r, s in zip(records, sources, strict=True))
            and records[0]
        ):
            return self._whole(records[0], len(sources)) or entries[0]
        return entries[0]

    def changed_source(self, entry: Entry) -> str | None:
        """The file that a stored run came from, if it now holds something else."""
        if not entry.stored or not self.connection:
            return None
        for record in stored_runs.source_records(self.connection, "run_id", [entry.stored.id]):
            paths = [Path(record.path)]
            if record.run == record.name or not paths[0].exists():
                # The project's folder of that name is taken for this run, wherever it was stored from.
                paths += [
                    self.root / parent / record.name / paths[0].name for parent in discovery.RUN_PARENTS
                ]
            for path in filter(Path.exists, dict.fromkeys(paths)):
                # A file that a later run was stored from no longer speaks for this one.
                latest = stored_runs.source_records(self.connection, "path", [str(path)])[-1:] or [record]
                if latest[0].run_id == record.run_id and not is_unchanged(path, record):
                    return str(path)
        return None

    def load(self, entry: Entry) -> Run:
        if entry.stored and self.connection:
            return load_run(self.connection, entry.stored)
        return merge_runs([self._read(path) for path in entry.paths], entry.info.name)

    def place(self, entry: Entry, *, in_scratch: bool = False) -> Placed:
        if entry.stored and self.connection and not in_scratch:
            return Placed(self.connection, entry.stored)
        if entry.identity not in self._placed:
            run = self.load(entry)
            # Two runs on disk may have one name, and the table allows it once.
            run.info = msgspec.structs.replace(entry.info, name=str(len(self._placed)))
            self._placed[entry.identity] = write_run(self._scratch, run)
            self._placed[entry.identity].info = entry.info
        return Placed(self._scratch, self._placed[entry.identity])

    def together(self, entries: Iterable[Entry]) -> list[Placed]:
        """All in one database: the store if it has them all, else the scratch one."""
        entries = list(entries)
        return [self.place(entry, in_scratch=not all(each.stored for each in entries)) for entry in entries]

    @cached_property
    def _scratch(self) -> Connection:
        return self._stack.enter_context(scratch_database())

    @cached_property
    def _known(self) -> tuple[set[str], set[str]]:
        if not self.connection:
            return set(), set()
        return stored_runs.known_names(self.connection), stored_runs.known_paths(self.connection)

    def _entries(self, found: list[Found], *, strict: bool = False) -> list[Entry]:
        entries: dict[str, Entry] = {}
        logs: dict[str, dict[str, Run]] = {}  # by run ID, then by path
        for path, expected in found:
            try:
                run = self._read(str(path))
            except InputError as error:
                if expected or strict or not isinstance(error, NotResultsError):
                    entries[str(path)] = _unreadable(path, str(error))
                continue
            entries[run.info.name if run.part else str(path)] = self._entry(run, [str(path)])
            if run.part:
                logs.setdefault(run.info.name, {})[str(path)] = run
        for name, parts in logs.items():
            entries[name] = self._entry(merge_runs(list(parts.values()), name), list(parts))
        return list(entries.values())

    def _entry(self, run: Run, paths: list[str]) -> Entry:
        info = msgspec.structs.replace(run.info, suite=self._unstored_suite or run.info.default_suite)
        return Entry(info, paths, run.has_scores, content_hash=run.content_hash)

    def _is_stored(self, entry: Entry) -> bool:
        """Sharing a stored run's name is not enough: another folder's results.csv is another run."""
        if not self.connection:
            return False
        source = self._read(entry.paths[0]).sources[0]
        record = stored_as(self.connection, source)
        return record is not None and (
            record.content_hash == source.content_hash or record.path == source.path
        )

    def _is_stored_unchanged(self, path: Path) -> SourceRecord | None:
        records = (
            stored_runs.source_records(self.connection, "path", [os.path.abspath(path)])
            if self.connection
            else []
        )
        return records[-1] if records and is_unchanged(path, records[-1]) else None

    def _whole(self, record: SourceRecord, files: int) -> Entry | None:
        """The stored run, if it has just that many files and was read as they would be now."""
        assert self.connection
        run = stored_runs.runs_with_ids(self.connection, [record.run_id])[record.run_id]
        same_files = len(stored_runs.source_records(self.connection, "run_id", [run.id])) == files
        same_threshold = run.info.config.get("pass_threshold") == self.options.pass_threshold
        return (
            entry_for(run) if same_files and same_threshold and read_alike(run.info, self.options) else None
        )


def entry_for(run: StoredRun) -> Entry:
    return Entry(run.info, [run.source], run.has_scores, run)


def stored_as(connection: Connection, source: Source) -> SourceRecord | None:
    """The stored file that this one is, or is a later version of, under whatever name its run was given."""

    def likeness(record: SourceRecord) -> tuple[bool, bool, bool]:
        same_content = record.content_hash == source.content_hash
        same_path = record.path == source.path
        return same_content, same_path if same_content else record.run == record.name, same_path

    records = stored_runs.source_records(connection, "name", [source.info.name])
    alike = [record for record in reversed(records) if record.part == source.part and any(likeness(record))]
    return max(alike, key=likeness, default=None)


def is_unchanged(path: Path, record: SourceRecord) -> bool:
    try:
        return (
            discovery.signature(path) == record.signature
            or discovery.content_hash(path) == record.content_hash
        )
    except (OSError, InputError):
        return False


def read_alike(info: RunInfo, options: ReadOptions) -> bool:
    """Whether the run was read with the flags that are given now, if any are."""
    return all(info.read_with.get(flag) == value for flag, value in options.flags().items())


def short_path(path: Path) -> str:
    absolute, here = Path(os.path.abspath(path)), Path.cwd()
    return storable(str(absolute.relative_to(here) if absolute.is_relative_to(here) else absolute))


def _order(entry: Entry) -> tuple[datetime, str]:
    return entry.order


def _unreadable(path: Path, problem: str) -> Entry:
    name = discovery.run_location(path).name
    return Entry(
        RunInfo(format="", name=name, started_at=guess_start(path), status="unreadable"),
        [str(path)],
        problem=problem,
    )
