"""Ad-hoc queries."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from bench_history.model.errors import BenchError, UsageError
from bench_history.model.reports.runs import Relation
from bench_history.select.project import Project
from bench_history.store.user_sql import run_query
from bench_history.store.views import describe

DEFAULT_TIMEOUT = 30.0


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def as_objects(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def sql(
    project: Project, query: str, parameters: Mapping[str, Any], timeout: float = DEFAULT_TIMEOUT
) -> QueryResult:
    if not 0 < timeout < math.inf:
        raise UsageError("--timeout must be a number of seconds above 0")
    with project.database.reading() as connection:
        if not connection:
            raise BenchError(
                f"there is no history in {project.database.label} yet. `bench ingest` stores the runs"
            )
        columns, rows = run_query(connection, query, dict(parameters), timeout)
    return QueryResult(_distinct(columns), [tuple(map(_plain, row)) for row in rows])


def schema() -> list[Relation]:
    return describe()


def _distinct(columns: list[str]) -> list[str]:
    """Two columns of one name would be one key in JSON."""
    names: list[str] = []
    for column in columns:
        name, count = column, 1
        while name in names or (count > 1 and name in columns):
            count += 1
            name = f"{column}_{count}"
        names.append(name)
    return names


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    return None if isinstance(value, float) and not math.isfinite(value) else value
