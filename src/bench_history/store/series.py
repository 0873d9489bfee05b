"""One model's scores and outcomes across many runs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, FromClause, and_, cast, func, select

from bench_history.store.bulk import batches
from bench_history.store.schema import metrics, models, results, run_scenarios, scenarios, sub_scores
from bench_history.store.scores import USAGE_METRICS, Rows


def scenario_names(connection: Connection, run_ids: Iterable[int]) -> set[tuple[int, str, str | None]]:
    """ID, key and title of the runs' scenarios; one with two titles comes twice."""
    described = run_scenarios.c
    query = select(described.scenario_id, scenarios.c.key, described.title).join(scenarios).distinct()
    return {
        tuple(row)
        for batch in batches(run_ids)
        for row in connection.execute(query.where(described.run_id.in_(batch)))
    }


def metric_directions(connection: Connection, run_ids: Iterable[int]) -> dict[str, bool]:
    query = select(metrics.c.name, metrics.c.lower_is_better).distinct()
    rows = (
        row
        for batch in batches(run_ids)
        for row in connection.execute(query.where(metrics.c.run_id.in_(batch)))
    )
    return {name: bool(lower) for name, lower in sorted(rows)}


def scores(
    connection: Connection, run_ids: Iterable[int], model: str, metric: str | None, *, is_sub_score: bool
) -> Iterator[Rows]:
    """Run ID, scenario ID and score with trials averaged, a few runs at a time."""
    table: FromClause = sub_scores if is_sub_score else results
    source = table
    value = table.c["value" if is_sub_score else metric if metric in USAGE_METRICS else "score"]
    if is_sub_score:
        this_metric = and_(
            metrics.c.run_id == table.c.run_id,
            metrics.c.number == table.c.metric_number,
            metrics.c.name == metric,
        )
        source = table.join(metrics, this_metric)
    query = (
        select(table.c.run_id, table.c.scenario_id, func.avg(cast(value, Double)))
        .select_from(source)
        .where(table.c.model_id == _model_id(model), value.is_not(None))
        .group_by(table.c.run_id, table.c.model_id, table.c.scenario_id)
    )
    if not is_sub_score:
        query = query.where(results.c.status != "skipped")
    for batch in batches(run_ids, 50):
        yield connection.execute(query.where(table.c.run_id.in_(batch))).all()


def failing_scenarios(connection: Connection, run_ids: Iterable[int], model: str) -> set[str]:
    """The keys of those with a hard failure, errors aside, in any of the runs."""
    failing = select(results.c.scenario_id).where(
        results.c.model_id == _model_id(model), results.c.hard_fail == 1, results.c.status != "error"
    )
    queries = (
        select(scenarios.c.key).where(scenarios.c.id.in_(failing.where(results.c.run_id.in_(b))))
        for b in batches(run_ids)
    )
    return {key for query in queries for key in connection.scalars(query)}


def outcomes(
    connection: Connection, run_ids: Sequence[int], model: str, keys: Iterable[str]
) -> Iterator[tuple[int, str, int, int, int]]:
    """Run ID, scenario key, and how many trials passed, failed and had an error."""
    is_error = results.c.status == "error"
    query = (
        select(
            results.c.run_id,
            results.c.scenario_id,
            func.count().filter(results.c.hard_fail == 0),
            func.count().filter(results.c.hard_fail == 1, ~is_error),
            func.count().filter(is_error),
        )
        .where(results.c.model_id == _model_id(model), results.c.status != "skipped")
        .group_by(results.c.run_id, results.c.model_id, results.c.scenario_id)
    )
    for some_keys in batches(keys):
        key_of: dict[int, str] = dict(
            connection.execute(select(scenarios).where(scenarios.c.key.in_(some_keys))).all()
        )
        for some_runs in batches(run_ids, 400):
            chosen = query.where(results.c.run_id.in_(some_runs), results.c.scenario_id.in_(list(key_of)))
            for run_id, scenario_id, passed, failed, errored in connection.execute(chosen).all():
                yield run_id, key_of[scenario_id], passed, failed, errored


def sub_score_averages(connection: Connection, run_id: int, model_id: int) -> dict[str, dict[str, float]]:
    """By scenario key, then by sub-score."""
    query = (
        select(scenarios.c.key, metrics.c.name, func.avg(sub_scores.c.value))
        .join_from(sub_scores, metrics)
        .join(scenarios, scenarios.c.id == sub_scores.c.scenario_id)
        .where(sub_scores.c.run_id == run_id, sub_scores.c.model_id == model_id)
        .group_by(scenarios.c.key, metrics.c.name)
    )
    averages: dict[str, dict[str, float]] = {}
    for key, name, value in connection.execute(query):
        averages.setdefault(key, {})[name] = value
    return averages


def _model_id(name: str) -> ColumnElement[Any]:
    return select(models.c.id).where(models.c.name == name).scalar_subquery()
