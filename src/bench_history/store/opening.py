"""From what `--db` says to a database."""

import re
from pathlib import Path

from bench_history.model.errors import BenchError
from bench_history.store.database import Database
from bench_history.store.sqlite import SqliteDatabase


def open_database(location: str, base: Path, lock_timeout: float) -> Database:
    """A relative path starts at `base`."""
    if re.match(r"postgres(ql)?(\+\w+)?://", location):
        try:
            from bench_history.store.postgres import PostgresDatabase
        except ImportError:
            raise BenchError(
                "PostgreSQL needs the psycopg driver. Install bench-history with its `postgres` extra, "
                'as in: pip install ".[postgres]"'
            ) from None
        return PostgresDatabase(location, lock_timeout)
    location = location.removeprefix("sqlite:///")
    # Not echoed: a mistyped URL or a libpq string may hold a password.
    if re.search(r"://|^postgres(ql)?:|\bpassword\s*=", location):
        raise BenchError("the database must be a file's path or a postgresql://USER@HOST/NAME URL")
    return SqliteDatabase(base / Path(location).expanduser(), lock_timeout)
