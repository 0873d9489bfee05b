"""Write output files whole or not at all."""

import errno
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from bench_history.errors import BenchError


def write_files(contents: Mapping[Path, str]) -> None:
    """Each is written beside its place first, and none takes its place until all are complete."""
    with ExitStack() as on_failure:
        ready: dict[Path, Path] = {}
        try:
            for path, text in contents.items():
                content = text.encode("utf-8", "backslashreplace")
                if _is_stream(path):
                    path.write_bytes(content)
                else:
                    _require_replaceable(path, content)
                    ready[path] = _write_beside(Path(os.path.realpath(path)), content, on_failure)
            for path, unfinished in ready.items():
                unfinished.replace(os.path.realpath(path))
        except OSError as error:
            raise BenchError(f"cannot write {path}: {error.strerror}") from error
        on_failure.pop_all()


def _is_stream(path: Path) -> bool:
    """A pipe or /dev/stdout can only be written to, not replaced."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


def _require_replaceable(path: Path, content: bytes) -> None:
    from bench_history.readers.discovery import is_marker

    # SQLite takes a file of such a name for its own, and deletes it.
    owner = Path(re.sub(r"-(journal|wal|shm)$", "", str(path)))
    if any(map(_is_database, {path, owner})):
        raise BenchError(f"{path} is a database or part of one, and was not written. Choose another file")
    if not path.exists():
        return
    if is_marker(path) and path.read_bytes() != content:
        raise BenchError(f"{path} holds a run, and was not overwritten. Choose another place, or delete it")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as existing:
        return existing.read(16) == b"SQLite format 3\0"


def _write_beside(path: Path, content: bytes, on_failure: ExitStack) -> Path:
    # An empty folder that was left behind would pass for a run that went wrong.
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            on_failure.callback(_remove_if_empty, folder)
    unfinished = path.with_name(f".bench-{os.urandom(6).hex()}.tmp")
    with unfinished.open("xb") as file:
        on_failure.callback(unfinished.unlink, missing_ok=True)
        if path.exists():
            shutil.copymode(path, unfinished)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return unfinished


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
