"""One SQLAlchemy engine for all the SQLite databases of a process.

An engine keeps the SQL that it has compiled, and compiling a query takes longer than running it on a small
history. It keeps no connection and no answers.
"""

import sqlite3
from collections.abc import Callable
from contextvars import ContextVar

from sqlalchemy import Connection, NullPool, create_engine

_opener: ContextVar[Callable[[], sqlite3.Connection]] = ContextVar("opener")
_engine = create_engine("sqlite://", creator=lambda: _opener.get()(), poolclass=NullPool)


def connect_with(opener: Callable[[], sqlite3.Connection]) -> Connection:
    token = _opener.set(opener)
    try:
        return _engine.connect()
    finally:
        _opener.reset(token)
