"""Add one part's rows to a run, without rewriting those that it has."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, compress, count
from operator import eq
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Column, Connection, Table, bindparam, delete, select

from bench_history.model.records import Part, Result, storable, storable_name, to_json
from bench_history.store import schema, texts
from bench_history.store.bulk import batches, fetch_plain, insert_rows
from bench_history.store.loading import Key, load_results

_RESULT_TABLES = [table for table in schema.metadata.sorted_tables if "trial" in table.c]


class _Ordered(NamedTuple):
    """Parallel lists, which take far less memory than a tuple for each row."""

    models: list[int]
    scenarios: list[int]
    trials: list[int]
    positions: list[int]
    results: list[Result]


class Added(NamedTuple):
    has_trials: bool
    repeated: int  # rows that are further trials of an earlier part's scenario
    superseded: int


def add_rows(
    connection: Connection, run_id: int, part: Part, start: int, progress: Callable[[float], None] | None
) -> Added:
    """`start` is how many rows the run's earlier parts have."""
    results = part.results
    model_ids = ids_for(connection, schema.models.c.name, {row.model for row in results})
    scenario_ids = ids_for(connection, schema.scenarios.c.key, {row.scenario for row in results})
    ordered = _in_key_order(results, model_ids, scenario_ids, start)
    repeated, errors = (
        _number_after_earlier(connection, run_id, ordered, part.info.is_retry) if start else (0, [])
    )
    former_texts = _set_aside(connection, run_id, errors) if errors else set()
    _describe_scenarios(connection, run_id, results, scenario_ids)
    tables = _result_tables(ordered, _metric_numbers(connection, run_id, part))
    if part.texts:
        used = {id for row in results if row.text_ids for id in row.text_ids if id is not None}
        texts.add_texts(connection, used, part.texts)
    for done, (table, rows) in enumerate(tables.items(), 1):
        insert_rows(connection, table, rows, run_id=run_id)
        if progress:
            progress(done / len(tables))
    texts.remove_unused(connection, former_texts)
    return Added(max(ordered.trials) > 1, repeated, len(errors))


def ids_for(connection: Connection, column: Column[Any], names: set[str]) -> dict[str, int]:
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


def _in_key_order(
    results: list[Result], model_ids: dict[str, int], scenario_ids: dict[str, int], start: int
) -> _Ordered:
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
        [start + position for position in positions] if start else positions,
        rows,
    )


def _number_after_earlier(
    connection: Connection, run_id: int, ordered: _Ordered, is_retry: bool
) -> tuple[int, list[Key]]:
    """Returns how many rows are further trials, and the errors whose places a retry's rows take.

    One row supersedes one error, so that a retry of one trial does not clear the others.
    """
    own = schema.results.c
    query = select(own.model_id, own.scenario_id, own.trial, own.status).where(
        own.run_id == run_id, own.model_id.in_(sorted(set(ordered.models)))
    )
    last: dict[tuple[int, int], int] = {}
    errors: dict[tuple[int, int], list[int]] = {}
    for batch in batches(sorted(set(ordered.scenarios))):
        in_batch = query.where(own.scenario_id.in_(batch)).order_by(own.trial)
        for model, scenario, trial, status in fetch_plain(connection, in_batch):
            last[model, scenario] = trial
            if is_retry and status == "error":
                errors.setdefault((model, scenario), []).append(trial)
    repeated, superseded = 0, []
    for index, pair in enumerate(zip(ordered.models, ordered.scenarios, strict=True)) if last else ():
        if errors.get(pair) and ordered.results[index].status != "skipped":
            ordered.trials[index] = errors[pair].pop(0)
            superseded.append((*pair, ordered.trials[index]))
        elif pair in last:
            ordered.trials[index] = last[pair] = last[pair] + 1
            repeated += 1
    return repeated, superseded


def _set_aside(connection: Connection, run_id: int, keys: list[Key]) -> set[int]:
    """They are kept, without their texts, for when the retry is replaced. Returns the texts' IDs."""
    errors = load_results(connection, run_id, only_errors=True)
    rows = [errors[key] for key in keys]
    kept = sorted((position, to_json(replace(row, text_ids=None))) for position, row in rows)
    insert_rows(connection, schema.superseded_rows, kept, run_id=run_id)
    names = ("model_id", "scenario_id", "trial")
    for table in reversed(_RESULT_TABLES):
        conditions = (table.c[name] == bindparam(f"at_{name}") for name in names)
        connection.execute(
            delete(table).where(table.c.run_id == run_id, *conditions),
            [{f"at_{name}": value for name, value in zip(names, key, strict=True)} for key in keys],
        )
    return {id for _, row in rows for id in row.text_ids or () if id is not None}


def _describe_scenarios(
    connection: Connection, run_id: int, results: list[Result], ids: Mapping[str, int]
) -> None:
    """Where a run's rows describe one scenario differently, the first that says something is kept."""
    table = schema.run_scenarios
    in_run = table.c.run_id == run_id
    stored = {id: labels for _, id, *labels in fetch_plain(connection, select(table).where(in_run))}
    described: dict[int, list[str | None]] = {}
    for key, *labels in dict.fromkeys(
        (r.scenario, r.title, r.category, r.content_hash, r.cluster) for r in results
    ):
        known = described.get(ids[key]) or stored.get(ids[key], labels)
        described[ids[key]] = [old or new for old, new in zip(known, labels, strict=True)]
    changed = sorted(each for each in described.items() if each[1] != stored.get(each[0]))
    for batch in batches(id for id, _ in changed if id in stored):
        connection.execute(delete(table).where(in_run, table.c.scenario_id.in_(batch)))
    rows = ((id, *(each and storable(each) for each in labels)) for id, labels in changed)
    insert_rows(connection, table, rows, run_id=run_id)


def _metric_numbers(connection: Connection, run_id: int, part: Part) -> dict[str, int]:
    own = schema.metrics.c
    numbers = dict(connection.execute(select(own.name, own.number).where(own.run_id == run_id)).all())
    # Numbered as the rows list them, sub-scores come in key order, which is the fastest to insert.
    names = dict.fromkeys(chain.from_iterable(row.metrics for row in part.results))
    new = [
        (run_id, number, storable(name), int(name in part.info.lower_is_better_metrics))
        for number, name in enumerate(
            (each for each in names if storable(each) not in numbers), len(numbers) + 1
        )
    ]
    insert_rows(connection, schema.metrics, new)
    numbers |= {name: number for _, number, name, _ in new}
    return {name: numbers[storable(name)] for name in names}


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
