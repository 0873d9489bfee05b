"""Workbooks, Parquet and gzip, as the text that they hold. ValueError says what is wrong with one."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from bench_history.model.errors import listed

MAX_UNPACKED_BYTES = 512 * 1024**2
# What a cell takes in memory, even an empty one.
_BYTES_PER_CELL = 32
_WORKBOOK = "xl/workbook.xml"
_CELL_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_SIGNATURES = {
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image",
    rb"%PDF-": "a PDF",
    rb"SQLite format 3": "a SQLite database",
    rb"\xd0\xcf\x11\xe0": "an Office file of the old kind, or one with a password",
    rb"\x93NUMPY|\x89HDF|ARROW1": "a file of arrays",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed by another program than gzip",
    rb"(?i:\s*<(!doctype html|html))": "a web page",
}
_SUFFIXES = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML", ".pkl": "a Python pickle", ".svg": "an image"}


def unread_kind(path: Path, start: bytes) -> str | None:
    """What to call a file that is of no use as it is."""
    known = (kind for signature, kind in _SIGNATURES.items() if re.match(signature, start, re.S))
    return next(known, None if start.lstrip()[:1] in (b"{", b"[") else _SUFFIXES.get(path.suffix.lower()))


def gunzip(path: Path) -> bytes:
    try:
        with gzip.open(path) as stream:
            # Seeking unpacks without keeping anything, so a file that expands hugely costs no memory.
            _require_fit(stream.seek(MAX_UNPACKED_BYTES + 1))
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"the gzip file is cut off or damaged ({error})") from error


def parquet_as_json(path: Path) -> str:
    from arro3.io import read_parquet

    try:
        size = 0
        for batch in read_parquet(path, batch_size=64):
            _require_fit(size := size + batch.nbytes + _BYTES_PER_CELL * batch.num_rows * batch.num_columns)
        rows = [
            dict(zip(batch.schema.names, cells, strict=True))
            for batch in read_parquet(path)
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]
    except (KeyboardInterrupt, MemoryError, _TooLargeError):
        raise
    except BaseException as error:  # a panic in the library's Rust code is no Exception
        raise ValueError(f"the Parquet file is cut off or damaged ({error})") from error
    return json.dumps(rows, default=plain_value)


def is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _WORKBOOK in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def workbook_as_csv(path: Path, sheet: str | None, usual_sheet: str | None) -> str:
    """`sheet` must be there, while `usual_sheet` is taken if it is."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(_within_limits(path))
        names = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        if sheet and sheet not in workbook.sheet_names:
            raise ValueError(f"has no sheet {sheet!r}. --rows takes {listed(map(repr, names))}")
        chosen = sheet or (usual_sheet if usual_sheet in names else None)
        sheets = {
            name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in ([chosen] if chosen else names)
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"the workbook is cut off or damaged ({error})") from error
    filled = [name for name, rows in sheets.items() if any(rows)]
    with_numbers = [name for name in filled if any(_is_score(c) for row in sheets[name] for c in row)]
    if len(candidates := with_numbers or filled) > 1:
        raise ValueError(f"has several sheets: {listed(map(repr, candidates))}. Choose one with --rows SHEET")
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell_text, row) for name in candidates for row in sheets[name])
    return text.getvalue()


def plain_value(value: Any) -> Any:
    """What JSON can hold of a date, a NumPy value or the like."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date | time):
        return value.isoformat() if value == value else None  # pandas' NaT is not equal to itself
    if hasattr(value, "tolist"):
        return value.tolist()
    return None if str(value) == "<NA>" else str(value)


def unless_missing(value: Any) -> Any:
    """As `plain_value`, with None for NaN, and for NumPy's and pandas' other ways to say "no value"."""
    if not isinstance(value, str | int | float | list | tuple | dict | None):
        value = plain_value(value)
    return None if isinstance(value, float) and value != value else value


class _TooLargeError(ValueError):
    pass


def _require_fit(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise _TooLargeError(
            f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 1024**2} MiB. "
            "Save it as plain CSV or JSON"
        )


def _within_limits(path: Path) -> io.BytesIO:
    """A copy made by zipfile, which unpacks no more than a member's stated size, as the library might."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as unpacked:
        members = {each.filename: each for each in archive.infolist()}.values()
        _require_fit(sum(each.file_size for each in members))
        for member in members:
            with archive.open(member) as stream:
                data = stream.read(member.file_size + 1)
            if b"<sheetData" in data or b":sheetData" in data:
                # The library allocates the whole rectangle, so one stray cell could take all memory.
                addresses = _CELL_ADDRESS.findall(data) or [(b"A", b"1")]
                letters = max({each[0].upper() for each in addresses}, key=lambda each: (len(each), each))[:9]
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
                _require_fit(_BYTES_PER_CELL * columns * max(int(each[1][:12]) for each in addresses))
            unpacked.writestr(member.filename, data)
    copy.seek(0)
    return copy


def _is_score(cell: Any) -> bool:
    return isinstance(cell, int | float) or str(cell).strip().lower() in (
        "pass",
        "fail",
        "true",
        "false",
        "yes",
        "no",
    )


def _cell_text(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return cell if isinstance(cell, str | int) else plain_value(cell)
