"""Change stored text in place, so that runs keep their IDs, labels and order."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, Connection, Row, bindparam, select, update

from bench_history.model.records import text_id
from bench_history.store import schema, texts
from bench_history.store.bulk import batches

AnyRow = Row[*tuple[Any, ...]]


def rewrite(connection: Connection, column: Column[Any], change: Callable[[Any, AnyRow], Any]) -> int:
    """`change` gets each value that is not null, and its row. Returns how many it changed."""
    table = column.table
    keys = list(table.primary_key)
    rows = connection.execute(select(table).where(column.is_not(None)).execution_options(yield_per=1000))
    changes = [
        {"changed": new} | {f"at_{key.name}": row._mapping[key] for key in keys}
        for row in rows
        if (new := change(row._mapping[column], row)) != row._mapping[column]
    ]
    statement = update(table).where(*(key == bindparam(f"at_{key.name}") for key in keys))
    for batch in batches(changes):
        connection.execute(statement.values({column: bindparam("changed")}), batch)
    return len(changes)


def rewrite_texts(connection: Connection, change: Callable[[str], str]) -> int:
    """A text's ID is its hash, so a changed text is a new one."""
    rows = connection.execute(select(schema.texts).execution_options(yield_per=1000))
    changed = {id: new for id, text in rows if (new := change(text)) != text}
    ids = {id: text_id(text) for id, text in changed.items()}
    if changed:
        texts.add_texts(connection, set(ids.values()), {ids[id]: text for id, text in changed.items()})
        for column in texts.ID_COLUMNS:
            rewrite(connection, column, lambda id, _: ids.get(id, id))
        texts.remove_all_unused(connection)
    return len(changed)


def names_in(connection: Connection, column: Column[Any]) -> dict[int, str]:
    """Of `models` or `scenarios`, by ID."""
    return dict(connection.execute(select(column.table.c.id, column)).all())
