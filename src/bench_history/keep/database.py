"""Copy, check and upgrade a history."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bench_history.keep.labels import Labels
from bench_history.keep.redact import redact_in
from bench_history.keep.replacing import Change
from bench_history.model.errors import BenchError
from bench_history.model.records import Part, RunInfo
from bench_history.model.redaction.text import redact_key, redact_text
from bench_history.model.reports.runs import CopyReport
from bench_history.read.redacting import redact_info, redact_json, redact_stored_part
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import HEAD, Connection, Database, Reading
from bench_history.store.integrity import find_problems
from bench_history.store.loading import load_run
from bench_history.store.measurements import add_missing_measurements, all_measurements
from bench_history.store.runs import StoredRun


class Upgrade(NamedTuple):
    before: str | None
    after: str
    backup: str | None


def copy(project: Project, source_location: str, destination_location: str) -> CopyReport:
    """Each run is one transaction on each side, so writers get their turn, and a copy can be run again."""
    source, destination = project.open(source_location), project.open(destination_location)
    if source.identity == destination.identity:
        raise BenchError(f"the source and the destination are both {source.label}")
    with source.left_as_it_is() as reading:
        with reading() as origin:
            if not origin:
                raise source.no_history()
        if source.clone_to(destination, redact_in):
            with destination.reading() as target:
                assert target
                return CopyReport(copied=_names(target), measurements=len(all_measurements(target)))
        with reading() as origin:
            assert origin
            names, lines = _names(origin), all_measurements(origin)
        report = CopyReport()
        for name in names:
            _copy_run(reading, destination, name, report)
    if lines or not names:
        with destination.writing() as target:
            report.measurements = add_missing_measurements(target, map(_clean_line, lines))
    return report


def _names(connection: Connection) -> list[str]:
    return [run.info.name for run in stored_runs.runs_in(connection)][::-1]


def _clean_line(line: Mapping[Any, Any]) -> dict[str, Any]:
    return dict(line) | {
        "suite": redact_key(line["suite"]),
        "commit_sha": redact_key(line["commit_sha"]),
        "error": line["error"] and redact_text(line["error"]),
        "fields": redact_json(line["fields"]),
    }


def _copy_run(reading: Reading, destination: Database, name: str, report: CopyReport) -> None:
    with destination.reading() as target:
        held = target and stored_runs.run_named(target, name)
    with reading() as origin:
        if not origin or not (run := stored_runs.run_named(origin, name)):
            return  # it was removed in the meantime
        tags = stored_runs.tags_of(origin, [run.id]).get(run.id, [])
        whole = load_run(origin, run) if not held or held.content_hash != run.content_hash else None
    if whole:
        redact_info(whole.info)
        for part in whole.parts:
            redact_stored_part(part)
    name = redact_key(name)
    with destination.writing() as target:
        there = stored_runs.run_named(target, run.info.name)
        if there and (there.content_hash, there.info.read_with) == (run.content_hash, run.info.read_with):
            writing.add_tags(target, there.id, tags)
            writing.relabel(target, there.id, _with_labels_of(there.info, run.info))
            report.already_there.append(name)
        elif there:
            # A suite that is named after the tasks differs from shard to shard.
            suite = run.info.suite if run.info.suite != run.info.default_suite else None
            labels = Labels(suite, tags, run.info.commit, run.info.branch, subset=run.info.subset)
            added = _add_shards(target, there, whole.parts, labels) if whole else None
            {None: report.conflicts, True: report.copied, False: report.already_there}[added].append(name)
        elif whole:
            writing.write_run(target, whole, tags=tags, ingested_at=run.ingested_at)
            report.copied.append(name)


def _add_shards(target: Connection, there: StoredRun, parts: list[Part], labels: Labels) -> bool | None:
    """Whether any was new. None, with nothing added, unless all are shards that fit the run."""
    shards = {
        part.info.shard: [each for each in parts if each.info.shard == part.info.shard] for part in parts
    }
    if None in shards:
        return None
    changes = [
        each
        for own in shards.values()
        if (each := Change(target, there, own, by_name=True)).to_write or each.dropped
    ]
    if any(each.has_other_content or each.obstacle(labels, None) for each in changes):
        return None
    for each in changes:
        there = Change(target, there, each.new, by_name=True).carry_out(labels)
    return bool(changes)


def _with_labels_of(own: RunInfo, other: RunInfo) -> RunInfo:
    own.dirty = own.dirty if own.commit else other.dirty
    own.commit, own.branch = own.commit or other.commit, own.branch or other.branch
    if other.marked_at and (not own.marked_at or other.marked_at > own.marked_at):
        own.note, own.excluded, own.marked_at = other.note, other.excluded, other.marked_at
    return own


def check(project: Project) -> list[str]:
    with project.database.reading() as connection:
        if not connection:
            raise project.database.no_history()
        return find_problems(connection)


def upgrade(project: Project) -> Upgrade:
    before = project.database.revision()
    return Upgrade(before, HEAD, project.database.upgrade() if before != HEAD else None)
