"""Delimited text as spreadsheets export it: any separator, titles above the header, decimal commas."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bench_history.readers.base import ReadOptions
from bench_history.readers.files import MAX_FILE_BYTES, InputFile
from bench_history.readers.tables.cells import decimal_mark_shown_by
from bench_history.readers.tables.columns import find_layout, missing_roles, normal
from bench_history.readers.values import as_number

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_NUMERIC_ROLES = ("score", "cost", "duration", "tokens")


class Sheet:
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self._file = file
        self._options = options
        csv.field_size_limit(MAX_FILE_BYTES - 1)
        candidates = [
            (self._fit(cells), len(cells), -line, separator, cells)
            for separator in _SEPARATORS
            for line, cells in self._records(separator, strict=False, most=_HEADER_WITHIN)
        ]
        if not candidates:
            raise file.error("holds no rows, so there is nothing to store")
        # The header is the line that names the most of the needed columns.
        *_, line, self._separator, header = max(candidates, key=lambda each: each[:3])
        self._header_line = -line
        self._header = [cell.strip() for cell in header]
        self._columns = self._name_columns()
        self._require_one_unit()

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        width = len(self._header)
        needed = self._needed_width()
        for line, cells in self._records(self._separator, strict=True):
            if line <= self._header_line or [cell.strip() for cell in cells] == self._header:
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

    def decimal_marks(self) -> dict[str, str]:
        """Each numeric column's decimal mark: the one its own cells show, else the other columns'."""
        shown: dict[str, set[str | None]] = {column: set() for column in self._numeric_columns()}
        if self._separator != "," or '"' in self._file.text:
            for _, row in self.rows():
                for column, marks in shown.items():
                    marks.add(decimal_mark_shown_by(row.get(column) or ""))
        own = {column: {mark for mark in marks if mark} for column, marks in shown.items()}
        anywhere = set().union(*own.values())
        return {
            column: min(marks or anywhere) for column, marks in own.items() if len(marks or anywhere) == 1
        }

    def _records(
        self, separator: str, *, strict: bool, most: int | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        text = self._file.text[: 1_000_000 if most else None]
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )
        start = 1
        try:
            for cells in islice(reader, most):
                if any(cell.strip(" \t\x1a") for cell in cells):
                    yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            if strict:
                problem = f"a quote is not closed or not doubled ({error})"
                raise self._file.error(problem, f"line {start}") from error

    def _fit(self, cells: list[str]) -> int:
        try:
            return -len(
                missing_roles(find_layout([cell.strip() for cell in cells], self._options), self._options)
            )
        except ValueError:
            return 0

    def _name_columns(self) -> list[str]:
        columns: list[str] = []
        for index, name in enumerate(self._header, 1):
            columns.append(name if name and name not in columns else f"{name or 'column'} ({index})")
        try:
            self._layout = find_layout(columns, self._options)
        except ValueError as error:
            raise self._file.error(str(error), f"line {self._header_line}") from error
        for column in self._layout.found.values():
            if sum(normal(name) == normal(column) for name in self._header) > 1:
                raise self._file.error(
                    f"two columns are named {column!r}; rename one", f"line {self._header_line}"
                )
        return columns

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

    def _numeric_columns(self) -> list[str]:
        found = self._layout.found
        return [found[role] for role in _NUMERIC_ROLES if role in found] + [
            p[0] for _, p in self._layout.metrics
        ]

    def _needed_width(self) -> int:
        """Some programs leave out empty cells at the end of a line, but a score is never one to guess."""
        score = self._layout.found.get("score")
        return self._columns.index(score) + 1 if score in self._columns else 1
