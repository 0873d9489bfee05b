"""Many rows into or out of a table, by each engine's fastest route."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Table

from bench_history.store.sqlite import driver_connection

_ROWS_PER_STATEMENT = 200

T = TypeVar("T")


def insert_rows(
    connection: Connection,
    table: Table,
    rows: Iterable[Sequence[Any]],
    *,
    run_id: int | None = None,
    columns: Sequence[str] = (),
) -> None:
    """With `run_id`, the rows leave out that first column. Text must already be `storable`."""
    columns = columns or table.c.keys()
    target = f"{table.name} ({', '.join(columns)})"
    lead = () if run_id is None else (run_id,)
    if connection.dialect.name == "postgresql":
        driver: Any = connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row((*lead, *row))
        return
    sqlite = driver_connection(connection)
    size = min(_ROWS_PER_STATEMENT, sqlite.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(columns))
    for batch in batches(rows, size):
        marks, values = _marks_and_values(batch)
        one_row = f"({','.join([*map(str, lead), *marks])})"
        # Any failure rolls back the whole transaction, which spares SQLite a journal for each statement.
        sqlite.execute(f"INSERT OR ROLLBACK INTO {target} VALUES {','.join([one_row] * len(batch))}", values)


def _marks_and_values(batch: list[Sequence[Any]]) -> tuple[list[str], list[Any]]:
    """Binding is slow, so a whole number or null that all the rows share is written into the statement."""
    marks, values = ["?"] * len(batch[0]), list(chain.from_iterable(batch))
    for index, first in reversed(list(enumerate(batch[0]))):
        column = slice(index, None, marks.count("?"))
        if (first is None or type(first) is int) and values[column].count(first) == len(batch):
            marks[index] = "NULL" if first is None else str(first)
            del values[column]
    return marks, values


def fetch_plain(
    connection: Connection, query: Executable, parameters: Mapping[str, Any] | None = None
) -> Sequence[Any]:
    """The driver's own tuples: wrapping a million rows takes longer than fetching them."""
    with connection.execute(query, parameters) as result:
        return result.cursor.fetchall()


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
