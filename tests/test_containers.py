"""How bytes become rows: workbooks, Parquet, DataFrames, JSON, and what stands around a table."""

import zipfile
from pathlib import Path

import numpy
import openpyxl
import pandas
import pytest
from arro3.core import Array, DataType, Field, Table, list_array, struct_array
from arro3.io import write_parquet

from bench_history import History
from bench_history.model.errors import InputError
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.reading import read_parts
from bench_history.read.spooling import rows_as_file
from bench_history.read.tables.source import open_table

NATIVE = ["model", "scenario_id", "score", "notes"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


def scores(path, **options):
    return {row.scenario: row.score for row in read_parts(Path(path), ReadOptions(**options))[0].results}


def rows_of(file):
    return [row for _, row in open_table(file, ReadOptions()).rows()]


def test_each_sheet_gives_its_rows_by_name():
    file = InputFile(
        workbook(About=[["notes"]], A=[["id", "score"], ["q", 0]], B=[["id", "score"], [7, 0.5]])
    )
    assert {name: rows_of(file.sheet(name)) for name in file.sheet_names} == {
        "A": [{"id": "q", "score": 0}],
        "B": [{"id": 7, "score": 0.5}],
    }


def test_a_workbooks_number_has_no_decimal_mark_to_doubt():
    assert scores(workbook(S=[["id", "score"], ["a", "0,5"], ["b", 1.125]])) == {"a": 0.5, "b": 1.125}


def test_a_formula_without_a_value_is_refused_by_its_cell(bench):
    path = workbook(S=[NATIVE, ["m", "a", 1], ["m", "b", "=1-1"]])
    assert "cell C3" in bench.error("ingest", path)


@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        ([NATIVE, ["m", "a", 1], ["m", "b", "#DIV/0!"]], "C3"),
        ([NATIVE, ["m", "#REF!", 1]], "B2"),
        ([["id", "f1", "accuracy"], ["a", 0.5, "=1"], ["b", 1, "=0"]], "C2"),
        ([["id", "gpt", "llama"], ["a", 0.5, "=1"], ["b", 1, "=0"]], "C2"),
    ],
)
def test_bad_cells_that_matter(rows, cell):
    with pytest.raises(InputError, match=f"cell {cell}"):
        scores(workbook(S=rows))


def test_bad_cells_that_do_not_matter():
    rows = [NATIVE, ["m", "a", 1, "=1/0"], ["m", "b", "#N/A", "#DIV/0!"]]
    assert scores(workbook(S=rows)) == {"a": 1, "b": None}


@pytest.mark.parametrize(("stored", "is_read"), [("0", False), ("0.5", True)])
def test_a_formulas_stored_value_counts_unless_it_is_a_placeholder(stored, is_read):
    with (
        zipfile.ZipFile(workbook(S=[NATIVE, ["m", "a", "=1/2"]])) as old,
        zipfile.ZipFile("u.xlsx", "w") as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, text.replace("<v></v>", f"<v>{stored}</v>"))
    if is_read:
        assert scores("u.xlsx") == {"a": 0.5}
    else:
        with pytest.raises(InputError, match="cell C2"):
            scores("u.xlsx")


def test_float32_in_parquet():
    narrow = Array([0.7, None], DataType.float32())
    columns = {
        "score": narrow,
        "parts": struct_array([narrow], fields=[Field("a", DataType.float32())]),
        "tries": list_array(Array([0, 1, 2], DataType.int32()), narrow),
        "wide": narrow.cast(DataType.float64()),
    }
    write_parquet(Table.from_pydict(columns), "t.parquet")
    assert rows_of(InputFile(Path("t.parquet"))) == [
        {"score": 0.7, "parts": {"a": 0.7}, "tries": [0.7], "wide": float(numpy.float32(0.7))},
        {"score": None, "parts": {"a": None}, "tries": [None], "wide": None},
    ]


@pytest.mark.parametrize("kind", ["float32", "Float32", "float16", "object", "list"])
def test_float32_from_python(kind):
    value = numpy.float32(0.7)
    given = [{"id": "a", "score": value}]
    if kind != "list":
        given = pandas.DataFrame({"id": ["a"], "score": pandas.Series([value], dtype=kind)})
    with rows_as_file(given) as path:
        assert scores(path) == {"a": 0.7}


def test_rows_from_python_are_named_by_their_content(bench):
    frame = pandas.DataFrame({"id": ["a", "b"], "score": numpy.array([0.7, 1], "float32")})
    (run,) = History().ingest(frame)["runs"]
    assert run["run"] == "rows-4490d44b"
    assert History().ingest(frame.copy())["runs"][0]["outcome"] == "unchanged"
