"""The cells of an xlsx workbook. ValueError says what is wrong with one."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

from bench_history.model.errors import listed
from bench_history.read.containers import BYTES_PER_CELL, plain_value, require_fit

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CELL_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[\s/>]|\st=["']e["']""")
_VERDICTS = ("pass", "fail", "true", "false", "yes", "no")
_NO_VALUE = "is a formula without a stored value. Open the workbook in a spreadsheet program and save it"


class BadCell(NamedTuple):
    """An error value, or a formula that was never calculated."""

    address: str
    problem: str


# Text, numbers and BadCells, from A1 on. An empty cell is "".
Grid = list[list[Any]]


def is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _WORKBOOK in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        with _as_damage():
            copy = _within_limits(path)
            self._book = CalamineWorkbook.from_filelike(copy)
            self._archive = zipfile.ZipFile(copy)
        sheets = self._book.sheets_metadata
        self._visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        self._grids: dict[str, Grid] = {}

    @cached_property
    def tables(self) -> list[str]:
        """The visible sheets with numbers or verdicts; failing that, those with anything."""
        filled = [name for name in self._visible if any(self.grid(name))]
        return [name for name in filled if any(any(map(_is_score, row)) for row in self.grid(name))] or filled

    def chosen(self, sheet: str | None, usual_sheet: str | None) -> list[str]:
        """`sheet` must be there, while `usual_sheet` is taken if it is."""
        if sheet and sheet not in self._book.sheet_names:
            raise ValueError(f"has no sheet {sheet!r}. --rows takes {listed(map(repr, self._visible))}")
        name = sheet or (usual_sheet if usual_sheet in self._visible else None)
        return [name] if name else self.tables

    def grid(self, name: str) -> Grid:
        if name not in self._grids:
            with _as_damage():
                rows = self._book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                grid = [list(map(_plain_cell, row)) for row in rows]
                for row, column, cell in self._bad_cells(name):
                    grid += [[] for _ in range(row - len(grid))]
                    grid[row - 1] += [""] * (column - len(grid[row - 1]))
                    grid[row - 1][column - 1] = cell
            width = max(map(len, grid), default=0)
            for cells in grid:
                cells += [""] * (width - len(cells))
            self._grids[name] = grid
        return self._grids[name]

    def _bad_cells(self, name: str) -> Iterator[tuple[int, int, BadCell]]:
        """With row and column. The library gives these as empty, so they are looked up in the sheet's XML."""
        from defusedxml.ElementTree import fromstring

        book = fromstring(self._archive.read(_WORKBOOK))
        data = self._archive.read(self._member_of(name, book, fromstring(self._archive.read(_RELATIONS))))
        if not _FORMULA_OR_ERROR.search(data):
            return
        cells = list(_formulas_and_errors(data))
        # XlsxWriter stores 0 for every formula, and asks whoever opens the file to calculate them.
        are_placeholders = all(value == "0" for *_, kind, value in cells if kind != "e") and any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )
        for row, column, kind, value in cells:
            address = f"{_letters(column)}{row}"
            if kind == "e" and value != "#N/A":  # which says "no value", as it does in CSV
                yield row, column, BadCell(address, f"is the error {value}. Mend its formula, or empty it")
            elif kind != "e" and (are_placeholders or value is None or (not value and kind != "str")):
                yield row, column, BadCell(address, _NO_VALUE)

    def _member_of(self, name: str, book: Element, relations: Element) -> str:
        sheets = {each.get("name"): each for each in book.iterfind("{*}sheets/{*}sheet")}
        ids = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
        target = {each.get("Id"): each.get("Target", "") for each in relations}[ids["id"]]
        members = {each.lower(): each for each in self._archive.namelist()}
        return members[f"xl/{target.lower().removeprefix('/').removeprefix('xl/')}"]


def _formulas_and_errors(sheet: bytes) -> Iterator[tuple[int, int, str | None, str | None]]:
    """Row, column, type and stored value."""
    from defusedxml.ElementTree import iterparse

    row = 0
    for _, element in iterparse(io.BytesIO(sheet)):
        if element.tag.rpartition("}")[2] == "row":
            # A row or a cell without an address follows the one before it.
            row, column = int(element.get("r", row + 1)), 0
            for cell in element.iterfind("{*}c"):
                column = _column_number(cell.get("r", "").rstrip("0123456789")) or column + 1
                if cell.get("t") == "e" or cell.find("{*}f") is not None:
                    require_fit(BYTES_PER_CELL * row * column)
                    yield row, column, cell.get("t"), cell.findtext("{*}v")
            element.clear()


@contextmanager
def _as_damage() -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except (
        CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, LookupError
    ) as error:  # fmt: skip
        raise ValueError(f"the workbook is cut off or damaged ({error})") from error


def _within_limits(path: Path) -> io.BytesIO:
    """A copy made by zipfile, which unpacks no more than a member's stated size, as the library might."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as unpacked:
        members = {each.filename: each for each in archive.infolist()}.values()
        require_fit(sum(each.file_size for each in members))
        for member in members:
            with archive.open(member) as stream:
                data = stream.read(member.file_size + 1)
            if b"<sheetData" in data or b":sheetData" in data:
                # The library allocates the whole rectangle, so one stray cell could take all memory.
                addresses = _CELL_ADDRESS.findall(data) or [(b"A", b"1")]
                letters = max({each[0].upper() for each in addresses}, key=lambda each: (len(each), each))[:9]
                columns = _column_number(letters.decode())
                require_fit(BYTES_PER_CELL * columns * max(int(each[1][:12]) for each in addresses))
            unpacked.writestr(member.filename, data)
    copy.seek(0)
    return copy


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column > 0 else ""


def _is_score(cell: Any) -> bool:
    return isinstance(cell, int | float | BadCell) or cell.strip().lower() in _VERDICTS


def _plain_cell(cell: Any) -> Any:
    """TRUE stays a word, so that as a label it is the same as in CSV."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return str(cell) if isinstance(cell, bool) else cell if isinstance(cell, str | int) else plain_value(cell)
