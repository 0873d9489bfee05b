"""Which run a file is. `ingest` and every reading command go by these decisions."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from bench_history.model.records import COMPLETED, Part
from bench_history.model.redaction.text import redact_key
from bench_history.read.merging import is_same_log, progress_of
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection

StoredParts = Mapping[str, Sequence[Part]]  # by the run's name, the last stored last


class Held(NamedTuple):
    run: str | None  # the stored run that a part belongs to
    counterpart: Part | None  # None for a log that it lacks


def locate(connection: Connection | None, parts: Sequence[Part]) -> list[Held]:
    runs = stored_runs.runs_that_may_hold(connection, parts) if connection else {}
    names = [_run_of(part, runs) for part in parts]
    return [
        Held(name, counterpart(part, runs[name]) if name else None)
        for part, name in zip(parts, names, strict=True)
    ]


def _run_of(part: Part, runs: StoredParts) -> str | None:
    """The run that has this file or an earlier state of it, under whatever name. A log joins its siblings."""

    def likeness(found: tuple[str, Part]) -> tuple[bool, ...]:
        run, old = found
        same_content, same_path = part.has_content_of(old), old.path == part.path
        return (
            same_content,
            same_path if same_content else run == old.info.name,
            same_path,
            is_same_log(part, old),
        )

    related = [(run, old) for run in reversed([*runs]) for old in runs[run] if is_related(part, old)]
    alike = [each for each in related if each[1].key == part.key and any(likeness(each))]
    found = max(alike, key=likeness, default=related[0] if related and part.key else None)
    return found[0] if found else None


def is_related(part: Part, stored: Part) -> bool:
    # A table goes by its own name or its folder's, as it is found. An old name may still have its secret.
    is_same_file = part.has_content_of(stored) and _last_steps(part) == _last_steps(stored)
    return is_same_file or redact_key(stored.info.name) == part.info.name or is_same_log(part, stored)


def _last_steps(part: Part) -> list[str]:
    return re.split(r"[/\\:]", part.path)[-2:]


def counterpart(part: Part, stored: Sequence[Part], *, by_path: bool = True) -> Part | None:
    """The one of a run's parts that this is, or is another state of."""
    same = (old for old in stored if part.has_content_of(old))
    earlier = (
        old
        for old in stored
        if is_same_log(part, old) or (by_path and not part.key and old.path == part.path)
    )
    return next(same, None) or next(earlier, None)


def gives_way(log: Part, other: Part) -> bool:
    """An unfinished log does, to its retry."""
    is_other_file = log.path != other.path and is_same_log(log, other)
    return is_other_file and log.info.status != COMPLETED and progress_of(other) > progress_of(log)


def adds_nothing(part: Part, stored: Part) -> bool:
    """It is the stored part, that part's failed first attempt, or its conversion."""
    is_converted = PurePath(part.path).suffix != PurePath(stored.path).suffix and is_same_log(part, stored)
    is_converted = is_converted and progress_of(part) == progress_of(stored)
    return part.has_content_of(stored) or is_converted or gives_way(part, stored)


def was_removed(connection: Connection, parts: Sequence[Part], name: str | None = None) -> bool:
    """A committed version has a `name` of its own, since a revert brings an earlier one's bytes back."""
    if name:
        parts = [replace(part, info=replace(part.info, name=name)) for part in parts]
    records = stored_runs.removed_records(connection, "name", {part.info.name for part in parts})
    gone, names = {(each.name, each.content_hash) for each in records}, {each.name for each in records}
    return all(
        {(part.info.name, part.content_hash), (part.info.name, part.former_hash)} & gone
        # A failed log that gave way to its retry was no part of the run, but goes with it.
        or (part.key and part.info.status != COMPLETED and part.info.name in names)
        for part in parts
    )
