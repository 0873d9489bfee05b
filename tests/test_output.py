"""Users' text stays text, and the output suits where it goes."""

import csv
import html
import io
import json
import os
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import COMMAND, process, row, rows, write, write_runs
from markdown_it import MarkdownIt

DIFF = ("diff", "previous", "latest")
ODD = [
    "llama [/inst] | q4",
    "<b>x</b> *y* `z` _w_ &amp; \\",
    "[a](b) ![c](d) ~~e~~",
    "# h",
    "- i",
    "1. n",
    ":smile:",
    "@team #12 https://example.com",
    "模型",
]
LONG = ["n" * 74 + "1", "n" * 74 + "2"]


def break_all(names):
    write_runs(
        *(
            [row(name, score, name, status=status, hard_fail_reasons=[name]) for name in names]
            for score, status in ((1, "pass"), (0, "fail"))
        )
    )


def on_terminal(columns, *arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": "1"}
    child = subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 65536):
            shown += chunk
    except OSError:
        pass  # how Linux ends a terminal's output
    assert child.wait() == 0
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())


def test_piped_text_is_whole(bench):
    break_all(ODD + LONG)
    table = bench(*DIFF).out
    assert all(f"\n{name} " in table for name in ODD + LONG)


def test_markdown_renders_names_as_they_are(bench):
    break_all([*ODD, "two\nlines"])
    text = bench(*DIFF, "--format", "markdown").out
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    assert set(re.findall(r"<(\w+)", page)) <= {
        *("h3", "pre", "code"),  # the `bench why` command at the end
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "details",
        "summary",
    }
    cells = {html.unescape(cell).replace("\u2060", "") for cell in re.findall(r"<td>(.*?)</td>", page)}
    assert cells >= {*ODD, "two\\nlines"}
    assert not re.search(r"@team|#12|https://|:smile:", html.unescape(page))
    assert text.startswith("10 of 10 models cannot be judged.")


def test_markdown_fits_a_github_comment(bench):
    break_all([f"{n} {'<|>' * 150}" for n in range(200)])
    text = bench(*DIFF, "--format", "markdown", "--limit", "0").out
    assert len(text) < 65_536 and "left out" in text
    assert text.count("<details>") == text.count("</details>") == 1


def test_no_csv_cell_is_a_formula(bench):
    break_all(["=1+1", "+1", "-1", "@SUM(A1)", 'a,"b"'])
    records = list(csv.DictReader(io.StringIO(bench(*DIFF, "--format", "csv").out)))
    assert {each["model"] for each in records if each["kind"] != "warning"} == {
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        'a,"b"',
    }
    assert records[0]["delta"] == "-1.0"


def test_control_characters_never_reach_the_terminal(bench):
    name = "a\x1b[2J\x07\x9b\r\u202eb"
    break_all([name])
    outputs = [
        bench("ingest", "--tag", name, "--suite", name),
        bench("show", name, code=1),
        bench("export", "latest"),
        bench("tag", "latest", name),
    ]
    for command in (
        DIFF,
        ["compare", *DIFF[1:]],
        ["runs"],
        ["show", "latest"],
        ["trend"],
        ["sql", "SELECT * FROM result_rows"],
    ):
        outputs += [bench(*command, "--format", format) for format in ("text", "json", "markdown", "csv")]
    outputs.append(bench(*DIFF, "--format", "junit"))
    assert not re.search(
        "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", "".join(each.out + each.err for each in outputs)
    )
    assert ElementTree.fromstring(outputs[-1].out).get("errors") == "1"
    assert bench.json(*DIFF)["models"][0]["model"] == name


def test_output_goes_to_a_file_while_the_text_shows(bench):
    write_runs(rows([0.5]), rows([0.4]))
    text = bench(*DIFF).out
    assert (
        bench(*DIFF, "--output", "out/d.json").out
        == bench(*DIFF, "--output", "summary", "--format", "markdown").out
        == text
    )
    assert json.loads(Path("out/d.json").read_text()) == bench.json(*DIFF)
    assert "| Model |" in Path("summary").read_text()
    assert "--format" in bench.error(*DIFF, "--output", "d.pdf", code=2)
    bench("ingest")
    for name in ("results/history.db", "results/history.db-journal"):
        assert "database" in bench.error(*DIFF, "--format", "csv", "--output", name)


@pytest.mark.parametrize("columns", [40, 80])
def test_on_a_narrow_terminal_names_wrap_and_numbers_stay_whole(columns):
    break_all(LONG)
    shown = on_terminal(columns, *DIFF)
    assert max(map(len, shown.splitlines())) <= columns and "…" not in shown
    assert all(shown.count(whole) >= 2 for whole in ("-1.000", "1/0/0", "0/1/0", "undecided"))


def test_a_long_ingest_shows_progress_only_on_a_terminal(project):
    for number in range(60):
        write(f"runs/{number}.json", rows([0.5] * 2000))
    assert re.search(r"(Reading|Storing) .*\d+%", on_terminal(80, "ingest", "runs"))
    assert process("ingest", "runs/0.json", "--replace").stderr == ""


def test_a_closed_pipe_is_quiet_and_keeps_the_gates_verdict():
    break_all(["模型"])
    read, write_end = os.pipe()
    os.close(read)
    done = subprocess.run(
        [*COMMAND, *DIFF, "--fail-on", "broke"],
        stdout=write_end,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (done.returncode, done.stderr.decode()) == (
        3,
        "Gate failed (--fail-on broke) for \u6a21\u578b.\n",
    )
