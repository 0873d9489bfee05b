"""Logs that arrive after others of their run were stored: retries, and sets that were stored in pieces."""

from collections.abc import Sequence

from msgspec import Struct, field

from bench_history.model.records import COMPLETED, Run, Source, SourceRecord
from bench_history.read.merging import as_part_of
from bench_history.store import runs as stored_runs
from bench_history.store import writing
from bench_history.store.database import Connection


class Logs(Struct):
    run: str
    parts: list[Run]  # those that are still to be stored or confirmed
    has_retry: bool = False  # one replaces a failed log, which needs no --replace
    tags: list[str] = field(default_factory=list)  # these two are from the stored pieces that were removed
    former_texts: set[int] = field(default_factory=set)


def settle(connection: Connection, parts: Sequence[Run], *, name: str | None, replace: bool) -> Logs:
    logs = Logs(name or parts[0].info.name, list(parts))
    if name or not parts[0].part:
        return logs
    records = stored_runs.records_for(connection, [part.sources[0] for part in parts], None)
    _follow_retries(connection, logs, records)
    holders = {part.part: each for part in logs.parts for each in records if _is_same(part.sources[0], each)}
    # An earlier release stored each resumption of an eval set as a run of its own.
    for run_id in list(dict.fromkeys(each.run_id for each in holders.values()))[1:]:
        if replace and all(each in holders.values() for each in records if each.run_id == run_id):
            logs.tags += stored_runs.tags_of(connection, [run_id]).get(run_id, [])
            logs.former_texts |= writing.delete_run(connection, run_id)
        else:
            held = {each.part for each in holders.values() if each.run_id == run_id}
            logs.parts = [part for part in logs.parts if part.part not in held]
    return logs


def _follow_retries(connection: Connection, logs: Logs, records: Sequence[SourceRecord]) -> None:
    """A retry takes the place of its failed log, which from then on counts as stored."""
    for part in list(logs.parts):
        (new,) = part.sources
        for record in (each for each in records if each.part == new.part and each.path != new.path):
            is_namesake = record.name == new.info.name
            if not is_namesake and record.run_status == COMPLETED:
                continue
            old = stored_runs.sources_of(connection, record.run_id)[record.number - 1]
            if _is_retry(old, new) and is_namesake:
                logs.parts, logs.run = (
                    [each for each in logs.parts if each.sources[0].path != new.path],
                    record.run,
                )
            elif _is_retry(new, old):
                logs.parts = [as_part_of(each, record.name) for each in logs.parts]
                logs.has_retry = True


def _is_retry(later: Source, failed: Source) -> bool:
    began, before = later.info.started_at, failed.info.started_at
    return bool(failed.info.status != COMPLETED and began and before and began > before)


def _is_same(source: Source, record: SourceRecord) -> bool:
    return source.part == record.part and source.has_hash(record.content_hash)
