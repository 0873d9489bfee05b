"""Write output files whole or not at all, and never over a run."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from bench_history.model.errors import BenchError


def write_files(
    contents: Mapping[Path, str], columns: Collection[str] = (), is_own: Callable[[Path], bool] | None = None
) -> None:
    """Each is written beside its place first, and none takes its place until all are complete.

    A file that may hold a run is replaced only if it is this command's earlier output: one with the same
    `columns` or keys, unless `is_own` decides.
    """
    with ExitStack() as on_failure:
        ready: dict[Path, Path] = {}
        try:
            for path, text in contents.items():
                content = text.encode("utf-8", "backslashreplace")
                if _is_stream(path):
                    path.write_bytes(content)
                else:
                    _require_writable(path)
                    if path.exists() and not _is_same(path, content):
                        _require_no_run(path, text, columns, is_own)
                    ready[path] = _write_beside(Path(os.path.realpath(path)), content, on_failure)
            for path, unfinished in ready.items():
                unfinished.replace(os.path.realpath(path))
        except OSError as error:
            raise BenchError(f"cannot write {path}: {error.strerror}") from error
        on_failure.pop_all()


def _is_stream(path: Path) -> bool:
    """A pipe or /dev/stdout can only be written to, not replaced."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


def _require_writable(path: Path) -> None:
    # SQLite takes a file of such a name for its own, and deletes it.
    owner = Path(re.sub(r"-(journal|wal|shm)$", "", str(path)))
    if any(map(_is_database, {path, owner})):
        raise BenchError(f"{path} is a database or part of one, and was not written. Choose another file")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _is_same(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _require_no_run(
    path: Path, text: str, columns: Collection[str], is_own: Callable[[Path], bool] | None
) -> None:
    from bench_history.cli.overwriting import is_like, may_hold_a_run

    if not (is_own(path) if is_own else is_like(path, text, columns)) and may_hold_a_run(path):
        raise BenchError(f"{path} may hold a run, and was not overwritten. Choose another file, or move it")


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
