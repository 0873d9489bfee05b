"""A run's scores in another database, so that SQL can pair it with a run that is there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Table, func, select

from bench_history.store import descriptions, schema
from bench_history.store.appending import ids_for
from bench_history.store.bulk import fetch_plain, insert_rows
from bench_history.store.runs import StoredRun
from bench_history.store.scores import models_of
from bench_history.store.writing import write_header

_TABLES = (
    *(schema.run_scenarios, schema.run_models, schema.metrics),
    *(schema.results, schema.sub_scores, schema.failure_reasons, schema.result_texts),
)


def copy_scores(source: Connection, run: StoredRun, target: Connection, keys: Mapping[str, str]) -> StoredRun:
    """It gets no source rows, and only the IDs of its texts. `keys` renames scenarios."""
    # Two runs may have one name, and the table allows it once.
    number = target.scalar(select(func.count()).select_from(schema.runs))
    copy = replace(run, id=write_header(target, replace(run, info=replace(run.info, name=str(number)))))
    models = models_of(source, run.id)
    model_ids = ids_for(target, schema.models.c.name, set(models))
    own = {id: keys.get(key, key) for id, key in descriptions.keys_by_id(source, [run.id]).items()}
    by_key = ids_for(target, schema.scenarios.c.key, set(own.values()))
    scenario_ids = {id: by_key[key] for id, key in own.items()}

    def rows_of(table: Table) -> Iterator[Sequence[Any]]:
        query = select(*list(table.c)[1:]).where(table.c.run_id == run.id)
        if table is schema.metrics:
            yield from fetch_plain(source, query)
        elif table is schema.run_scenarios:
            yield from ((scenario_ids[row[0]], *row[1:]) for row in fetch_plain(source, query))
        else:
            for name, id in models.items():
                rows, model = fetch_plain(source, query.where(table.c.model_id == id)), model_ids[name]
                if table is schema.run_models:
                    yield from ((model, *row[1:]) for row in rows)
                else:
                    yield from ((model, scenario_ids[row[1]], *row[2:]) for row in rows)

    for table in _TABLES:
        insert_rows(target, table, rows_of(table), run_id=copy.id)
    return copy


def source_rows(connection: Connection, run_id: int) -> Sequence[tuple[str, str, int, str]]:
    """The model, scenario, trial and source row of each result that was not skipped."""
    results = schema.results
    query = (
        select(schema.models.c.name, schema.scenarios.c.key, results.c.trial, schema.source_rows.c.fields)
        .select_from(results.join(schema.models).join(schema.scenarios).join(schema.source_rows))
        .where(results.c.run_id == run_id, results.c.status != "skipped")
        .order_by(schema.source_rows.c.position)
    )
    return fetch_plain(connection, query)


def add_sub_score(
    connection: Connection, run: StoredRun, name: str, values: Sequence[tuple[str, str, int, float]]
) -> None:
    """To a copy. Each value comes after its model, scenario and trial."""
    own = schema.metrics.c
    number = (connection.scalar(select(func.max(own.number)).where(own.run_id == run.id)) or 0) + 1
    is_lower = int(name in run.info.lower_is_better_metrics)
    insert_rows(connection, schema.metrics, [(run.id, number, name, is_lower)])
    models = models_of(connection, run.id)
    scenarios = {key: id for id, key in descriptions.keys_by_id(connection, [run.id]).items()}
    rows = ((models[model], scenarios[key], trial, number, value) for model, key, trial, value in values)
    insert_rows(connection, schema.sub_scores, rows, run_id=run.id)
