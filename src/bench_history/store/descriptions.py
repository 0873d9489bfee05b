"""What runs say about their scenarios: titles, versions and failure reasons."""

from sqlalchemy import Connection, and_, func, select

from bench_history.store.runs import StoredRun
from bench_history.store.schema import failure_reasons, run_scenarios, scenarios


def pairs_better_by_title(connection: Connection, with_ids: StoredRun, without: StoredRun) -> bool:
    """True if titles are unique in both runs, and match more scenarios than the keys do."""
    # Without IDs, two scenarios of one title look like trials. Believe that only if the other run has some.
    if without.has_trials and not with_ids.has_trials:
        return False
    own, other = run_scenarios.alias(), run_scenarios.alias()
    in_run = own.c.run_id == with_ids.id
    titles, distinct = connection.execute(
        select(func.count(own.c.title), func.count(own.c.title.distinct())).where(in_run)
    ).one()
    theirs = select(other.c.scenario_id).where(other.c.run_id == without.id)
    their_keys = select(scenarios.c.key).where(scenarios.c.id.in_(theirs))
    count = select(func.count()).select_from(own).where(in_run)
    by_key = connection.execute(count.where(own.c.scenario_id.in_(theirs))).scalar_one()
    by_title = connection.execute(count.where(own.c.title.in_(their_keys))).scalar_one()
    return bool(titles == distinct and by_title > by_key)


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
