"""Copy, check and upgrade a history."""

from typing import NamedTuple

from bench_history.errors import BenchError
from bench_history.reports.runs import CopyReport
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import HEAD, Database
from bench_history.store.integrity import find_problems
from bench_history.store.loading import load_run
from bench_history.store.measurements import copy_measurements, has_measurements
from bench_history.workflows.project import Project


class Upgrade(NamedTuple):
    before: str | None
    after: str
    backup: str | None


def copy(project: Project, source_location: str, destination_location: str) -> CopyReport:
    """Each run is one transaction, so a copy that is interrupted can simply be run again."""
    source, destination = project.open(source_location), project.open(destination_location)
    if source.identity == destination.identity:
        raise BenchError(f"the source and the destination are both {source.label}")
    report = CopyReport()
    with source.reading() as origin:
        if not origin:
            raise _no_history(source)
        runs = list(stored_runs.runs_in(origin))[::-1]
        tags = stored_runs.tags_of(origin, [run.id for run in runs])
        for run in runs:
            name, own_tags = run.info.name, tags.get(run.id, [])
            with destination.writing() as target:
                there = stored_runs.run_named(target, name)
                if there is None:
                    writing.write_run(
                        target, load_run(origin, run), tags=own_tags, ingested_at=run.ingested_at
                    )
                    report.copied.append(name)
                elif (there.content_hash, there.info.read_with) == (run.content_hash, run.info.read_with):
                    writing.add_tags(target, there.id, own_tags)
                    own = there.info
                    own.dirty = own.dirty if own.commit else run.info.dirty
                    own.commit, own.branch = own.commit or run.info.commit, own.branch or run.info.branch
                    if (theirs := run.info.marked_at) and (not own.marked_at or theirs > own.marked_at):
                        own.note, own.excluded, own.marked_at = run.info.note, run.info.excluded, theirs
                    writing.relabel(target, there.id, own)
                    report.already_there.append(name)
                else:
                    report.conflicts.append(name)
        if has_measurements(origin) or not runs:
            with destination.writing() as target:
                report.measurements = copy_measurements(origin, target)
    return report


def check(project: Project) -> list[str]:
    with project.database.reading() as connection:
        if not connection:
            raise _no_history(project.database)
        return find_problems(connection)


def upgrade(project: Project) -> Upgrade:
    before = project.database.revision()
    return Upgrade(before, HEAD, project.database.upgrade() if before != HEAD else None)


def _no_history(database: Database) -> BenchError:
    return BenchError(f"there is no history in {database.label}. `bench ingest` creates one")
