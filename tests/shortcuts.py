"""Work that every test would repeat and that none is about. Child processes take no shortcuts."""

import os
import sqlite3
from contextlib import closing
from functools import cache

import pytest

from bench_history.store import migrate as migrations
from bench_history.store.sqlite import SqliteDatabase, driver_connection
from bench_history.store.sqlite_engine import connect_with

# Without cached bytecode, each child process would spend most of its time compiling imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

_migrate, _transaction = migrations.migrate, SqliteDatabase._transaction


@cache
def _empty_history():
    """The statements that make what the migrations make."""
    with closing(connect_with(lambda: sqlite3.connect(":memory:"))) as connection:
        _migrate(connection)
        schema = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE sql > ''").scalars().all()
        return schema + [
            each for each in driver_connection(connection).iterdump() if each.startswith("INSERT")
        ]


def _migrate_from_template(connection, revision="head"):
    is_sqlite = connection.dialect.name == "sqlite"
    if not is_sqlite or revision != "head" or connection.exec_driver_sql("SELECT 1 FROM sqlite_master").all():
        return _migrate(connection, revision)
    for statement in _empty_history():
        driver_connection(connection).execute(statement)
    return None


def _transaction_without_fsync(self, *statements, **options):
    unsynced = (each.replace("synchronous = FULL", "synchronous = OFF") for each in statements)
    return _transaction(self, *unsynced, **options)


@pytest.fixture(autouse=True)
def shortcuts(request):
    if request.path.name in ("test_database.py", "test_crashes.py"):
        yield
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(migrations, "migrate", _migrate_from_template)
        patch.setattr(SqliteDatabase, "_transaction", _transaction_without_fsync)
        yield
