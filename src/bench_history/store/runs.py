"""Look up stored runs. Each look-up is by an index, so it costs the same in a history of any length."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, and_, func, literal, or_, select, tuple_

from bench_history.model.records import RunInfo, Source, SourceRecord
from bench_history.model.redaction.text import redact_key
from bench_history.store import schema
from bench_history.store.bulk import batches

_runs, _sources = schema.runs.c, schema.sources.c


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
    query = select(_runs.id, _runs.name, _runs.branch, *others).where(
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


def sources_of(connection: Connection, run_id: int) -> list[Source]:
    rows = connection.execute(
        select(schema.sources).where(_sources.run_id == run_id).order_by(_sources.number)
    )
    return [
        Source(
            path=row.path,
            content_hash=row.content_hash,
            signature=row.signature,
            rows=row.row_count,
            info=msgspec.json.decode(row.info, type=RunInfo),
            part=row.part,
        )
        for row in rows
    ]


def source_records(connection: Connection, column: str, values: Iterable[Any]) -> list[SourceRecord]:
    """The stored files with one of these paths, names, parts or run IDs; the last ingested comes last."""
    fields = [_sources[name] for name in SourceRecord._fields[2:-1]] + [_runs.status]
    query = select(_sources.run_id, _runs.name, *fields).join(schema.runs).order_by(_runs.ingested_at)
    batched = (query.where(_sources[column].in_(batch)) for batch in batches(values))
    return [SourceRecord(*row) for each in batched for row in connection.execute(each)]


def records_for(connection: Connection, sources: Sequence[Source], name: str | None) -> list[SourceRecord]:
    """Every file of the stored runs that these sources could be or join, under their own names or `name`."""
    names = {name for source in sources for name in (source.info.name, source.former_name) if name}
    ids = {record.run_id for record in source_records(connection, "name", names)}
    parts = {source.part for source in sources if source.part}
    ids |= {record.run_id for record in source_records(connection, "part", parts)}
    for batch in batches([name] if name else names):
        ids.update(connection.scalars(select(_runs.id).where(_runs.name.in_(batch))))
    return source_records(connection, "run_id", ids)


def read_by_older(connection: Connection, versions: Mapping[str, int]) -> list[tuple[str, str]]:
    """The run and path of each file whose format's reader now has a higher version."""
    older = (and_(_sources.format == name, _sources.reader_version < now) for name, now in versions.items())
    query = select(_runs.name, _sources.path).join(schema.sources).where(or_(*older))
    return [(name, path) for name, path in connection.execute(query.order_by(_runs.name))]


def state(connection: Connection) -> tuple[Any, ...]:
    """Changes whenever a run is stored, replaced or removed."""
    count = select(func.count()).select_from(schema.runs).scalar_subquery()
    newest = select(count, _runs.id, _runs.ingested_at).order_by(_runs.id.desc()).limit(1)
    return tuple(connection.execute(newest).first() or ())


def labels(connection: Connection) -> tuple[Any, ...]:
    """All that can change of the stored runs."""
    names = ("id", "ingested_at", "suite", "commit_sha", "branch", "note", "excluded", "details")
    own = select(*(_runs[name] for name in names))
    return tuple(tuple(row) for query in (own, select(schema.tags)) for row in connection.execute(query))


def known_names(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_runs.name)))


def known_paths(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_sources.path)))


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
