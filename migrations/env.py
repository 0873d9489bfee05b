"""Alembic's entry point, for `bench` itself and for the `alembic` command in a checkout."""

from alembic import context
from sqlalchemy import Connection

from bench_history.store.schema import metadata


def run(connection: Connection) -> None:
    context.configure(
        connection=connection, target_metadata=metadata, transactional_ddl=True, render_as_batch=True
    )
    with context.begin_transaction():
        context.run_migrations()


if context.is_offline_mode():
    raise SystemExit("These migrations run against a database; leave out --sql.")

if connection := context.config.attributes.get("connection"):
    run(connection)
else:
    from bench_history.select.project import Project

    # The database is `alembic -x db=...`, else the one that `bench` would use.
    with Project(context.get_x_argument(as_dictionary=True).get("db")).database.migrating() as connection:
        run(connection)
