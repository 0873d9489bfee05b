"""A file's rows, wherever in it they are."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from bench_history.model.errors import InputError, NotResultsError, listed
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables import nested, outcome_lists, summary_lines
from bench_history.read.tables.columns import find_layout, normal
from bench_history.read.tables.spreadsheet import Sheet
from bench_history.read.tables.usual_names import Sample, command
from bench_history.read.values import as_dict, without

_CELLS_SAMPLED = 100_000

Places = dict[str, nested.Rows]  # by path, or by sheet


class TableSource(NamedTuple):
    rows: Callable[[], Iterator[tuple[int, Any]]]  # each with its number
    word: str  # what that number counts
    header: dict[str, Any]  # what the file holds beside the rows
    sheet: Sheet | None = None
    is_guess: bool = False  # the rows are not in a usual place
    is_whole_file: bool = False  # no rows were found, so the file's one object stands as one
    place: str = ""  # the rows' path in a JSON object
    is_keyed: bool = False  # each row stood under its name there

    def sample(self) -> Sample:
        rows, cells = [], 0
        try:
            for _, row in islice(self.rows(), nested.ROWS_SAMPLED):
                if isinstance(row, dict) and row:
                    rows.append(row)
                    if (cells := cells + len(row)) > _CELLS_SAMPLED:
                        break
        except InputError:
            if not rows:
                raise
        return Sample(rows)


def open_table(file: InputFile, options: ReadOptions) -> TableSource:
    if len(file.sheet_names) > 1:
        return _from_sheets(file, options)
    if not file.is_json:
        sheet = Sheet(file, options)
        return TableSource(sheet.rows, sheet.word, sheet.header, sheet)
    document = file.document
    if not document or _is_one_row(file):
        lines, header = summary_lines.split(file)
        source = TableSource(lines, file.row_word, header)
        if options.rows and not any(map(nested.as_rows, source.sample().columns.get(options.rows, []))):
            raise file.error("--rows is for a workbook or a JSON object, and this is a list of rows already")
        return source
    if not nested.names_failures(options.rows or ""):
        document = outcome_lists.joined(document)
    for path in filter(None, (options.rows, options.default_rows)):
        if rows := nested.at(document, path):
            return _within(document, path, rows)
        if path == options.rows:
            places = listed(path for path, _ in nested.candidates(document)) or "nothing in this file"
            raise file.error(f"--rows {path}: there are no rows there. It takes {places}")
    for key in nested.ROW_KEYS:
        if isinstance(document.get(key), list) and (rows := nested.as_rows(document[key])):
            return _within(document, key, rows)._replace(is_guess=False)
    found = dict(islice(nested.candidates(document), 100))
    scored = {path: rows for path, rows in found.items() if nested.is_scored(rows)}
    if len(likely := scored or found) > 1:
        return _from_places(file, options, likely)
    if len(document) > 1 and {type(each) for each in document.values() if not nested.is_lost(each)} == {bool}:
        return _within(
            document, nested.WHOLE, [{"scenario_id": key, "passed": each} for key, each in document.items()]
        )
    # A trainer's figures may come with its log, which is no table of results.
    if likely and (scored or not nested.has_score(document.keys() - likely)):
        return _within(document, *likely.popitem())
    return TableSource(lambda: iter([(1, document)]), "row", {}, is_guess=True, is_whole_file=True)


def _from_sheets(file: InputFile, options: ReadOptions) -> TableSource:
    sheets = {name: Sheet(file.sheet(name), options) for name in file.sheet_names}
    places = {name: [row for _, row in sheet.rows()] for name, sheet in sheets.items()}
    # A sheet that names no scenarios, beside those that do, sums them up.
    named = {name: rows for name, rows in places.items() if rows and any(map(nested.names_scenario, rows[0]))}
    if len(named) > 1:
        places = named
    if not options.wide and not (_are_alike(places) and nested.are_models("", places)):
        raise _choose_a_place(file, options, places, InputError)
    first, *others = (sheets[name].header for name in places)
    header = {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}
    return _as_models(places, list(places), header)


def _from_places(file: InputFile, options: ReadOptions, places: Places) -> TableSource:
    names = nested.own_names(list(places))
    collection = next(iter(places)).rpartition(names[0])[0].rstrip(".").rpartition(".")[2]
    if not options.wide and not (_are_alike(places) and nested.are_models(collection, ())):
        raise _choose_a_place(file, options, places, NotResultsError)
    return _as_models(places, names, _beside(file.document, places))


def _as_models(places: Places, names: list[str], header: dict[str, Any]) -> TableSource:
    rows = [
        {"model": name} | row
        for name, own in zip(names, places.values(), strict=True)
        for row in own
        if isinstance(row, dict)
    ]
    place = next(filter(nested.names_failures, places), "")
    return TableSource(lambda: enumerate(rows, 1), "combined row", header, is_guess=True, place=place)


def _are_alike(places: Places) -> bool:
    """As the rows of different models are: they have most columns in common, and none is a selection."""
    columns = [set(map(normal, as_dict(rows[0] if rows else None))) for rows in places.values()]
    is_shared = all(2 * len(each & columns[0]) > len(each) for each in columns)
    return is_shared and not any(map(nested.names_failures, places))


def _choose_a_place(
    file: InputFile, options: ReadOptions, places: Places, kind: type[InputError]
) -> InputError:
    largest = max(places, key=lambda path: len(places[path]))
    if file.is_workbook:
        found = f"several sheets: {listed(map(repr, places))}"
    else:
        found = (
            f"rows in several places: {listed(f'{path} ({len(rows):,})' for path, rows in places.items())}"
        )
    message = (
        f"has {found}. Choose one, as in `{command(file, options, '--rows', largest)}`; "
        "rows under [read] in bench.toml keeps that"
    )
    if _are_alike(places):
        message += f". If each is a model, `{command(file, options, '--wide')}` reads them all"
    return file.error(message, kind=kind)


def _within(document: dict[str, Any], path: str, rows: list[Any]) -> TableSource:
    header = _beside(document, [path])
    # What stands right beside nested rows is about them, and outranks what the file says of itself.
    for key, child in document.items():
        if path.startswith(f"{key}.") and isinstance(child, dict):
            near = _within(child, path[len(key) + 1 :], rows).header
            header |= {name: each for name, each in near.items() if not any(nested.candidates(each))}
    is_keyed = isinstance(rows, nested.Keyed)
    return TableSource(
        lambda: enumerate(rows, 1), "row", header, is_guess=True, place=path, is_keyed=is_keyed
    )


def _beside(document: dict[str, Any], paths: Collection[str]) -> dict[str, Any]:
    holders = (key for key in document for path in paths if f"{path}.".startswith(f"{key}."))
    return {} if nested.WHOLE in paths else without(document, holders)


def _is_one_row(file: InputFile) -> bool:
    """JSON Lines with a single line looks like any other JSON object."""
    document = file.document
    if any(isinstance(document.get(key), list) and nested.as_rows(document[key]) for key in nested.ROW_KEYS):
        return False
    if file.path.suffix.lower() in (".jsonl", ".ndjson"):
        return True
    try:
        found = find_layout(document, ReadOptions()).found
    except ValueError:
        return False
    key = found.get("scenario") or found.get("title")
    return bool("score" in found and key and not isinstance(document[key], dict | list))
