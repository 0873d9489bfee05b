"""Put runs where SQL can reach them. Only this module knows that there is a scratch database."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from bench_history.model.measures import USAGE
from bench_history.model.records import Run
from bench_history.read.formats import BY_NAME
from bench_history.read.tables import other_columns
from bench_history.read.tables.columns import normal
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry
from bench_history.select.keys import KeyMap
from bench_history.store import descriptions
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun
from bench_history.store.scores import SubScore, has_values, sub_scores_of
from bench_history.store.sqlite import scratch_database
from bench_history.store.texts import load_texts
from bench_history.store.writing import write_run

if TYPE_CHECKING:
    from bench_history.select.kept_scores import KeptScores

# How many source rows are looked at to tell which columns a table has.
_ROWS_SAMPLED = 200


class Placed(NamedTuple):
    connection: Connection
    run: StoredRun
    sub_scores: dict[str, SubScore]
    column_unit: str | None = None  # of the column that was added as a sub-score


class Workspace:
    def __init__(self, catalog: Catalog, stack: ExitStack) -> None:
        self.catalog = catalog
        self._stack = stack
        self._placed: dict[tuple[object, ...], Placed] = {}
        self._copies = 0
        self.memo: dict[tuple[object, ...], bytes] = {}  # for work that several answers share

    def place(self, entries: Sequence[Entry], metric: str | None = None) -> list[Placed]:
        """A stored run stays where it is, unless it must be read again or `metric` is one of its columns."""
        connection = self.catalog.connection
        stored = [entry.stored.id for entry in entries if entry.stored and entry.identity not in self._placed]
        sub_scores = sub_scores_of(connection, stored) if connection else {}
        for entry in entries:
            self.catalog.used[entry.identity] = entry
            if entry.identity in self._placed:
                continue
            if not entry.stored or not connection:
                self._placed[entry.identity] = self._copy(replace(self.catalog.load(entry), info=entry.info))
            elif run := self.catalog.read_again(entry):
                self._placed[entry.identity] = self._copy(run)
            else:
                self._placed[entry.identity] = Placed(connection, entry.stored, sub_scores[entry.stored.id])
        return [self._with_column(entry, metric) for entry in entries]

    def spelling_of(self, metric: str, entries: Sequence[Entry]) -> str:
        """The name under which the runs or bench.toml know a measure, however it was typed."""
        known = [
            *(name for each in self.place(entries) for name in each.sub_scores),
            *USAGE,
            *self.catalog.config.metrics,
        ]
        return (
            metric
            if metric in known
            else next((name for name in known if normal(name) == normal(metric)), metric)
        )

    def together(self, runs: Sequence[Placed], key_maps: Sequence[KeyMap]) -> list[Placed]:
        """In one database, and under their shared keys."""
        if len({each.connection for each in runs}) == 1 and not any(key_maps):
            return list(runs)
        return list(map(self._in_scratch, runs, key_maps))

    def texts(self, entries: Sequence[Entry], ids: Iterable[int | None]) -> dict[int, str]:
        """By ID, from the store or from the entries' files."""
        wanted = {id for id in ids if id is not None}
        found = load_texts(self.catalog.connection, wanted) if self.catalog.connection else {}
        for entry in entries:
            if wanted <= found.keys():
                break
            run = self.catalog.read_again(entry) if entry.stored else self.catalog.load(entry)
            found |= {id: run.texts[id] for id in wanted.intersection(run.texts)} if run else {}
        return found

    @cached_property
    def scores(self) -> "KeptScores":
        # Imported here, so that commands without statistics start without NumPy.
        from bench_history.select.kept_scores import KeptScores

        return KeptScores()

    def measures_in(self, entries: Sequence[Entry]) -> list[str]:
        """All that --metric could take."""
        names: list[str] = []
        for entry, placed in zip(entries, self.place(entries), strict=True):
            names += [*placed.sub_scores, *other_columns.numeric_columns(self._first_rows(entry))]
            names += [name for name in USAGE if has_values(placed.connection, placed.run.id, name)]
        return list(dict.fromkeys(names))

    def _with_column(self, entry: Entry, metric: str | None) -> Placed:
        placed, key = self._placed[entry.identity], (*entry.identity, "column", metric)
        if not metric or metric in placed.sub_scores or metric in USAGE:
            return placed
        if key not in self._placed and other_columns.has_numbers(self._first_rows(entry), metric):
            run = self.catalog.read_again(entry) or self.catalog.load(entry)
            values, unit = other_columns.read_column([row.fields for row in run.results], metric)
            rows = [
                row if value is None else replace(row, metrics=row.metrics | {metric: value})
                for row, value in zip(run.results, values, strict=True)
            ]
            self._placed[key] = self._copy(Run(placed.run.info, rows, run.sources))._replace(column_unit=unit)
        return self._placed.setdefault(key, placed)

    def _first_rows(self, entry: Entry) -> list[str]:
        if not BY_NAME[entry.info.format].keeps_whole_rows:
            return []
        if entry.stored and self.catalog.connection:
            return descriptions.first_source_rows(self.catalog.connection, entry.stored.id, _ROWS_SAMPLED)
        return [row.fields for row in self.catalog.load(entry).results[:_ROWS_SAMPLED]]

    def _in_scratch(self, placed: Placed, key_map: KeyMap) -> Placed:
        if placed.connection is self._scratch and not key_map:
            return placed
        key = (placed.connection, placed.run.id, frozenset(key_map.items()))
        if key not in self._placed:
            run = load_run(placed.connection, placed.run, scores_only=True)
            for row in run.results:
                row.scenario = key_map.get(row.scenario, row.scenario)
            self._placed[key] = self._copy(run)._replace(column_unit=placed.column_unit)
        return self._placed[key]

    def _copy(self, run: Run) -> Placed:
        # Two runs on disk may have one name, and the table allows it once.
        self._copies += 1
        numbered = Run(replace(run.info, name=str(self._copies)), run.results, run.sources)
        copy = replace(write_run(self._scratch, numbered, scores_only=True), info=run.info)
        return Placed(self._scratch, copy, sub_scores_of(self._scratch, [copy.id])[copy.id])

    @cached_property
    def _scratch(self) -> Connection:
        return self._stack.enter_context(scratch_database())
