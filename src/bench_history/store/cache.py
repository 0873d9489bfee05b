"""Runs that are not stored, in a database of the user's own that has the history's tables.

Nothing in it is ever changed or removed, so a command needs no lock while it reads. When it outgrows its
bound, the whole file goes. File names are not used twice, so a command that still has one open is unharmed.
"""

import hashlib
import os
import platform
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from bench_history.model.records import Run
from bench_history.store import schema, writing
from bench_history.store.database import HEAD
from bench_history.store.runs import StoredRun, run_named
from bench_history.store.sqlite import create_tables, driver_connection
from bench_history.store.sqlite_engine import connect_with
from bench_history.store.texts import ID_COLUMNS

_PATIENCE_SECONDS = 10
_FACTS = "CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID"


class CacheError(Exception):
    """The user's cache may be at fault, so the work is to be done again without it."""


class Cache:
    def __init__(self, most_bytes: int) -> None:
        """With a bound of 0 it is a nameless temporary file, which lasts for one command."""
        self._most_bytes = most_bytes
        self._path: Path | None = None
        self._new_facts: dict[str, str] = {}
        self.is_spoilt = False  # so that it is deleted once this command is done

    @cached_property
    def connection(self) -> Connection:
        with suppress(OSError, RuntimeError):  # a read-only home, or none
            self._path = _shared_file() if self._most_bytes else None
        location = f"{self._path.as_uri()}?mode=rw" if self._path else ""
        connection = connect_with(
            lambda: sqlite3.connect(location, uri=True, timeout=_PATIENCE_SECONDS, isolation_level=None)
        )
        if not self._path:
            _create(driver_connection(connection))
        driver_connection(connection).executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY"
        )
        return connection

    @property
    def is_open(self) -> bool:
        return "connection" in vars(self)

    def run(self, key: str) -> StoredRun | None:
        return run_named(self.connection, key)

    def add(self, key: str, run: Run) -> StoredRun:
        """It goes by `key`, since runs on disk may share a name."""
        with self._writing() as connection:
            keyed = Run(replace(run.info, name=key), run.parts)
            return self.run(key) or writing.write_run(connection, keyed)

    def fact(self, key: str) -> str | None:
        known = self.connection.exec_driver_sql("SELECT value FROM facts WHERE key = ?", (key,)).scalar()
        return self._new_facts.get(key, known)

    def remember(self, key: str, value: str) -> None:
        self._new_facts[key] = value

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Any query may be the cache's. If it was the history's, it will fail again without the cache."""
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            if not self._path:
                raise
            code = getattr(getattr(error, "orig", error), "sqlite_errorname", "")
            self.is_spoilt = not code.startswith("SQLITE_BUSY")
            raise CacheError from error

    def close(self) -> None:
        if self.is_open:
            with closing(self.connection), suppress(DBAPIError, sqlite3.Error):
                self._save_facts()
        if self._path:
            if self.is_spoilt:
                _delete(self._path)
            _trim(self._path.parent, self._most_bytes)

    def _save_facts(self) -> None:
        if self._new_facts and self._path:
            with self._writing() as connection:
                statement = "INSERT OR REPLACE INTO facts VALUES (?, ?)"
                connection.exec_driver_sql(statement, list(self._new_facts.items()))

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        self.connection.exec_driver_sql("BEGIN IMMEDIATE")
        try:
            yield self.connection
            self.connection.commit()
        finally:
            self.connection.rollback()


def clear() -> None:
    with suppress(OSError, RuntimeError):
        _trim(_folder(), 0)


def as_history(connection: Connection, runs: Sequence[tuple[StoredRun, Run]]) -> None:
    """Hide all but these runs from the connection, and show each under its own description."""
    from bench_history.store.migrate import migrate  # it has the views, and is slow to import

    with connect_with(lambda: sqlite3.connect(":memory:")) as empty:
        migrate(empty)
        views = empty.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'view'").scalars().all()
    shown = "run_id IN (SELECT id FROM temp.runs)"
    used = " UNION ".join(f"SELECT {each.name} FROM temp.result_texts" for each in ID_COLUMNS)
    conditions = {name: shown for name, table in schema.metadata.tables.items() if "run_id" in table.c} | {
        "models": "id IN (SELECT model_id FROM temp.run_models)",
        "scenarios": "id IN (SELECT scenario_id FROM temp.run_scenarios)",
        "texts": f"id IN ({used})",
    }
    # A name in the temporary schema hides the same name in the main one.
    for name in ("runs", "sources"):
        connection.exec_driver_sql(f"CREATE TEMP TABLE {name} AS SELECT * FROM main.{name} LIMIT 0")
    for name in conditions.keys() - {"sources"}:
        connection.exec_driver_sql(
            f"CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} WHERE {conditions[name]}"
        )
    for view in views:
        connection.exec_driver_sql(view.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
    for cached, run in runs:
        writing.write_header(
            connection, replace(cached, info=run.info, source=run.parts[0].path), id=cached.id
        )
        for number, part in enumerate(run.parts, 1):
            writing.write_source(connection, cached.id, number, part)


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("bench").absolute() / "runs"


def _shared_file() -> Path:
    folder = _folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A write-ahead log cannot be shared between machines, as a home folder can.
    prefix = f"{HEAD}-{hashlib.sha256(platform.node().encode()).hexdigest()[:8]}-"
    if found := min(folder.glob(f"{prefix}*.db"), default=None):
        return found
    handle, name = tempfile.mkstemp(".new", prefix, folder)
    os.close(handle)
    try:
        with closing(sqlite3.connect(name)) as new:
            _create(new)
            new.execute("PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        os.unlink(name)
        raise OSError from error
    return Path(name).rename(Path(name).with_suffix(".db"))


def _create(connection: sqlite3.Connection) -> None:
    connection.executescript(f"PRAGMA page_size = 16384; BEGIN; {create_tables()}; {_FACTS}; COMMIT")


def _trim(folder: Path, most_bytes: int) -> None:
    """The files that were written longest ago go first."""
    with suppress(OSError):
        total = 0
        for path in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
            total += path.stat().st_size
            if total > most_bytes or not most_bytes:
                _delete(path.with_suffix(".db") if path.suffix.startswith(".db") else path)


def _delete(path: Path) -> None:
    with suppress(OSError):
        for ending in ("", "-wal", "-shm"):
            path.with_name(path.name + ending).unlink(missing_ok=True)
