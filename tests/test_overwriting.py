"""No output takes the place of a run, and every command can be run again."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from helpers import day, rows, write, write_lines, write_run, write_runs

from bench_history.cli.overwriting import may_hold_a_run

TABLES = ("text", "json", "markdown", "csv")
FORMATS = {
    "diff previous latest": (*TABLES, "junit"),
    "check": (*TABLES, "junit"),
    "why previous latest": TABLES[:3],
    **dict.fromkeys(["compare previous latest", "replay", "plan --detect 0.1", "trend", "flaky"], TABLES),
    **dict.fromkeys(["rank", "runs", "show latest", "regress new.jsonl"], TABLES),
    "sql SELECT/**/*/**/FROM/**/result_rows": TABLES,
}
SUFFIXES = {"text": "txt", "markdown": "md", "junit": "xml"}
OUTPUTS = {
    command: [(["--format", each, "-o"], f"out.{SUFFIXES.get(each, each)}") for each in formats]
    for command, formats in FORMATS.items()
} | {"report": [(["-o"], "out.html")], "export latest": [(["-o"], "out.json")]}
OUTPUTS["regress new.jsonl"].append((["--findings"], "out.jsonl"))
RUN = "id,score,notes\nq1,1,mine\nq2,0,too\n"


@pytest.mark.parametrize("command", OUTPUTS)
def test_every_output_spares_a_run_and_replaces_its_own(bench, command):
    def measure(*accuracies):
        write_lines("new.jsonl", [{"commit": f"c{n}", "accuracy": each} for n, each in enumerate(accuracies)])

    write("bench.toml", '[[regress.rules]]\nkind = "must_not_fall"\nfield = "accuracy"')
    measure(1, 0)
    write_runs(*(rows([number % 2, 1, 0.5]) for number in range(4)))
    bench("ingest")
    write("mine.json", RUN)
    first = {}
    for flags, name in OUTPUTS[command]:
        assert "not overwritten" in bench.error(*command.split(), *flags, "mine.json")
        bench(*command.split(), *flags, name, code=None)
        first[name] = Path(name).read_bytes()
    assert Path("mine.json").read_text() == RUN
    measure(1, 1)
    bench("ingest", write_run(5, rows([0, 0, 0.25, 1])))
    for flags, name in OUTPUTS[command]:
        bench(*command.split(), *flags, name, code=None)
        assert Path(name).read_bytes() != first[name]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", RUN, True),
        ("a.txt", RUN, True),
        ("a", json.dumps(rows([1])), True),
        ("wide.csv", "question,aster,birch\nq1,1,0\n", True),
        ("latin.csv", "id,score\né,1\n".encode("cp1252"), True),
        ("cut.json", '[{"model": "m", "scen', True),
        ("a.csv.gz", gzip.compress(RUN.encode(), mtime=0), True),
        ("a.eval", b"PK\x03\x04", True),
        ("junit.xml", '<testsuite><testcase name="a"/></testsuite>', True),
        ("run_manifest.json", '{"seed": 1}', True),
        ("summary.md", "Well, this is prose.\nIt has commas, too.\n", False),
        ("empty.csv", "", False),
        ("diff.json", '{"format_version": 1, "warnings": []}', False),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_may_hold_a_run(name, content, expected):
    assert may_hold_a_run(write(name, content)) == expected


def test_a_list_that_has_become_empty_replaces_its_earlier_self(bench):
    bench("ingest", write_run(1, rows([1])))
    query = "SELECT scenario, score FROM result_rows WHERE score > :x"
    for bound, count in ((0, 1), (2, 0), (0, 1)):
        bench("sql", query, "--param", f"x={bound}", "-o", "out.json")
        assert len(json.loads(Path("out.json").read_text())) == count


def test_an_output_that_was_stored_is_a_runs_file(bench, db):
    bench("ingest", write_run(1, rows([1])))
    command = ("sql", "SELECT model, scenario, score FROM result_rows", "-o", "out.csv")
    bench(*command)
    bench("ingest", "out.csv")
    before = Path("out.csv").read_bytes()
    bench.error(*command, code=2)
    assert Path("out.csv").read_bytes() == before


def test_the_default_report_replaces_only_its_own_page(bench):
    write_runs(rows([1]), rows([0]))
    page = write("report.html", "<!doctype html><title>pytest</title>")
    bench.error("report")
    assert page.read_text() == "<!doctype html><title>pytest</title>"
    bench("report", "-o", page)
    write_run(3, rows([1]))
    bench("report")
    assert day(3) in page.read_text()


@pytest.mark.parametrize("target", ["out", "out/all_results.json", "out/rows.json"])
def test_an_export_is_replaced_only_while_its_run_is_still_there(bench, target):
    first, second = write_runs(rows([0.1]), rows([0.2]))
    for run, score in ((first, 0.1), (second, 0.2), (second, 0.2)):
        bench("export", run, "-o", target)
        shown = bench.json("show", target)
        assert shown["models"][0]["avg_score"] == score
    assert shown["started_at"].startswith("2026-01-02")
    bench.error("export", first, "-o", second)
    assert json.loads((second / "all_results.json").read_text()) == rows([0.2])
    shutil.rmtree(second)
    bench.error("export", first, "-o", target)
    assert bench.json("show", target) == shown
