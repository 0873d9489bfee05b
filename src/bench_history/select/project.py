"""The project that a command runs in: its root, its settings and its database."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from bench_history.model.config import CONFIG_NAME, find_root, load_config
from bench_history.model.errors import UsageError, short_suite
from bench_history.model.measures import USAGE
from bench_history.model.options import (
    Options,
    PairOptions,
    Period,
    PruneOptions,
    ReadFlags,
    RunsOptions,
    Selection,
    ShowOptions,
    values_for,
)
from bench_history.read import discovery, fingerprints
from bench_history.read.base import ReadOptions
from bench_history.read.reading import format_named
from bench_history.read.tables.columns import mapping
from bench_history.read.values import as_number
from bench_history.select.catalog import Catalog
from bench_history.select.disk import HistoryChangedError, Setting
from bench_history.select.files import Files
from bench_history.select.git import Checkout
from bench_history.select.workspace import Workspace
from bench_history.store.cache import Cache, CacheError
from bench_history.store.database import Database
from bench_history.store.opening import open_database
from bench_history.store.runs import source_records

DEFAULT_DB = "results/history.db"
_CACHE_MB = 2000

T = TypeVar("T")


class Project:
    def __init__(self, db: str | None = None, outputs: Sequence[Path] = ()) -> None:
        """`outputs` are the files that the command will write. None may be an input or a stored run's."""
        self._working_directory = Path.cwd()
        self.root = find_root(self._working_directory)
        self.config = load_config(self.root)
        self._db = db or os.environ.get("BENCH_DB")
        self._outputs = [path for path in outputs if path.is_file()]
        self.keep_inputs([self.root / CONFIG_NAME])
        self._keep_stored_sources()

    @cached_property
    def database(self) -> Database:
        return self.open(self._db) if self._db else self.open(self.config.db or DEFAULT_DB, self.root)

    def open(self, location: str, base: Path | None = None) -> Database:
        timeout = as_number(os.environ.get("BENCH_LOCK_TIMEOUT") or self.config.lock_timeout)
        if timeout is None or not 0 < timeout <= 86_400:
            raise UsageError("BENCH_LOCK_TIMEOUT must be a number of seconds, above 0 and up to a day")
        return open_database(location, base or self._working_directory, timeout)

    def read_options(self, flags: Options) -> ReadOptions:
        """The flags, checked, with bench.toml behind them."""
        options = ReadOptions(
            **values_for(ReadFlags, flags),
            default_columns=self.config.map,
            default_rows=self.config.read.rows,
            default_wide=self.config.read.wide,
            keep_text=self.config.keep_text,
            pass_threshold=self.config.pass_threshold,
            directions={
                name: metric.lower_is_better
                for name, metric in self.config.metrics.items()
                # Naming a column makes it a sub-score, which cost, duration and tokens need not become.
                if metric.lower_is_better is not None or name not in USAGE
            },
        )
        mapping(options)
        if options.from_format:
            format_named(options.from_format)
        try:
            b"a".decode(codecs.lookup(options.encoding or "utf-8").name, "ignore")
        except LookupError:
            raise UsageError(
                f"--encoding {options.encoding}: no such encoding. Try cp1252 or utf-16"
            ) from None
        return options

    def spell_out(self, options: Options) -> None:
        """Replace a model's old name by its new one, and a shortened suite by the whole."""
        if isinstance(options, Selection | Period):
            options.models = list(map(self.config.aliases.model, options.models))
        if isinstance(options, PairOptions) and options.base_model and options.new_model:
            options.base_model, options.new_model = map(
                self.config.aliases.model, (options.base_model, options.new_model)
            )
        if isinstance(options, ShowOptions | Period | RunsOptions | PruneOptions) and options.suite:
            options.suite = self.whole_suite(options.suite)

    def whole_suite(self, typed: str) -> str:
        if not re.fullmatch(r".{45}\.{3}\w{8}", typed):
            return typed
        suites = self.answer(Options(), lambda each: each.catalog.suites())
        return next((each for each in suites if short_suite(each) == typed), typed)

    def answer(self, options: Options, work: Callable[[Workspace], T]) -> T:
        """Do some work on the project's runs. If the history changes under it, it is done again."""
        self.spell_out(options)
        read = self.read_options(options)
        megabytes = as_number(os.environ.get("BENCH_CACHE_MB") or _CACHE_MB)
        if megabytes is None or megabytes < 0:
            raise UsageError("BENCH_CACHE_MB must be a number of megabytes; 0 keeps no cache")
        with suppress(CacheError):
            return self._answer(options, read, work, Cache(int(megabytes * 1024**2)))
        return self._answer(options, read, work, Cache(0))

    def _answer(self, options: Options, read: ReadOptions, work: Callable[[Workspace], T], cache: Cache) -> T:
        setting = Setting(
            self.root,
            Checkout(self.root),
            self.config,
            self.database,
            replace(read, lower_is_better=None),
            read.lower_is_better,
            Files(self.root, cache),
            getattr(options, "suite", None) or None,
        )
        with closing(cache):
            # Files that were read stay so, and the next attempt need not leave its transaction.
            while True:
                with (
                    suppress(HistoryChangedError),
                    self.database.reading() as connection,
                    cache.blamed(),
                    ExitStack() as stack,
                ):
                    catalog = Catalog(setting, connection)
                    answer = work(Workspace(catalog, stack))
                    self.keep_inputs(_files_behind(catalog))
                    return answer

    def keep_inputs(self, inputs: Iterable[Path]) -> None:
        for path in inputs if self._outputs else ():
            for output in self._outputs:
                if path.exists() and output.samefile(path):
                    raise UsageError(f"{output} is an input or a stored run's file. Choose another file")

    def _keep_stored_sources(self) -> None:
        """The store does not keep all that such a file has, even if bench once wrote it."""
        paths = {spell(path) for path in self._outputs for spell in (os.path.abspath, os.path.realpath)}
        if paths:
            with self.database.reading() as connection:
                records = source_records(connection, "path", paths) if connection else []
            self.keep_inputs(
                Path(each.path) for each in records if fingerprints.has_same_bytes(Path(each.path), each)
            )


def _files_behind(catalog: Catalog) -> Iterable[Path]:
    for entry in catalog.used.values():
        for path in [each.path for each in catalog.disk.records_of(entry)] or entry.paths:
            # `write_files` guards a marker, and lets an export write the same bytes again.
            files = fingerprints.files_of(Path(path), entry.info.format)
            yield from (file for file in files if not discovery.is_marker(file))
