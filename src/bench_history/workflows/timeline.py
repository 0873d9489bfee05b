"""The stretch of one suite's history that `trend`, `flaky` and `report` look at."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from bench_history.catalog import Catalog, Entry
from bench_history.errors import BenchError, UsageError, counted, listed
from bench_history.readers.times import earliest
from bench_history.records import Caveat
from bench_history.references import resolve
from bench_history.store.database import Connection
from bench_history.store.totals import stored_totals


class Window(Struct, kw_only=True):
    suite: str | None = None
    branch: str | None = None
    since: str | None = None
    last: int | None = None
    models: Sequence[str] = ()


class Timeline(NamedTuple):
    suite: str
    entries: list[Entry]  # oldest first
    warnings: list[Caveat]
    has_older: bool


class Shelf(NamedTuple):
    """The runs of a timeline that are in one database."""

    connection: Connection
    places: dict[int, int]  # from run ID to its place in the timeline


def timeline(catalog: Catalog, window: Window, until: Entry | None = None) -> Timeline:
    since = _parse_since(window.since) if window.since else None
    suite = until.info.suite if until else window.suite
    if not suite:
        on_branch = (
            e for e in catalog.newest_first() if e.is_usable and window.branch in (None, e.info.branch)
        )
        suite = (next(on_branch, None) or resolve(catalog, ["latest"])[0].entry).info.suite
    entries, has_older = [until] if until else [], False
    passed: list[Entry] = []
    for entry in catalog.newest_first(suite):
        if since and entry.order[0] < since:
            break
        if (until and entry.order >= until.order) or (
            window.branch not in (None, entry.info.branch) and not entry.problem
        ):
            continue
        if window.last and len(entries) >= window.last:
            has_older = True
            break
        (entries if entry.is_usable else passed).append(entry)
    if not entries:
        suites = sorted({entry.info.suite for entry in catalog.newest_first() if entry.is_usable})
        limits = "".join(
            f" {word} {value}"
            for word, value in (("on the branch", window.branch), ("since", window.since))
            if value
        )
        raise BenchError(
            f"no completed runs with scores in the suite {suite}{limits}. The suites are: "
            f"{listed(suites) or 'none'}"
        )
    warnings = []
    if passed:
        message = (
            f"left out {counted(len(passed), 'run')} without complete scores: "
            f"{listed((e.info.name for e in passed), 5)}"
        )
        warnings.append(Caveat("incomplete_run", message))
    return Timeline(suite, entries[::-1], warnings, has_older)


def shelve(catalog: Catalog, entries: Iterable[Entry]) -> list[Shelf]:
    """Stored runs are queried where they are, so one unstored folder does not copy the whole history."""
    shelves: dict[Connection, Shelf] = {}
    for place, (connection, run) in enumerate(map(catalog.place, entries)):
        shelves.setdefault(connection, Shelf(connection, {})).places[run.id] = place
    return list(shelves.values())


def models_on(shelves: Iterable[Shelf]) -> set[str]:
    return {
        name
        for shelf in shelves
        for totals in stored_totals(shelf.connection, shelf.places).values()
        for name in totals
    }


def _parse_since(text: str) -> datetime:
    if relative := re.fullmatch(r"(\d{1,5})\s*([dw])", text.strip().lower()):
        return datetime.now(UTC) - timedelta(days=int(relative[1]) * (7 if relative[2] == "w" else 1))
    try:
        return earliest([text])
    except ValueError as error:
        raise UsageError(f"--since {error}, or as an age such as 30d") from None
