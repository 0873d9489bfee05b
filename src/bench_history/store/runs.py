"""Look up stored runs. Each look-up is by an index, so it costs the same in a history of any length."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, func, literal, or_, select, tuple_

from bench_history.model.records import Part, RunInfo, SourceRecord
from bench_history.model.redaction.text import redact_key
from bench_history.store import schema
from bench_history.store.bulk import batches

_runs, _sources = schema.runs.c, schema.sources.c
_FILE_FIELDS = SourceRecord._fields[:5]


class StoredRun(Struct):
    id: int
    info: RunInfo
    source: str
    content_hash: str
    has_scores: bool
    has_trials: bool
    ingested_at: datetime


def run_named(connection: Connection, name: str) -> StoredRun | None:
    return next(newest_first(connection, _spelled(_runs.name, name)), None)


def runs_with_ids(connection: Connection, ids: Iterable[int]) -> dict[int, StoredRun]:
    queries = (select(schema.runs).where(_runs.id.in_(batch)) for batch in batches(ids))
    return {row.id: _stored(row) for query in queries for row in connection.execute(query)}


def runs_starting_with(connection: Connection, prefix: str) -> Iterator[StoredRun]:
    # A range, because LIKE ignores letter case on SQLite and treats _ as a wildcard.
    return newest_first(connection, _runs.name >= prefix, _runs.name <= f"{prefix}\U0010ffff")


def runs_in(
    connection: Connection,
    *,
    suite: str | None = None,
    branch: str | None = None,
    tag: str | None = None,
    commit: str | None = None,
    until: datetime | None = None,
) -> Iterator[StoredRun]:
    """Newest first, fetched as they are needed."""
    conditions = [
        _spelled(column, value)
        for column, value in ((_runs.suite, suite), (_runs.branch, branch))
        if value is not None
    ]
    if tag is not None:
        conditions.append(_runs.id.in_(select(schema.tags.c.run_id).where(_spelled(schema.tags.c.tag, tag))))
    if commit is not None:
        stored, typed = func.lower(_runs.commit_sha), commit.lower()
        shorter = [typed[:length] for length in range(min(4, len(typed)), len(typed) + 1)]
        conditions.append(or_(stored.in_(shorter), func.substr(stored, 1, len(typed)) == typed))
    if until:
        conditions.append(_runs.started_at <= until)
    return newest_first(connection, *conditions)


def newest_first(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[StoredRun]:
    query = select(schema.runs).where(*conditions).order_by(_runs.started_at.desc(), _runs.name.desc())
    page, size = query, 32
    while True:
        rows = connection.execute(page.limit(size)).all()
        yield from map(_stored, rows)
        if len(rows) < size:
            return
        page, size = query.where(_order() < _position(rows[-1].started_at, rows[-1].name)), size * 4


def line_labels(connection: Connection, suite: str, until: datetime) -> Sequence[Sequence[Any]]:
    """Each run's ID, name and branch, and then all else that says what it holds and where it stands."""
    others = (_runs.content_hash, _runs.started_at, _runs.commit_sha, _runs.excluded, _runs.ingested_at)
    query = select(_runs.id, _runs.name, _runs.branch, _runs.subset, *others).where(
        _runs.suite == suite, _runs.started_at <= until
    )
    return connection.execute(query).all()


def distinct_labels(connection: Connection, kind: str) -> list[str]:
    """Every suite, branch, commit or tag in use."""
    column = {
        "suite": _runs.suite,
        "branch": _runs.branch,
        "commit": _runs.commit_sha,
        "tag": schema.tags.c.tag,
    }[kind]
    return list(connection.scalars(select(column).where(column.is_not(None)).distinct().order_by(column)))


def tags_of(connection: Connection, run_ids: Iterable[int]) -> dict[int, list[str]]:
    tags: dict[int, list[str]] = {}
    for batch in batches(run_ids):
        query = select(schema.tags).where(schema.tags.c.run_id.in_(batch)).order_by(schema.tags.c.tag)
        for run_id, tag in connection.execute(query):
            tags.setdefault(run_id, []).append(tag)
    return tags


def parts_of(connection: Connection, run_id: int) -> list[Part]:
    """Without their rows."""
    rows = connection.execute(
        select(schema.sources).where(_sources.run_id == run_id).order_by(_sources.number)
    )
    return [
        Part(
            msgspec.json.decode(row.info, type=RunInfo),
            [],
            row.part,
            path=row.path,
            format=row.format,
            content_hash=row.content_hash,
            signature=row.signature,
            rows=row.row_count,
        )
        for row in rows
    ]


def source_records(connection: Connection, column: str, values: Iterable[Any]) -> list[SourceRecord]:
    """The stored files with one of these paths, names, parts or run IDs; the last ingested comes last."""
    query = _records().order_by(_runs.ingested_at, _sources.number)
    batched = (query.where(_sources[column].in_(batch)) for batch in batches(values))
    return [SourceRecord(*row) for each in batched for row in connection.execute(each)]


def removed_records(connection: Connection, column: str, values: Iterable[str]) -> list[SourceRecord]:
    """The removed runs' files with one of these paths or names."""
    own = schema.removed_sources.c
    query = select(*(own[name] for name in _FILE_FIELDS))
    batched = (query.where(own[column].in_(batch)) for batch in batches(values))
    return [SourceRecord(*row) for each in batched for row in connection.execute(each)]


def runs_that_may_hold(connection: Connection, parts: Sequence[Part]) -> dict[str, list[Part]]:
    """By name, the parts of each run that has a file with one of these parts' names, keys or paths."""
    wanted = {
        "name": {name for part in parts for name in _names_of(part)},
        "part": {part.key for part in parts if part.key},
        "path": {part.path for part in parts if not part.info.is_in_log},
    }
    # A file's name and path recur from run to run, so most are ruled out before they are decoded.
    names, hashes = wanted["name"], {each for part in parts for each in (part.content_hash, part.former_hash)}
    ids: dict[str, int] = {}
    for column, values in wanted.items():
        records = source_records(connection, column, values)
        has_logs = column == "part" or (column == "name" and bool(wanted["part"]))
        last_at = {each.path: each for each in records} if column == "path" else {}
        for each in records:
            if has_logs or each.content_hash in hashes or each.run in names or last_at.get(each.path) is each:
                ids[each.run] = each.run_id
    return {name: parts_of(connection, id) for name, id in sorted(ids.items(), key=lambda each: each[1])}


def read_by_older(connection: Connection, versions: Mapping[str, int]) -> list[SourceRecord]:
    """The files whose format's reader now has a higher version."""
    older = (and_(_sources.format == name, _sources.reader_version < now) for name, now in versions.items())
    query = _records().where(or_(*older)).order_by(_runs.id, _sources.number)
    return [SourceRecord(*row) for row in connection.execute(query)]


def state(connection: Connection) -> tuple[Any, ...]:
    """Changes whenever a run is stored, added to, replaced or removed."""
    return tuple(
        connection.execute(select(func.count(), func.max(_runs.id), func.max(_runs.ingested_at))).one()
    )


def is_empty(connection: Connection) -> bool:
    return not any(
        connection.scalar(select(table.c.id).limit(1)) for table in (schema.runs, schema.measurements)
    )


def labels(connection: Connection) -> tuple[Any, ...]:
    """All that can change of the stored runs."""
    names = ("id", "ingested_at", "suite", "commit_sha", "branch", "note", "excluded", "subset", "details")
    own = select(*(_runs[name] for name in names))
    return tuple(tuple(row) for query in (own, select(schema.tags)) for row in connection.execute(query))


def known_names(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_runs.name)))


def known_paths(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_sources.path)))


def removed_paths(connection: Connection) -> set[str]:
    return set(connection.scalars(select(schema.removed_sources.c.path)))


def _names_of(part: Part) -> set[str]:
    """A table may have been stored under its own name or its folder's."""
    path = PurePath(part.path)
    return {part.info.name, *([path.stem, path.parent.name] if part.format == "table" else [])}


def _records() -> Select[*tuple[Any, ...]]:
    fields = (_sources[name] for name in _FILE_FIELDS)
    return select(*fields, _sources.run_id, _runs.name, _sources.number).join_from(
        schema.sources, schema.runs
    )


def _spelled(column: ColumnElement[Any], label: str) -> ColumnElement[bool]:
    """A label is stored without its secret, unless an earlier release stored it."""
    clean = redact_key(label)
    return column == label if clean == label else column.in_([label, clean])


def _order() -> ColumnElement[Any]:
    return tuple_(_runs.started_at, _runs.name)


def _position(started_at: datetime, name: str) -> ColumnElement[Any]:
    return tuple_(literal(started_at, schema.UtcTime), literal(name, schema.Words))


def _stored(row: Row[Any]) -> StoredRun:
    columns = {
        "name": row.name,
        "suite": row.suite,
        "started_at": row.started_at,
        "status": row.status,
        "format": row.format,
        "commit": row.commit_sha,
        "branch": row.branch,
        "note": row.note,
        "excluded": bool(row.excluded),
        "subset": bool(row.subset),
        "config": msgspec.json.decode(row.config),
        "score_name": row.score_name,
        "lower_is_better": bool(row.lower_is_better),
    }
    info = msgspec.convert(msgspec.json.decode(row.details) | columns, RunInfo)
    return StoredRun(
        row.id,
        info,
        row.source,
        row.content_hash,
        bool(row.has_scores),
        bool(row.has_trials),
        row.ingested_at,
    )
