"""JSON and CSV, for programs and spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from bench_history.model.records import to_json
from bench_history.show.document import printable

# JSON escapes the C0 controls itself, and leaves these, which a terminal also obeys.
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def as_json(report: object) -> str:
    # Formatted as bytes, a large report is in memory twice at most, and not three times.
    return _escape_controls(msgspec.json.format(to_json(report).encode(), indent=2).decode()) + "\n"


def as_json_lines(items: Iterable[object]) -> str:
    return "".join(f"{_escape_controls(to_json(item))}\n" for item in items)


def as_json_list(encoded_items: Sequence[str]) -> str:
    return _escape_controls("[\n{}\n]\n".format(",\n".join(encoded_items)))


def as_csv(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, headers))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, list | dict):
        value = to_json(value)
    if not isinstance(value, str):
        return value
    text = "\n".join(map(printable, value.split("\n")))
    # The apostrophe is how spreadsheets are told that a cell is text.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escape_controls(text: str) -> str:
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNESCAPED_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
