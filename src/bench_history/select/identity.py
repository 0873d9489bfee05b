"""Which run a file is. `ingest` and every reading command go by this one decision."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from bench_history.model.records import Source, SourceRecord


class Identity(NamedTuple):
    # `moved` is the same content at another path, and `extends` adds a log to a stored run.
    kind: Literal["new", "same", "moved", "changed", "extends"]
    run: str
    counterparts: Sequence[SourceRecord | None] = ()  # the stored file for each source
    keeps_others: bool = False  # whether the run has other files, which these do not replace
    # For `changed`: a later state of the run's own file, and not another file that has the same name.
    is_own_file: bool = False


def identify(sources: Sequence[Source], records: Sequence[SourceRecord], name: str | None = None) -> Identity:
    """`records` are stored files, the last ingested last. `name` is the one that the user gave, if any."""
    first = sources[0]
    stored_as = (_stored_as(each, records) for each in (sources if first.part else [first]))
    record = None if name else next(filter(None, stored_as), None)
    run = record.run if record else name or first.info.name
    old = [each for each in records if each.run == run]
    if not old:
        return Identity("new", run)
    counterparts: list[SourceRecord | None]
    logs = {(each.name, each.part): each for each in old if each.part}
    are_logs = all(new.part and any(_is_related(new, each) for each in logs.values()) for new in sources)
    if are_logs:
        counterparts = [
            next((each for each in logs.values() if each.part == new.part and _is_related(new, each)), None)
            for new in sources
        ]
    elif record and len(old) > 1 and len(sources) == 1:
        counterparts = [record]
    else:
        counterparts = [
            next((each for each in old if new.has_hash(each.content_hash)), None) for new in sources
        ]
    keeps_others = are_logs or bool(record and len(old) > 1)
    pairs = [(new, each) for new, each in zip(sources, counterparts, strict=True) if each]
    is_whole = keeps_others or len(pairs) == len(sources) == len(old)
    if not is_whole or not all(new.has_hash(each.content_hash) for new, each in pairs):
        is_own_file = are_logs or bool(record and record.path == first.path)
        return Identity("changed", run, counterparts, keeps_others, is_own_file)
    if len(pairs) < len(sources):
        return Identity("extends", run, counterparts, keeps_others)
    has_moved = any(new.path != each.path for new, each in pairs)
    return Identity("moved" if has_moved else "same", run, counterparts, keeps_others)


def _is_related(source: Source, record: SourceRecord) -> bool:
    """By run ID; or the same log, as a retry is known by another ID once it has joined its run."""
    is_same_log = source.part and source.part == record.part and source.has_hash(record.content_hash)
    return bool(record.name in (source.info.name, source.former_name) or is_same_log)


def _stored_as(source: Source, records: Sequence[SourceRecord]) -> SourceRecord | None:
    """The stored file that this one is, or is a later state of, under whatever name its run was given."""

    def likeness(record: SourceRecord) -> tuple[bool, bool, bool]:
        same_content, same_path = source.has_hash(record.content_hash), record.path == source.path
        return same_content, same_path if same_content else record.run == record.name, same_path

    namesakes = [record for record in reversed(records) if _is_related(source, record)]
    alike = [record for record in namesakes if record.part == source.part and any(likeness(record))]
    # A further log joins the run that has the other logs of its run ID.
    sibling = next(iter(namesakes), None) if source.part else None
    return max(alike, key=likeness, default=sibling)
