"""Turn the questions and answers that a reader found into readable text, each kept once."""

import hashlib
import json
from typing import Any

from bench_history.readers.secrets import redact, redact_text
from bench_history.readers.values import as_list, without
from bench_history.records import Run, Texts, storable, text_id

MAX_TEXT_LENGTH = 20_000

# Why a model stopped, in the words that providers use for having run out of room.
_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_length")


def keep_texts(run: Run, *, wanted: bool) -> None:
    """Move each row's raw texts into the run."""
    ids: dict[str, int] = {}
    kinds: set[int] = set()
    # A column that is blank throughout was not filled in, which is not the same as empty answers.
    has_answers = any(row.raw_texts and not _is_blank(row.raw_texts.output) for row in run.results)

    def keep(kind: int, value: Any) -> int | None:
        # An answer is kept to the letter, since a grader may mind a stray space.
        text = readable(value)
        if Texts._fields[kind] != "output" or not has_answers:
            text = (text or "").strip() or None
        if text is None:
            return None
        kinds.add(kind)
        if text not in ids:
            stored = _within_limit(storable(redact_text(text)))
            run.texts[ids.setdefault(text, text_id(stored))] = stored
        return ids[text]

    for row in run.results:
        if row.raw_texts:
            is_empty = has_answers and row.raw_texts.output is not None and _is_blank(row.raw_texts.output)
            row.cut_off = (row.cut_off or is_empty) and row.status not in ("error", "skipped")
            found = Texts(*map(keep, range(len(Texts._fields)), row.raw_texts)) if wanted else Texts[int]()
            row.text_ids, row.raw_texts = found if found != Texts() else None, None
    run.info.texts = [Texts._fields[kind] for kind in sorted(kinds)]
    run.info.texts_left_out = not wanted
    run.info.has_cut_offs = any(row.cut_off for row in run.results)


def hit_limit(stop_reason: Any) -> bool:
    return isinstance(stop_reason, str) and stop_reason.strip().lower() in _LIMITS


def readable(value: Any) -> str | None:
    """A chat becomes a line for each turn, a list of words a line for each, and other structures JSON."""
    if value is None or isinstance(value, str):
        return value and value.replace("\r\n", "\n")
    items = value if isinstance(value, list) else [value]
    if all(
        isinstance(item, dict) and "role" in item and {"content", "tool_calls"} & item.keys()
        for item in items
    ):
        turns = [(str(item["role"]), _turn(item)) for item in items]
        return turns[0][1] if len(turns) == 1 else "\n".join(f"{role}: {text}" for role, text in turns)
    if isinstance(value, list) and all(isinstance(item, str) or _is_content_part(item) for item in items):
        return "\n".join(filter(None, map(_content_part, items)))
    return json.dumps(redact(value), ensure_ascii=False, sort_keys=True)


def _is_blank(value: Any) -> bool:
    return not (readable(value) or "").strip()


def _turn(message: dict[str, Any]) -> str:
    # A call's ID is random, and would make equal answers differ.
    calls = [without(call, ["id"]) for call in as_list(message.get("tool_calls"))]
    return "\n".join(filter(None, (readable(message.get("content")), readable(calls))))


def _is_content_part(item: Any) -> bool:
    kind = item.get("type") if isinstance(item, dict) else None
    return isinstance(kind, str) and (isinstance(item.get("text"), str) or kind in item or "source" in item)


def _content_part(item: Any) -> str | None:
    if isinstance(item, str) or isinstance(item.get("text"), str):
        return readable(item if isinstance(item, str) else item["text"])
    return f"[{item['type']}]"


def _within_limit(text: str) -> str:
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    kept = MAX_TEXT_LENGTH // 2 - 50
    # The hash keeps two texts apart that differ only in what is left out.
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{text[:kept]}\n[{len(text) - 2 * kept:,} characters left out; SHA-256 {digest}]\n{text[-kept:]}"
