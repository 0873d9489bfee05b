"""Any numeric column of a table as a measure, taken from the source rows when it is asked for."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from bench_history.model.errors import InputError
from bench_history.read.tables import cells, unit_column
from bench_history.read.tables.columns import ROLES, follow, locate, normal

_NATIVE = {normal(column) for columns in ROLES.values() for column in columns}


def numeric_columns(source_rows: Iterable[str]) -> list[str]:
    """Those that have no other role."""
    rows = map(json.loads, source_rows)
    found = (key for row in rows for key, value in row.items() if cells.number_in(value) is not None)
    return [key for key in dict.fromkeys(found) if normal(key) not in _NATIVE]


def has_numbers(source_rows: Iterable[str], column: str) -> bool:
    return any(cells.number_in(_cell(json.loads(row), column)) is not None for row in source_rows)


def read_column(source_rows: Sequence[str], column: str) -> tuple[list[float | None], str | None]:
    """Each row's value, and their unit."""
    values, units = [], []
    for row in map(json.loads, source_rows):
        values.append(_cell(row, column))
        unit = _cell(row, "unit") or _cell(row, "units")
        units.append(unit if isinstance(unit, str) and unit_column.describes(column, row) else None)
    marks = {cells.decimal_mark_shown_by(value) for value in values if isinstance(value, str)} - {None}
    mark = marks.pop() if len(marks) == 1 else None
    unit, factors, _ = unit_column.one_unit(units)
    try:
        numbers = [cells.parse_optional_number(value, mark) for value in values]
    except cells.AmbiguousNumberError as error:
        raise InputError(f"--metric {column}: {error}") from error
    return [
        value and value * factors.get(own or "", 1) for value, own in zip(numbers, units, strict=True)
    ], unit


def _cell(row: dict[str, Any], column: str) -> Any:
    try:
        path = locate(row, column)
    except ValueError as error:
        raise InputError(f"--metric {column}: {error}") from error
    return follow(row, path) if path else None
