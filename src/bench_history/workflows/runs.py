"""List, show, tag and remove runs."""

import sys
from collections.abc import Sequence
from itertools import islice

import msgspec

from bench_history.catalog import Catalog
from bench_history.errors import BenchError, UsageError
from bench_history.readers.base import ReadOptions
from bench_history.references import resolve
from bench_history.reports.runs import ListedRun, ModelTotals, RunDetails
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import Connection
from bench_history.store.runs import StoredRun
from bench_history.store.scores import metrics_of
from bench_history.store.totals import stored_totals
from bench_history.workflows.diff import require_score
from bench_history.workflows.project import Project, summarise


def list_runs(
    project: Project,
    *,
    suite: str | None = None,
    branch: str | None = None,
    tag: str | None = None,
    last: int | None = None,
) -> list[ListedRun]:
    with project.catalog() as catalog:
        if not catalog.connection:
            return []
        entries = list(
            islice(
                catalog.stored(suite=suite, branch=branch, tag=tag), min(last, sys.maxsize) if last else None
            )
        )
        ids = [entry.stored.id for entry in entries if entry.stored]
        tags, totals = stored_runs.tags_of(catalog.connection, ids), stored_totals(catalog.connection, ids)
    return [
        ListedRun(
            **msgspec.structs.asdict(summarise(entry)[0]),
            tags=tags.get(id, []),
            models=len(totals[id]),
            rows=sum(each.passed + each.failed + each.errored + each.skipped for each in totals[id].values()),
        )
        for entry, id in zip(entries, ids, strict=True)
    ]


def show(project: Project, reference: str, suite: str | None, read: ReadOptions) -> RunDetails:
    with project.catalog(suite, read) as catalog:
        entry, caveats, _ = resolve(catalog, [reference])[0]
        require_score(read, entry)
        connection, run = catalog.place(entry)
        totals = stored_totals(connection, [run.id])[run.id]
        return RunDetails(
            **msgspec.structs.asdict(summarise(entry)[0]),
            tags=stored_runs.tags_of(connection, [run.id]).get(run.id, []),
            models=[ModelTotals(model=name, **msgspec.structs.asdict(each)) for name, each in totals.items()],
            metrics=list(metrics_of(connection, run.id)),
            headlines=entry.info.headlines,
            config=entry.info.config,
            metadata=entry.info.metadata,
            warnings=[*caveats, *entry.info.notes],
        )


def find_stored(project: Project, references: Sequence[str], suite: str | None) -> list[StoredRun]:
    with project.catalog(suite) as catalog:
        found = [_require_stored(catalog, reference) for reference in references]
    return list({run.id: run for run in found}.values())


def tag(project: Project, run: StoredRun, tags: Sequence[str], *, remove: bool) -> list[str]:
    """Returns the tags that the run then has."""
    if not all(each.strip() for each in tags):
        raise UsageError("a tag cannot be empty")
    with project.database.writing() as connection:
        id = _still_there(connection, run)
        present = stored_runs.tags_of(connection, [id]).get(id, [])
        if remove and (absent := [each for each in tags if each not in present]):
            raise BenchError(
                f"{run.info.name} has no tag {absent[0]}. Its tags: {', '.join(present) or 'none'}"
            )
        (writing.remove_tags if remove else writing.add_tags)(connection, id, tags)
        return stored_runs.tags_of(connection, [id]).get(id, [])


def remove(project: Project, runs: Sequence[StoredRun]) -> None:
    with project.database.writing() as connection:
        for run in runs:
            writing.delete_run(connection, _still_there(connection, run))


def _require_stored(catalog: Catalog, reference: str) -> StoredRun:
    entry = resolve(catalog, [reference])[0].entry
    if not entry.stored:
        raise BenchError(f"{entry.location} is on disk and not stored. `bench ingest` stores it")
    return entry.stored


def _still_there(connection: Connection, run: StoredRun) -> int:
    current = stored_runs.run_named(connection, run.info.name)
    if not current or current.content_hash != run.content_hash:
        raise BenchError(f"{run.info.name} was removed or replaced in the meantime. Nothing was changed")
    return current.id
