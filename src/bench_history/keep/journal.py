"""The file that holds a recording's rows until they are stored.

Its writer holds a lock, which the system frees however the writer ends. So a journal that can be locked has
been abandoned, and whoever opens the project next stores it.
"""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from bench_history.model.errors import BenchError, InputError
from bench_history.model.hashing import hashed
from bench_history.model.options import IngestOptions
from bench_history.model.records import to_json
from bench_history.read.formats import recorded
from bench_history.read.formats.recorded import Header
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs
from bench_history.store.runs import StoredRun
from bench_history.store.sqlite import SqliteDatabase

_SUFFIX = ".journal"
log = logging.getLogger("bench_history")


class Journal:
    def __init__(self, project: Project, writer: str) -> None:
        self._project = project
        self._writer = writer
        self.path = _folder(project) / f"{writer}{_SUFFIX}"
        # Ingest refuses a file that grows while it is read, so it is given a copy.
        self._copy = self.path.with_suffix(".jsonl")

    def lock(self) -> None:
        """TimeoutError if another has it."""
        from filelock import FileLock  # not at the top, since most commands meet no journal

        self._lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire(timeout=0)

    def unlock(self) -> None:
        self._lock.release()
        # No later journal has this name, so without this one the lock guards nothing.
        if not self.path.exists():
            with suppress(OSError):
                os.unlink(self._lock.lock_file)

    def create(self, header: Header, rows: Iterable[str]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.path.with_name(".gitignore")).exists():
            ignore.write_text("*\n")
        self.lock()
        self._file = open(self.path, "ab", buffering=0, opener=_private)  # noqa: SIM115
        self.append("\n".join([to_json(header), *rows]))

    def append(self, line: str) -> None:
        """Unbuffered, so that it outlives the process. Callers take turns."""
        data, start = f"{line}\n".encode(), self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.truncate(start)  # half a line would spoil the next
            raise

    def close(self) -> None:
        self._file.close()

    def store(self, *, over: StoredRun | None, tags: Sequence[str] = ()) -> None:
        """In the place of the run `over`. InputError where trying again would not help."""
        from bench_history.keep.ingest import ingest

        options = IngestOptions(from_format=recorded.NAME, replace=bool(over), tags=tags)
        labels = over.info if over else self._header()
        options.name, options.suite, options.subset = labels.name, labels.suite, self._header().subset
        try:
            with self.path.open("rb") as source, open(self._copy, "wb", opener=_private) as copy:
                # A line without its end is being written, or was when the writer died.
                for line in source:
                    if not line.endswith(b"\n"):
                        break
                    copy.write(line)
            report = ingest(self._project, [self._copy], options)
        finally:
            self._copy.unlink(missing_ok=True)
        if report.errors:
            raise InputError("\n".join(report.errors))

    def update(self) -> None:
        """Store it again, unless that would undo what someone else has since done to the run."""
        name = self._header().name
        run = stored_run(self._project, name)
        header = run and recorded.header_of(run.info)
        if not run or not header or header.bench_recording != self._writer or _has_parts(self._project, run):
            raise InputError(f"the run {name} was removed, added to, replaced or resumed by someone else")
        self.store(over=run)

    def settle(self) -> None:
        """Store it for the last time. If the database refuses, it stays for the next command."""
        try:
            self.update()
        except InputError as error:
            if self._has_own_rows():
                kept = self.path.replace(self.path.with_suffix(".unstored.jsonl"))
                raise BenchError(
                    f"{error}. The recorded rows are kept in {kept}; `bench ingest` with --name stores them"
                ) from error
        self.remove()

    def remove(self) -> None:
        self._copy.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def _header(self) -> Header:
        with self.path.open("rb") as file:
            try:
                return msgspec.json.decode(file.readline(), type=Header)
            except msgspec.DecodeError as error:
                raise InputError(f"a recording's journal is damaged: {error}") from error

    def _has_own_rows(self) -> bool:
        known = 1
        with suppress(InputError):
            known += self._header().carried_over
        with self.path.open("rb") as file:
            return any(islice(file, known, None))


def roll_forward(project: Project) -> None:
    """Store what dead writers left. Where that cannot be done their runs stay incomplete, which is safe."""
    try:
        names = os.listdir(_folder(project))
    except (OSError, BenchError):
        return
    for writer in (name.removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX)):
        journal = Journal(project, writer)
        try:
            journal.lock()
        except OSError:
            continue  # its writer lives, or the project is read-only
        try:
            if journal.path.exists():
                journal.settle()
        except (OSError, BenchError) as error:
            log.warning("bench could not store an interrupted recording: %s", error)
        finally:
            journal.unlock()


def stored_run(project: Project, name: str) -> StoredRun | None:
    with project.database.reading() as connection:
        return stored_runs.run_named(connection, name) if connection else None


def _has_parts(project: Project, run: StoredRun) -> bool:
    with project.database.reading() as connection:
        return bool(connection and stored_runs.source_records(connection, "run_id", [run.id])[1:])


def _folder(project: Project) -> Path:
    """Beside a SQLite file, so that it moves with it. Hidden, so that it is not taken for a run."""
    database = project.database
    if isinstance(database, SqliteDatabase):
        path = Path(database.identity)
        return path.with_name(f".{path.name}-recording")
    from platformdirs import user_state_path

    return user_state_path("bench") / "recording" / hashed(database.identity).lstrip("#")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
