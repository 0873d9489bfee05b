"""Store, relabel and remove runs, inside the caller's transaction."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from bench_history.model.doubts import Doubt
from bench_history.model.errors import counted
from bench_history.model.records import Part, Run, RunInfo, SourceRecord, storable, storable_name, to_json
from bench_history.model.redaction.text import redact_key, redact_text
from bench_history.store import schema, texts
from bench_history.store.appending import add_rows
from bench_history.store.bulk import insert_rows
from bench_history.store.runs import StoredRun, parts_of
from bench_history.store.totals import store_totals

_INFO_COLUMNS = ("name", "suite", "started_at", "status", "format", "branch", "score_name", "note")

Progress = Callable[[float], None] | None


def write_run(
    connection: Connection,
    run: Run,
    *,
    tags: Iterable[str] = (),
    progress: Progress = None,
    ingested_at: datetime | None = None,
) -> StoredRun:
    empty = StoredRun(0, run.info, "", "", False, False, ingested_at or datetime.now(UTC))
    empty.id = write_header(connection, empty)
    add_tags(connection, empty.id, tags)
    return add_parts(connection, empty, run, 0, progress=progress, ingested_at=empty.ingested_at)


def add_parts(
    connection: Connection,
    stored: StoredRun,
    run: Run,
    present: int,
    *,
    progress: Progress = None,
    ingested_at: datetime | None = None,
) -> StoredRun:
    """`run` is the stored one as it is to be. Its first `present` parts are there, and stay as they are."""
    parts, has_trials = list(run.parts), stored.has_trials
    for index, part in enumerate(parts[present:], present):
        added = add_rows(connection, stored.id, part, sum(each.rows for each in parts[:index]), progress)
        parts[index] = replace(
            part, info=replace(part.info, repeated=added.repeated, superseded=added.superseded)
        )
        write_source(connection, stored.id, index + 1, parts[index])
        _forget_removed(connection, part)
        has_trials |= added.has_trials
    stored = StoredRun(
        stored.id,
        _with_overlaps(run.info, parts),
        parts[0].path,
        run.content_hash,
        any(part.has_scores for part in parts),
        has_trials,
        ingested_at or datetime.now(UTC),
    )
    connection.execute(update(schema.runs).where(schema.runs.c.id == stored.id), _header_values(stored))
    store_totals(connection, stored)
    return stored


def write_header(connection: Connection, run: StoredRun, **others: object) -> int:
    inserted = connection.execute(insert(schema.runs), _header_values(run) | others).inserted_primary_key
    assert inserted
    return int(inserted[0])


def remember_removed(connection: Connection, parts: Sequence[Part]) -> None:
    """So that their files do not bring them back."""
    rows = {
        (redact_key(part.info.name), part.content_hash): (
            storable(redact_key(part.path)),
            part.signature,
            part.format,
        )
        for part in parts
    }
    for part in parts:
        _forget_removed(connection, part)
    insert_rows(connection, schema.removed_sources, [(*key, *rest) for key, rest in rows.items()])


def remove_run(connection: Connection, run: StoredRun) -> set[int]:
    """For good. Returns what `delete_run` does."""
    parts = parts_of(connection, run.id)
    under_its_name = [replace(each, info=replace(each.info, name=run.info.name)) for each in parts]
    remember_removed(connection, [*parts, *under_its_name])
    return delete_run(connection, run.id)


def delete_run(connection: Connection, run_id: int) -> set[int]:
    """Returns the IDs of its texts, for `texts.remove_unused` once all else is written."""
    own_texts = texts.ids_in(connection, run_id)
    # Children first and a table at a time: a cascade would look up each row's children one by one.
    for table in reversed(schema.metadata.sorted_tables):
        if "run_id" in table.c:
            connection.execute(delete(table).where(table.c.run_id == run_id))
    connection.execute(delete(schema.runs).where(schema.runs.c.id == run_id))
    return own_texts


def relabel(connection: Connection, run_id: int, info: RunInfo) -> None:
    """Store a changed suite, commit, branch, note or exclusion."""
    connection.execute(update(schema.runs).where(schema.runs.c.id == run_id), _info_values(info))


def add_tags(connection: Connection, run_id: int, tags: Iterable[str]) -> None:
    if wanted := {storable_name(redact_key(tag)) for tag in tags}:
        present = connection.scalars(select(schema.tags.c.tag).where(schema.tags.c.run_id == run_id))
        insert_rows(connection, schema.tags, [(run_id, tag) for tag in sorted(wanted.difference(present))])


def remove_tags(connection: Connection, run_id: int, tags: Iterable[str]) -> None:
    columns = schema.tags.c
    connection.execute(
        delete(schema.tags).where(columns.run_id == run_id, columns.tag.in_(list(map(storable_name, tags))))
    )


def update_locations(connection: Connection, records: list[SourceRecord]) -> None:
    """Remember where unchanged files are now, so that they need not be hashed again."""
    sources, runs = schema.sources, schema.runs
    rows = [
        {"run": r.run_id, "nth": r.number, "path": redact_key(r.path), "signature": r.signature}
        for r in records
    ]
    if rows:
        this_source = (sources.c.run_id == bindparam("run")) & (sources.c.number == bindparam("nth"))
        connection.execute(update(sources).where(this_source), rows)
    if firsts := [
        {"run": record.run_id, "source": redact_key(record.path)} for record in records if record.number == 1
    ]:
        connection.execute(update(runs).where(runs.c.id == bindparam("run")), firsts)


def _info_values(info: RunInfo) -> dict[str, Any]:
    details = msgspec.structs.asdict(info)
    # Labels come from the command line, git and other histories, past the readers' redaction.
    details |= {
        name: details[name] and redact_key(details[name]) for name in ("name", "suite", "commit", "branch")
    }
    details["note"] = info.note and redact_text(info.note)
    return {name: details.pop(name) for name in _INFO_COLUMNS} | {
        "commit_sha": details.pop("commit"),
        "config": to_json(details.pop("config")),
        "lower_is_better": int(details.pop("lower_is_better")),
        "excluded": int(details.pop("excluded")),
        "subset": int(details.pop("subset")),
        "details": to_json(details),
    }


def _header_values(run: StoredRun) -> dict[str, Any]:
    return _info_values(run.info) | {
        "source": redact_key(run.source),
        "content_hash": run.content_hash,
        "has_scores": int(run.has_scores),
        "has_trials": int(run.has_trials),
        "ingested_at": run.ingested_at,
    }


def write_source(connection: Connection, run_id: int, number: int, part: Part) -> None:
    path, key, info = storable(redact_key(part.path)), part.key and storable(part.key), part.info
    row = (path, info.name, key, part.content_hash, part.signature, part.rows, to_json(info), part.format)
    insert_rows(connection, schema.sources, [(run_id, number, *row, info.reader_version)])


def _forget_removed(connection: Connection, part: Part) -> None:
    own = schema.removed_sources.c
    is_own = (own.name == redact_key(part.info.name)) & (own.content_hash == part.content_hash)
    connection.execute(delete(schema.removed_sources).where(is_own))


def _with_overlaps(info: RunInfo, parts: Sequence[Part]) -> RunInfo:
    """Only the store sees which rows of a part meet those of another."""
    notes = {}
    if count := sum(part.info.repeated for part in parts):
        notes["files_overlap"] = (
            f"{counted(count, 'row')} of its files are further trials of another's scenarios"
        )
    if count := sum(part.info.superseded for part in parts):
        notes["errors_retried"] = f"later rows have taken the place of {counted(count, 'error')} in all"
    others = [each for each in info.notes if each.code not in notes]
    return replace(info, notes=[*others, *(Doubt(*each) for each in notes.items())])
