"""The object before or after a file's rows that describes the run, and is no row."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

from bench_history.model.errors import InputError
from bench_history.read.files import InputFile
from bench_history.read.tables.nested import names_scenario
from bench_history.read.tables.own_figures import stated_count

_ROWS_COMPARED = 20
_LONGEST_SUMMARY, _MOST_OBJECTS = 100_000, 300


def split(file: InputFile) -> tuple[Callable[[], Iterator[tuple[int, Any]]], dict[str, Any]]:
    """The rows of a JSON list or of JSON Lines, and what their summary lines hold."""
    start: list[Any] = []
    with suppress(InputError):  # reading the rows says what is wrong
        start += (row for _, row in islice(file.rows(), _ROWS_COMPARED))
    if len(start) < 2 or not all(isinstance(each, dict) for each in start[:2]):
        return file.rows, {}
    first = start[0] if _is_summary(start[0], start[1:-1] or start[1:]) else {}
    last = _last_object(file.text)
    if not _is_summary(last, start[bool(first) : -1]):
        last = {}
    if not first and not last:
        return file.rows, {}

    def rows() -> Iterator[tuple[int, Any]]:
        rest = islice(file.rows(), bool(first), None)
        return (row for row, _ in pairwise(rest)) if last else rest

    return rows, first | last


def _is_summary(line: dict[str, Any], rows: list[Any]) -> bool:
    """It lacks what names the rows' scenarios, and is not just a row that lost that or crashed."""
    columns = {name for row in rows if isinstance(row, dict) for name in row}
    keys = set(filter(names_scenario, columns))
    own = {name: value for name, value in line.items() if name not in columns}
    if not columns or not own or keys & line.keys() or line.get("error") or line.get("exception"):
        return False
    if stated_count(own) is not None:
        return bool(keys) or not any(map(names_scenario, line))
    has_id = any(names_scenario(name) and name.lower() != "name" for name in own)
    return bool(keys) and not has_id and 2 * len(columns & line.keys()) <= len(columns)


def _last_object(text: str) -> dict[str, Any]:
    """Found from the end, since parsing a large file once more would double the time to read it."""
    tail = text[-_LONGEST_SUMMARY:].rstrip().removesuffix("]").rstrip()
    decode = json.JSONDecoder().raw_decode
    for start in reversed([each.start() for each in re.finditer(r'\{\s*"', tail)][-_MOST_OBJECTS:]):
        with suppress(ValueError, RecursionError):
            value, end = decode(tail, start)
            if end == len(tail):
                return dict(value)
    return {}
