"""Every run that a project can see, stored or only on disk."""

import heapq
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace as with_options
from datetime import datetime
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bench_history.model.config import Config
from bench_history.model.errors import BenchError, InputError, listed
from bench_history.model.records import DEFAULT_SUITE, Run, RunInfo, Source, SourceRecord
from bench_history.read import discovery, fingerprints
from bench_history.read.base import ROW_FLAGS, ReadOptions
from bench_history.read.discovery import Found
from bench_history.read.formats import BY_NAME, all_results
from bench_history.read.merging import by_run, merge_runs
from bench_history.read.reading import guess_start
from bench_history.select.entries import Entry, entry_for, in_order, short_path
from bench_history.select.folders import known_starts, project_folders
from bench_history.select.git import Checkout
from bench_history.select.identity import Identity, identify
from bench_history.select.parsed import ParsedFiles
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection, Database
from bench_history.store.loading import load_run
from bench_history.store.totals import stored_totals


class HistoryChangedError(Exception):
    """A run was stored or removed while files were being read, so the answer must be started again."""


class Setting(NamedTuple):
    """What stays the same when an answer is started again."""

    root: Path
    checkout: Checkout
    config: Config
    database: Database
    options: ReadOptions  # without the direction, which is applied to stored and unstored rows alike
    lower_is_better: bool | None
    files: ParsedFiles
    suite: str | None


