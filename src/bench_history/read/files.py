"""A file's bytes as text, JSON, rows or cells, within the limits."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from bench_history.model.errors import InputError, NotResultsError, listed
from bench_history.read import containers, markdown, spooling, workbook
from bench_history.read.containers import MAX_NESTING, TOO_DEEP

MAX_FILE_BYTES = 2 * 1024**3
WHAT_IS_READ = "Save the results as CSV, JSON, JSON Lines, xlsx or Parquet"
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"

_decode = json.JSONDecoder().raw_decode
# msgspec splits only strict JSON, so while it does, numbers that no file holds stand in for these words.
_STAND_INS = {word: f"1e{uuid4().int}" for word in ("NaN", "Infinity")}
_skip_space = re.compile(r"\s*").match
_starts_like_json = re.compile(
    r'\s*(\{\s*(["\'}]|$)|\[\s*([\[\]{"]|$|(-?\d[\d.]*|null|true|false)\s*[,\]]))'
).match

Progress = Callable[[float], None]


class InputFile:
    """A file that is decoded once, however many formats look at it."""

    def __init__(
        self,
        path: Path,
        encoding: str | None = None,
        progress: Progress | None = None,
        sheets: tuple[str | None, str | None] = (None, None),
    ) -> None:
        """`sheets` are the one to read of a workbook, and the one to read if it is there."""
        self.path = path
        self._encoding = encoding
        self._progress = progress
        self._sheets = sheets
        self._shown_sheet: str | None = None

    def error(
        self, problem: str, where: str | None = None, kind: type[InputError] = InputError
    ) -> InputError:
        return kind(": ".join(filter(None, (spooling.shown(self.path), self._shown_sheet, where, problem))))

    def beside(self, name: str) -> dict[str, Any]:
        """The JSON object in a neighbouring file, or nothing where there is no such file."""
        path = self.path.parent / name
        return InputFile(path).require_document() if path.is_file() else {}

    @cached_property
    def _start(self) -> bytes:
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as stream:
            return stream.read(64)

    @property
    def is_zip(self) -> bool:
        return self._start.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    @cached_property
    def is_workbook(self) -> bool:
        return self.is_zip and workbook.is_workbook(self.path)

    @property
    def is_packed(self) -> bool:
        return self._start.startswith((_GZIP, _PARQUET)) or self.is_workbook

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        check_size(self.path)
        try:
            yield
        except ValueError as error:
            raise self.error(str(error)) from error

    @cached_property
    def _workbook(self) -> workbook.Workbook:
        return workbook.Workbook(self.path)

    @property
    def sheet_names(self) -> list[str]:
        """A workbook's sheets that may hold results, or the one that was chosen. Other files have none."""
        if not self.is_workbook:
            return []
        with self._unpacking():
            return self._workbook.chosen(*self._sheets)

    def sheet(self, name: str) -> "InputFile":
        """The workbook as if it had only that sheet, which its errors then name."""
        with self._unpacking():
            book = self._workbook
        file = copy(self)
        file._workbook, file._sheets, file._shown_sheet = book, (name, None), f"sheet {name!r}"
        return file

    @property
    def grid(self) -> workbook.Grid:
        """The cells of a workbook's one sheet."""
        if len(names := self.sheet_names) > 1:
            raise self.error(f"has several sheets: {listed(map(repr, names))}. Choose one with --rows SHEET")
        with self._unpacking():
            return self._workbook.grid(names[0]) if names else []

    @cached_property
    def _given_rows(self) -> list[Any] | None:
        """Those of a Parquet file or a DataFrame, which count as a JSON list."""
        if not self._start.startswith(_PARQUET):
            return spooling.rows_of(self.path)
        with self._unpacking():
            return containers.parquet_rows(self.path)

    @cached_property
    def text(self) -> str:
        """Empty for a folder, an archive, a workbook, Parquet and a DataFrame."""
        if self.path.is_dir() or self.is_zip or self._given_rows is not None:
            return ""
        if kind := containers.unread_kind(self.path, self._start):
            raise self.error(f"is {kind}, which bench does not read. {WHAT_IS_READ}", kind=NotResultsError)
        with self._unpacking():
            text = self.decode(containers.gunzip(self.path) if self.is_packed else self.path.read_bytes())
            return text if _starts_like_json(text) else markdown.unfenced(text, _starts_like_json)

    @property
    def is_empty(self) -> bool:
        if self._given_rows is not None:
            return not self._given_rows
        is_text = self.path.is_file() and not self.is_zip
        return is_text and "".join(self.text[:1000].split()) in ("", "[]", '{"results":[]}')

    def may_have_column(self, pattern: str) -> bool:
        """A quick look at the start, before a reader opens the table to be sure."""
        if self.is_workbook:
            rows = (row for name in self.sheet_names for row in self.sheet(name).grid[:100])
            return any(re.search(pattern, str(cell)) for row in rows for cell in row)
        start = self.text[:100_000] or "\n".join(self.first_row)
        return bool(re.search(pattern, start))

    def has_key(self, name: str) -> bool:
        """In any row of JSON."""
        return f'"{name}"' in self.text or any(
            isinstance(row, dict) and name in row for row in self._given_rows or ()
        )

    def decode(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding or json.detect_encoding(data), "surrogatepass")
        except UnicodeError as error:
            if b"\0" in data[:1000] and json.detect_encoding(data).startswith("utf-8") and not self._encoding:
                raise self.error(f"is not text. {WHAT_IS_READ}", kind=NotResultsError) from error
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise self.error(
                f"not {self._encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252",
                f"line {line}",
            ) from error

    @cached_property
    def is_json(self) -> bool:
        return self._given_rows is not None or bool(_starts_like_json(self.text))

    @cached_property
    def is_list(self) -> bool:
        return self._given_rows is not None or (self.is_json and self.text[self._after_space(0)] == "[")

    @cached_property
    def _head(self) -> tuple[Any, int]:
        return self.parse(self.text, self._after_space(0))

    @cached_property
    def document(self) -> dict[str, Any]:
        """The file's one JSON object; empty for a list, for JSON Lines and for anything else."""
        if not self.is_json or self.is_list:
            return {}
        value, end = self._head
        return value if self._after_space(end) == len(self.text) else {}

    def require_document(self) -> dict[str, Any]:
        if not self.document and "".join(self.text.split()) != "{}":
            raise self.error("expected one JSON object")
        return self.document

    @cached_property
    def first_row(self) -> dict[str, Any]:
        """The first object of a list or of JSON Lines."""
        if not self.is_json:
            return {}
        rows = (row for _, row in self.rows() if row not in ({}, None))
        first = next(rows, None) if self.is_list else self._head[0]
        return first if isinstance(first, dict) else {}

    @property
    def row_word(self) -> str:
        return "row" if self.is_list else "line"

    def rows(self) -> Iterator[tuple[int, Any]]:
        """Number and value of each list item or JSON line; one at a time, so large runs stay small."""
        if self._given_rows is not None:
            return enumerate(self._given_rows, 1)
        return self._list_items() if self.is_list else self.lines()

    def lines(self) -> Iterator[tuple[int, Any]]:
        text, position, line, counted_to = self.text, self._after_space(0), 1, 0
        while position < len(text):
            line += text.count("\n", counted_to, position)
            counted_to = position
            value, position = self.parse(text, position, "line", line)
            yield line, value
            position = self._after_space(position)
            self._report(line, position)

    @cached_property
    def _split_list(self) -> tuple[list[msgspec.Raw], dict[bytes, bytes]]:
        """The list's unparsed items, and the word that each stand-in among them is for."""
        text, words = self.text, {}
        for word, number in _STAND_INS.items():
            if word in text:
                text, words[number.encode()] = text.replace(word, number), word.encode()
        try:
            return msgspec.json.decode(text, type=list[msgspec.Raw]), words
        except (ValueError, RecursionError, msgspec.DecodeError):
            pass
        # Only the standard parser says on which line a fault is. If it finds none, it was a lone surrogate.
        items, end = self._head
        if (end := self._after_space(end)) < len(self.text):
            raise self._invalid(json.JSONDecodeError("Extra data", self.text, end), f"after row {len(items)}")
        return [msgspec.Raw(json.dumps(each)) for each in items], {}

    def _list_items(self) -> Iterator[tuple[int, Any]]:
        (items, words), decode = self._split_list, msgspec.json.Decoder().decode
        for number, raw in enumerate(items, 1):
            item = bytes(raw)
            for stand_in, word in words.items():
                item = item.replace(stand_in, word)
            try:
                value = decode(item)
                if len(item) > 2 * MAX_NESTING and item.count(b"{") + item.count(b"[") > MAX_NESTING:
                    _check_nesting(value)
            except (ValueError, RecursionError, msgspec.DecodeError):
                value = self.parse(item.decode(), 0, "row", number)[0]
            yield number, value
            if self._progress and not number & 0xFFF:
                self._progress(number / len(items))

    def parse(self, text: str, start: int = 0, word: str = "", number: object = "") -> tuple[Any, int]:
        """One JSON value and where it ends. Bare NaN and Infinity are taken, as harnesses write them."""
        try:
            value, end = _decode(text, start)
            # Counting brackets is far cheaper than walking the value, and nearly always settles it.
            if (
                end - start > 2 * MAX_NESTING
                and text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING
            ):
                _check_nesting(value)
        except json.JSONDecodeError as error:
            raise self._invalid(error, f"{word} {number}".strip()) from error
        except RecursionError as error:
            problem = f"the JSON is {TOO_DEEP}"
            raise self.error(problem, f"{word} {number}".strip()) from error
        except ValueError as error:
            raise self.error("a number has thousands of digits", f"{word} {number}".strip()) from error
        return value, end

    def _invalid(self, error: json.JSONDecodeError, where: str) -> InputError:
        place = f"line {error.lineno}, column {error.colno}"
        if error.msg.startswith("Unterminated") or re.fullmatch(
            r"[\w.+\\-]*\s*", error.doc[error.pos :][:99]
        ):
            return self.error(f"the JSON is cut off at {place}. Was the run still being written?", where)
        return self.error(f"not valid JSON at {place}: {error.msg.removesuffix(' at')}", where)

    def _after_space(self, position: int) -> int:
        space = _skip_space(self.text, position)
        assert space
        return space.end()

    def _report(self, number: int, position: int) -> None:
        if self._progress and not number & 0xFFF:
            self._progress(position / len(self.text))


def stem_of(path: Path) -> str:
    """`scores` for scores.csv, and for scores.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def check_size(path: Path) -> None:
    """A pipe or a device has none, and reading it might never end."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a regular file")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: {size / 1024**3:.1f} GiB is over the limit of {MAX_FILE_BYTES // 1024**3} GiB for a "
            "file. Split it, and ingest the parts together under one --name"
        )


def _check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (child for item in level for child in (item.values() if type(item) is dict else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return
    raise RecursionError
