"""Remove what no run uses any more."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Table, delete, func, select

from bench_history.store import schema, texts


def remove_unused(connection: Connection) -> None:
    texts.remove_all_unused(connection)
    for names, users, column in (
        (schema.models, schema.run_models, "model_id"),
        (schema.scenarios, schema.run_scenarios, "scenario_id"),
    ):
        unused = select(names.c.id).except_(select(users.c[column]))
        if count := connection.scalar(select(func.count()).select_from(unused.subquery())):
            with _indexed(connection, [users, schema.results] if count > 10 else [], column):
                connection.execute(delete(names).where(names.c.id.in_(unused)))


@contextmanager
def _indexed(connection: Connection, tables: list[Table], column: str) -> Iterator[None]:
    """The check of a foreign key would otherwise scan these tables once for each name that is removed."""
    for table in tables:
        connection.exec_driver_sql(f"CREATE INDEX pruning_{table.name} ON {table.name} ({column})")
    yield
    for table in tables:
        connection.exec_driver_sql(f"DROP INDEX pruning_{table.name}")
