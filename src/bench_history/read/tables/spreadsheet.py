"""A workbook's sheet, or delimited text as spreadsheets export it: any separator, decimal commas."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

from bench_history.model.errors import NotResultsError
from bench_history.model.units import conversion
from bench_history.model.units import is_known as is_time_or_size
from bench_history.read import markdown
from bench_history.read.base import ReadOptions
from bench_history.read.files import MAX_FILE_BYTES, InputFile
from bench_history.read.tables.cells import decimal_mark_shown_by, is_ambiguous, parse_optional_number
from bench_history.read.tables.columns import find_layout, normal
from bench_history.read.tables.header import csv_reader, find_header, is_filled, units_in
from bench_history.read.tables.score_column import may_qualify_score
from bench_history.read.tables.usual_names import is_known, is_usual
from bench_history.read.values import as_number
from bench_history.read.workbook import BadCell

_DECIDING_ROLES = (
    "model",
    "scenario",
    "title",
    "category",
    "score",
    "max_score",
    "status",
    "verdict",
    "success",
    "hard_fail",
)
_TOTALS = ("total", "average", "avg", "mean", "sum")
_NUMERIC_ROLES = ("score", "cost", "duration", "tokens")


class Sheet:
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self._file = file
        csv.field_size_limit(MAX_FILE_BYTES - 1)
        self.word = "row" if file.is_workbook else "line"
        self._text = file.text
        found = find_header(file, self._text, options)
        self._header_line, self._separator, self._header, self.header, self._is_markdown = found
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
        units_line, units = self._units_row()
        measured = self._measured_column(units, units_line)
        for line, row in self._rows_below(units_line):
            yield line, _with_unit(row, measured, units[measured]) if measured else row

    def _units_row(self) -> tuple[int, dict[str, str]]:
        """The line of a row of units under the header, else the header's, and each column's unit."""
        first = list(islice((each for each in self._records() if each[0] > self._header_line), 2))
        units = units_in(first[0][1], first[1][1]) if len(first) == 2 else None
        if units is None:
            return self._header_line, {}
        return first[0][0], {name: units[place] for place, name in enumerate(self._columns) if place in units}

    def _measured_column(self, units: dict[str, str], line: int) -> str | None:
        """The score or the duration, if it needs its unit to be read rightly."""
        score, duration = self._layout.found.get("score", ""), self._layout.found.get("duration", "")
        needing = [score] * is_time_or_size(units.get(score, ""))
        needing += [duration] * (conversion(units.get(duration, "s"), "s") not in (1, None))
        if len(needing) > 1 or (needing and "unit" in self._layout.found):
            raise self._file.error(
                "rows can have only one unit. Give the duration in seconds, and no other column of units",
                f"{self.word} {line}",
            )
        return next(iter(needing), None)

    def _rows_below(self, last_of_head: int) -> Iterator[tuple[int, dict[str, Any]]]:
        width = len(self._header)
        needed = width if self._is_markdown else self._needed_width()
        for line, cells in self._records():
            is_header = (
                str(cells[0]).strip() == self._header[0] and [str(c).strip() for c in cells] == self._header
            )
            if line <= last_of_head or is_header:
                continue
            if self._file.is_workbook:
                yield line, self._row_of_workbook(cells)
                continue
            if len(cells) < needed and cells[0].startswith("#"):
                continue
            if any(map(str.strip, cells[width:])) or len(cells) < needed:
                hint = "Is the file cut off, or is this a note below the table?"
                if len(cells) > width:
                    hint = (
                        f"Put quotes around a value that holds {self._separator!r}, such as a decimal comma"
                    )
                raise self._file.error(
                    f"has {len(cells)} cells, the header {width}. {hint}", f"{self.word} {line}"
                )
            yield line, {name: cell or None for name, cell in zip(self._columns, cells, strict=False)}

    def decimal_marks(self, columns: Iterable[str]) -> dict[str, str]:
        """Each column's decimal mark: the one its own cells show, else the other columns'."""
        shown: dict[str, set[str]] = {column: set() for column in columns}
        in_doubt: dict[tuple[str, str], tuple[int, str]] = {}  # by column and separator, the first cell
        if self._separator != "," or '"' in self._text or self._file.is_workbook:
            for line, row in self._texts():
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

    def _texts(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The rows without a workbook's numbers, which have no spelling."""
        if not self._file.is_workbook:
            return self.rows()
        return ((n, {k: v for k, v in row.items() if isinstance(v, str)}) for n, row in self.rows())

    def _row_of_workbook(self, cells: list[Any]) -> dict[str, Any]:
        row = dict(zip(self._columns, cells, strict=True))
        for name, cell in row.items():
            if isinstance(cell, BadCell) and self._matters(name):
                raise self._file.error(f"{name} {cell.problem}", f"cell {cell.address}")
        return {name: None if cell == "" or isinstance(cell, BadCell) else cell for name, cell in row.items()}

    def _matters(self, column: str) -> bool:
        """Whether the column names a row, decides it, or may yet be taken as its score."""
        found = self._layout.found
        if column in map(found.get, _DECIDING_ROLES) or may_qualify_score(column):
            return True
        if "score" in found:
            return False
        usual = [name for name in self._columns if is_usual(name, "score")]
        return column in usual if usual else not is_known(column) and normal(column) not in _TOTALS

    def _require_large_numbers(self, column: str, mark: str, line: int, cell: str) -> None:
        """Among 0.5 and 0.75, 1,250 is more likely a slip than a thousand and more."""
        others = (row.get(column) or "" for _, row in self.rows())
        if all(
            abs(parse_optional_number(each, mark) or 0) < 10
            for each in others
            if not (isinstance(each, str) and is_ambiguous(each))
        ):
            raise self._file.error(
                f"{column} {cell!r} would be {parse_optional_number(cell, mark):g}, and the other cells are "
                f"under 10. Write it with {mark!r} as its decimal mark, or without a separator",
                f"{self.word} {line}",
            )

    def _records(self) -> Iterator[tuple[int, list[Any]]]:
        if self._file.is_workbook:
            yield from (each for each in enumerate(self._file.grid, 1) if is_filled(each[1]))
            return
        if self._is_markdown:
            yield from self._markdown_records()
            return
        reader, start = csv_reader(self._text, self._separator, strict=True), 1
        try:
            for cells in reader:
                if is_filled(cells):
                    yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise self._file.error(
                f"a quote is not closed or not doubled ({error})", f"{self.word} {start}"
            ) from error

    def _markdown_records(self) -> Iterator[tuple[int, list[str]]]:
        lines = markdown.lines_of(self._text)
        for number, (line, below) in enumerate(pairwise([*lines, ""]), 1):
            if "|" not in line or markdown.is_rule(line):
                continue
            # Tables under different headings may be different runs or models, which their rows do not say.
            if markdown.is_rule(below) and number != self._header_line:
                problem = "has several tables. Keep only one"
                raise self._file.error(problem, f"line {number}", NotResultsError)
            if is_filled(cells := markdown.cells_of(line)):
                yield number, cells

    def _find_columns(self, options: ReadOptions) -> None:
        try:
            self._layout = find_layout(self._columns, options)
        except ValueError as error:
            raise self._file.error(str(error), f"{self.word} {self._header_line}") from error
        uses = Counter(map(normal, self._header))
        for column in self._layout.found.values():
            if uses[normal(column)] > 1:
                raise self._file.error(
                    f"two columns are named {column!r}; rename one", f"{self.word} {self._header_line}"
                )

    def _require_one_unit(self) -> None:
        column = self._layout.found.get("score", "")
        cells = (
            [(line, str(row.get(column) or "").strip()) for line, row in self.rows()]
            if "%" in self._text or self._file.is_workbook
            else []
        )
        if any(cell.endswith("%") for _, cell in cells):
            for line, cell in cells:
                if (as_number(cell.replace(",", ".")) or 0) > 1:
                    raise self._file.error(
                        f"{column} {cell!r} has no % sign, and other cells have", f"{self.word} {line}"
                    )

    def _needed_width(self) -> int:
        """Some programs leave out empty cells at the end of a line, but a score is never one to guess."""
        score = self._layout.found.get("score")
        return self._columns.index(score) + 1 if score in self._columns else 1


def _with_unit(row: dict[str, Any], column: str, unit: str) -> dict[str, Any]:
    """A `unit` column belongs to the one that it follows."""
    cells = list(row.items())
    after = list(row).index(column) + 1 if column in row else len(cells)
    return dict([*cells[:after], ("unit", unit), *cells[after:]])


def _distinct(header: list[str]) -> list[str]:
    columns: dict[str, None] = {}
    for index, name in enumerate(header, 1):
        columns[name if name and name not in columns else f"{name or 'column'} ({index})"] = None
    return list(columns)