class Catalog:
    """Every answer is about one state of the store, which is not locked while files are read."""

    def __init__(self, setting: Setting, connection: Connection | None) -> None:
        (
            self.root,
            self.checkout,
            self.config,
            self._database,
            self.options,
            self.lower_is_better,
            self._files,
            self.suite,
        ) = setting
        self.connection = connection
        # Naming a format's own suite selects runs; it does not pull other formats' folders into it.
        selects = not self.suite or self.suite.partition(":")[0] in (DEFAULT_SUITE, *BY_NAME)
        self._unstored_suite = self.config.suite if selects else self.suite
        self._folders: dict[bool, list[str]] = {}
        self._starts: dict[bool, dict[str, datetime]] = {}
        self._entries_in: dict[str, list[Entry]] = {}
        self._later_files: dict[str, str] = {}  # by stored run: a log of its own that it lacks
        self.used: dict[tuple[object, ...], Entry] = {}  # the runs that the answer rests on
        self.ignored: Collection[int] = ()  # IDs of stored runs, to try what their removal would change

    def newest_first(
        self,
        suite: str | None = None,
        *,
        side_homes: bool = False,
        until: datetime | None = None,
        excluded: bool = False,
    ) -> Iterator[Entry]:
        """Unreadable folders are included whatever the suite, since theirs is unknown."""
        folders = self.new_folders(side_homes=side_homes)
        if side_homes not in self._starts:
            self._starts[side_homes] = known_starts(folders)
        starts = self._starts[side_homes]
        found = self.entries_in([each for each in folders if each not in starts])
        if any(map(_is_stray, found)) and (
            starts or any(not each.info.is_last_resort for each in (*found, *islice(self.stored(), 32)))
        ):
            found = [entry for entry in found if not _is_stray(entry)]

        def wanted(entries: Iterable[Entry]) -> list[Entry]:
            own = (entry for entry in entries if entry.problem or suite in (None, entry.info.suite))
            own = (entry for entry in own if not until or entry.started_at <= until)
            # A run that was copied to the archive, not moved, is still one run.
            distinct = {(entry.info.name, entry.content_hash or entry.problem): entry for entry in own}
            return sorted(distinct.values(), key=_start, reverse=True)

        # A folder whose start is known is read only when the caller gets that far back.
        dated = sorted(
            (each for each in starts if not until or starts[each] <= until),
            key=starts.__getitem__,
            reverse=True,
        )
        late = (
            entry for _, own in groupby(dated, starts.get) for entry in wanted(self.entries_in(list(own)))
        )
        stored = (
            entry for entry in self.stored(suite=suite, until=until) if excluded or not entry.info.excluded
        )
        stored = (entry for entry in stored if side_homes or not discovery.is_in_side_home(entry.paths[0]))
        return in_order(heapq.merge(wanted(found), late, stored, key=_start, reverse=True))

    def stored(self, *, until: datetime | None = None, **labels: str | None) -> Iterator[Entry]:
        """Newest first. The labels are `suite`, `branch`, `tag` and `commit`."""
        if not self.connection:
            return iter(())
        runs = stored_runs.runs_in(self.connection, until=until, **labels)
        return (entry_for(run) for run in runs if run.id not in self.ignored)

    def stored_named(self, name: str) -> Entry:
        """One that is known to be there."""
        run = self.connection and stored_runs.run_named(self.connection, name)
        assert run
        return entry_for(run)

    def suites(self) -> set[str]:
        stored = stored_runs.distinct_labels(self.connection, "suite") if self.connection else []
        return {*stored, *(entry.info.suite for entry in self.entries_in(self.new_folders()))} - {""}

    def fingerprint(self) -> int:
        """Changes when a run, its labels, its files or the settings do. No file is read."""
        found = (each.path for folder in self.folders() for each in discovery.find_sources(Path(folder)))
        files = [file for path in found for file in (path, *discovery.companions(path)) if file.exists()]
        labels = stored_runs.labels(self.connection) if self.connection else ()
        return hash((repr(self.config), labels, tuple(files), fingerprints.signature(files)))

    def would_come_back(self, entry: Entry) -> bool:
        """Whether a stored run's files are in the project's folders, and so are seen if it is removed."""
        paths = (record.path for record in self.records_of(entry))
        in_folders = (
            path for path in paths if any(str(each) in self._folder_set for each in Path(path).parents)
        )
        has_namesake = any(
            str(self.root / home / entry.info.name) in self._folder_set for home in discovery.HOMES
        )
        return has_namesake or any(map(os.path.exists, in_folders))

    @cached_property
    def _folder_set(self) -> set[str]:
        return set(self.folders())

    def folders(self, *, side_homes: bool = True) -> list[str]:
        if side_homes not in self._folders:
            self._folders[side_homes] = project_folders(
                self.root, self.config, self._known_paths, side_homes=side_homes
            )
        return self._folders[side_homes]

    def new_folders(self, *, side_homes: bool = True) -> list[str]:
        """The project's run folders, less those that a name or path shows to be stored."""
        homes = tuple(f"{self.root / home.partition('/')[0]}{os.sep}" for home in discovery.HOMES)
        return [
            folder
            for folder in self.folders(side_homes=side_homes)
            if not (folder.startswith(homes) and folder.rpartition(os.sep)[2] in self._known_names)
            and f"{folder}{os.sep}{all_results.FILE_NAME}" not in self._known_paths
        ]

    def entries_in(self, folders: Sequence[str]) -> list[Entry]:
        """The runs in project folders that are not stored."""
        if unread := [each for each in folders if each not in self._entries_in]:
            self._read_folders(unread)
        return [entry for folder in folders for entry in self._entries_in[folder]]

    def _read_folders(self, folders: Sequence[str]) -> None:
        found = {each: discovery.find_sources(Path(each)) for each in folders}
        every = discovery.without_links(each for sources in found.values() for each in sources)
        stored = self.stored_unchanged([each.path for each in every])
        unstored = {each.path for each in every} - stored.keys()
        self._parse([str(each.path) for each in every if each.path in unstored], self.options)
        for folder, sources in found.items():
            own = [each for each in sources if each.path in unstored]
            beside = {each.path: stored[each.path] for each in sources if own and each.path in stored}
            runs = self._runs_from(own, self.firm_paths(beside))
            if not runs and len(own) == len(sources) and discovery.is_meant_as_run(Path(folder)):
                problem = f"{short_path(Path(folder))} holds no file in a known format"
                runs = [(_unreadable(Path(folder), problem), [])]
            self._entries_in[folder] = [entry for entry, files in runs if not self._is_stored(files)]

    def at_path(self, path: Path) -> Entry:
        """What is on disk there now; the stored run, if that is the same."""
        found = discovery.find_sources(path)
        found = [each for each in found if discovery.run_location(each.path) == path] or found
        stored = self.stored_unchanged([each.path for each in found])
        if len(stored) == len(found) and (entry := self._whole(list(stored.values()))):
            return entry
        self._parse([str(each.path) for each in found], self.options)
        runs = self._runs_from(found, [], strict=len(found) == 1)
        if not runs:
            raise InputError(f"{path}: holds no results file")
        if len(runs) > 1:
            choices = listed(entry.location for entry, _ in runs)
            raise BenchError(f"{path} holds {len(runs)} runs; choose one of {choices}")
        entry, sources = runs[0]
        if entry.problem:
            raise InputError(entry.problem)
        identity = self._identify(sources)
        records = [each for each in identity.counterparts if each and identity.kind in ("same", "moved")]
        return replace(
            self._whole(records) or entry, left_out=tuple(map(str, self._left_out_of(found, entry)))
        )

    def _left_out_of(self, found: Sequence[Found], entry: Entry) -> list[Path]:
        others = (
            (path, self._files.read(str(path), self.options))
            for path, _ in found
            if str(path) not in entry.paths
        )
        return [
            path
            for path, run in others
            if isinstance(run, Run) and run.info.is_last_resort and run.has_scores
        ]

    def stored_unchanged(self, paths: Sequence[Path]) -> dict[Path, SourceRecord]:
        """Those of the files that are stored just as they are now. None of them is parsed."""
        if not self.connection:
            return {}
        spellings = {path: (os.path.abspath(path), os.path.realpath(path)) for path in paths}
        wanted = {each for both in spellings.values() for each in both}
        by_path = {each.path: each for each in stored_runs.source_records(self.connection, "path", wanted)}
        records = {path: by_path.get(own) or by_path.get(real) for path, (own, real) in spellings.items()}
        return self._unchanged({path: record for path, record in records.items() if record})

    def changed_source(self, entry: Entry) -> str | None:
        """The file that a stored run came from, if it now holds something else, or a log that it lacks."""
        if not entry.stored or not self.connection:
            return None
        for record in self.records_of(entry):
            paths = [Path(record.path)]
            if record.run == record.name or not paths[0].exists():
                # The project's folder of that name is taken for this run, wherever it was stored from.
                paths += [self.root / home / record.name / paths[0].name for home in discovery.HOMES]
            for path in filter(Path.exists, dict.fromkeys(paths)):
                # If a later run was ingested from this path, the file now belongs to that run.
                latest = stored_runs.source_records(self.connection, "path", [str(path)])[-1:] or [record]
                if latest[0].run_id == record.run_id and not self._unchanged({path: record}):
                    return str(path)
        return self._later_files.get(entry.info.name)

    def rows_by_model(self, entries: Sequence[Entry]) -> list[dict[str, int]]:
        ids = [entry.stored.id for entry in entries if entry.stored]
        totals = stored_totals(self.connection, ids) if self.connection else {}
        as_stored = (
            {name: each.rows for name, each in totals[entry.stored.id].items()}
            if entry.stored
            else entry.rows_by_model or {}
            for entry in entries
        )
        return [{self.config.aliases.model(name): rows for name, rows in each.items()} for each in as_stored]

    def records_of(self, entry: Entry) -> list[SourceRecord]:
        if not entry.stored or not self.connection:
            return []
        return stored_runs.source_records(self.connection, "run_id", [entry.stored.id])

    def load(self, entry: Entry, *, scores_only: bool = False) -> Run:
        if entry.stored and self.connection:
            return load_run(self.connection, entry.stored, scores_only=scores_only)
        return self._merged(entry.paths, self.options, entry.info.name)

    def read_again(self, entry: Entry) -> Run | None:
        """A stored run under the reading flags that it was stored without, if its files still allow that."""
        stored_with = entry.info.read_with
        added = self.options.flags().keys() - stored_with.keys()
        records = {Path(each.path): each for each in self.records_of(entry)} if added else {}
        if not records or len(self._unchanged(records)) < len(records):
            return None
        own = {ROW_FLAGS[flag]: value for flag, value in stored_with.items()}
        options = with_options(self.options, from_format=entry.info.format, **own)
        try:
            run = self._merged(list(map(str, records)), options, entry.info.name)
        except InputError:
            return None  # the flags were meant for another run
        labels = {
            name: getattr(entry.info, name)
            for name in ("suite", "started_at", "commit", "dirty", "branch", "note", "excluded")
        }
        return replace(run, info=replace(run.info, **labels))

    @cached_property
    def _known_names(self) -> set[str]:
        return stored_runs.known_names(self.connection) if self.connection else set()

    @cached_property
    def _known_paths(self) -> set[str]:
        return stored_runs.known_paths(self.connection) if self.connection else set()

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        if not self.connection:
            yield
            return
        before = stored_runs.state(self.connection)
        with self._database.unlocked(self.connection):
            yield
        if stored_runs.state(self.connection) != before:
            raise HistoryChangedError

    def _parse(self, paths: Iterable[str], options: ReadOptions) -> None:
        if unread := [path for path in paths if not self._files.has(path, options)]:
            with self._unlocked():
                for path in unread:
                    self._files.read(path, options)

    def _read(self, paths: Sequence[str], options: ReadOptions) -> list[Run]:
        self._parse(paths, options)
        runs = [self._files.read(path, options) for path in paths]
        for each in runs:
            if isinstance(each, InputError):
                raise each
        return [each for each in runs if isinstance(each, Run)]

    def _unchanged(self, records: dict[Path, SourceRecord]) -> dict[Path, SourceRecord]:
        touched = {
            str(path): each for path, each in records.items() if not fingerprints.is_untouched(path, each)
        }
        if unhashed := [each for each in touched.items() if not self._files.has_hashed(*each)]:
            with self._unlocked():
                for each in unhashed:
                    self._files.has_same_bytes(*each)
        return {
            path: record
            for path, record in records.items()
            if str(path) not in touched or self._files.has_same_bytes(str(path), record)
        }

    def _runs_from(
        self, found: Sequence[Found], firm: list[Path], *, strict: bool = False
    ) -> list[tuple[Entry, list[Source]]]:
        """From files that have been parsed. `firm` are files beside them that are surely results."""
        runs: list[tuple[Entry, list[Source]]] = []
        logs: list[Run] = []
        last_resorts: list[tuple[Path, Run]] = []
        firm = list(firm)
        for path, expected in found:
            run = self._files.read(str(path), self.options)
            if isinstance(run, InputError):
                if not strict and discovery.is_other_file(Found(path, expected), run):
                    continue
                runs.append((_unreadable(path, str(run)), []))
            elif run.info.is_last_resort and not expected:
                last_resorts.append((path, run))
                continue
            elif run.part:
                logs.append(replace(run, results=[]))
            else:
                runs.append(self._describe(run, [str(path)]))
            firm.append(path)
        runs += [
            self._describe(run, [str(path)])
            for path, run in last_resorts
            if not discovery.is_beside(path, firm)
        ]
        for name, own in by_run(logs).items():
            paths = [each.sources[0].path for each in own]
            runs.append(self._describe(self._merged(paths, self.options, name), paths))
        return runs

    def firm_paths(self, stored: dict[Path, SourceRecord]) -> list[Path]:
        """Of stored files, those that were not read as a last resort."""
        if not stored or not self.connection:
            return []
        runs = stored_runs.runs_with_ids(self.connection, {each.run_id for each in stored.values()})
        return [
            path
            for path, each in stored.items()
            if each.run_id in runs and not runs[each.run_id].info.is_last_resort
        ]

    def _merged(self, paths: Sequence[str], options: ReadOptions, name: str) -> Run:
        parts = self._read(paths, options)
        joined = (
            [part for own in by_run(parts).values() for part in own]
            if all(each.part for each in parts)
            else parts
        )
        return merge_runs(joined, name)

    def _describe(self, run: Run, paths: list[str]) -> tuple[Entry, list[Source]]:
        info = replace(run.info, suite=self._unstored_suite or run.info.default_suite)
        rows = Counter(row.model for row in run.results)
        return Entry(
            info, paths, run.has_scores, content_hash=run.content_hash, rows_by_model=rows
        ), run.sources

    def _identify(self, sources: Sequence[Source]) -> Identity:
        return identify(
            sources, stored_runs.records_for(self.connection, sources, None) if self.connection else []
        )

    def _is_stored(self, sources: Sequence[Source]) -> bool:
        """Sharing a stored run's name is not enough: another folder's results.csv is another run."""
        if not sources:
            return False
        identity = self._identify(sources)
        if identity.kind == "extends":
            self._later_files[identity.run] = sources[identity.counterparts.index(None)].path
        return identity.is_own_file if identity.kind == "changed" else identity.kind != "new"

    def _whole(self, records: Sequence[SourceRecord]) -> Entry | None:
        """The stored run, if these are all its files and it was read as they would be now."""
        if not self.connection or len({each.run_id for each in records}) != 1:
            return None
        entry = entry_for(stored_runs.runs_with_ids(self.connection, [records[0].run_id])[records[0].run_id])
        lost_threshold = entry.info.pass_threshold is not None and self.options.pass_threshold is None
        is_alike = self.options.were_used_for(entry.info) and not lost_threshold
        return entry if is_alike and len(self.records_of(entry)) == len(records) else None


def _start(entry: Entry) -> datetime:
    return entry.started_at


def _is_stray(entry: Entry) -> bool:
    """In a project with real runs, a guess from a folder such as results/plots must not become `latest`."""
    return entry.info.is_last_resort and not discovery.is_meant_as_run(Path(entry.paths[0]).parent)


def _unreadable(path: Path, problem: str) -> Entry:
    info = RunInfo(
        format="", name=discovery.run_location(path).name, started_at=guess_start(path), status="unreadable"
    )
    return Entry(info, [str(path)], problem=problem)
