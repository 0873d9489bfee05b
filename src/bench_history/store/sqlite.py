"""A history in a SQLite file.

The default rollback journal stays: unlike WAL it leaves one file that can be copied, read in a read-only
folder and kept on a network drive.
"""

import glob
import os
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from bench_history.model.errors import BenchError
from bench_history.store.database import HALF_WRITTEN, HEAD, RESTORE, Database, Reading
from bench_history.store.schema import metadata
from bench_history.store.sqlite_engine import connect_with

# Large pages keep a whole source row inside its page. The size only takes effect in a new file.
_PAGE_SIZE = 16_384
_CACHE_KIB = 16_384
# Checking each row's keys takes a sixth of a large ingest. Those keys are read from their parent tables in
# the same transaction, by the code that smaller runs exercise with the checks on.
_BULK_ROWS = 50_000
# Aggregates with FILTER need it.
_OLDEST_SQLITE = (3, 30)


class SqliteDatabase(Database):
    _errors = (DBAPIError, sqlite3.Error, OSError)
    _list_tables = (
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"
    )

    def __init__(self, path: Path, lock_timeout: float) -> None:
        _require_recent_sqlite()
        self.path = path
        self.label = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        self.identity = os.path.realpath(path)
        self._lock_timeout = lock_timeout

    def size(self) -> int:
        return self.path.stat().st_size

    def compact(self) -> None:
        with self._explained(), closing(self._connect()) as connection:
            connection.execute("VACUUM")

    def _connect(self) -> sqlite3.Connection:
        # Readers open it for writing too, where they may: only then can they roll back a killed writer.
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        # Transactions are begun by hand, because the driver's own would leave CREATE TABLE outside.
        return sqlite3.connect(uri, uri=True, timeout=self._lock_timeout, isolation_level=None)

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    @contextmanager
    def _read_transaction(self) -> Iterator[Connection | None]:
        if not self.path.exists():
            yield None
            return
        with self._transaction("BEGIN", "query_only = ON") as connection:
            yield connection

    @contextmanager
    def _write_transaction(self, *, migrating: bool = False, rows: int = 0) -> Iterator[Connection]:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()
        # With foreign keys on, rebuilding a table would fail or take its children's rows with it.
        enforce = not migrating and rows < _BULK_ROWS
        pragmas = (f"foreign_keys = {int(enforce)}", *([f"page_size = {_PAGE_SIZE}"] if migrating else []))
        # Whether SQLite blanks what is deleted depends on how it was built.
        pragmas += ("secure_delete = ON",)
        # A plain BEGIN that later needs to write fails at once when busy, without waiting.
        with self._transaction("BEGIN IMMEDIATE", "synchronous = FULL", *pragmas) as connection:
            yield connection
            # An empty file must stay empty until the migration sets its page size.
            if migrating or self.path.stat().st_size:
                connection.commit()

    @contextmanager
    def _transaction(self, begin: str, *pragmas: str) -> Iterator[Connection]:
        with connect_with(self._connect) as connection:
            for pragma in (*pragmas, f"cache_size = -{_CACHE_KIB}", "temp_store = MEMORY"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
            connection.exec_driver_sql(begin)
            connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
            self._require_whole(connection)
            yield connection

    def _require_whole(self, connection: Connection) -> None:
        page_size, pages, journal = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_size", "page_count", "journal_mode")
        )
        size = self.path.stat().st_size
        # SQLite itself pads a file that ends within its last page with zeros.
        if size % page_size:
            raise BenchError(f"{self.label}: the file is truncated, or is not a database. {RESTORE}")
        # Pages beyond those that the header counts were left by a write that never finished.
        if size > pages * page_size and journal != "wal" and not _is_sound(connection):
            raise BenchError(f"{self.label} {HALF_WRITTEN}")

    @contextmanager
    def _read_older(self, revision: str) -> Iterator[Connection | None]:
        if os.access(self.path, os.W_OK) and os.access(self.path.resolve().parent, os.W_OK):
            self.upgrade()
            with self._read_transaction() as connection:
                yield connection
            return
        with self._private_copy() as copy:
            copy.exec_driver_sql("PRAGMA query_only = ON")
            yield copy

    @contextmanager
    def left_as_it_is(self) -> Iterator[Reading]:
        if self.revision() in (HEAD, None):
            yield self.reading
            return
        with self._explained(), self._private_copy() as copy:
            yield lambda: nullcontext(copy)

    @contextmanager
    def _private_copy(self) -> Iterator[Connection]:
        """Upgraded, in a file that has no name, so that nothing is left of it after a kill."""
        with connect_with(lambda: sqlite3.connect("")) as copy:
            self._copy_pages(driver_connection(copy))
            if self._revision(copy) != HEAD:
                from bench_history.store.migrate import migrate

                migrate(copy)
            copy.commit()
            yield copy

    def _copy_pages(self, copy: sqlite3.Connection) -> None:
        # Writers wait while the pages are read, but need not wait for them to reach the disk.
        copy.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")
        with closing(self._connect()) as original:
            # Taking the lock first puts a limit on the wait for it, which the backup has not.
            original.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            original.backup(copy)

    def clone_to(self, destination: Database, change: Callable[[Connection], object]) -> bool:
        if not isinstance(destination, SqliteDatabase) or destination.revision():
            return False
        try:
            destination.path.parent.mkdir(parents=True, exist_ok=True)
            destination.path.touch(stat.S_IMODE(self.path.stat().st_mode) | stat.S_IWUSR)
            with self._private_copy() as copy:
                change(copy)
                copy.commit()
                driver_connection(copy).execute("VACUUM")
                return destination._fill_from(driver_connection(copy))
        except self._errors:
            return False  # copying run by run may still work, or will say which side is at fault

    def _fill_from(self, copy: sqlite3.Connection) -> bool:
        """In one transaction, so a kill leaves it empty. False if another process has just made a history."""
        with closing(self._connect()) as own:
            # This mode keeps the lock between the look and the backup.
            own.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE")
            is_empty = not own.execute("SELECT 1 FROM sqlite_master").fetchall()
            own.execute("ROLLBACK")
            if is_empty:
                copy.backup(own)
        return is_empty

    def backups(self) -> list[str]:
        return sorted(map(str, self.path.parent.glob(f"{glob.escape(self.path.name)}.schema-*.bak")))

    def _back_up(self, revision: str) -> str:
        backup = self.path.with_name(f"{self.path.name}.schema-{revision}.bak")
        # Upgrades take turns, so any such file is what a killed one left.
        for unfinished in backup.parent.glob(f"{glob.escape(backup.name)}.*.tmp"):
            unfinished.unlink()
        unfinished = backup.with_name(f"{backup.name}.{os.urandom(4).hex()}.tmp")
        try:
            with closing(sqlite3.connect(unfinished)) as copy:
                unfinished.chmod(self.path.stat().st_mode | stat.S_IWUSR)
                self._copy_pages(copy)
            with unfinished.open("rb+") as file:
                os.fsync(file.fileno())
            return str(unfinished.replace(backup))
        finally:
            unfinished.unlink(missing_ok=True)

    def _is_own_file(self, name: str | None) -> bool:
        return name is None or str(name).startswith(str(self.path)) or self.path.is_relative_to(name)

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, OSError):
            return f"cannot be written or read ({error.strerror}). Choose another place with --db"
        advice = {
            "BUSY": self._locked_too_long(),
            "READONLY": "it is read-only, or its folder is. Nothing was changed; allow writing or use --db",
            "CANTOPEN": "cannot be opened: it is no file, may not be read, or its folder is read-only",
            "NOTADB": "not a SQLite database. It was left untouched; choose another file with --db",
            "CORRUPT": f"the database is damaged or truncated. {RESTORE}",
            "FULL": "the disk is full. Nothing was changed; free some space and try again",
            "IOERR": (
                "a write or read failed: is the disk full, or the file's size limited? Nothing was changed"
            ),
        }
        code = getattr(error, "sqlite_errorname", "_").split("_")[1]
        return advice.get(code, f"{error}. Nothing was changed; `bench db check` tests the database")


@contextmanager
def scratch_database() -> Iterator[Connection]:
    """For copies: of runs in two databases that are to be paired, or whose keys are to change."""
    with _in_memory() as connection:
        driver_connection(connection).executescript(create_tables())
        yield connection


@cache
def create_tables() -> str:
    with _in_memory() as connection:
        metadata.create_all(connection, checkfirst=False)
        return ";".join(connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE sql > ''").scalars())


def driver_connection(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


def _is_sound(connection: Connection) -> bool:
    try:
        return connection.exec_driver_sql("PRAGMA quick_check(1)").scalars().all() == ["ok"]
    except DBAPIError:
        return False


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise BenchError(
            f"this Python has SQLite {sqlite3.sqlite_version}, "
            f"and bench needs {'.'.join(map(str, _OLDEST_SQLITE))} or "
            "later. Use a Python that brings its own, such as one from `uv python install`"
        )


def _in_memory() -> Connection:
    _require_recent_sqlite()
    return connect_with(lambda: sqlite3.connect(":memory:"))
