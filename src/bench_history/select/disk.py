"""The runs that are on disk and not stored, and whether a stored run's files are still what they were."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bench_history.model.config import Config
from bench_history.model.errors import BenchError, InputError, UnclearTableError, listed
from bench_history.model.records import DEFAULT_SUITE, Part, RunInfo, SourceRecord
from bench_history.read import discovery, fingerprints, spooling
from bench_history.read.base import ReadOptions
from bench_history.read.discovery import Found
from bench_history.read.formats import BY_NAME, all_results
from bench_history.read.merging import by_run, in_order
from bench_history.read.reading import UNCLEAR, guess_start
from bench_history.select import identity
from bench_history.select.entries import Entry, entry_for, short_path
from bench_history.select.files import Cached, Files
from bench_history.select.folders import project_folders
from bench_history.select.git import Checkout
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection, Database
from bench_history.store.runs import StoredRun

_LABELS = ("suite", "started_at", "commit", "dirty", "branch", "note", "excluded", "subset")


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
    files: Files
    suite: str | None


class Disk:
    """The history is not locked while files are read."""

    def __init__(self, setting: Setting, connection: Connection | None) -> None:
        self._setting, self._connection = setting, connection
        self._root, self._files, self._options = setting.root, setting.files, setting.options
        # Naming a format's own suite selects runs; it does not pull other formats' folders into it.
        selects = not setting.suite or setting.suite.partition(":")[0] in (DEFAULT_SUITE, *BY_NAME)
        self._suite = setting.config.suite if selects else setting.suite
        self._folders: dict[bool, list[str]] = {}
        self._entries_in: dict[str, list[Entry]] = {}
        self._later_files: dict[str, str] = {}  # by stored run: a log of its own that it lacks

    def folders(self, *, side_homes: bool = True) -> list[str]:
        if side_homes not in self._folders:
            ever_stored = self._known_paths | (
                stored_runs.removed_paths(self._connection) if self._connection else set()
            )
            self._folders[side_homes] = project_folders(
                self._root, self._setting.config, ever_stored, side_homes=side_homes
            )
        return self._folders[side_homes]

    def new_folders(self, *, side_homes: bool = True) -> list[str]:
        """The project's run folders, less those that a name or path shows to be stored."""
        homes = tuple(f"{self._root / home.partition('/')[0]}{os.sep}" for home in discovery.HOMES)
        return [
            folder
            for folder in self.folders(side_homes=side_homes)
            if not (folder.startswith(homes) and folder.rpartition(os.sep)[2] in self._known_names)
            and f"{folder}{os.sep}{all_results.FILE_NAME}" not in self._known_paths
        ]

    def entries(self, *, side_homes: bool = True) -> list[Entry]:
        return self.entries_in(self.new_folders(side_homes=side_homes))

    def entries_in(self, folders: Sequence[str]) -> list[Entry]:
        """The runs in project folders that are neither stored nor removed."""
        if unread := [each for each in folders if each not in self._entries_in]:
            self._read_folders(unread)
        return [entry for folder in folders for entry in self._entries_in[folder]]

    def at_path(self, path: Path) -> Entry:
        """What is on disk there now; the stored run, if that is the same."""
        found = discovery.find_sources(path)
        found = [each for each in found if discovery.run_location(each.path) == path] or found
        stored = self.stored_unchanged([each.path for each in found])
        names = {each.run for each in stored.values()}
        if (
            len(stored) == len(found)
            and len(names) == 1
            and (same := self._as_stored(names.pop(), len(found)))
        ):
            return same
        found = [each._replace(expected=True) for each in found] if len(found) == 1 else found
        runs = self._runs_from(found, {})
        if not runs:
            unclear = (
                each for each in self._read(found, self._options) if isinstance(each, UnclearTableError)
            )
            raise next(unclear, None) or InputError(f"{spooling.shown(path)}: holds no results file")
        if runs[1:] and len(found) == 1:
            raise BenchError(
                f"{spooling.shown(path)} is a log of {len(runs)} runs; `bench ingest` it, and name one"
            )
        if runs[1:]:
            choices = listed(entry.location for entry in runs)
            raise BenchError(f"{spooling.shown(path)} holds {len(runs)} runs; choose one of {choices}")
        (entry,) = runs
        if entry.problem:
            raise InputError(entry.problem)
        others = self._read([each for each in found if str(each.path) not in entry.paths], self._options)
        left_out = tuple(
            spooling.shown(each[0].path)
            for each in others
            if isinstance(each, list) and each[0].part.has_scores and each[0].part.info.is_last_resort
        )
        name, olds = self._stored_as(entry.parts)
        is_same = all(old and new.has_content_of(old) for new, old in zip(entry.parts, olds, strict=True))
        same = self._as_stored(name, len(olds)) if name and is_same and not spooling.commit_of(path) else None
        return replace(same or entry, left_out=left_out)

    def stored_unchanged(self, paths: Sequence[Path], *, removed: bool = False) -> dict[Path, SourceRecord]:
        """Those of the files that are stored, or were `removed`, just as they are now. None is parsed."""
        if not self._connection:
            return {}
        spellings = {path: (os.path.abspath(path), os.path.realpath(path)) for path in paths}
        look_up = stored_runs.removed_records if removed else stored_runs.source_records
        wanted = {each for both in spellings.values() for each in both}
        by_path = {each.path: each for each in look_up(self._connection, "path", wanted)}
        records = {path: by_path.get(own) or by_path.get(real) for path, (own, real) in spellings.items()}
        if removed and (
            moved := {discovery.run_location(path).name: path for path in paths if not records[path]}
        ):
            records |= {moved[each.name]: each for each in look_up(self._connection, "name", moved)}
        return self._unchanged({path: record for path, record in records.items() if record})

    def changed_source(self, entry: Entry) -> str | None:
        """The file that a stored run came from, if it now holds something else, or a log that it lacks."""
        if not entry.stored or not self._connection:
            return None
        for record in () if entry.info.is_in_log else self.records_of(entry):
            paths = [Path(record.path)]
            if record.run == record.name or not paths[0].exists():
                # The project's folder of that name is taken for this run, wherever it was stored from.
                paths += [self._root / home / record.name / paths[0].name for home in discovery.HOMES]
            for path in filter(Path.exists, dict.fromkeys(paths)):
                # If a later part was ingested from this path, the file now belongs to that one.
                latest = stored_runs.source_records(self._connection, "path", [str(path)])[-1:] or [record]
                if latest[0] == record and not self._unchanged({path: record}):
                    return str(path)
        return self._later_files.get(entry.info.name)

    def records_of(self, entry: Entry) -> list[SourceRecord]:
        if not entry.stored or not self._connection:
            return []
        return stored_runs.source_records(self._connection, "run_id", [entry.stored.id])

    def read_again(self, entry: Entry) -> StoredRun | None:
        """A stored run under today's reader and any further flags, if its files allow that."""
        info, format = entry.info, BY_NAME.get(entry.info.format)
        has_more_flags = bool(self._options.flags().keys() - info.read_with.keys())
        is_outdated = bool(format and info.reader_version < format.version)
        if not entry.stored or not self._connection or not (has_more_flags or is_outdated):
            return None
        records = {Path(each.path): each for each in self.records_of(entry)}
        if not all(map(Path.exists, records)):
            return None
        parts, files = stored_runs.parts_of(self._connection, entry.stored.id), []
        if len(self._unchanged(records)) < len(parts) or any(each.info.edit_of for each in parts):
            return None
        for old in parts:
            (read,) = self._read([Found(Path(old.path))], self._options.as_for(old))
            if isinstance(read, InputError) or read[1:]:
                return None  # the flags were meant for another run
            (file,) = read
            own = replace(file.part.info, shard=old.info.shard, is_retry=old.info.is_retry)
            files.append(file._replace(part=replace(file.part, info=own)))
        try:
            run = self._files.joined(files, entry.info.name)
        except InputError:
            return None
        return replace(run, info=replace(run.info, **{name: getattr(entry.info, name) for name in _LABELS}))

    def guesswork_in(self, stored: dict[Path, SourceRecord]) -> dict[Path, int]:
        """Of stored or removed files, which count against those near them as if they were read now."""
        ids = {each.run_id for each in stored.values()}
        runs = stored_runs.runs_with_ids(self._connection, ids) if self._connection else {}
        infos = {id: run.info.guesswork or int(run.info.is_last_resort) for id, run in runs.items()}
        return {path: infos.get(each.run_id, 0) for path, each in stored.items()}

    def signature(self) -> int:
        """Changes when a file in the project's folders does. None is read."""
        found = (each.path for folder in self.folders() for each in discovery.find_sources(Path(folder)))
        files = [file for path in found for file in (path, *discovery.companions(path)) if file.exists()]
        return hash((tuple(files), fingerprints.signature(files)))

    def _read_folders(self, folders: Sequence[str]) -> None:
        found = {each: discovery.find_sources(Path(each)) for each in folders}
        every = discovery.without_links(each for sources in found.values() for each in sources)
        paths = [each.path for each in every]
        stored = self.stored_unchanged(paths, removed=True) | self.stored_unchanged(paths)
        unstored = set(paths) - stored.keys()
        self._read([each for each in every if each.path in unstored], self._options)
        for folder, sources in found.items():
            own = [each for each in sources if each.path in unstored]
            beside = {each.path: stored[each.path] for each in sources if own and each.path in stored}
            runs = self._runs_from(own, self.guesswork_in(beside))
            if not runs and len(own) == len(sources) and discovery.is_meant_as_run(Path(folder)):
                problem = f"{short_path(Path(folder))} holds no file in a known format"
                runs = [_unreadable(Path(folder), problem)]
            self._entries_in[folder] = [entry for entry in runs if not self._is_known(entry.parts)]

    def _runs_from(self, found: Sequence[Found], others: dict[Path, int]) -> list[Entry]:
        """`others` has the guesswork in the files near them that need not be read."""
        runs: list[Entry] = []
        logs: dict[str, Cached] = {}
        read: dict[Found, list[Cached] | InputError] = {}
        guesswork = dict(others)
        for each, files in zip(found, self._read(found, self._options), strict=True):
            if isinstance(files, list) or not discovery.is_other_file(each, files):
                read[each] = files
                guesswork[each.path] = files[0].part.info.guesswork if isinstance(files, list) else 0
            elif isinstance(files, UnclearTableError):
                guesswork[each.path] = UNCLEAR
        left_out = discovery.giving_way(guesswork)
        for each, files in read.items():
            if isinstance(files, InputError):
                runs.append(_unreadable(each.path, str(files)))
            elif files[0].part.key:
                logs[files[0].part.path] = files[0]
            elif each.expected or each.path not in left_out:
                runs += [self._entry([file], file.part.info.name) for file in files]
        for name, own in by_run(file.part for file in logs.values()).items():
            runs.append(self._entry([logs[part.path] for part in in_order(own)], name))
        return runs

    def _entry(self, files: Sequence[Cached], name: str) -> Entry:
        run = self._files.joined(files, name)
        run.info.suite = self._suite or run.info.default_suite
        paths, parts = [str(each.path) for each in files], [each.part for each in files]
        return Entry(run.info, paths, run.has_scores, cached=run, parts=parts, content_hash=run.content_hash)

    def _stored_as(self, parts: Sequence[Part]) -> tuple[str | None, list[Part | None]]:
        """The stored run that these parts belong to, and each one's counterpart there."""
        held = identity.locate(self._connection, parts)
        return next((each.run for each in held if each.run), None), [each.counterpart for each in held]

    def _is_known(self, parts: Sequence[Part]) -> bool:
        """Sharing a stored run's name is not enough: another folder's results.csv is another run."""
        if not parts or not self._connection:
            return False
        name, olds = self._stored_as(parts)
        if not name or not (parts[0].key or olds[0]):
            return identity.was_removed(self._connection, parts)
        for new, old in zip(parts, olds, strict=True):
            if (new.key or new.info.is_in_log) and not (old and identity.adds_nothing(new, old)):
                self._later_files.setdefault(name, new.path)
        return True

    def _as_stored(self, name: str, files: int) -> Entry | None:
        """The stored run, if it has no other files and was read as they would be now."""
        run = self._connection and stored_runs.run_named(self._connection, name)
        assert run
        entry = entry_for(run)
        lost_threshold = entry.info.pass_threshold is not None and self._options.pass_threshold is None
        is_alike = entry.info.was_read_with(self._options.flags()) and not lost_threshold
        return entry if is_alike and len(self.records_of(entry)) == files else None

    def _read(self, found: Sequence[Found], options: ReadOptions) -> list[list[Cached] | InputError]:
        with self._unlocked(not self._files.has_read(each, options) for each in found):
            return [self._files.read(each, options) for each in found]

    def _unchanged(self, records: dict[Path, SourceRecord]) -> dict[Path, SourceRecord]:
        touched = {path: each for path, each in records.items() if not fingerprints.is_untouched(path, each)}
        with self._unlocked(not self._files.has_compared(*each) for each in touched.items()):
            changed = {path for path, each in touched.items() if not self._files.has_same_bytes(path, each)}
        return {path: record for path, record in records.items() if path not in changed}

    @contextmanager
    def _unlocked(self, is_slow: Iterable[bool]) -> Iterator[None]:
        if not self._connection or not any(is_slow):
            yield
            return
        before = stored_runs.state(self._connection)
        with self._setting.database.unlocked(self._connection):
            yield
        if stored_runs.state(self._connection) != before:
            raise HistoryChangedError

    @cached_property
    def _known_names(self) -> set[str]:
        return stored_runs.known_names(self._connection) if self._connection else set()

    @cached_property
    def _known_paths(self) -> set[str]:
        return stored_runs.known_paths(self._connection) if self._connection else set()


def _unreadable(path: Path, problem: str) -> Entry:
    info = RunInfo(
        format="", name=discovery.run_location(path).name, started_at=guess_start(path), status="unreadable"
    )
    return Entry(info, [str(path)], problem=problem)
