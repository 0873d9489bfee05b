"""The project that a command runs in: its root, its settings and its database."""

import codecs
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import msgspec

from bench_history.catalog import Catalog, Entry
from bench_history.config import find_root, load_config
from bench_history.errors import UsageError
from bench_history.readers.base import ReadOptions
from bench_history.readers.reading import format_named
from bench_history.readers.tables.columns import mapping
from bench_history.readers.values import as_number
from bench_history.reports.runs import RunSummary
from bench_history.store.database import Database
from bench_history.store.opening import open_database

__all__ = ["Project", "ReadOptions", "summarise"]

DEFAULT_DB = "results/history.db"


class Project:
    def __init__(self, db: str | None = None) -> None:
        self._working_directory = Path.cwd()
        self.root = find_root(self._working_directory)
        self.config = load_config(self.root)
        self._db = db or os.environ.get("BENCH_DB")

    @cached_property
    def database(self) -> Database:
        return self.open(self._db) if self._db else self.open(self.config.db or DEFAULT_DB, self.root)

    def open(self, location: str, base: Path | None = None) -> Database:
        timeout = as_number(os.environ.get("BENCH_LOCK_TIMEOUT") or self.config.lock_timeout)
        if timeout is None or not 0 < timeout <= 86_400:
            raise UsageError("BENCH_LOCK_TIMEOUT must be a number of seconds, above 0 and up to a day")
        return open_database(location, base or self._working_directory, timeout)

    def read_options(self, flags: ReadOptions | None = None) -> ReadOptions:
        """The flags, checked, with bench.toml behind them."""
        options = msgspec.structs.replace(
            flags or ReadOptions(),
            default_columns=self.config.map,
            pass_threshold=self.config.pass_threshold,
            directions={name: metric.lower_is_better for name, metric in self.config.metrics.items()},
        )
        mapping(options)
        if options.format:
            format_named(options.format)
        try:
            b"a".decode(codecs.lookup(options.encoding or "utf-8").name, "ignore")
        except LookupError:
            raise UsageError(
                f"--encoding {options.encoding}: no such encoding. Try cp1252 or utf-16"
            ) from None
        return options

    @contextmanager
    def catalog(self, suite: str | None = None, flags: ReadOptions | None = None) -> Iterator[Catalog]:
        options = self.read_options(flags)
        with self.database.reading() as connection, ExitStack() as stack:
            yield Catalog(self.root, connection, options, suite, self.config.suite, stack)


def summarise(*entries: Entry) -> list[RunSummary]:
    """Different runs that have one name go by their paths."""
    summaries = []
    for entry in entries:
        info, label = entry.info, entry.info.name
        if namesakes := [e for e in entries if e.info.name == info.name and e.identity != entry.identity]:
            same_place = entry.stored and any(each.location == entry.location for each in namesakes)
            label = f"{info.name} (stored)" if same_place else entry.location
        summaries.append(
            RunSummary(
                run=label,
                name=info.name,
                started_at=info.started_at,
                suite=info.suite,
                status=info.status,
                format=info.format,
                score=info.score_name,
                lower_is_better=info.lower_is_better,
                commit=info.commit,
                branch=info.branch,
                source=entry.location,
                stored=entry.stored is not None,
            )
        )
    return summaries
