"""A run's export, edited and stored in its place, is the same run but for the edit."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bench_history.keep import export
from bench_history.model.records import NATIVE_FORMAT, Part, Result, RunInfo, VerdictFrom, to_json
from bench_history.read.base import verdict_of
from bench_history.read.formats.all_results import EXPORTED_FROM, MANIFEST
from bench_history.store.database import Connection
from bench_history.store.loading import load_rows
from bench_history.store.runs import StoredRun

# Notes that follow from the rows as they are now. The others are about how the first files were read.
_OF_THE_ROWS = (
    "files_overlap",
    "errors_retried",
    "no_scores",
    "skipped_rows",
    "unknown_status",
    "rows_repeated",
)


def exported_from(parts: Sequence[Part]) -> str | None:
    """The run that the parts say they are an export of."""
    if parts[1:] or parts[0].format != NATIVE_FORMAT:
        return None
    name = (parts[0].info.metadata.get(MANIFEST) or json.loads(parts[0].results[0].fields)).get(EXPORTED_FROM)
    return name if isinstance(name, str) else None


def as_edit_of(connection: Connection, run: StoredRun, parts: list[Part]) -> list[Part]:
    """The parts as they are, unless they are the run's export."""
    part, old = parts[0], run.info
    if parts[1:] or part.format != NATIVE_FORMAT or not part.info.read_with.items() <= old.read_with.items():
        return parts
    manifest, is_own = part.info.metadata.get(MANIFEST), exported_from(parts) == old.name
    # Trials that a harness or a retry left uneven do not become a resumed table by being exported.
    if is_own and all(each.code != "rows_repeated" for each in old.notes):
        part.info.notes = [each for each in part.info.notes if each.code != "rows_repeated"]
    if not export.keeps_rows_as_written(old):
        return [_converted_back(part, old, load_rows(connection, run.id))] if is_own else parts
    # Native rows name no run, so without a manifest only their likeness shows that they are its own.
    if not manifest and old.metadata and (part.path != run.source or old.is_export):
        own = {row.fields for row in load_rows(connection, run.id)}
        if any(row.fields in own for row in part.results):
            return [_with_manifest_of(part, old)]
    return [replace(part, info=replace(part.info, subset=old.subset))] if is_own else parts


def _with_manifest_of(part: Part, old: RunInfo) -> Part:
    names = ("started_at", "dated_by_file", "status", "lower_is_better", "metadata", "subset")
    info = replace(part.info, config=old.config | part.info.config, is_export=True, **_values(old, names))
    for row in part.results:
        if row.verdict_from != VerdictFrom.FILE and info.lower_is_better != part.info.lower_is_better:
            _follow_score(row, info)
    return replace(part, info=info)


def _converted_back(part: Part, old: RunInfo, stored: Sequence[Result]) -> Part:
    """The stored run's description, but for what depends on the rows, and what a manifest says."""
    new = part.info
    notes = [each for each in old.notes if each.code not in _OF_THE_ROWS]
    notes += [each for each in new.notes if each.code in _OF_THE_ROWS]
    info = replace(old, suite="", notes=notes, **_values(new, ("name", "texts", "has_cut_offs")))
    if manifest := new.metadata.get(MANIFEST):
        said = _values(new, ("started_at", "commit", "dirty", "branch", "lower_is_better"))
        info = replace(info, config=manifest.get("config") or {}, **said)
    earlier: dict[tuple[str, str], deque[Result]] = defaultdict(deque)
    for row in stored:
        earlier[row.model, row.scenario].append(row)
    for row in part.results:
        written = json.loads(row.fields)
        row.fields = to_json(written.get("source", {}))
        if trials := earlier[row.model, row.scenario]:
            _restore(row, written, trials.popleft(), info, info.lower_is_better != old.lower_is_better)
    return replace(part, info=info)


def _restore(row: Result, written: dict[str, Any], old: Result, info: RunInfo, is_turned: bool) -> None:
    """Give the row what an export has no column for, and what follows from a column that was edited."""
    row.content_hash, row.title = old.content_hash, written.get("scenario") and row.title
    row.reasons = row.reasons if "hard_fail_reasons" in written else ()
    status = written.get("status", "pass")
    if status != old.status:
        info.has_verdicts = True
        if status == "pass":
            row.status, row.hard_fail = status, False  # the flag beside it only repeated the old status
        return
    row.verdict_from = old.verdict_from
    if old.verdict_from != VerdictFrom.FILE and (row.score != old.score or is_turned):
        _follow_score(row, info)
    elif "status" not in written:
        row.status = "pass"


def _follow_score(row: Result, info: RunInfo) -> None:
    if row.verdict_from == VerdictFrom.RIGHT_OR_WRONG:
        row.status = verdict_of(row.score, 0.5, info.lower_is_better)
    elif info.pass_threshold is None and info.has_verdicts:
        row.status = (
            "fail" if row.score == 0 else "pass"
        )  # Inspect's letters, where partly right is no failure
    else:
        row.status = verdict_of(row.score, info.pass_threshold, info.lower_is_better)
    row.hard_fail = False


def _values(info: RunInfo, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(info, name) for name in names}
