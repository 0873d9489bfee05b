"""How bytes become rows: workbooks, Parquet, DataFrames, JSON, and what stands around a table."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy
import openpyxl
import pandas
import pytest
from arro3.core import Array, DataType, Field, Table, list_array, struct_array
from arro3.io import write_parquet
from helpers import write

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
        ([["id", "score", "Passed"], ["a", 0.5, "=B2>0.7"]], "C2"),
        ([["id", "score", "max_score"], ["a", 3, "=2+2"]], "C2"),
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


def test_nan_and_infinity_are_numbers_outside_strings_and_words_inside():
    text = '[{"NaN": "NaN or -Infinity", "a": Infinity, "b": -Infinity}, {"a": NaN, "b": "\\ud83d"}]'
    assert repr([row for _, row in InputFile(write("t.json", text)).rows()]) == repr(json.loads(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"a": NaN},\n{"a": 1}\n{"a": 2}]', "not valid JSON at line 3, column 1"),
        ('[{"a": NaN},\n{"a": "unfinis', "cut off at line 2"),
        ('[{"a": 1},\n{"a": Infin', "cut off at line 2"),
        ('[{"a": 1},\n{"a": 1NaN}]', "row 2: not valid JSON"),
        ('Here:\n```json\n[{"a": 1},\n{"a" 1}]\n```', "not valid JSON at line 4"),
        ('```json\n{"a": 1}\n', "cut off"),
        ('[{"a": NaN, "b": ' + "[" * 200 + "]" * 200 + "}]", "200 levels"),
    ],
)
def test_faults_in_json(text, expected):
    with pytest.raises(InputError, match=expected):
        list(InputFile(write("t.json", text)).rows())


TABLE = "id,score\na,1\nb,0.5\n"
MARKDOWN = "| id | score |\n|:---|---:|\n| a | **1** |\n| `b` | 0.5 |\n"
AS_JSON = '[{"id": "a", "score": 1}, {"id": "b", "score": 0.5}]'


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{TABLE}```",
        f"Sure, here it is:\r\n\r\n```json\r\n{AS_JSON}\r\n```\r\nAnything else?\r\n",
        f"~~~\n{MARKDOWN}~~~\n",
        MARKDOWN,
        f"```sh\nmake eval\n```\n{MARKDOWN}",
        f"# Results, by id\n\n{MARKDOWN}\nAll in all, fine.\n```sh\nmake eval\n```\n",
        "id | score\n--- | ---\na | 1\nb | 0,5\n",
        'id,score,answer\na,1,"See\n```\nx\n```"\nb,0.5,\n',
        "id,score\n,-\na,1\nb,0.5\n",
        "id;score;cost\nUnit;[0-1];USD\na;1;2\nb;0,5;3\n",
        "Model,gpt-4\nMetric,accuracy\nid,accuracy,notes\na,1,\nb,0.5,\n",
    ],
)
def test_what_stands_around_a_table(text):
    assert scores(write("t.txt", text)) == {"a": 1, "b": 0.5}


def test_a_markdown_table_is_ingested(bench):
    assert bench.json("ingest", write("t.md", MARKDOWN))["runs"][0]["rows"] == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{MARKDOWN}\n## Llama\n{MARKDOWN}", "several tables"),
        (f"{MARKDOWN}| c", "line 5"),
        (f"```\n{TABLE}```\n```\n{TABLE}```\n", "line 5"),
        ("id,score\n,n/a\na,1\n", "line 2"),
    ],
)
def test_what_is_not_passed_over(text, expected):
    with pytest.raises(InputError, match=expected):
        scores(write("t.txt", text))


def test_a_row_of_units_is_heeded():
    (part,) = read_parts(write("t.csv", "id,score,duration\n,%,ms\na,85,1500\n"), ReadOptions())
    assert [(row.score, row.duration) for row in part.results] == [(85, 1.5)]
    assert read_parts(write("u.csv", "id,score\n,ms\na,85\n"), ReadOptions())[0].info.unit == "ms"
    assert scores(write("v.csv", "id,score\nb,-\na,1\n")) == {"b": None, "a": 1}


@pytest.mark.parametrize("is_workbook", [False, True])
def test_lines_above_the_header(is_workbook):
    above = [
        ["Nightly at 12:30"],
        ["# Seed: -1"],
        ["Date: March 3", "2026"],
        ["Model", "gpt-4"],
        ["Judge:", "o3"],
    ]
    rows = [*above, [], ["id", "accuracy"], ["a", "1"]]
    path = workbook(S=rows) if is_workbook else write("t.csv", "\n".join(map(",".join, rows)))
    header = open_table(InputFile(path), ReadOptions()).header
    assert header == {"Seed": "-1", "Date": "March 3, 2026", "Model": "gpt-4", "Judge": "o3"}


def test_a_gzipped_table_may_hold_nul_as_a_plain_one_may():
    assert scores(write("t.csv.gz", gzip.compress(b"id,score,answer\na,1,x\0y\n"))) == {"a": 1}


@pytest.mark.parametrize(("cell", "year"), [("2026-03-14", 2026), ("", 2027)])
def test_the_rows_date_comes_before_that_of_an_export(cell, year):
    path = write("t.csv", f"# Exported: 2027-01-02\nid,score,date\na,1,{cell}\n")
    assert read_parts(path, ReadOptions())[0].info.started_at.year == year
