"""A run's texts, kept out of memory until they are stored."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from threading import Lock
from typing import IO
from weakref import WeakValueDictionary, finalize

from bench_history.model.errors import BenchError
from bench_history.model.records import text_id

_BYTES_IN_MEMORY = 1024**2


class _SharedFile:
    """One for all the runs in use, since a folder can have more logs than a process may open files."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = Lock()
        finalize(self, _discard, self._file)

    def append(self, data: bytes) -> tuple[int, int]:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        return start, len(data)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # after a full disk, closing fails too
        file.close()


# By process, because a forked one would otherwise write over its parent's texts.
_files: WeakValueDictionary[int, _SharedFile] = WeakValueDictionary()


class TextShelf(Mapping[int, str]):
    """By `text_id`."""

    def __init__(self, parts: Iterable[Mapping[int, str]] = ()) -> None:
        """The texts of `parts` stay where they are, in memory or in the file."""
        self._file = _files.setdefault(os.getpid(), _SharedFile())
        self._places: dict[int, str | tuple[int, int]] = {}
        for part in parts:
            self._places.update(part._places if isinstance(part, TextShelf) else part)

    def add(self, text: str) -> int:
        if (id := text_id(text)) not in self._places:
            try:
                self._places[id] = self._file.append(text.encode())
            except OSError as error:
                raise BenchError(
                    f"cannot keep texts in a temporary file: {error.strerror}. "
                    "Make room, or set TMPDIR to another folder"
                ) from error
        return id

    def __getitem__(self, id: int) -> str:
        place = self._places[id]
        return place if isinstance(place, str) else self._file.read(*place).decode()

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
