"""Take the secrets out of a history that an earlier release wrote."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from bench_history.errors import BenchError
from bench_history.readers.redacting import model_names, redact_info, redact_json
from bench_history.readers.secrets import redact_text
from bench_history.records import RunInfo, to_json
from bench_history.store import runs as stored_runs
from bench_history.store import schema, writing
from bench_history.store.database import Connection
from bench_history.store.rewriting import names_in, rewrite, rewrite_texts
from bench_history.workflows.database import no_history
from bench_history.workflows.project import Project


class Redacted(NamedTuple):
    values: int
    backups: list[str]  # which still hold the secrets


def redact(project: Project) -> Redacted:
    database = project.database
    if not database.revision():
        raise no_history(database)
    with database.writing() as connection:
        values = sum(_redact_all(connection))
        for run in list(stored_runs.runs_in(connection)) if values else ():
            writing.relabel(connection, run.id, replace(run.info, redacted_at=datetime.now(UTC)))
    try:
        database.compact()
    except BenchError as error:
        raise BenchError(
            f"the old values may still be in unused space, so run this again: {error}"
        ) from error
    return Redacted(values, database.backups())


def _redact_all(connection: Connection) -> Iterator[int]:
    for run in list(stored_runs.runs_in(connection)):
        if (info := _clean(run.info)) != run.info:
            writing.relabel(connection, run.id, info)
            yield 1
    yield rewrite(connection, schema.sources.c.info, lambda text, _: _clean_source(text))
    keys = names_in(connection, schema.scenarios.c.key)
    yield rewrite(
        connection, schema.source_rows.c.fields, lambda text, row: redact_json(text, keys[row.scenario_id])
    )
    yield rewrite(connection, schema.measurements.c.fields, lambda text, _: redact_json(text))
    described = schema.run_scenarios.c
    for column in (
        described.title,
        described.category,
        schema.failure_reasons.c.reason,
        schema.measurements.c.error,
    ):
        yield rewrite(connection, column, lambda text, _: redact_text(text))
    names = model_names(names_in(connection, schema.models.c.name).values())
    yield rewrite(connection, schema.models.c.name, lambda name, _: names.get(name, name))
    yield rewrite_texts(connection, redact_text)


def _clean(info: RunInfo) -> RunInfo:
    redact_info(copy := replace(info))
    return copy


def _clean_source(text: str) -> str:
    info = msgspec.json.decode(text, type=RunInfo)
    return text if (clean := _clean(info)) == info else to_json(clean)
