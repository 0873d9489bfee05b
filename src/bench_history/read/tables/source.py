"""A file's rows, wherever in it they are."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

from bench_history.model.errors import InputError, NotResultsError, listed
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables import nested
from bench_history.read.tables.columns import find_layout
from bench_history.read.tables.spreadsheet import Sheet
from bench_history.read.tables.usual_names import Sample, command
from bench_history.read.values import flatten, without

_ROW_KEYS = ("results", "rows", "data", "records")
_ROWS_SAMPLED = 200
_CELLS_SAMPLED = 100_000


class TableSource(NamedTuple):
    rows: Callable[[], Iterator[tuple[int, Any]]]  # each with its number
    word: str  # what that number counts
    header: dict[str, Any]  # what the file holds beside the rows
    sheet: Sheet | None = None
    is_guess: bool = False  # the rows are not in a usual place
    is_whole_file: bool = False  # no rows were found, so the file's one object stands as one

    def sample(self) -> Sample:
        rows, cells = [], 0
        try:
            for _, row in islice(self.rows(), _ROWS_SAMPLED):
                if isinstance(row, dict) and row:
                    rows.append(row)
                    if (cells := cells + len(row)) > _CELLS_SAMPLED:
                        break
        except InputError:
            if not rows:
                raise
        return Sample(rows)


def open_table(file: InputFile, options: ReadOptions) -> TableSource:
    if not file.is_json:
        sheet = Sheet(file, options)
        return TableSource(sheet.rows, sheet.word, sheet.header, sheet)
    document = file.document
    if not document or _is_one_row(file):
        if options.rows:
            raise file.error("--rows is for a workbook or a JSON object, and this is a list of rows already")
        return TableSource(file.rows, file.row_word, {})
    for path in filter(None, (options.rows, options.default_rows)):
        if rows := nested.at(document, path):
            return _within(document, path, rows)
        if path == options.rows:
            places = listed(path for path, _ in nested.candidates(document)) or "nothing in this file"
            raise file.error(f"--rows {path}: there are no rows there. It takes {places}")
    for key in _ROW_KEYS:
        if isinstance(document.get(key), list) and (rows := nested.as_rows(document[key])):
            return _within(document, key, rows)._replace(is_guess=False)
    found = dict(islice(nested.candidates(document), 100))
    scored = {
        path: rows
        for path, rows in found.items()
        if nested.has_score(name.rpartition(".")[2] for name in flatten(rows[0]))
    }
    if len(likely := scored or found) > 1:
        if options.wide:
            rows = [
                {"model": path.removeprefix(_shared_start(likely))} | row
                for path, own in likely.items()
                for row in own
                if isinstance(row, dict)
            ]
            return _within(document, nested.WHOLE, rows)
        example = command(file, options, "--rows", next(iter(likely)))
        message = (
            "has rows in several places: "
            f"{listed(f'{path} ({len(rows):,})' for path, rows in likely.items())}. "
            f"Choose one, as in `{example}`; rows under [read] in bench.toml keeps that. "
            f"If each place is a model, `{command(file, options, '--wide')}` reads them all"
        )
        raise file.error(message, kind=NotResultsError)
    if len(document) > 1 and all(isinstance(each, bool) for each in document.values()):
        return _within(
            document, nested.WHOLE, [{"scenario_id": key, "passed": each} for key, each in document.items()]
        )
    # A trainer's figures may come with its log, which is no table of results.
    if likely and (scored or not nested.has_score(document)):
        return _within(document, *likely.popitem())
    return TableSource(lambda: iter([(1, document)]), "row", {}, is_guess=True, is_whole_file=True)


def _shared_start(paths: Iterable[str]) -> str:
    """Up to a dot, but never into a name such as gpt-4.1 and gpt-4.5."""
    levels = zip(*(path.split(".")[:-1] for path in paths), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1 and not names[0][-1:].isdigit(), levels)
    return "".join(f"{names[0]}." for names in shared)


def _within(document: dict[str, Any], path: str, rows: list[Any]) -> TableSource:
    header = (
        {}
        if path == nested.WHOLE
        else without(document, [key for key in document if path == key or path.startswith(f"{key}.")])
    )
    return TableSource(lambda: enumerate(rows, 1), "row", header, is_guess=True)


def _is_one_row(file: InputFile) -> bool:
    """JSON Lines with a single line looks like any other JSON object."""
    document = file.document
    if any(isinstance(document.get(key), list) and nested.as_rows(document[key]) for key in _ROW_KEYS):
        return False
    if file.path.suffix.lower() in (".jsonl", ".ndjson"):
        return True
    try:
        found = find_layout(document, ReadOptions()).found
    except ValueError:
        return False
    key = found.get("scenario") or found.get("title")
    return bool("score" in found and key and not isinstance(document[key], dict | list))
