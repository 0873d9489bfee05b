"""Results that come without a file, on standard input, from Python or from git, wait in a temporary one."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from shutil import copyfileobj
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from bench_history.model.errors import UsageError
from bench_history.read.containers import as_written, plain, plain_value

STANDARD_INPUT = "-"
_PREFIX = "bench-input-"
_copies: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()


class Committed(NamedTuple):
    sha: str
    date: datetime


_commits: dict[Path, Committed] = {}
_rows: dict[Path, list[Any]] = {}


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
def rows_as_file(given: Any) -> Iterator[Path]:
    """`given` is a list of dicts, or a DataFrame of pandas or Polars.

    The file is only hashed, to name the run, so its bytes must never change. `rows_of` gives the rows.
    """
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        path = Path(folder) / "rows"
        try:
            frame = _as_frame(given)
            rows = _records(frame)
            path.write_text(json.dumps(rows, default=_as_hashed))
            for name, column in _narrow_columns(frame, rows):
                for row, value in zip(rows, column, strict=True):
                    row[name] = value
            _rows[path] = plain(rows, 0)
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"ingest takes paths, a list of dicts or a DataFrame: {error}") from error
        try:
            yield path
        finally:
            del _rows[path]


def rows_of(path: Path) -> list[Any] | None:
    return _rows.get(path)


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


def _as_frame(given: Any) -> Any:
    """With a pandas index as columns, unless it only numbers the rows."""
    frame = given.to_frame() if hasattr(given, "to_frame") else given
    if len(names := list(getattr(frame, "columns", ()))) > len(set(names)):
        raise UsageError("two of the DataFrame's columns have one name; rename one")
    if not hasattr(frame, "reset_index"):
        return frame
    index = frame.index
    if (index.names == [None] and index.dtype.kind in "iu") or set(index.names) <= set(names):
        return frame
    return frame.reset_index(names=index.names if any(index.names) else "id")


def _records(frame: Any) -> list[Any]:
    if hasattr(frame, "to_dicts"):
        return list(frame.to_dicts())
    return list(frame.to_dict("records") if hasattr(frame, "reset_index") else frame)


def _narrow_columns(frame: Any, rows: list[Any]) -> Iterator[tuple[Any, Iterable[Any]]]:
    """The columns that may hold a float32, which `_records` has widened, as they were written."""
    if hasattr(frame, "to_dicts"):
        from arro3.core import Array

        for name, kind in getattr(frame, "schema", {}).items():
            if "Float32" in str(kind) or "Float16" in str(kind):
                arrow_type = Array.from_arrow(frame[name].head(0)).type
                yield name, as_written([row[name] for row in rows], arrow_type)
    elif hasattr(frame, "reset_index"):
        for name, column in frame.items():
            kind = getattr(column.dtype, "numpy_dtype", column.dtype)
            if str(kind) in ("float16", "float32"):
                yield name, plain_value(column.to_numpy(kind, na_value=float("nan")))
            elif str(column.dtype) == "object":
                yield name, column.to_numpy()


def _as_hashed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else plain_value(value)


def _top_of(path: Path) -> Path | None:
    return next((each for each in (path, *path.parents) if each in _commits), None) if _commits else None


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """Removed when the program ends."""
    return tempfile.TemporaryDirectory(prefix=_PREFIX)
