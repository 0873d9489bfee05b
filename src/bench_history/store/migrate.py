"""Run the Alembic revisions inside a transaction that the caller owns."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from bench_history.model.errors import BenchError


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("bench_history.migrations")).replace("%", "%%"))
    return config


def migrate(connection: Connection, revision: str = "head") -> None:
    command.upgrade(alembic_config(connection), revision)
    if connection.dialect.name == "sqlite" and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise BenchError("the upgrade was undone, because rows refer to others that are missing")
