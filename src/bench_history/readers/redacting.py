"""The one pass that takes the secrets out of a run, whatever its format, before anything else sees it."""

import json
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from bench_history.readers.secrets import REDACTED, may_hold_secret, redact, redact_settings, redact_text
from bench_history.records import Caveat, Result, Run, RunInfo, to_json

_ROWS_AT_ONCE = 500


def redact_run(run: Run) -> None:
    """Keys stay as they are: two that differ only in a password would become one scenario."""
    rows, changed = run.results, False
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = rows[start : start + _ROWS_AT_ONCE]
        if may_hold_secret(_words_of(batch)):
            changed |= any([_redact_row(row) for row in batch])  # noqa: C419 (every row must be visited)
    if names := model_names({row.model for row in rows}):
        for row in rows:
            row.model = names.get(row.model, row.model)
    redact_info(run.info)
    if changed:
        run.info.notes.append(Caveat("secrets_redacted", f"values that look like secrets are now {REDACTED}"))


def redact_info(info: RunInfo) -> None:
    info.config = redact_settings(info.config)
    info.metadata = redact(info.metadata, settings=True)
    info.notes = [replace(each, message=redact_text(each.message)) for each in info.notes]
    info.headlines = [replace(each, model=redact_text(each.model)) for each in info.headlines]


def redact_json(text: str, kept: Collection[str] = ()) -> str:
    """The same text if it has no secret. A field that holds one of `kept` stays."""
    if not may_hold_secret(text):
        return text
    row = json.loads(text)
    clean = redact(row)
    if clean != row and isinstance(row, dict):
        clean |= {name: value for name, value in row.items() if isinstance(value, str) and value in kept}
    return text if clean == row else to_json(clean)


def model_names(names: Iterable[str]) -> dict[str, str]:
    """For those that hold a secret, as an endpoint's URL may, the name without it. No two become one."""
    taken, changed = set(names), {}
    for name in sorted(taken):
        if (clean := redact_text(name)) != name:
            choices = (clean if number == 1 else f"{clean} ({number})" for number in range(1, len(taken) + 2))
            changed[name] = next(each for each in choices if each not in taken)
            taken.add(changed[name])
    return changed


def _words_of(rows: list[Result]) -> str:
    """Without their numbers most rows are alike, which leaves little to search."""
    texts = [row.fields for row in rows] + [each for row in rows for each in row.reasons]
    texts += filter(None, {row.title for row in rows} | {row.category for row in rows})
    lines = "\n".join(texts).encode(errors="replace").translate(None, b"0123456789").split(b"\n")
    return b" ".join(set(lines)).decode()


def _redact_row(row: Result) -> bool:
    before = (row.fields, row.reasons, row.title, row.category)
    row.fields = redact_json(row.fields, [row.scenario])
    row.reasons = tuple(map(redact_text, row.reasons))
    row.title, row.category = (each and redact_text(each) for each in (row.title, row.category))
    return before != (row.fields, row.reasons, row.title, row.category)
