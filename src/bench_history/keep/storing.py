"""Put parts that have been read into the store: as a new run, as nothing new, or as a change to a run."""

import os
from dataclasses import replace as with_fields
from datetime import timedelta
from itertools import islice
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bench_history.keep.editing import as_edit_of, origin_of
from bench_history.keep.labels import Labels
from bench_history.keep.replacing import Change
from bench_history.model.doubts import Doubt
from bench_history.model.errors import InputError
from bench_history.model.records import Part, RunInfo, SourceRecord
from bench_history.model.reports.runs import Ingested
from bench_history.read.base import ReadOptions
from bench_history.read.merging import in_order, join, with_retries_last
from bench_history.select import identity
from bench_history.select.entries import SAME_FILE_TIME, short_path
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import Connection
from bench_history.store.runs import StoredRun
from bench_history.store.totals import stored_totals


class Request(Struct, kw_only=True):
    name: str | None = None
    replace: bool = False
    append: bool = False
    shard: tuple[int, int] | None = None
    labels: Labels
    read: ReadOptions
    # Whether the command names one run. Today's labels say nothing of the old runs in a folder.
    names_one_run: bool = False
    names_its_files: bool = False  # and so gives them an order
    written: set[str] = field(default_factory=set)


def store(
    project: Project, parts: list[Part], name: str, request: Request, progress: writing.Progress = None
) -> tuple[Ingested, list[Doubt]]:
    """In one transaction. `name` is the run's, unless the files turn out to be a stored run's."""
    parts = _as_asked(in_order(parts), request)
    source = short_path(Path(parts[0].path))
    with project.database.writing(sum(part.rows for part in parts)) as connection:
        if not request.name:
            name, parts = _recognise(connection, parts, _exported_run(connection, parts, request) or name)
        outcome, had = Ingested(name, "stored", source), 0
        if old := stored_runs.run_named(connection, name):
            change = Change(connection, old, parts, bool(request.name), request.append, request.replace)
            change = with_fields(change, replaces=True) if change.only_gains_scores else change
            if request.replace and len(change.scope) == len(change.stored) and not request.shard:
                change = with_fields(change, new=as_edit_of(connection, old, parts))
            if not _must_write(change, request, project.config.suite):
                _confirm(connection, old, _new_locations(change), request)
                return Ingested(name, "unchanged", source), []
            outcome.outcome = "extended" if change.only_adds else "replaced"
            had = sum(_rows_by_model(connection, old))
            takes_labels = request.names_one_run or not change.has_same_content
            run = change.carry_out(request.labels if takes_labels else Labels(), progress)
        else:
            new = join(parts, name)
            new.info.suite = new.info.suite or project.config.suite or new.info.default_suite
            request.labels.put_on_new(new.info)
            if request.names_its_files:
                _date_after_earlier_files(connection, new.info)
            run = writing.write_run(connection, new, tags=request.labels.tags, progress=progress)
        rows = _rows_by_model(connection, run)
    request.written.add(name)
    outcome.suite, outcome.score = run.info.suite, run.info.score_name if run.has_scores else None
    outcome.models, outcome.rows = len(rows), sum(rows)
    notes = [Doubt("fewer_rows", f"it had {had:,} rows, and now has {outcome.rows:,}")] * (had > outcome.rows)
    return outcome, notes + run.info.notes


def confirm_unchanged(
    project: Project, names: list[str], touched: list[SourceRecord], request: Request
) -> None:
    """Unless a file was touched, or the one run takes labels, the database is not written."""
    relabels = request.names_one_run and any(request.labels)
    if touched or (names and relabels):
        with project.database.writing() as connection:
            writing.update_locations(connection, touched)
            for name in names if relabels else ():
                if run := stored_runs.run_named(connection, name):
                    _confirm(connection, run, [], request)


def _as_asked(parts: list[Part], request: Request) -> list[Part]:
    for part in parts:
        part.info.shard, part.info.is_retry = request.shard, request.append
    return parts if request.append or any(part.key for part in parts) else with_retries_last(parts)


def _exported_run(connection: Connection, parts: list[Part], request: Request) -> str | None:
    """An export that is named with --replace is meant for the run that it came from."""
    origin = origin_of(parts) if request.replace and request.names_one_run else None
    return origin.run if origin and stored_runs.run_named(connection, origin.run) else None


def _recognise(connection: Connection, parts: list[Part], name: str) -> tuple[str, list[Part]]:
    """The run that the parts are for, and those of them that no other run has."""
    held = identity.locate(connection, parts)
    name = next((each.run for each in held if each.run), name)
    return name, [
        part for part, own in zip(parts, held, strict=True) if own.run == name or not own.counterpart
    ]


def _rows_by_model(connection: Connection, run: StoredRun) -> list[int]:
    return [each.rows for each in stored_totals(connection, [run.id])[run.id].values()]


def _date_after_earlier_files(connection: Connection, info: RunInfo) -> None:
    """After a copy or a checkout the files' times mean nothing, so undated files go in the order given."""
    if not info.dated_by_file or not (start := info.started_at):
        return
    near = stored_runs.runs_in(connection, suite=info.suite, until=start + SAME_FILE_TIME)
    last = next((each.info.started_at for each in islice(near, 100) if each.info.dated_by_file), None)
    if last and last >= start:
        info.started_at = last + timedelta(microseconds=1)


def _must_write(change: Change, request: Request, project_suite: str | None) -> bool:
    """False where the run is stored as it is. Raises where writing would overwrite without leave."""
    # One command must not overwrite what it has just stored.
    was_just_stored = change.old.info.name in request.written and len(change.scope) == len(change.stored)
    may_overwrite = change.replaces and not was_just_stored
    overwrites = change.has_other_content or change.has_other_flags
    if not overwrites and (not change.to_write or (change.has_same_content and not may_overwrite)):
        return False
    problem = None if was_just_stored else change.obstacle(request.labels, project_suite)
    if problem or (overwrites and not may_overwrite):
        source = short_path(Path(change.new[0].path))
        raise InputError(f"{source}: {problem or change.conflict(was_just_stored)}")
    return True


def _new_locations(change: Change) -> list[SourceRecord]:
    numbers = {id(each): number for number, each in enumerate(change.stored, 1)}
    return [
        SourceRecord(new.path, "", "", new.signature, "", change.old.id, "", numbers[id(old)])
        for new, old in zip(change.new, change.counterparts, strict=True)
        if old and new.has_content_of(old) and _has_moved(new, old)
    ]


def _has_moved(new: Part, old: Part) -> bool:
    """A copy elsewhere does not take the original's place, unless the run is waiting to be read again."""
    if new.path == old.path:
        return new.signature != old.signature
    return not os.path.exists(old.path) or old.info.reader_version < new.info.reader_version


def _confirm(connection: Connection, run: StoredRun, moved: list[SourceRecord], request: Request) -> None:
    if request.names_one_run:
        info = replace(run.info)
        is_whole = not request.shard and not request.append
        request.labels.put_on_stored(info, overwrite=bool(request.name) and is_whole)
        if info != run.info:
            writing.relabel(connection, run.id, info)
        writing.add_tags(connection, run.id, request.labels.tags)
    writing.update_locations(connection, moved)
