"""A log that gains a row of figures for each run, or one for each of a run's models."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from bench_history.model.records import Part, to_json
from bench_history.read.base import ReadOptions
from bench_history.read.tables.columns import mapping, normal
from bench_history.read.tables.meanings import is_called_total
from bench_history.read.tables.reshaping import is_summary
from bench_history.read.tables.source import TableSource
from bench_history.read.tables.usual_names import Sample
from bench_history.read.times import parse_time
from bench_history.read.values import as_commit, as_name

# What tells one run from the next, the most telling first.
_RUN_COLUMNS = (
    "(run|experiment)(id|name)?",
    "timestamp|startedat|date|datetime|ts|(created|run)at|testtime",
    "commit|(git|commit)(sha|hash|commit)",
)

Rows = list[tuple[int, Any]]


def read_log(source: TableSource, options: ReadOptions, read: Callable[[TableSource], Part]) -> Part | None:
    """Its first run, with the others as `further`. None if the table is no such log."""
    sample = source.sample()
    if source.is_whole_file or "scenario" not in sample.missing(options) or options.wide:
        return None
    run, time, commit = (_column(sample, pattern) for pattern in _RUN_COLUMNS)
    time = mapping(options).get("timestamp", time)
    if not (column := run or time or commit) or sample.fitting("scenario", options):
        return None
    rows = [(number, row) for number, row in source.rows() if isinstance(row, dict) and row]
    rows = [each for each in rows if not is_called_total({column: each[1].get(column)})] or rows

    def is_one_run(own: Rows) -> bool:
        return is_summary(within := source._replace(rows=own.__iter__), within.sample(), options)

    runs: dict[str, Rows] = {}
    for label, own in _grouped(rows, column, is_time=column == time).items():
        # A label such as `baseline` is used again and again. Its first run keeps it, as when it was alone.
        later = {} if is_one_run(own) or not time else _grouped(own, time, is_time=True)
        runs |= {f"{label}_{at}" if nth else label: each for nth, (at, each) in enumerate(later.items())} or {
            label: own
        }
    if "" in runs or _are_verdicts(sample) or not all(map(is_one_run, runs.values())):
        return None
    parts = []
    for label, own in runs.items():
        part = read(source._replace(rows=own.__iter__))
        part.info.name = f"{part.info.name}@{label}"
        part.info.commit = part.info.commit or as_commit(own[0][1].get(commit))
        part.info.started_at = parse_time(own[0][1].get(time)) or part.info.started_at
        # By its own rows, so that it stays the same run as the log grows.
        part.content_hash, part.info.is_in_log = _hash_of([row for _, row in own]), True
        parts.append(part)
    return replace(parts[0], further=parts[1:])


def _grouped(rows: Rows, column: str, *, is_time: bool) -> dict[str, Rows]:
    groups: dict[str, Rows] = {}
    for number, row in rows:
        at = parse_time(row.get(column)) if is_time else None
        label = f"{at:%Y%m%d_%H%M%S}" + f".{at:%f}".rstrip(".0") if at else as_name(row.get(column))
        groups.setdefault(label or "", []).append((number, row))
    return groups


def _column(sample: Sample, pattern: str) -> str | None:
    return next((name for name in sample.columns if re.fullmatch(pattern, normal(name))), None)


def _are_verdicts(sample: Sample) -> bool:
    """Nothing but 0s and 1s is the outcome of single tests, which lack a key."""
    values = [value for name in sample.measures() for value in sample.columns[name]]
    return all(str(value).strip().lower() in ("0", "1", "true", "false") for value in values)


def _hash_of(rows: Sequence[dict[str, Any]]) -> str:
    """A column that later rows brought is blank in these, and does not count."""
    filled = [{key: value for key, value in row.items() if value not in (None, "")} for row in rows]
    return hashlib.sha256(to_json(filled).encode()).hexdigest()
