"""Ad-hoc queries."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from bench_history.model.errors import BenchError, UsageError
from bench_history.model.options import Options
from bench_history.model.records import Run
from bench_history.model.reports.runs import Relation
from bench_history.select.addresses import Addresses
from bench_history.select.project import Project
from bench_history.select.workspace import Workspace
from bench_history.store.cache import as_history
from bench_history.store.user_sql import Table, run_query
from bench_history.store.views import describe

DEFAULT_TIMEOUT = 30.0


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    is_stored: bool  # false where nothing is, so that the project's folders answered

    def as_objects(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def sql(
    project: Project, query: str, parameters: Mapping[str, Any], timeout: float = DEFAULT_TIMEOUT
) -> QueryResult:
    if not 0 < timeout < math.inf:
        raise UsageError("--timeout must be a number of seconds above 0")

    def work(workspace: Workspace) -> tuple[Table, bool]:
        catalog = workspace.catalog
        unstored = (
            [each for each in catalog.disk.entries() if each.cached] if catalog.has_nothing_stored else []
        )
        if not unstored:
            if not catalog.connection:
                raise BenchError(
                    f"there is no history in {project.database.label} yet. `bench ingest` stores the runs"
                )
            return run_query(catalog.connection, query, dict(parameters), timeout), True
        # As elsewhere, a copy is the same run, and other runs that share a name go by their places.
        distinct = {(each.info.name, each.content_hash): each for each in unstored}.values()
        named = map(Addresses(catalog).named_by_id, distinct)
        runs = [(catalog.home(each)[1], Run(each.info, list(each.parts))) for each in named]
        as_history(catalog.cache.connection, runs)
        return run_query(catalog.cache.connection, query, dict(parameters), timeout), False

    (columns, rows), is_stored = project.answer(Options(), work)
    return QueryResult(_distinct(columns), [tuple(map(_plain, row)) for row in rows], is_stored)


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
