"""A run as one row per model and scenario, with trials averaged: what every aggregate is built on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Integer,
    Select,
    and_,
    case,
    cast,
    func,
    literal_column,
    null,
    select,
)

from bench_history.store.runs import StoredRun
from bench_history.store.schema import (
    metrics,
    models,
    results,
    run_models,
    run_scenarios,
    scenarios,
    sub_scores,
)

# Columns of `results` that can stand in for a sub-score; less of each is better.
USAGE_METRICS = ("cost", "duration", "tokens")

Query = Select[*tuple[Any, ...]]
Rows = Sequence[Sequence[Any]]

ZERO, ONE = literal_column("0", Integer), literal_column("1", Integer)


class Metric(NamedTuple):
    name: str
    number: int | None  # None for one of USAGE_METRICS, or for a sub-score that the run lacks
    lower_is_better: bool


class Side(NamedTuple):
    """One run, and what to take from it."""

    run: StoredRun
    metric: Metric | None = None
    by_title: bool = False  # pair it by its titles, because the other run has no IDs

    @property
    def needs_grouping(self) -> bool:
        """Otherwise the database reads straight from the table's key."""
        return self.run.has_trials or self.by_title or bool(self.metric and self.metric.number)


def metrics_of(connection: Connection, run_id: int) -> dict[str, Metric]:
    rows = connection.execute(select(metrics).where(metrics.c.run_id == run_id).order_by(metrics.c.number))
    return {row.name: Metric(row.name, row.number, bool(row.lower_is_better)) for row in rows}


def usage_metric(name: str) -> Metric:
    return Metric(name, None, name in USAGE_METRICS)


def models_of(connection: Connection, run_id: int) -> dict[str, int]:
    query = select(models.c.name, models.c.id).join(run_models).where(run_models.c.run_id == run_id)
    return dict(connection.execute(query.order_by(models.c.name)).all())


def per_scenario(side: Side, model_id: Any, *, counts: bool = False, grouped: bool = False) -> Query:
    """`pair_id` is equal in two runs for one scenario; `failing` and `erroring` are shares of its trials."""
    rows = results.alias()
    source, value = _with_value(rows, side.metric)
    pair_id: ColumnElement[Any] = rows.c.scenario_id
    if side.by_title:
        described, titled = run_scenarios.alias(), scenarios.alias()
        same = and_(described.c.run_id == rows.c.run_id, described.c.scenario_id == rows.c.scenario_id)
        source = source.outerjoin(described, same).outerjoin(titled, titled.c.key == described.c.title)
        pair_id = func.coalesce(titled.c.id, -rows.c.scenario_id)
    errored = _is(rows.c.status == literal_column("'error'"))
    averaged = {"score": value, "failing": rows.c.hard_fail, "erroring": errored}
    summed = {
        "passed": _is(rows.c.status == literal_column("'pass'")),
        "failed": _is(rows.c.status == literal_column("'fail'")),
        "errored": errored,
        "hard_failures": rows.c.hard_fail,
        "unscored": _is(value.is_(None)),
        "cost": rows.c.cost,
    }
    grouped = grouped or side.needs_grouping
    if grouped:
        averaged = {name: func.avg(cast(column, Double)) for name, column in averaged.items()}
        summed = {name: func.sum(column) for name, column in summed.items()}
        pair_id = func.min(pair_id) if side.by_title else pair_id
    columns = {"scenario_id": rows.c.scenario_id, "pair_id": pair_id} | averaged | (summed if counts else {})
    query = (
        select(*(column.label(name) for name, column in columns.items()))
        .select_from(source)
        .where(
            rows.c.run_id == side.run.id,
            rows.c.model_id == model_id,
            rows.c.status != literal_column("'skipped'"),
        )
    )
    return query.group_by(rows.c.scenario_id) if grouped else query


def _with_value(rows: FromClause, metric: Metric | None) -> tuple[FromClause, ColumnElement[Any]]:
    if metric is None:
        return rows, rows.c.score
    if metric.number is None:
        return rows, cast(rows.c[metric.name] if metric.name in USAGE_METRICS else null(), Double)
    values = sub_scores.alias()
    same_result = (values.c[name] == rows.c[name] for name in ("run_id", "model_id", "scenario_id", "trial"))
    return rows.outerjoin(values, and_(*same_result, values.c.metric_number == metric.number)), values.c.value


def _is(condition: ColumnElement[bool]) -> ColumnElement[Any]:
    return case((condition, ONE), else_=ZERO)
