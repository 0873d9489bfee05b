"""A history, on either engine: transactions, and the check that its schema is ours and current."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from bench_history.model.errors import BenchError, listed
from bench_history.store.schema import REVISIONS

__all__ = ["HALF_WRITTEN", "HEAD", "RESTORE", "Connection", "Database", "Reading"]

HEAD = REVISIONS[-1]
RESTORE = "Restore a backup, or move it away and run `bench ingest` again"
HALF_WRITTEN = (
    "holds half of a write: it was copied while in use, or parted from its -journal file after a crash. "
    f"{RESTORE}; `bench db copy` makes safe copies"
)
_VERSION_TABLE = "alembic_version"
_OUR_TABLES = {"runs", "models", "scenarios", "results", _VERSION_TABLE}

Reading = Callable[[], AbstractContextManager[Connection | None]]


class Database(ABC):
    label: str  # safe to print
    identity: str  # equal for two spellings of one database
    _errors: tuple[type[Exception], ...]  # what the engine and its driver raise
    _list_tables: str
    _lock_timeout: float

    @contextmanager
    def reading(self) -> Iterator[Connection | None]:
        """One consistent state, or None where there is no history yet. Creates nothing."""
        with self._explained():
            with self._read_transaction() as connection:
                revision = self._revision(connection) if connection else None
                if revision in (HEAD, None):
                    yield connection if revision else None
                    return
            with self._read_older(revision or "") as connection:
                yield connection

    @contextmanager
    def unlocked(self, connection: Connection) -> Iterator[None]:
        """Leave a read transaction for a while, so that slow work on files keeps no writer waiting."""
        connection.rollback()
        try:
            yield
        finally:
            self._begin_reading(connection)

    @contextmanager
    def writing(self, rows: int = 0) -> Iterator[Connection]:
        """One transaction, alone among writers, for about `rows` results. Creates the history if need be."""
        with self._explained():
            with self._write_transaction(rows=rows) as connection:
                revision = self._revision(connection)
                if revision == HEAD:
                    yield connection
                    return
            if revision:
                self._allow_upgrade(revision)
            self.upgrade()
            with self._write_transaction(rows=rows) as connection:
                yield connection

    def revision(self) -> str | None:
        with self._explained(), self._read_transaction() as connection:
            return self._revision(connection) if connection else None

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """A transaction for changing the schema, whatever its revision."""
        with self._explained(), self._write_transaction(migrating=True) as connection:
            self._revision(connection)
            yield connection

    def upgrade(self) -> str | None:
        """Bring the schema up to date. Returns where the old database was copied to, if it was."""
        from bench_history.store.migrate import migrate

        # The lock comes before the revision is read, or two first users would both create the tables.
        with self.migrating() as connection:
            revision = self._revision(connection)
            if revision == HEAD:
                return None
            backup = self._back_up(revision) if revision else None
            migrate(connection)
            return backup

    def _revision(self, connection: Connection) -> str | None:
        tables = set(connection.exec_driver_sql(self._list_tables).scalars())
        if not tables:
            return None
        revision = None
        if _VERSION_TABLE in tables:
            revision = connection.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar()
            if revision is None and len(tables) == 1:
                return None
        if revision is None or not tables >= _OUR_TABLES:
            raise BenchError(
                f"{self.label} is not a bench history: it has the tables {listed(sorted(tables), 5)}. "
                "It was left untouched; choose another database with --db"
            )
        if revision not in REVISIONS:
            raise BenchError(
                f"{self.label} was written by a newer release of bench (schema {revision}; this one knows "
                f"{HEAD}). It was left untouched; upgrade bench-history"
            )
        return str(revision)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            if isinstance(error, OSError) and not self._is_own_file(error.filename):
                raise
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            raise BenchError(f"{self.label}: {self._explain(cause)}") from None

    @contextmanager
    def left_as_it_is(self) -> Iterator[Reading]:
        """What to use in place of `reading` where an older schema must not be upgraded."""
        yield self.reading

    def clone_to(self, destination: "Database", change: Callable[[Connection], object]) -> bool:
        """Copy the whole history at once, where the engine can and the destination is new.

        Nothing that `change` removes from the copy reaches the destination.
        """
        return False

    def erase_unused(self) -> None:
        """Leave no deleted value in the database's files, or raise."""
        self.compact()

    def no_history(self) -> BenchError:
        return BenchError(f"there is no history in {self.label}. `bench ingest` creates one")

    def backups(self) -> list[str]:
        """The copies that upgrades left."""
        return []

    def _is_own_file(self, name: str | None) -> bool:
        return False

    def _allow_upgrade(self, revision: str) -> None:  # noqa: B027
        """Raise if an older schema must not be upgraded unasked."""

    def _locked_too_long(self) -> str:
        return (
            f"another process has kept it locked for {self._lock_timeout:g} s. Nothing was changed; "
            "try again, or raise lock_timeout in bench.toml or BENCH_LOCK_TIMEOUT"
        )

    def _back_up(self, revision: str) -> str | None:
        return None

    @abstractmethod
    def size(self) -> int:
        """In bytes."""

    @abstractmethod
    def compact(self) -> None:
        """Give the space of deleted rows back to the file system."""

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None: ...

    @abstractmethod
    def _read_transaction(self) -> AbstractContextManager[Connection | None]: ...

    @abstractmethod
    def _write_transaction(
        self, *, migrating: bool = False, rows: int = 0
    ) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _read_older(self, revision: str) -> AbstractContextManager[Connection | None]: ...

    @abstractmethod
    def _explain(self, error: BaseException) -> str: ...
