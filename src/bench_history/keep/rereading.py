"""Read stored runs again whose reader has changed since, so that they compare with new ones."""

from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from bench_history.keep.labels import Labels
from bench_history.keep.replacing import Change
from bench_history.model.doubts import Doubt
from bench_history.model.errors import InputError, counted, listed
from bench_history.model.options import Options
from bench_history.model.records import Part, SourceRecord
from bench_history.read import fingerprints
from bench_history.read.formats import FORMATS
from bench_history.read.reading import read_parts
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs


def read_again(project: Project) -> list[Doubt]:
    """A run whose files are gone or changed, or that today's reader refuses, stays as it is."""
    with project.database.reading() as connection:
        versions = {format.name: format.version for format in FORMATS}
        records = stored_runs.read_by_older(connection, versions) if connection else []
    # Hundreds of runs may have been stored from one path.
    hash_of = cache(fingerprints.content_hash)
    unchanged = (each for each in records if fingerprints.has_same_bytes(Path(each.path), each, hash_of))
    names = []
    for name, own in groupby(unchanged, lambda each: each.run):
        with suppress(InputError):
            names += [name] * _read_run_again(project, name, list(own))
    message = (
        f"read {counted(len(names), 'stored run')} again from unchanged files, because the reader is newer: "
        f"{listed(names, 3)}"
    )
    return [Doubt("read_again", message)] if names else []


def _read_run_again(project: Project, name: str, records: list[SourceRecord]) -> bool:
    with project.database.reading() as connection:
        run = connection and stored_runs.run_named(connection, name)
        if not connection or not run or run.id != records[0].run_id:
            return False
        stored = stored_runs.parts_of(connection, run.id)
    options = project.read_options(Options())
    options.pass_threshold = None  # each part keeps the one that it was stored with
    options.keep_text &= not run.info.texts_left_out

    def read(old: Part) -> Part:
        part = read_parts(Path(old.path), options.as_for(old))[0]
        return replace(part, info=replace(part.info, name=old.info.name))

    # A correction holds what no reader would give again.
    parts = [read(old) for each in records if not (old := stored[each.number - 1]).info.edit_of]
    if not parts:
        return False
    with project.database.writing(sum(part.rows for part in parts)) as connection:
        current = stored_runs.run_named(connection, name)
        if not current or (current.id, current.ingested_at) != (run.id, run.ingested_at):
            return False
        change = Change(connection, current, parts, appends=True, replaces=True)
        return change.has_same_content and bool(change.carry_out(Labels()))
