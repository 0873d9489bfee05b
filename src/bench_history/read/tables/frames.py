"""A tool's DataFrame, however it was saved."""

import ast
import json
from typing import Any, NamedTuple

from bench_history.model.errors import InputError
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables import cells
from bench_history.read.tables.source import open_table
from bench_history.read.tables.usual_names import Sample, is_row_numbers

_LONGEST_LITERAL = 1_000_000


class Frame(NamedTuple):
    file: InputFile
    rows: list[tuple[str, dict[str, Any]]]  # each with its place, for messages
    sample: Sample

    def numbers(self, column: str) -> list[float | None]:
        values = [row.get(column) for _, row in self.rows]
        marks = {cells.decimal_mark_shown_by(each) for each in values if isinstance(each, str)} - {None}
        mark = marks.pop() if len(marks) == 1 else None
        try:
            return [cells.parse_optional_number(each, mark) for each in values]
        except cells.AmbiguousNumberError as error:
            raise self.file.error(f"{column} {error}") from error


def open_frame(file: InputFile, options: ReadOptions) -> Frame:
    source = open_table(file, options)
    rows = []
    for number, row in source.rows():
        if not isinstance(row, dict | None):
            raise file.error(f"expected an object, not {cells.shown(row)}", f"{source.word} {number}")
        rows += (
            [(f"{source.word} {number}", {plain_name(name): cell for name, cell in row.items()})]
            if row
            else []
        )
    return Frame(file, rows, Sample(row for _, row in rows))


def columns_of(file: InputFile) -> set[str]:
    """Of the first row; empty where the file is no table."""
    try:
        first = next(open_table(file, ReadOptions()).rows(), (0, None))[1]
    except InputError:
        return set()
    return set(map(plain_name, first)) if isinstance(first, dict) else set()


def plain_name(column: str) -> str:
    """As the tool wrote it, before a spreadsheet's user made it `User Input`."""
    return column if is_row_numbers(column) else column.strip().lower().replace(" ", "_")


def unpacked(cell: Any) -> Any:
    """In CSV, pandas writes a list or a dict as Python would print it."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")) or len(cell) > _LONGEST_LITERAL:
        return cell
    for parse in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(parse(cell)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell
