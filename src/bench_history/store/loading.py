"""A stored run back as records, to export it, copy it or replace one of its parts."""

from itertools import islice
from operator import itemgetter

import msgspec
from sqlalchemy import Connection, select

from bench_history.model.records import Result, Run, Texts
from bench_history.store.runs import StoredRun, parts_of
from bench_history.store.schema import (
    failure_reasons,
    metrics,
    models,
    result_texts,
    results,
    run_scenarios,
    scenarios,
    source_rows,
    sub_scores,
    superseded_rows,
)
from bench_history.store.texts import ids_in, load_texts

Key = tuple[int, int, int]  # the IDs of a model and a scenario, and a trial


def load_run(connection: Connection, run: StoredRun) -> Run:
    """Each part has all the rows that it came with, superseded ones too."""
    set_aside = select(superseded_rows).where(superseded_rows.c.run_id == run.id)
    placed = [
        *load_results(connection, run.id).values(),
        *((at, msgspec.json.decode(row, type=Result)) for _, at, row in connection.execute(set_aside)),
    ]
    rows = (row for _, row in sorted(placed, key=itemgetter(0)))
    parts, texts = parts_of(connection, run.id), load_texts(connection, ids_in(connection, run.id))
    for part in parts:
        part.results, part.texts = list(islice(rows, part.rows)), texts
    return Run(run.info, parts)


def load_rows(connection: Connection, run_id: int) -> list[Result]:
    """Those that count, in the order of the files."""
    return [row for _, row in sorted(load_results(connection, run_id).values(), key=itemgetter(0))]


def load_results(
    connection: Connection, run_id: int, *, only_errors: bool = False
) -> dict[Key, tuple[int, Result]]:
    """Each with its place in the run's files."""
    described = {
        row.scenario_id: row
        for row in connection.execute(
            select(run_scenarios, scenarios.c.key).join(scenarios).where(run_scenarios.c.run_id == run_id)
        )
    }
    query = (
        select(results, models.c.name, source_rows.c.position, source_rows.c.fields)
        .join_from(results, models)
        .join_from(results, source_rows)
        .where(results.c.run_id == run_id, *[results.c.status == "error"] * only_errors)
    )
    rows: dict[Key, tuple[int, Result]] = {}
    for row in connection.execute(query):
        _, _, title, category, content_hash, cluster, scenario = described[row[2]]
        score, status, hard_fail, cost, duration, tokens, verdict_from, cut_off, model, at, fields = row[4:]
        rows[row[1:4]] = (
            at,
            Result(
                model,
                scenario,
                score,
                status,
                bool(hard_fail),
                title,
                category,
                cost,
                duration,
                tokens,
                fields=fields,
                content_hash=content_hash,
                verdict_from=verdict_from,
                cluster=cluster,
                cut_off=bool(cut_off),
            ),
        )
    names = {
        row.number: row.name for row in connection.execute(select(metrics).where(metrics.c.run_id == run_id))
    }
    for table in (sub_scores, failure_reasons, result_texts):
        for row in connection.execute(
            select(table).where(table.c.run_id == run_id).order_by(*table.primary_key)
        ):
            if not (found := rows.get(row[1:4])):
                continue
            if table is sub_scores:
                found[1].metrics[names[row[4]]] = row[5]
            elif table is failure_reasons:
                found[1].reasons += (row[5],)
            else:
                found[1].text_ids = Texts(*row[4:])
    return rows
