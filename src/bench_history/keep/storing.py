"""Act on what a run that has been read means for the store: add it, confirm it, extend it or replace it."""

import os
from collections.abc import Callable
from datetime import timedelta
from itertools import islice
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from bench_history.keep import stored_logs
from bench_history.keep.labels import Labels
from bench_history.keep.replacing import Replacement
from bench_history.model.doubts import Doubt
from bench_history.model.errors import InputError
from bench_history.model.records import Run, RunInfo, SourceRecord
from bench_history.model.reports.runs import Ingested
from bench_history.read.base import ReadOptions
from bench_history.read.merging import merge_runs
from bench_history.select.entries import SAME_FILE_TIME, short_path
from bench_history.select.identity import Identity, identify
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs
from bench_history.store import texts, writing
from bench_history.store.database import Connection
from bench_history.store.runs import StoredRun


class Request(Struct, kw_only=True):
    name: str | None
    replace: bool
    labels: Labels
    read: ReadOptions
    subset: bool = False
    # Whether the command names one run. Today's labels say nothing of the old runs in a folder.
    names_one_run: bool = False
    names_its_files: bool = False  # and so gives them an order
    written: set[str] = field(default_factory=set)


def store(
    project: Project, parts: list[Run], request: Request, progress: Callable[[float], None] | None
) -> tuple[Ingested, list[Doubt]]:
    source = short_path(Path(parts[0].sources[0].path))
    with project.database.writing(sum(len(part.results) for part in parts)) as connection:
        logs = stored_logs.settle(connection, parts, name=request.name, replace=request.replace)
        if not logs.parts:
            return Ingested(logs.run, "unchanged", source), []
        run = merge_runs(logs.parts, logs.run)
        source = short_path(Path(run.sources[0].path))
        identity = identify(
            run.sources, stored_runs.records_for(connection, run.sources, request.name), request.name
        )
        outcome, tags = Ingested(identity.run, "stored", source), list(logs.tags)
        notes: list[Doubt] = []
        labels, former_texts = request.labels, logs.former_texts
        if existing := stored_runs.run_named(connection, identity.run):
            change = Replacement(connection, existing, run, identity)
            if not _must_write(change, request, project.config.suite, is_retry=logs.has_retry):
                _confirm(connection, existing, _new_locations(run, identity), request)
                return Ingested(identity.run, "unchanged", source), []
            outcome.outcome = (
                "extended" if identity.keeps_others and not any(identity.counterparts) else "replaced"
            )
            tags += stored_runs.tags_of(connection, [existing.id]).get(existing.id, [])
            labels = labels if request.names_one_run or not change.has_same_content else Labels()
            run = change.labelled(labels, by_name=bool(request.name))
            if change.rows > len(run.results):
                lost = f"it had {change.rows:,} rows, and now has {len(run.results):,}"
                notes.append(Doubt("fewer_rows", lost))
            former_texts |= writing.delete_run(connection, existing.id)
        else:
            run.info.suite = run.info.suite or project.config.suite or run.info.default_suite
            labels.put_on_new(run.info)
            run.info.subset = request.subset
            if request.names_its_files:
                _date_after_earlier_files(connection, run.info)
        writing.write_run(connection, run, tags=[*labels.tags, *tags], progress=progress)
        texts.remove_unused(connection, former_texts)
    request.written.add(run.info.name)
    outcome.suite, outcome.score = run.info.suite, run.info.score_name if run.has_scores else None
    outcome.models, outcome.rows = len({row.model for row in run.results}), len(run.results)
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


def _date_after_earlier_files(connection: Connection, info: RunInfo) -> None:
    """After a copy or a checkout the files' times mean nothing, so undated files go in the order given."""
    if not info.dated_by_file or not (start := info.started_at):
        return
    near = stored_runs.runs_in(connection, suite=info.suite, until=start + SAME_FILE_TIME)
    last = next((each.info.started_at for each in islice(near, 100) if each.info.dated_by_file), None)
    if last and last >= start:
        info.started_at = last + timedelta(microseconds=1)


def _must_write(change: Replacement, request: Request, project_suite: str | None, *, is_retry: bool) -> bool:
    """False where the run is stored as it is. Raises where writing would overwrite without leave."""
    identity = change.identity
    # One command must not overwrite what it has just stored.
    was_just_stored = identity.run in request.written
    may_overwrite = is_retry or (request.replace and (identity.keeps_others or not was_just_stored))
    overwrites = identity.kind == "changed" or not request.read.were_used_for(change.old.info)
    if not may_overwrite and not overwrites and identity.kind != "extends":
        return False
    problem = change.obstacle(request.labels.suite, project_suite, by_name=bool(request.name))
    if problem or (overwrites and not may_overwrite):
        source = short_path(Path(change.new.sources[0].path))
        raise InputError(f"{source}: {problem or change.conflict(was_just_stored)}")
    return True


def _new_locations(run: Run, identity: Identity) -> list[SourceRecord]:
    """A copy elsewhere does not take the original's place."""
    return [
        old._replace(path=new.path, signature=new.signature)
        for new, old in zip(run.sources, identity.counterparts, strict=True)
        if old and (new.signature != old.signature if new.path == old.path else not os.path.exists(old.path))
    ]


def _confirm(connection: Connection, run: StoredRun, moved: list[SourceRecord], request: Request) -> None:
    if request.names_one_run:
        info = replace(run.info)
        request.labels.put_on_stored(info, overwrite=bool(request.name))
        if info != run.info:
            writing.relabel(connection, run.id, info)
        writing.add_tags(connection, run.id, request.labels.tags)
    writing.update_locations(connection, moved)
