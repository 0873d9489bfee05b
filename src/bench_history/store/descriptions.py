"""What runs say about their scenarios: titles, versions and failure reasons."""

from collections.abc import Iterable

from sqlalchemy import Connection, and_, func, select

from bench_history.store.bulk import batches
from bench_history.store.schema import failure_reasons, run_scenarios, scenarios, source_rows


def keys_by_id(connection: Connection, run_ids: Iterable[int]) -> dict[int, str]:
    found: dict[int, str] = {}
    for batch in batches(run_ids):
        used = select(run_scenarios.c.scenario_id).where(run_scenarios.c.run_id.in_(batch))
        found |= dict(connection.execute(select(scenarios).where(scenarios.c.id.in_(used))).all())
    return found


def labels(
    connection: Connection, run_id: int, column: str, *, only_set: bool = False
) -> dict[str, str | None]:
    """Each scenario's title, category or cluster, by key."""
    query = select(scenarios.c.key, run_scenarios.c[column]).join(run_scenarios)
    query = query.where(run_scenarios.c[column].is_not(None)) if only_set else query
    return dict(connection.execute(query.where(run_scenarios.c.run_id == run_id)).all())


def first_source_rows(connection: Connection, run_id: int, most: int) -> list[str]:
    query = select(source_rows.c.fields).where(source_rows.c.run_id == run_id)
    return list(connection.scalars(query.limit(most)))


def scenarios_in_either(connection: Connection, base_id: int, new_id: int) -> int:
    keys = select(run_scenarios.c.scenario_id).where(run_scenarios.c.run_id.in_([base_id, new_id])).distinct()
    return connection.execute(select(func.count()).select_from(keys.subquery())).scalar_one()


def changed_content(connection: Connection, base_id: int, new_id: int) -> list[str]:
    """The keys that stand for other content, or another version, in the new run."""
    base, new = run_scenarios.alias(), run_scenarios.alias()
    query = (
        select(scenarios.c.key)
        .select_from(base)
        .join(new, and_(new.c.run_id == new_id, new.c.scenario_id == base.c.scenario_id))
        .join(scenarios, scenarios.c.id == base.c.scenario_id)
        .where(
            base.c.run_id == base_id,
            base.c.content_hash.is_not(None),
            base.c.content_hash != new.c.content_hash,
        )
    )
    return sorted(connection.scalars(query))


def reasons_by_scenario(connection: Connection, run_id: int, model_id: int) -> dict[int, tuple[str, ...]]:
    """Each scenario's reasons over all its trials, without repeats."""
    columns = failure_reasons.c
    query = select(columns.scenario_id, columns.reason).where(
        columns.run_id == run_id, columns.model_id == model_id
    )
    reasons: dict[int, tuple[str, ...]] = {}
    for scenario_id, reason in connection.execute(
        query.order_by(columns.scenario_id, columns.trial, columns.number)
    ).all():
        if reason not in (known := reasons.get(scenario_id, ())):
            reasons[scenario_id] = (*known, reason)
    return reasons
