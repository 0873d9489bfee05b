"""What runs say about their scenarios: titles, versions and failure reasons."""

from collections.abc import Iterable

from sqlalchemy import BigInteger, Connection, and_, cast, func, select

from bench_history.store.bulk import batches, fetch_plain
from bench_history.store.schema import failure_reasons, result_texts, run_scenarios, scenarios, source_rows


def keys_by_id(connection: Connection, run_ids: Iterable[int]) -> dict[int, str]:
    found: dict[int, str] = {}
    for batch in batches(run_ids):
        used = select(run_scenarios.c.scenario_id).where(run_scenarios.c.run_id.in_(batch))
        found |= dict(fetch_plain(connection, select(scenarios).where(scenarios.c.id.in_(used))))
    return found


def titles(connection: Connection, run_id: int) -> dict[str, str | None]:
    """By key."""
    query = select(scenarios.c.key, run_scenarios.c.title).join(run_scenarios)
    return dict(connection.execute(query.where(run_scenarios.c.run_id == run_id)).all())


def scenario_signatures(connection: Connection, run_ids: Iterable[int]) -> dict[int, object]:
    """By run, something that is equal where two runs of this database have the same scenarios."""
    id = cast(run_scenarios.c.scenario_id, BigInteger)
    # Squares modulo a prime scatter the IDs, so that different sets do not have equal sums.
    sums = (func.count(), func.sum(id), func.sum((id * id + 12_345 * id) % 2_147_483_647))
    query = select(run_scenarios.c.run_id, *sums).group_by(run_scenarios.c.run_id)
    rows = (
        row
        for batch in batches(run_ids)
        for row in connection.execute(query.where(run_scenarios.c.run_id.in_(batch)))
    )
    return {row[0]: tuple(row[1:]) for row in rows}


def questions(connection: Connection, run_id: int) -> dict[str, frozenset[tuple[int, int | None]]]:
    """By key, the IDs of each input and expected answer that a scenario has."""
    own = result_texts.c
    query = select(scenarios.c.key, own.input_id, own.expected_id).join_from(
        result_texts, scenarios, scenarios.c.id == own.scenario_id
    )
    found: dict[str, frozenset[tuple[int, int | None]]] = {}
    for key, asked, expected in connection.execute(
        query.where(own.run_id == run_id, own.input_id.is_not(None)).distinct()
    ):
        found[key] = found.get(key, frozenset()) | {(asked, expected)}
    return found


def labels_by_id(connection: Connection, run_id: int, column: str) -> tuple[list[int], list[str]]:
    """The scenarios that have a category or cluster, and theirs."""
    own = run_scenarios.c
    rows = fetch_plain(
        connection, select(own.scenario_id, own[column]).where(own.run_id == run_id, own[column].is_not(None))
    )
    return [row[0] for row in rows], [row[1] for row in rows]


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
