"""Results that come without a file, on standard input, from Python or from git, wait in a temporary one."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from shutil import copyfileobj
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from bench_history.model.errors import UsageError
from bench_history.read.containers import plain_value

STANDARD_INPUT = "-"
_PREFIX = "bench-input-"
_copies: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()


class Committed(NamedTuple):
    sha: str
    date: datetime


_commits: dict[Path, Committed] = {}


def path_for(given: str | Path) -> Path:
    """Standard input is read once, however often it is asked for."""
    if str(given) != STANDARD_INPUT:
        return Path(given)
    if sys.stdin not in _copies:
        if sys.stdin.isatty():
            raise UsageError("- stands for standard input, and nothing is piped in")
        path = _copies[sys.stdin] = Path(_folder().name) / "stdin"
        with path.open("wb") as file:
            copyfileobj(sys.stdin.buffer, file)
    return _copies[sys.stdin]


@contextmanager
def rows_as_file(rows: Any) -> Iterator[Path]:
    """`rows` is a list of dicts, or a DataFrame of pandas or Polars."""
    if hasattr(rows, "to_frame"):
        rows = rows.to_frame()
    if len(names := list(getattr(rows, "columns", ()))) > len(set(names)):
        raise UsageError("two of the DataFrame's columns have one name; rename one")
    if hasattr(rows, "to_dicts"):
        rows = rows.to_dicts()
    elif hasattr(rows, "reset_index"):
        is_row_numbers = rows.index.names == [None] and rows.index.dtype.kind in "iu"
        is_a_column = set(rows.index.names) <= set(rows.columns)
        rows = (
            rows
            if is_row_numbers or is_a_column
            else rows.reset_index(names=rows.index.names if any(rows.index.names) else "id")
        ).to_dict("records")
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        path = Path(folder) / "rows"
        try:
            path.write_text(json.dumps(list(rows), default=plain_value))
        except (TypeError, ValueError) as error:
            raise UsageError(f"ingest takes paths, a list of dicts or a DataFrame: {error}") from error
        yield path


def folder_for(commit: Committed, name: str) -> Path:
    """Stands for the repository's top folder, called `name`, at that commit."""
    folder = Path(tempfile.mkdtemp(dir=_folder().name)) / name
    _commits[folder] = commit
    return folder


def commit_of(path: Path) -> Committed | None:
    return _commits[top] if (top := _top_of(path)) else None


def is_spooled(path: Path) -> bool:
    return path.parent.name.startswith(_PREFIX)


def shown(path: Path) -> str:
    if top := _top_of(path):
        return f"{_commits[top].sha[:7]}:{path.relative_to(top).as_posix()}"
    return str(path) if not is_spooled(path) else STANDARD_INPUT if path.name == "stdin" else "the rows"


def recorded(path: Path) -> str:
    """Where the history says that the file is."""
    return shown(path) if _top_of(path) else os.path.abspath(path)


def _top_of(path: Path) -> Path | None:
    return next((each for each in (path, *path.parents) if each in _commits), None) if _commits else None


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """Removed when the program ends."""
    return tempfile.TemporaryDirectory(prefix=_PREFIX)
