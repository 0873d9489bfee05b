"""Delimited text as spreadsheets export it: any separator, titles above the header, decimal commas."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from bench_history.read.base import ReadOptions
from bench_history.read.files import MAX_FILE_BYTES, InputFile
from bench_history.read.tables.cells import decimal_mark_shown_by, is_ambiguous, parse_optional_number
from bench_history.read.tables.columns import find_layout, missing_roles, normal
from bench_history.read.tables.usual_names import is_known
from bench_history.read.values import as_number

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# The search for the header looks at no more than this, however long the cells or the lines.
_TEXT_SEARCHED, _CELLS_SEARCHED, _LONGEST_NAME = 1_000_000, 60_000, 100
_NUMERIC_ROLES = ("score", "cost", "duration", "tokens")


class Sheet:
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self._file = file
        csv.field_size_limit(MAX_FILE_BYTES - 1)
        self._header_line, self._separator, header = _find_header(file, options)
        self._header = [cell.strip() for cell in header]
        self._columns = _distinct(self._header)
        self._find_columns(options)

    def use(self, options: ReadOptions) -> dict[str, str]:
        """Settle which columns are meant. Returns the decimal mark of each that holds numbers."""
        self._find_columns(options)
        self._require_one_unit()
        found = self._layout.found
        numeric = [found[role] for role in _NUMERIC_ROLES if role in found]
        return self.decimal_marks([*numeric, *(path[0] for _, path in self._layout.metrics)])

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        width = len(self._header)
        needed = self._needed_width()
        for line, cells in self._records():
            is_header = (
                cells[0].strip() == self._header[0] and [cell.strip() for cell in cells] == self._header
            )
            if line <= self._header_line or is_header:
                continue
            if len(cells) < needed and cells[0].startswith("#"):
                continue
            if any(map(str.strip, cells[width:])) or len(cells) < needed:
                hint = "Is the file cut off, or is this a note below the table?"
                if len(cells) > width:
                    hint = (
                        f"Put quotes around a value that holds {self._separator!r}, such as a decimal comma"
                    )
                raise self._file.error(f"has {len(cells)} cells, the header {width}. {hint}", f"line {line}")
            yield line, {name: cell or None for name, cell in zip(self._columns, cells, strict=False)}

    def decimal_marks(self, columns: Iterable[str]) -> dict[str, str]:
        """Each column's decimal mark: the one its own cells show, else the other columns'."""
        shown: dict[str, set[str]] = {column: set() for column in columns}
        in_doubt: dict[tuple[str, str], tuple[int, str]] = {}  # by column and separator, the first cell
        if self._separator != "," or '"' in self._file.text:
            for line, row in self.rows():
                for column, marks in shown.items():
                    # Once a column has shown a point, only a cell with a comma or two points can add to that.
                    if (cell := row.get(column)) and ("." not in marks or "," in cell or cell.count(".") > 1):
                        if mark := decimal_mark_shown_by(cell):
                            marks.add(mark)
                        elif is_ambiguous(cell):
                            in_doubt.setdefault((column, "," if "," in cell else "."), (line, cell))
        for (column, separator), (line, cell) in in_doubt.items():
            if len(shown[column]) == 1 and separator not in shown[column]:
                self._require_large_numbers(column, min(shown[column]), line, cell)
        anywhere = set().union(*shown.values())
        return {
            column: min(marks or anywhere) for column, marks in shown.items() if len(marks or anywhere) == 1
        }

    def _require_large_numbers(self, column: str, mark: str, line: int, cell: str) -> None:
        """Among 0.5 and 0.75, 1,250 is more likely a slip than a thousand and more."""
        others = (row.get(column) or "" for _, row in self.rows())
        if all(abs(parse_optional_number(each, mark) or 0) < 10 for each in others if not is_ambiguous(each)):
            raise self._file.error(
                f"{column} {cell!r} would be {parse_optional_number(cell, mark):g}, and the other cells are "
                f"under 10. Write it with {mark!r} as its decimal mark, or without a separator",
                f"line {line}",
            )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        reader, start = _reader(self._file.text, self._separator, strict=True), 1
        try:
            for cells in reader:
                if _is_filled(cells):
                    yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise self._file.error(
                f"a quote is not closed or not doubled ({error})", f"line {start}"
            ) from error

    def _find_columns(self, options: ReadOptions) -> None:
        try:
            self._layout = find_layout(self._columns, options)
        except ValueError as error:
            raise self._file.error(str(error), f"line {self._header_line}") from error
        uses = Counter(map(normal, self._header))
        for column in self._layout.found.values():
            if uses[normal(column)] > 1:
                raise self._file.error(
                    f"two columns are named {column!r}; rename one", f"line {self._header_line}"
                )

    def _require_one_unit(self) -> None:
        column = self._layout.found.get("score", "")
        cells = (
            [(line, (row.get(column) or "").strip()) for line, row in self.rows()]
            if "%" in self._file.text
            else []
        )
        if any(cell.endswith("%") for _, cell in cells):
            for line, cell in cells:
                if (as_number(cell.replace(",", ".")) or 0) > 1:
                    raise self._file.error(
                        f"{column} {cell!r} has no % sign, and other cells have", f"line {line}"
                    )

    def _needed_width(self) -> int:
        """Some programs leave out empty cells at the end of a line, but a score is never one to guess."""
        score = self._layout.found.get("score")
        return self._columns.index(score) + 1 if score in self._columns else 1


def _find_header(file: InputFile, options: ReadOptions) -> tuple[int, str, list[str]]:
    """The line that names the most of the needed columns, with its separator and its cells."""
    start = file.text[:_TEXT_SEARCHED]
    separators = "," if file.is_workbook else [each for each in _SEPARATORS if each in start] or ","
    quoted = [_lines_in_quotes(start, each) for each in separators]
    candidates = []
    for separator in separators:
        records = _first_records(start, separator, strict=False)
        widths, budget = Counter(len(cells) for _, _, cells in records), _CELLS_SEARCHED
        for line, _, cells in records:
            if budget > 0 and _is_filled(cells) and not any(line in each for each in quoted):
                budget -= len(cells)
                names = [cell.strip() for cell in cells if len(cell) <= _LONGEST_NAME]
                missing = _missing(names, options)
                known = sum(map(is_known, names[:_HEADER_WITHIN])) if missing else 0
                alike = widths[len(cells)] * (len(cells) > 1) if missing else len(cells)
                candidates.append(((-missing, len(cells) > 1, known, alike, -line), separator, cells))
    if not candidates:
        raise file.error("holds no rows, so there is nothing to store")
    rank, separator, cells = max(candidates, key=lambda each: each[0])
    return -rank[-1], separator, cells


def _lines_in_quotes(text: str, separator: str) -> set[int]:
    """An answer may hold a table of its own."""
    records = _first_records(text, separator, strict=True) if '"' in text else []
    return {line for first, last, _ in records for line in range(first + 1, last + 1)}


def _first_records(text: str, separator: str, *, strict: bool) -> list[tuple[int, int, list[str]]]:
    """Each with its first and last line."""
    reader, records = _reader(text, separator, strict=strict), [(0, 0, [""])]
    with suppress(csv.Error):
        for cells in islice(reader, _HEADER_WITHIN):
            records.append((records[-1][1] + 1, reader.line_num, cells))
    return records[1:]


def _reader(text: str, separator: str, *, strict: bool) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


def _is_filled(cells: list[str]) -> bool:
    return any(cell.strip(" \t\x1a") for cell in cells)


def _missing(names: list[str], options: ReadOptions) -> int:
    try:
        return len(missing_roles(find_layout(dict.fromkeys(names), options), options))
    except ValueError:
        return 0


def _distinct(header: list[str]) -> list[str]:
    columns: dict[str, None] = {}
    for index, name in enumerate(header, 1):
        columns[name if name and name not in columns else f"{name or 'column'} ({index})"] = None
    return list(columns)
