"""Store, relabel and remove runs, inside the caller's transaction."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, compress, count
from operator import eq
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Column, Connection, Table, bindparam, delete, insert, select, update

from bench_history.model.records import (
    Result,
    Run,
    RunInfo,
    Source,
    SourceRecord,
    storable,
    storable_name,
    to_json,
)
from bench_history.model.redaction.text import redact_key, redact_text
from bench_history.store import schema, texts
from bench_history.store.bulk import batches, insert_rows
from bench_history.store.runs import StoredRun
from bench_history.store.totals import store_totals

_INFO_COLUMNS = ("name", "suite", "started_at", "status", "format", "branch", "score_name", "note")


class _Ordered(NamedTuple):
    """Parallel lists, which take far less memory than a tuple for each row."""

    models: list[int]
    scenarios: list[int]
    trials: list[int]
    positions: list[int]
    results: list[Result]


def write_run(
    connection: Connection,
    run: Run,
    *,
    tags: Iterable[str] = (),
    progress: Callable[[float], None] | None = None,
    ingested_at: datetime | None = None,
    scores_only: bool = False,
) -> StoredRun:
    """`scores_only` is for a copy that is only compared: it gets no source rows, and only the texts' IDs."""
    results = run.results
    model_ids = _ids(connection, schema.models.c.name, {row.model for row in results})
    scenario_ids = _ids(connection, schema.scenarios.c.key, {row.scenario for row in results})
    ordered = _in_key_order(results, model_ids, scenario_ids)
    has_trials = max(ordered.trials) > 1
    stored = StoredRun(
        0,
        run.info,
        run.sources[0].path,
        run.content_hash,
        run.has_scores,
        has_trials,
        ingested_at or datetime.now(UTC),
    )
    stored.id = _write_header(connection, stored, run.sources)
    add_tags(connection, stored.id, tags)
    insert_rows(connection, schema.run_scenarios, _scenario_rows(stored.id, results, scenario_ids))
    tables = _result_tables(ordered, _write_metrics(connection, stored.id, run))
    if scores_only:
        del tables[schema.source_rows]
    elif run.texts:
        used = {id for row in results if row.text_ids for id in row.text_ids if id is not None}
        texts.add_texts(connection, used, run.texts)
    for done, (table, rows) in enumerate(tables.items(), 1):
        insert_rows(connection, table, rows, run_id=stored.id)
        if progress:
            progress(done / len(tables))
    store_totals(connection, stored)
    return stored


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


def _write_header(connection: Connection, run: StoredRun, sources: list[Source]) -> int:
    values = _info_values(run.info) | {
        "source": redact_key(run.source),
        "content_hash": run.content_hash,
        "has_scores": int(run.has_scores),
        "has_trials": int(run.has_trials),
        "ingested_at": run.ingested_at,
    }
    inserted = connection.execute(insert(schema.runs), values).inserted_primary_key
    assert inserted
    run_id = int(inserted[0])
    rows = [
        (
            run_id,
            number,
            storable(redact_key(s.path)),
            s.info.name,
            _storable(s.part and redact_key(s.part)),
            s.content_hash,
            s.signature,
            s.rows,
            to_json(s.info),
            s.info.format,
            s.info.reader_version,
        )
        for number, s in enumerate(sources, 1)
    ]
    insert_rows(connection, schema.sources, rows)
    return run_id


def _ids(connection: Connection, column: Column[Any], names: set[str]) -> dict[str, int]:
    """Each name's row in `models` or `scenarios`, added if it is new."""
    stored_as = {name: storable_name(name) for name in names}
    query = select(column, column.table.c.id).where(column.in_(bindparam("names", expanding=True)))

    def look_up(wanted: list[str]) -> dict[str, int]:
        return {
            name: id
            for batch in batches(wanted)
            for name, id in connection.execute(query, {"names": batch}).all()
        }

    wanted = sorted(set(stored_as.values()))
    ids = look_up(wanted)
    new = [name for name in wanted if name not in ids]
    insert_rows(connection, column.table, ((name,) for name in new), columns=[column.name])
    ids |= look_up(new)
    return {name: ids[stored] for name, stored in stored_as.items()}


def _in_key_order(results: list[Result], model_ids: dict[str, int], scenario_ids: dict[str, int]) -> _Ordered:
    """In key order, every insert appends to its table."""
    stride = max(scenario_ids.values()) + 1
    keys = [model_ids[row.model] * stride + scenario_ids[row.scenario] for row in results]
    positions = sorted(range(len(keys)), key=keys.__getitem__)
    keys.sort()
    trials = [1] * len(keys)
    for index in compress(count(1), map(eq, keys, keys[1:])):
        trials[index] = trials[index - 1] + 1
    rows = [results[position] for position in positions]
    return _Ordered(
        [model_ids[row.model] for row in rows],
        [scenario_ids[row.scenario] for row in rows],
        trials,
        positions,
        rows,
    )


def _scenario_rows(run_id: int, results: list[Result], ids: dict[str, int]) -> list[tuple[Any, ...]]:
    """Where a run's rows describe one scenario differently, the first that says something is kept."""
    described: dict[int, list[str | None]] = {}
    for key, *labels in dict.fromkeys(
        (r.scenario, r.title, r.category, r.content_hash, r.cluster) for r in results
    ):
        known = described.get(ids[key], labels)
        described[ids[key]] = [old or new for old, new in zip(known, labels, strict=True)]
    return [(run_id, id, *map(_storable, labels)) for id, labels in sorted(described.items())]


def _storable(text: str | None) -> str | None:
    return text and storable(text)


def _write_metrics(connection: Connection, run_id: int, run: Run) -> dict[str, int]:
    # Numbered as the rows list them, sub-scores come in key order, which is the fastest to insert.
    names = dict.fromkeys(chain.from_iterable(row.metrics for row in run.results))
    numbers = {name: number for number, name in enumerate(names, 1)}
    lower = run.info.lower_is_better_metrics
    rows = [(run_id, number, storable(name), int(name in lower)) for name, number in numbers.items()]
    insert_rows(connection, schema.metrics, rows)
    return numbers


def _result_tables(
    ordered: _Ordered, metric_numbers: dict[str, int]
) -> dict[Table, Iterator[tuple[Any, ...]]]:
    def each() -> Iterator[tuple[int, int, int, int, Result]]:
        return zip(*ordered, strict=True)

    return {
        schema.results: (
            (model, scenario, trial, None, "skipped", 0, row.cost, row.duration, row.tokens, 0, 0)
            if row.status == "skipped"
            else (
                model,
                scenario,
                trial,
                row.score,
                row.status,
                1 if row.hard_fail or row.status != "pass" else 0,
                row.cost,
                row.duration,
                row.tokens,
                row.verdict_from,
                1 if row.cut_off else 0,
            )
            for model, scenario, trial, _, row in each()
        ),
        schema.sub_scores: (
            (model, scenario, trial, metric_numbers[name], value)
            for model, scenario, trial, _, row in each()
            if row.status != "skipped"
            for name, value in row.metrics.items()
        ),
        schema.failure_reasons: (
            (model, scenario, trial, number, storable(reason))
            for model, scenario, trial, _, row in each()
            if row.reasons
            for number, reason in enumerate(row.reasons, 1)
        ),
        schema.result_texts: (
            (model, scenario, trial, *row.text_ids)
            for model, scenario, trial, _, row in each()
            if row.text_ids
        ),
        schema.source_rows: (
            (model, scenario, trial, position, row.fields) for model, scenario, trial, position, row in each()
        ),
    }
