"""Act on what a run that has been read means for the store: add it, confirm it, extend it or replace it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from bench_history import git
from bench_history.catalog.entries import short_path
from bench_history.catalog.identity import Identity, identify
from bench_history.errors import InputError
from bench_history.readers.base import ReadOptions
from bench_history.readers.merging import merge_runs
from bench_history.records import Caveat, Run, RunInfo, SourceRecord
from bench_history.reports.runs import Ingested
from bench_history.store import runs as stored_runs
from bench_history.store import texts, writing
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun
from bench_history.workflows import stored_logs
from bench_history.workflows.project import Project


class Labels(NamedTuple):
    suite: str | None
    tags: Sequence[str]
    commit: str | None
    branch: str | None


class Request(Struct, kw_only=True):
    name: str | None
    replace: bool
    labels: Labels
    checkout: git.Head | None
    read: ReadOptions
    # Today's checkout says nothing about old runs that merely lie in the same folder.
    is_one_run: bool = True
    written: set[str] = field(default_factory=set)


def store(
    project: Project, parts: list[Run], request: Request, progress: Callable[[float], None] | None
) -> tuple[Ingested, list[Caveat]]:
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
        outcome, tags = Ingested(identity.run, "stored", source), [*request.labels.tags, *logs.tags]
        notes: list[Caveat] = []
        former_texts = logs.former_texts
        if existing := stored_runs.run_named(connection, identity.run):
            if not logs.has_retry and not _must_write(identity, existing, request, source):
                _confirm(connection, existing, _new_locations(run, identity), request)
                return Ingested(identity.run, "unchanged", source), []
            if existing.info.read_with and not run.info.read_with:
                raise InputError(_flags_dropped(source, existing.info))
            outcome.outcome = (
                "extended" if identity.keeps_others and not any(identity.counterparts) else "replaced"
            )
            tags += stored_runs.tags_of(connection, [existing.id]).get(existing.id, [])
            run, notes = _in_place_of(connection, existing, run, identity, request)
            former_texts |= writing.delete_run(connection, existing.id)
        run.info.suite = run.info.suite or project.config.suite or run.info.default_suite
        _label(run.info, request.labels, request.checkout)
        writing.write_run(connection, run, tags=tags, progress=progress)
        texts.remove_unused(connection, former_texts)
    request.written.add(run.info.name)
    outcome.suite, outcome.score = run.info.suite, run.info.score_name if run.has_scores else None
    outcome.models, outcome.rows = len({row.model for row in run.results}), len(run.results)
    return outcome, notes + run.info.notes


def confirm_unchanged(
    project: Project, names: list[str], touched: list[SourceRecord], request: Request
) -> None:
    """Apply the labels to runs that are already stored. Without any, the database is not written."""
    relabels = any(request.labels) or (request.checkout and request.is_one_run)
    if touched or (names and relabels):
        with project.database.writing() as connection:
            writing.update_locations(connection, touched)
            for name in names if relabels else ():
                if run := stored_runs.run_named(connection, name):
                    _confirm(connection, run, [], request)


def _must_write(identity: Identity, existing: StoredRun, request: Request, source: str) -> bool:
    """False where the run is stored as it is. Raises where writing would overwrite without leave."""
    # One command must not overwrite what it has just stored.
    if request.replace and (identity.keeps_others or identity.run not in request.written):
        return True
    if identity.kind == "changed" or not request.read.were_used_for(existing.info):
        raise InputError(_conflict(source, existing, request, same_content=identity.kind != "changed"))
    return identity.kind == "extends"


def _new_locations(run: Run, identity: Identity) -> list[SourceRecord]:
    """A copy elsewhere does not take the original's place."""
    return [
        old._replace(path=new.path, signature=new.signature)
        for new, old in zip(run.sources, identity.counterparts, strict=True)
        if old and (new.signature != old.signature if new.path == old.path else not os.path.exists(old.path))
    ]


def _in_place_of(
    connection: Connection, existing: StoredRun, run: Run, identity: Identity, request: Request
) -> tuple[Run, list[Caveat]]:
    """The run to store instead of `existing`, with that one's labels and the files that it keeps."""
    if identity.keeps_others:
        run = _with_rest_of(connection, existing, run, identity.counterparts)
    _inherit(run.info, existing.info, same_content=identity.kind in ("same", "moved"))
    # Rescoring a file in place must not make an old run the newest.
    if run.info.dated_by_file and not request.name:
        run.info.started_at = existing.info.started_at
    before = sum(each.rows for each in stored_runs.sources_of(connection, existing.id))
    lost = Caveat("fewer_rows", f"it had {before:,} rows, and now has {len(run.results):,}")
    return run, [lost] if before > len(run.results) else []


def _with_rest_of(
    connection: Connection, existing: StoredRun, run: Run, counterparts: Sequence[SourceRecord | None]
) -> Run:
    superseded = {record.number for record in counterparts if record}
    parts = load_run(connection, existing).parts()
    kept = [part for number, part in enumerate(parts, 1) if number not in superseded]
    return merge_runs(kept + run.parts(), existing.info.name)


def _inherit(info: RunInfo, old: RunInfo, *, same_content: bool) -> None:
    """What the user gave a run outlives a change of its rows."""
    info.name, info.note, info.excluded, info.marked_at = old.name, old.note, old.excluded, old.marked_at
    info.suite = "" if old.suite == old.default_suite else old.suite
    info.dirty = old.dirty if same_content or not info.commit else info.dirty
    info.commit, info.branch = info.commit or old.commit, info.branch or old.branch
    if same_content:
        info.started_at, info.commit, info.branch = old.started_at, old.commit, old.branch


def _label(info: RunInfo, labels: Labels, checkout: git.Head | None) -> None:
    info.suite = labels.suite or info.suite
    # A file that records another commit was not made from this checkout.
    if checkout and git.same_commit(info.commit or "", checkout.commit):
        # A commit that the run already has was recorded when it ran, and so was its state.
        info.dirty = info.dirty if info.commit else checkout.is_dirty
        info.commit, info.branch = checkout.commit, info.branch or checkout.branch
    info.commit, info.branch = labels.commit or info.commit, labels.branch or info.branch


def _confirm(connection: Connection, run: StoredRun, moved: list[SourceRecord], request: Request) -> None:
    info = run.info
    before = (info.suite, info.commit, info.branch)
    _label(info, request.labels, request.checkout if request.is_one_run else None)
    if (info.suite, info.commit, info.branch) != before:
        writing.relabel(connection, run.id, info)
    writing.add_tags(connection, run.id, request.labels.tags)
    writing.update_locations(connection, moved)


def _conflict(source: str, existing: StoredRun, request: Request, *, same_content: bool) -> str:
    if existing.info.name in request.written:
        return (
            f"{source}: {short_path(Path(existing.source))} is also called {existing.info.name}, and has "
            "other content. Ingest this one with --name to keep both, or by itself with --replace"
        )
    difference = "read with other options" if same_content else "with other content"
    return (
        f"{source}: the run {existing.info.name} is already stored, {difference}. "
        "Use --replace to overwrite it, or --name to keep both"
    )


def _flags_dropped(source: str, old: RunInfo) -> str:
    return (
        f"{source}: {old.name} was read with {', '.join(old.read_with)}, and its rows would mean something "
        "else without. Give the same again, or `bench rm` the run first"
    )
