"""Decide what a run that has been read means for the store: new, the same, a further log, or a conflict."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from bench_history import git
from bench_history.catalog import read_alike, short_path, stored_as
from bench_history.errors import InputError
from bench_history.readers.base import ReadOptions
from bench_history.readers.merging import merge_runs
from bench_history.records import Caveat, Run, RunInfo
from bench_history.reports.runs import Ingested
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import SourceRecord, StoredRun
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
    checkout: tuple[str, str | None] | None
    read: ReadOptions
    # Today's checkout says nothing about old runs that merely lie in the same folder.
    checkout_labels_stored: bool = True
    written: set[str] = field(default_factory=set)


def store(
    project: Project, parts: list[Run], request: Request, progress: Callable[[float], None] | None
) -> tuple[Ingested, list[Caveat]]:
    run = merge_runs(parts, request.name or parts[0].info.name)
    source = short_path(Path(run.sources[0].path))
    with project.database.writing(len(run.results)) as connection:
        existing, counterparts, keeps_others = _find_existing(connection, run, request.name)
        tags = list(request.labels.tags)
        outcome = Ingested(run.info.name, "stored", source)
        notes: list[Caveat] = []
        if existing:
            outcome.run = existing.info.name
            # One command must not overwrite what it has just stored.
            may_replace = request.replace and (keeps_others or existing.info.name not in request.written)
            pairs = list(zip(run.sources, counterparts, strict=True))
            same = (keeps_others or run.content_hash == existing.content_hash) and all(
                old is None or old.content_hash == new.content_hash for new, old in pairs
            )
            if not may_replace and not (same and read_alike(existing.info, request.read)):
                raise InputError(_conflict(source, existing, request, same_content=same))
            if not may_replace and None not in counterparts:
                moved = [
                    old._replace(path=new.path, signature=new.signature)
                    for new, old in pairs
                    if old and _has_moved(old, new.path, new.signature)
                ]
                _confirm(connection, existing, moved, request)
                return Ingested(existing.info.name, "unchanged", source), []
            if existing.info.read_with and not run.info.read_with:
                raise InputError(_flags_dropped(source, existing.info))
            outcome.outcome = "replaced" if any(counterparts) or not keeps_others else "extended"
            run = _with_rest_of(connection, existing, run, counterparts) if keeps_others else run
            tags += stored_runs.tags_of(connection, [existing.id]).get(existing.id, [])
            _inherit(run.info, existing.info, same_content=run.content_hash == existing.content_hash)
            # Rescoring a file in place must not make an old run the newest.
            if run.info.dated_by_file and not request.name:
                run.info.started_at = existing.info.started_at
            before = sum(each.rows for each in stored_runs.sources_of(connection, existing.id))
            if before > len(run.results):
                notes.append(
                    Caveat("fewer_rows", f"it had {before:,} rows, and now has {len(run.results):,}")
                )
            writing.delete_run(connection, existing.id)
        run.info.suite = run.info.suite or project.config.suite or run.info.default_suite
        _label(run.info, request.labels, request.checkout)
        writing.write_run(connection, run, tags=tags, progress=progress)
    request.written.add(run.info.name)
    outcome.suite, outcome.score = run.info.suite, run.info.score_name if run.has_scores else None
    outcome.models, outcome.rows = len({row.model for row in run.results}), len(run.results)
    return outcome, notes + run.info.notes


def confirm_unchanged(
    project: Project, names: list[str], touched: list[SourceRecord], request: Request
) -> None:
    """Apply the labels to runs that are already stored. Without any, the database is not written."""
    relabels = any(request.labels) or (request.checkout and request.checkout_labels_stored)
    if touched or (names and relabels):
        with project.database.writing() as connection:
            writing.note_sightings(connection, touched)
            for name in names if relabels else ():
                if run := stored_runs.run_named(connection, name):
                    _confirm(connection, run, [], request)


def _find_existing(
    connection: Connection, run: Run, name: str | None
) -> tuple[StoredRun | None, list[SourceRecord | None], bool]:
    """The stored run, its file for each of the new ones, and whether its other files stay in it."""
    first = run.sources[0]
    record = None if name else stored_as(connection, first)
    if not name and not record and first.part:
        record = next(reversed(stored_runs.source_records(connection, "name", [first.info.name])), None)
    existing = stored_runs.run_named(connection, record.run if record else run.info.name)
    if not existing:
        return None, [], False
    old = stored_runs.source_records(connection, "run_id", [existing.id])
    if all(new.part and any(each.part and each.name == new.info.name for each in old) for new in run.sources):
        by_part = {(each.name, each.part): each for each in old}
        return existing, [by_part.get((new.info.name, new.part)) for new in run.sources], True
    if record and len(old) > 1:
        return existing, [record], True
    by_hash = {each.content_hash: each for each in old}
    return existing, [by_hash.get(new.content_hash) for new in run.sources], False


def _with_rest_of(
    connection: Connection, existing: StoredRun, run: Run, counterparts: list[SourceRecord | None]
) -> Run:
    superseded = {record.number for record in counterparts if record}
    kept = [
        part
        for number, part in enumerate(load_run(connection, existing).parts(), 1)
        if number not in superseded
    ]
    return merge_runs(kept + run.parts(), existing.info.name)


def _inherit(info: RunInfo, old: RunInfo, *, same_content: bool) -> None:
    """What the user gave a run outlives a change of its rows."""
    info.name = old.name
    info.suite = "" if old.suite == old.default_suite else old.suite
    info.commit, info.branch = info.commit or old.commit, info.branch or old.branch
    if same_content:
        info.started_at, info.commit, info.branch = old.started_at, old.commit, old.branch


def _label(info: RunInfo, labels: Labels, checkout: tuple[str, str | None] | None) -> None:
    info.suite = labels.suite or info.suite
    # A file that records another commit was not made from this checkout.
    if checkout and git.same_commit(info.commit or "", checkout[0]):
        info.commit, info.branch = checkout[0], info.branch or checkout[1]
    info.commit, info.branch = labels.commit or info.commit, labels.branch or info.branch


def _confirm(connection: Connection, run: StoredRun, moved: list[SourceRecord], request: Request) -> None:
    info = run.info
    before = (info.suite, info.commit, info.branch)
    _label(info, request.labels, request.checkout if request.checkout_labels_stored else None)
    if (info.suite, info.commit, info.branch) != before:
        writing.relabel(connection, run.id, suite=info.suite, commit=info.commit, branch=info.branch)
    writing.add_tags(connection, run.id, request.labels.tags)
    writing.note_sightings(connection, moved)


def _has_moved(record: SourceRecord, path: str, signature: str) -> bool:
    """A copy elsewhere does not take the original's place."""
    return signature != record.signature if record.path == path else not os.path.exists(record.path)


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
