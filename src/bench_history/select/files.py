"""Files become runs in the cache, so that each is parsed once, and answers the same SQL as a stored run."""

import hashlib
import os
import time
from collections.abc import Sequence
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bench_history.model.errors import InputError, NotResultsError, UnclearTableError
from bench_history.model.records import Part, Run, SourceRecord
from bench_history.read import discovery, fingerprints, run_folder, spooling
from bench_history.read.base import ReadOptions
from bench_history.read.discovery import Found
from bench_history.read.merging import join
from bench_history.read.reading import modified_at, read_parts
from bench_history.store.cache import Cache
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun, parts_of

# A file can change again within one tick of its clock, and keep its size and times.
_SETTLED_SECONDS = 2
_PACKAGE = Path(__file__).parent.parent


class Cached(NamedTuple):
    path: Path
    part: Part  # without its rows
    run: StoredRun  # of this part alone


class Files:
    """Lasts for one command, even if its answer is started again."""

    def __init__(self, root: Path, cache: Cache) -> None:
        self._root, self.cache = root, cache
        self._read: dict[tuple[object, ...], list[Cached] | InputError] = {}
        self._same_bytes: dict[tuple[Path, str], bool] = {}

    def has_read(self, found: Found, options: ReadOptions) -> bool:
        return _reading(found, options) in self._read

    def read(self, found: Found, options: ReadOptions) -> list[Cached] | InputError:
        key = _reading(found, options)
        if key not in self._read:
            try:
                self._read[key] = self._through_cache(found, options)
            except InputError as error:
                self._read[key] = error
        return self._read[key]

    def joined(self, files: Sequence[Cached], name: str) -> StoredRun:
        """As one run, under its own description."""
        info = join([each.part for each in files], name).info
        run = files[0].run
        if files[1:]:
            key = _digest([(each.run.info.name, each.part.info.is_retry) for each in files])
            run = self.cache.run(key) or self.cache.add(key, join(list(map(self._with_rows, files)), name))
            info.notes = list(dict.fromkeys([*info.notes, *run.info.notes]))
        return replace(run, info=info)

    def has_compared(self, path: Path, record: SourceRecord) -> bool:
        return (path, record.content_hash) in self._same_bytes

    def has_same_bytes(self, path: Path, record: SourceRecord) -> bool:
        if not self.has_compared(path, record):
            self._same_bytes[path, record.content_hash] = fingerprints.has_same_bytes(
                path, record, self._hash
            )
        return self._same_bytes[path, record.content_hash]

    def _through_cache(self, found: Found, options: ReadOptions) -> list[Cached]:
        path = found.path
        try:
            files = every_file(path)
            before, content = fingerprints.signature(files), self._hash(files)
        except OSError as error:
            raise InputError(
                f"{error.filename or path}: {(error.strerror or 'unreadable').lower()}"
            ) from error
        names = [os.path.relpath(each, path.parent) for each in files]
        key = _digest(content, self._place(path), names, options, _readers())
        if not found.expected and self.cache.fact(key):
            raise NotResultsError(f"{path}: holds no results")
        if not (run := self.cache.run(key)):
            try:
                parts = read_parts(path, options)
            except InputError as error:
                # Only the fact is kept, since the message may quote the file.
                if discovery.is_other_file(found, error) and not isinstance(error, UnclearTableError):
                    self.cache.remember(key, "no results")
                raise
            if not all(map(Path.exists, files)) or fingerprints.signature(files) != before:
                raise InputError(f"{path}: changed while it was being read. Is the run still being written?")
            self.cache.remember(f"former hash of {key}", parts[0].former_hash or "")
            self._note_texts(content, are_kept=options.keep_text)
            # The first goes in last, since it stands for them all.
            for number, part in reversed(list(enumerate(parts))):
                run = self.cache.add(f"{key}{number or ''}", Run(part.info, [part]))
        assert run
        further = (self.cache.run(f"{key}{number}") for number in count(1)) if run.info.is_in_log else ()
        return [self._as_found(found, each, key) for each in (run, *takewhile(bool, further)) if each]

    def _as_found(self, found: Found, run: StoredRun, key: str) -> Cached:
        """With what depends on where the file is now."""
        (part,) = parts_of(self.cache.connection, run.id)
        part.path = spooling.recorded(found.path)
        part.former_hash = self.cache.fact(f"former hash of {key}") or None
        if part.info.dated_by_file:
            part.info.started_at = modified_at(found.path)
        if found.has_namesake:
            run_folder.name_after_folder(part, found.path)
        return Cached(found.path, part, run)

    def _note_texts(self, content: str, *, are_kept: bool) -> None:
        """Once keep_text is turned off, the texts that were cached before must go."""
        if are_kept:
            self.cache.remember(f"texts of {content}", "kept")
        elif self.cache.fact(f"texts of {content}"):
            self.cache.is_spoilt = True

    def _with_rows(self, file: Cached) -> Part:
        (loaded,) = load_run(self.cache.connection, file.run).parts
        return replace(file.part, results=loaded.results, texts=loaded.texts)

    def _place(self, path: Path) -> str:
        """Readers take names and dates from it. Where the project lies is left out, so that it can move."""
        own = Path(os.path.abspath(path))
        if spooling.is_spooled(own) or spooling.commit_of(own):
            return spooling.shown(own)
        if not own.parent.is_relative_to(self._root):
            return str(own)
        return str(own.relative_to(self._root.parent if own.parent == self._root else self._root))

    def _hash(self, files: Sequence[Path]) -> str:
        key = _digest(list(map(os.path.abspath, files)), fingerprints.signature(files))
        if known := self.cache.fact(key):
            return known
        is_settled = all(each.stat().st_ctime < time.time() - _SETTLED_SECONDS for each in files)
        content = fingerprints.content_hash(files)
        if is_settled:
            self.cache.remember(key, content)
        return content


def _reading(found: Found, options: ReadOptions) -> tuple[object, ...]:
    return os.path.abspath(found.path), *found[1:], repr(options)


def every_file(path: Path) -> list[Path]:
    """That reading it could open, whatever its format turns out to be."""
    return list(dict.fromkeys([*fingerprints.files_of(path), *discovery.companions(path)]))


@cache
def _readers() -> str:
    """Changes with any reader's version, and with anything else that is installed anew, such as redaction."""
    return fingerprints.signature(
        sorted(file for each in ("read", "model") for file in _PACKAGE.glob(f"{each}/**/*.py"))
    )


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()
