"""Which line of a sheet is its header, and what the lines above and under it say."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from bench_history.model.units import is_known as is_time_or_size
from bench_history.read import markdown
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables.cells import STATUS_WORDS, is_missing, parse_optional_number
from bench_history.read.tables.columns import find_layout, mapping, missing_roles, normal
from bench_history.read.tables.usual_names import is_known
from bench_history.read.workbook import BadCell

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# The search for the header looks at no more than this, however long the cells or the lines.
_TEXT_SEARCHED, _CELLS_SEARCHED, _LONGEST_NAME = 1_000_000, 60_000, 100
# The colon of 12:30 or of a URL does not end a key.
_KEY_AND_VALUE = re.compile(r"([^\W\d][^:=]{0,60}?)(?:\s*:\s+|\s*=\s*|(?<=[^\W\d]):(?!//))(\S.*)", re.S)
_MARKUP = re.compile(r"^\s*(#+|[-*]\s)|\*\*")
_NO_UNIT = re.compile(r"|[-\u2013\u2014]+|units?:?", re.I)
_OTHER_UNIT = re.compile(
    r"[%$€£#]|usd|eur|percent|points?|pts|tokens?|count|[01] ?[-\u2013] ?10*|[01]-5", re.I
)

Record = tuple[int, list[str]]  # with its first line


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    facts: dict[str, str]  # the `Key: value` and `Key,value` lines above it
    is_markdown: bool


class _Candidate(NamedTuple):
    line: int
    cells: list[str]
    missing: int  # of model, scenario and score
    known: int  # names that bench or the user has a use for
    verdicts: int  # of those, words such as PASS under a full line, where they are likelier to be values
    filled: int


def find_header(file: InputFile, text: str, options: ReadOptions) -> Header:
    """The line that names the most of the needed columns."""
    readings = _readings(file, text[:_TEXT_SEARCHED])
    ranked = []
    for separator, records in readings.items():
        widths = Counter(len(cells) for _, cells in records)
        candidates = list(_candidates(records, options))
        for place, each in enumerate(candidates):
            if not _is_fact(each, candidates[place + 1 :]):
                width, known = len(each.cells), each.known - each.verdicts
                likeness = (known, widths[width] * (width > 1)) if each.missing else (0, width)
                ranked.append(((-each.missing, width > 1, likeness, -each.line), separator, each))
    if not ranked:
        raise file.error("holds no rows, so there is nothing to store")
    _, separator, best = max(ranked, key=lambda each: each[0])
    above = (cells for line, cells in readings[separator] if line < best.line)
    facts = dict(pair for cells in above for pair in _pairs(cells, separator))
    lines = (
        markdown.lines_of(text[:_TEXT_SEARCHED])[best.line - 1 : best.line + 1] if separator == "|" else []
    )
    is_markdown = len(lines) == 2 and markdown.is_rule(lines[1])
    cells = markdown.cells_of(lines[0]) if is_markdown else [cell.strip() for cell in best.cells]
    return Header(best.line, separator, cells, facts, is_markdown)


def units_in(cells: list[Any], below: list[Any]) -> dict[int, str] | None:
    """By column, if this is a row of units: it has them only above numbers, and nothing else at all."""
    texts = [str(cell).strip().strip("[]()") for cell in cells]
    units = {place: text for place, text in enumerate(texts) if not _NO_UNIT.fullmatch(text)}
    for place, text in units.items():
        is_unit = is_time_or_size(text) or _OTHER_UNIT.fullmatch(text)
        if not is_unit or place >= len(below) or not _may_be_number(below[place]):
            return None
    return units


def csv_reader(text: str, separator: str, *, strict: bool) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


def is_filled(cells: Iterable[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip(" \t\x1a") for cell in cells)


def _readings(file: InputFile, start: str) -> dict[str, list[Record]]:
    """The first records, under each separator that the file may have."""
    if file.is_workbook:
        rows = (["" if isinstance(c, BadCell) else str(c) for c in row] for row in file.grid[:_HEADER_WITHIN])
        return {",": list(enumerate(rows, 1))}
    separators = [each for each in _SEPARATORS if each in start] or [","]
    quoted = {line for each in separators for line in _lines_in_quotes(start, each)}
    return {
        each: [(line, cells) for line, _, cells in _first_records(start, each) if line not in quoted]
        for each in separators
    }


def _candidates(records: list[Record], options: ReadOptions) -> Iterator[_Candidate]:
    budget, mapped = _CELLS_SEARCHED, set(map(normal, mapping(options).values()))
    for (_, above), (line, cells) in pairwise([(0, []), *records]):
        if budget > 0 and is_filled(cells):
            budget -= len(cells)
            names = [cell.strip() for cell in cells if len(cell) <= _LONGEST_NAME]
            known = [name for name in names[:_HEADER_WITHIN] if is_known(name) or normal(name) in mapped]
            is_below_full = len(above) == len(cells) and all(map(str.strip, above[1:]))
            verdicts = is_below_full * sum(name.lower() in STATUS_WORDS for name in known)
            filled = sum(map(bool, map(str.strip, cells)))
            yield _Candidate(line, cells, _missing(names, options), len(known), verdicts, filled)


def _is_fact(own: _Candidate, below: list[_Candidate]) -> bool:
    """`Model,gpt-4` names a column too, but a fuller header follows it."""
    return bool(own.missing and own.known and own.filled == 2) and any(
        (each.known, each.filled) > (own.known, own.filled) for each in below
    )


def _may_be_number(cell: Any) -> bool:
    try:
        return is_missing(cell) or parse_optional_number(cell, ".") is not None
    except ValueError:
        return True  # either decimal mark would do


def _pairs(cells: list[str], separator: str) -> list[tuple[str, str]]:
    texts = [text for cell in cells if (text := _MARKUP.sub("", cell).strip())]
    matches = [_KEY_AND_VALUE.fullmatch(text) for text in texts]
    if texts and matches[0]:
        # Either each cell is a pair, or the separator was part of the value, as in "Date: March 3, 2026".
        rest = "" if all(matches) else "".join(f"{separator} {text}" for text in texts[1:])
        return [(each[1], each[2] + rest) for each in (matches[:1] if rest else matches) if each]
    keys, values = texts[::2], texts[1::2]
    if len(texts) == 2 or (len(keys) == len(values) and all(key.endswith(":") for key in keys)):
        return [(key.rstrip(": "), value) for key, value in zip(keys, values, strict=True)]
    return []


def _lines_in_quotes(text: str, separator: str) -> set[int]:
    """An answer may hold a table of its own."""
    records = _first_records(text, separator, strict=True) if '"' in text else []
    return {line for first, last, _ in records for line in range(first + 1, last + 1)}


def _first_records(text: str, separator: str, *, strict: bool = False) -> list[tuple[int, int, list[str]]]:
    """Each with its first and last line."""
    reader, records = csv_reader(text, separator, strict=strict), [(0, 0, [""])]
    with suppress(csv.Error):
        for cells in islice(reader, _HEADER_WITHIN):
            records.append((records[-1][1] + 1, reader.line_num, cells))
    return records[1:]


def _missing(names: list[str], options: ReadOptions) -> int:
    try:
        return len(missing_roles(find_layout(dict.fromkeys(names), options), options))
    except ValueError:
        return 0
