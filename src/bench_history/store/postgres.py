"""A history that a team shares in PostgreSQL."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NoReturn

import psycopg
from psycopg import errors
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from bench_history.model.errors import BenchError, listed
from bench_history.store.database import HEAD, Database
from bench_history.store.schema import metadata

_WRITER_LOCK = int.from_bytes(b"bench")
_SECRET_PARAMETERS = ("password", "sslpassword")


class PostgresDatabase(Database):
    _errors = (DBAPIError, psycopg.Error)
    _list_tables = (
        "SELECT relname FROM pg_class WHERE relkind IN ('r', 'v', 'p') "
        "AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) "
        "AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"
    )

    def __init__(self, location: str, lock_timeout: float) -> None:
        try:
            self._url = make_url(location).set(drivername="postgresql+psycopg")
            if "@" in f"{self._url.host}{self._url.database}" or location.count("@") > 1:
                raise ValueError
            self._engine = _engine_for(self._url)
        except (ArgumentError, ValueError):
            raise BenchError(
                "the PostgreSQL URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, with @ "
                "in a password as %40, or put the password in PGPASSWORD"
            ) from None
        public = self._url.set(drivername="postgresql").difference_update_query(_SECRET_PARAMETERS)
        self.label = self.identity = public.render_as_string(hide_password=True)
        self._lock_timeout = lock_timeout

    def size(self) -> int:
        sizes = " + ".join(f"pg_total_relation_size('{name}')" for name in metadata.tables)
        with self._explained(), self._engine.connect() as connection:
            return int(connection.exec_driver_sql(f"SELECT {sizes}").scalar_one())

    def compact(self) -> None:
        """A table that someone is reading is passed over, since waiting for it would hold up everyone."""
        with (
            self._explained(),
            self._engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection,
        ):
            connection.exec_driver_sql(f"VACUUM (FULL, SKIP_LOCKED) {', '.join(metadata.tables)}")

    def erase_unused(self) -> None:
        """VACUUM only warns of a table that it passes over. One that it rewrites gets a new file."""
        files = text(
            "SELECT name, pg_relation_filenode(name::regclass) FROM unnest(CAST(:names AS text[])) AS name"
        ).bindparams(names=list(metadata.tables))
        with (
            self._explained(),
            self._engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection,
        ):
            # The planner's statistics hold sample values too.
            connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {', '.join(metadata.tables)}")
            self._outwait_older_transactions(connection)
            before = set(connection.execute(files))
            self.compact()
            if skipped := sorted(name for name, _ in before & set(connection.execute(files))):
                raise BenchError(
                    f"{self.label}: PostgreSQL did not rewrite {listed(skipped, 5)}. Run this again as the "
                    "role that owns the tables, while nothing else uses them"
                )

    def _outwait_older_transactions(self, connection: Connection) -> None:
        """A rewrite keeps each deleted row that an open transaction could still see."""
        now = connection.exec_driver_sql("SELECT txid_current() & 4294967295").scalar_one()
        older = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL "
            f"AND greatest(age(backend_xmin), age(backend_xid)) > age('{now}'::xid) "
            "AND pid != pg_backend_pid()"
        )
        deadline = time.monotonic() + self._lock_timeout
        while pids := connection.exec_driver_sql(older).scalars().all():
            if time.monotonic() > deadline:
                raise BenchError(
                    f"{self.label}: an older transaction can still see them (process {listed(pids)}). "
                    "Run this again when it has ended"
                )
            time.sleep(0.05)

    @contextmanager
    def _read_transaction(self) -> Iterator[Connection | None]:
        connection = self._connect()
        if connection is None:
            yield None
            return
        with connection:
            self._begin_reading(connection)
            yield connection

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._limit_waiting(connection)

    @contextmanager
    def _write_transaction(self, *, migrating: bool = False, rows: int = 0) -> Iterator[Connection]:
        with self._connect() or self._create() as connection:
            # Each statement must see what the previous holder of the lock wrote.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            self._limit_waiting(connection)
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            yield connection
            connection.commit()

    def _limit_waiting(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {max(1, round(self._lock_timeout * 1000))}")

    def _connect(self) -> Connection | None:
        try:
            return self._engine.connect()
        except OperationalError as error:
            if re.search(r'database ".*" does not exist', str(error.orig)):
                return None
            raise

    def _create(self) -> Connection:
        server = _engine_for(self._url.set(database="postgres")).execution_options(
            isolation_level="AUTOCOMMIT"
        )
        with server.connect() as connection:
            name = connection.dialect.identifier_preparer.quote_identifier(
                self._url.database or self._url.username or ""
            )
            try:
                connection.exec_driver_sql(f"CREATE DATABASE {name}")
            except DBAPIError as error:
                if not isinstance(error.orig, errors.DuplicateDatabase | errors.UniqueViolation):
                    raise
        return self._engine.connect()

    def _allow_upgrade(self, revision: str) -> NoReturn:
        raise BenchError(
            f"{self.label} has schema {revision}, and this release needs {HEAD}. An upgrade locks out older "
            "clients, so it is never automatic: run `bench db upgrade` when they are ready"
        )

    _read_older = _allow_upgrade

    def _explain(self, error: BaseException) -> str:
        detail = str(error).strip().partition("\n")[0]
        secrets = [self._url.password, *(self._url.query.get(name) for name in _SECRET_PARAMETERS)]
        for secret in filter(None, secrets):
            detail = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", detail)
        if isinstance(error, errors.LockNotAvailable):
            return self._locked_too_long()
        if isinstance(error, errors.ReadOnlySqlTransaction | errors.InsufficientPrivilege):
            return f"it is read-only or closed to this role ({detail}). Nothing was changed"
        if "unsupported startup parameter" in detail:
            return (
                "its pooler refuses ?options=. Leave that out, "
                "and choose the schema with ALTER ROLE ... SET search_path"
            )
        if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
            return (
                f"cannot connect to the server ({detail}). Check the URL, the password and that it is running"
            )
        return f"{detail}. Nothing was changed"


# An engine keeps the SQL that it has compiled, and no connection.
@lru_cache(maxsize=8)
def _engine_for(url: URL) -> Engine:
    defaults = {"connect_timeout": 10, "client_encoding": "utf8"}
    arguments = {name: value for name, value in defaults.items() if name not in url.query}
    # Behind a pooler the next transaction may get another connection, without this one's prepared statements.
    return create_engine(url, poolclass=NullPool, connect_args=arguments | {"prepare_threshold": None})
