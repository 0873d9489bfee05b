"""The files that one command has read, so that it parses none twice."""

import os
import pickle
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO

from bench_history.model.errors import InputError
from bench_history.model.records import Run, SourceRecord
from bench_history.read import fingerprints
from bench_history.read.base import ReadOptions
from bench_history.read.reading import read_run

# Beyond this many rows, the runs that were read first wait in a temporary file.
_ROWS_IN_MEMORY = 200_000
_RUNS_ALWAYS_KEPT = 2

_Key = tuple[str, str]


class ParsedFiles:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._runs: dict[_Key, Run] = {}
        self._rows = 0
        self._errors: dict[_Key, InputError] = {}
        self._set_aside: dict[_Key, int] = {}  # where each starts in the temporary file
        self._same_bytes: dict[tuple[str, str], bool] = {}

    def has(self, path: str, options: ReadOptions) -> bool:
        key = _key(path, options)
        return key in self._runs or key in self._errors or key in self._set_aside

    def read(self, path: str, options: ReadOptions) -> Run | InputError:
        key = _key(path, options)
        if key in self._set_aside:
            self._file.seek(self._set_aside[key])
            run: Run = pickle.load(self._file)
            return run
        if not self.has(path, options):
            try:
                self._keep(key, read_run(Path(path), options))
            except InputError as error:
                self._errors[key] = error
        return self._errors.get(key) or self._runs[key]

    def has_hashed(self, path: str, record: SourceRecord) -> bool:
        return (path, record.content_hash) in self._same_bytes

    def has_same_bytes(self, path: str, record: SourceRecord) -> bool:
        if not self.has_hashed(path, record):
            self._same_bytes[path, record.content_hash] = fingerprints.has_same_bytes(Path(path), record)
        return self._same_bytes[path, record.content_hash]

    def _keep(self, key: _Key, run: Run) -> None:
        self._runs[key] = run
        self._rows += len(run.results)
        while self._rows > _ROWS_IN_MEMORY and len(self._runs) > _RUNS_ALWAYS_KEPT:
            oldest = next(iter(self._runs))
            self._set_aside[oldest] = self._file.seek(0, os.SEEK_END)
            self._rows -= len(self._runs[oldest].results)
            pickle.dump(self._runs.pop(oldest), self._file)

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._stack.enter_context(tempfile.TemporaryFile())


def _key(path: str, options: ReadOptions) -> _Key:
    return os.path.abspath(path), repr(options)
