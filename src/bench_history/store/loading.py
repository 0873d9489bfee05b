"""A stored run back as records, to export it, copy it or add a file to it."""

from typing import Any

from sqlalchemy import Connection, literal_column, select

from bench_history.model.records import Result, Run, Texts
from bench_history.store.runs import StoredRun, sources_of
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
)
from bench_history.store.texts import ids_in, load_texts


def load_run(connection: Connection, run: StoredRun, *, scores_only: bool = False) -> Run:
    """`scores_only` leaves out most of a run's size: its texts, and its source rows with their order."""
    described = {
        row.scenario_id: row
        for row in connection.execute(
            select(run_scenarios, scenarios.c.key).join(scenarios).where(run_scenarios.c.run_id == run.id)
        )
    }
    query = select(results, models.c.name).join(models).where(results.c.run_id == run.id)
    if scores_only:
        query = query.add_columns(literal_column("'{}'")).order_by(*results.primary_key)
    else:
        query = query.add_columns(source_rows.c.fields).join_from(results, source_rows)
        query = query.order_by(source_rows.c.position)
    rows: dict[tuple[Any, ...], Result] = {}
    for (
        _,
        *key,
        score,
        status,
        hard_fail,
        cost,
        duration,
        tokens,
        verdict_from,
        cut_off,
        model,
        fields,
    ) in connection.execute(query):
        _, _, title, category, content_hash, cluster, scenario = described[key[1]]
        rows[tuple(key)] = Result(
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
        )
    names = {
        row.number: row.name for row in connection.execute(select(metrics).where(metrics.c.run_id == run.id))
    }
    for _, *key, number, value in connection.execute(select(sub_scores).where(sub_scores.c.run_id == run.id)):
        rows[tuple(key)].metrics[names[number]] = value
    reasons = (
        select(failure_reasons).where(failure_reasons.c.run_id == run.id).order_by(failure_reasons.c.number)
    )
    for _, *key, _, reason in connection.execute(reasons):
        rows[tuple(key)].reasons += (reason,)
    for row in connection.execute(select(result_texts).where(result_texts.c.run_id == run.id)):
        rows[row[1:4]].text_ids = Texts(*row[4:])
    texts = {} if scores_only else load_texts(connection, ids_in(connection, run.id))
    return Run(run.info, list(rows.values()), sources_of(connection, run.id), texts=texts)
