"""Any table: CSV, TSV, JSON Lines or a JSON list."""

import re

from bench_history.readers.base import Format, ReadOptions
from bench_history.readers.files import InputFile
from bench_history.readers.formats.all_results import companions, describe
from bench_history.readers.tables.columns import find_layout
from bench_history.readers.tables.rows import RowReader
from bench_history.readers.tables.spreadsheet import Sheet
from bench_history.readers.values import as_dict, as_list, without
from bench_history.records import Caveat, Run

_ROW_KEYS = ("results", "rows", "data", "records")


_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean", "overall")


def recognises(file: InputFile) -> bool:
    if not file.is_json:
        first_lines = file.text[:100_000]
        is_text = "\0" not in first_lines[:200] or file.path.suffix.lower() in (".csv", ".tsv")
        return (
            is_text and not _is_spoilt_json(file) and any(separator in first_lines for separator in ",;\t|")
        )
    if file.document:
        return bool(_wrapper_key(file)) or _is_one_row(file)
    return bool(file.first_row)


def read(file: InputFile, options: ReadOptions) -> Run:
    header = {}
    if not file.is_json:
        sheet = Sheet(file, options)
        reader = RowReader(options, sheet.decimal_marks())
        reader.add(file, sheet.rows(), "line")
    elif key := _wrapper_key(file):
        reader, header = RowReader(options), without(file.document, [key])
        reader.add(file, enumerate(file.document[key], 1))
    else:
        reader = RowReader(options)
        reader.add(file, file.rows(), file.row_word)
    run = reader.finish(file, describe("table", file, header, {file.path.name: header}))
    if not file.is_json and (last := run.results[-1].scenario).lower().rstrip(":") in _TOTALS:
        message = f"the last row, {last!r}, counts as a scenario; delete it if it sums up the others"
        run.info.notes.append(Caveat("totals_row", message))
    return run


def _is_spoilt_json(file: InputFile) -> bool:
    """JSON below a comment or a code fence has commas too, and must get JSON's error message."""
    if re.search(r'^\s*(\[\s*)?\{\s*"', file.text[:2000], re.M) and file.path.suffix.lower() not in (
        ".csv",
        ".tsv",
    ):
        file.parse(file.text.lstrip())
        return True
    return False


def _wrapper_key(file: InputFile) -> str | None:
    return next((key for key in _ROW_KEYS if any(map(as_dict, as_list(file.document.get(key))[:1]))), None)


def _is_one_row(file: InputFile) -> bool:
    """JSON Lines with a single line looks like any other JSON object."""
    if file.path.suffix.lower() in (".jsonl", ".ndjson"):
        return True
    try:
        found = find_layout(file.document, ReadOptions()).found
    except ValueError:
        return False
    return "score" in found and ("scenario" in found or "title" in found)


FORMAT = Format(
    "table",
    "CSV, TSV, JSON Lines or a JSON list",
    recognises,
    read,
    3,
    companions,
    keeps_whole_rows=True,
    texts_since=3,
)
