"""The stretch of one suite's history that `trend`, `flaky` and `report` look at."""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from bench_history.model.doubts import Doubt
from bench_history.model.errors import BenchError, UsageError, counted, listed, short_suite
from bench_history.model.options import Period
from bench_history.read.times import earliest
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry, about_order
from bench_history.select.lines import MOST_REORDERED, in_commit_order, line_test, runs_before
from bench_history.select.references import resolve


class Timeline(NamedTuple):
    suite: str
    entries: list[Entry]  # oldest first
    warnings: list[Doubt]
    has_older: bool
    left_out: list[Entry]  # incomplete, unscored or unreadable


def timeline(
    catalog: Catalog, period: Period, until: Entry | None = None, *, every_branch: bool = False
) -> Timeline:
    """Without --branch, the line that leads to `until`, else the present one."""
    since = parse_since(str(period.since)) if period.since else None
    suite = until.info.suite if until else period.suite
    if not suite:
        on_branch = (
            e for e in catalog.newest_first() if e.is_usable and period.branch in (None, e.info.branch)
        )
        suite = (next(on_branch, None) or resolve(catalog, ["latest"])[0].entry).info.suite
    if until and since and until.started_at < since:
        raise BenchError(f"--since {period.since} leaves no run: {until.info.name} started before it")
    entries, has_older = [until] if until and not until.info.subset else [], False
    passed: list[Entry] = []
    # Runs older than `since` are cut off by time, before any changes places.
    recent = takewhile(lambda each: not since or each.started_at >= since, catalog.newest_first(suite))
    most = MOST_REORDERED if period.last else None
    tip = until or (None if every_branch or period.branch else _present_tip(catalog, suite))
    line = in_commit_order(catalog.checkout, recent, most)
    is_on_line, others = line_test(catalog, tip) if tip else lambda _: True, set[str]()
    for entry in runs_before(catalog, until, every_branch=True) if until else line:
        if entry.info.subset:
            continue
        if not period.branch and not is_on_line(entry):
            others.add(entry.info.branch or "no branch")
            continue
        if since and entry.started_at < since:
            continue
        if period.branch not in (None, entry.info.branch) and not entry.problem:
            continue
        if period.last and len(entries) >= period.last:
            has_older = True
            break
        (entries if entry.is_usable else passed).append(entry)
    if not entries:
        raise BenchError(_nothing_in(catalog, suite, period))
    return Timeline(suite, entries[::-1], _warnings(entries, passed, others), has_older, passed)


def _present_tip(catalog: Catalog, suite: str) -> Entry | None:
    """The newest run of the checkout's branch, else of the default branch, else of any."""
    newest: dict[str | None, Entry] = {}
    for entry in islice(catalog.newest_first(suite), MOST_REORDERED):
        if entry.is_usable:
            newest.setdefault(entry.info.branch, entry)
    checkout = catalog.checkout
    present = (checkout.branch, checkout.default_branch) if len(newest) > 1 else ()
    return next(
        (newest[each] for each in present if each and each in newest), next(iter(newest.values()), None)
    )


def _warnings(entries: list[Entry], passed: list[Entry], other_branches: set[str]) -> list[Doubt]:
    warnings = about_order(entries)
    if passed:
        names = listed((each.info.name for each in passed), 5)
        message = f"left out {counted(len(passed), 'run')} without complete scores: {names}"
        warnings.append(Doubt("run_skipped", message))
    if other_branches:
        message = f"left out the runs of {listed(sorted(other_branches), 5)}; --branch follows another line"
        warnings.append(Doubt("other_branches", message))
    return warnings


def _nothing_in(catalog: Catalog, suite: str, period: Period) -> str:
    suites = sorted({entry.info.suite for entry in catalog.newest_first() if entry.is_usable})
    given = {"on the branch": period.branch, "since": period.since}
    limits = "".join(f" {word} {value}" for word, value in given.items() if value)
    known = listed(map(short_suite, suites)) or "none"
    return (
        f"no completed runs with scores in the suite {suite}{limits}, subsets aside. The suites are: {known}"
    )


def parse_since(text: str, flag: str = "--since") -> datetime:
    if relative := re.fullmatch(r"(\d{1,5})\s*([dw])", text.strip().lower()):
        return datetime.now(UTC) - timedelta(days=int(relative[1]) * (7 if relative[2] == "w" else 1))
    try:
        if re.fullmatch(r"\d{1,3}", text.strip()):
            raise ValueError(f"{text} has no unit; write it as a date")
        return earliest([text])
    except ValueError as error:
        raise UsageError(f"{flag} {error}, or as an age such as 30d") from None
