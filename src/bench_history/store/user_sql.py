"""Run a user's query so that it can neither change anything nor run for ever."""

import re
import sqlite3
import time
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from bench_history.model.errors import BenchError
from bench_history.store.sqlite import driver_connection

MAX_ROWS = 5_000_000

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_INTROSPECTION = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
_READ_ONLY = "`bench sql` is read-only and runs one SELECT; nothing was changed"
# Strings, quoted names, comments and casts are matched first, so that a colon in them is left alone.
_PLACEHOLDER = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1|::|:(?P<name>[A-Za-z_]\w*)""",
    re.S,
)

Table = tuple[list[str], list[tuple[Any, ...]]]


def run_query(connection: Connection, query: str, parameters: dict[str, Any], seconds: float) -> Table:
    names = list(dict.fromkeys(found["name"] for found in _PLACEHOLDER.finditer(query) if found["name"]))
    if missing := [name for name in names if name not in parameters]:
        raise BenchError(f"the query needs a value for :{missing[0]}. Add --param {missing[0]}=VALUE")
    if connection.dialect.name == "postgresql":
        numbered = _PLACEHOLDER.sub(lambda m: f"${names.index(m['name']) + 1}" if m["name"] else m[0], query)
        columns, rows = _on_postgres(connection, numbered, [parameters[name] for name in names], seconds)
    else:
        columns, rows = _on_sqlite(driver_connection(connection), query, parameters, seconds)
    if len(rows) > MAX_ROWS:
        raise BenchError(
            f"the query was stopped at the limit of {MAX_ROWS:,} rows, within its time limit. Add a LIMIT"
        )
    return columns, rows


def _on_sqlite(driver: sqlite3.Connection, query: str, parameters: dict[str, Any], seconds: float) -> Table:
    deadline = time.monotonic() + seconds
    # Even a read-only connection creates files through ATTACH and VACUUM INTO.
    driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    driver.set_authorizer(_authorize)
    driver.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
    try:
        cursor = driver.execute(query, parameters)
        if cursor.description is None:
            raise BenchError(f"the query holds no SELECT. {_READ_ONLY}")
        return [column[0] for column in cursor.description], list(islice(cursor, MAX_ROWS + 1))
    except (sqlite3.Error, ValueError, OverflowError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_INTERRUPT":
            # Ctrl-C lands inside the progress handler, where the driver turns it into this error.
            raise (_too_slow(seconds) if time.monotonic() > deadline else KeyboardInterrupt()) from None
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_IOERR")):
            raise
        if re.search("authoriz|readonly|one statement|cannot (modify|VACUUM)", str(error)):
            raise BenchError(_READ_ONLY) from None
        raise _failed(str(error)) from None
    finally:
        driver.set_authorizer(None)
        driver.set_progress_handler(None, 0)


def _authorize(action: int, first: str | None, *_: str | None) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in _INTROSPECTION)
        # json_each and other table-valued functions ask for this, and write nothing.
        or (action == sqlite3.SQLITE_UPDATE and first == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _on_postgres(connection: Connection, query: str, values: list[Any], seconds: float) -> Table:
    import psycopg

    driver: Any = connection.connection.driver_connection
    connection.exec_driver_sql(
        f"SET LOCAL statement_timeout = {min(max(1, round(seconds * 1000)), 2**31 - 1)}"
    )
    try:
        # A server-side cursor takes exactly one statement and only a query: no COPY, SET or COMMIT.
        with psycopg.RawServerCursor(driver, "bench_sql") as cursor:
            cursor.execute(query, values)
            rows = [tuple(map(_as_on_sqlite, row)) for row in cursor.fetchmany(MAX_ROWS + 1)]
            return [column.name for column in cursor.description or ()], rows
    except psycopg.errors.QueryCanceled:
        raise _too_slow(seconds) from None
    except (psycopg.Error, UnicodeError) as error:
        problem = str(error).partition("\n")[0]
        is_query = re.match(r"(\s|--[^\n]*|/\*.*?\*/|\()*(select|with|values|table)\b", query, re.I | re.S)
        if not is_query or re.search("read-only|multiple commands|DECLARE CURSOR", problem):
            raise BenchError(f"{problem}. {_READ_ONLY}") from None
        raise _failed(problem) from None


def _as_on_sqlite(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    return (
        value if value is None or isinstance(value, int | float | str | bytes | list | dict) else str(value)
    )


def _too_slow(seconds: float) -> BenchError:
    return BenchError(f"the query was stopped at the time limit of {seconds:g} s. --timeout raises it")


def _failed(problem: str) -> BenchError:
    return BenchError(f"the query failed: {problem.rstrip('.')}. `bench schema` lists the tables and views")
