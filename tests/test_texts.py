"""The questions and answers that readers keep, and the categories."""

import json
from pathlib import Path

import harnesses as h
import pytest
from helpers import codes, day, execute, message, row, write, write_run, write_runs

from bench_history.select import workspace

TEXTS = "SELECT input, expected, output, explanation FROM text_rows ORDER BY run, scenario, trial"
CUT_OFF = "SELECT cut_off FROM results JOIN scenarios ON id = scenario_id ORDER BY key"


def texts_of(bench, path, *flags):
    bench("ingest", path, *flags)
    return bench.query(TEXTS)


@pytest.mark.parametrize(
    ("header", "flags", "expected"),
    [
        ("input,expected,output,explanation", [], ("a", "b", "c", "d")),
        ("Question,Ground Truth,Response,Rationale", [], ("a", "b", "c", "d")),
        ("prompt,answer,prediction,other", [], ("a", "b", "c", None)),
        ("q,x,answer,y", ["--map", "input=q", "--map", "explanation=y"], ("a", None, "c", "d")),
        ("Output,output,OUTPUT,output", [], (None, None, "b", None)),
    ],
)
def test_a_tables_columns(bench, db, header, flags, expected):
    assert texts_of(bench, write("t.csv", f"model,scenario,score,{header}\nm,s,1,a,b,c,d\n"), *flags) == [
        expected
    ]


def test_a_mapped_text_must_exist_and_an_empty_answer_is_cut_off(bench):
    path = write(
        "t.csv", "model,scenario,score,output,finish_reason\nm,a,1,hi,stop\nm,b,0,,\nm,c,0,so,length\n"
    )
    assert "no such column" in bench.error("ingest", path, "--map", "input=nope")
    assert [each[2] for each in texts_of(bench, path)] == ["hi", "", "so"]
    assert bench.query(CUT_OFF) == [(0,), (1,), (1,)]


def test_chats_structures_secrets_and_long_texts(bench, db):
    chat = [
        {"role": "system", "content": "Basic arithmetic."},
        {"role": "user", "content": [{"type": "text", "text": "Look"}, {"type": "image", "image": "data:"}]},
    ]
    said = 'Use Bearer hunter2hunter2 or {"api_key": "hunter2"} \0'
    long = ["A" * 20_000 + middle + "Z" * 20_000 for middle in "xy"]
    content = [
        row(
            "a", input=chat, expected={"b": 1, "password": "hunter2"}, output=said, explanation=["one", "two"]
        ),
        *(row("b", output=each) for each in long),
    ]
    first, *cut = texts_of(bench, write_run(1, content))
    assert first == (
        "system: Basic arithmetic.\nuser: Look\n[image]",
        '{"b": 1, "password": "[redacted]"}',
        'Use Bearer [redacted] or {"api_key": "[redacted]"} \\x00',
        "one\ntwo",
    )
    assert cut[0] != cut[1] and len(cut[0][2]) <= 20_000
    assert (
        cut[0][2].startswith("AAA")
        and cut[0][2].endswith("ZZZ")
        and "20,101 characters left out" in cut[0][2]
    )


def test_inspect(bench):
    def sample(id, text, **choice):
        output = {"choices": [{"message": {"role": "assistant", "content": text}} | choice]}
        scores = {"match": {"value": "C", "explanation": "fine" if id == 1 else text}}
        return h.inspect_sample(
            id, "C", output=output, scores=scores, target="B", choices=["x", "y"], attachments={"k": "long"}
        )

    samples = [sample(1, "attachment://k"), sample(2, "so", stop_reason="max_tokens"), sample(3, "lost")]
    members = {
        "header.json": h.inspect_header(),
        "summaries.json": [h.inspect_sample(id, "C") for id in (1, 2, 3)],
        "samples/1_epoch_1.json": samples[0],
        "samples/2_epoch_1/sample.json": samples[1],
        "samples/3_epoch_1.json": "not a sample",
    }
    expected = [
        ("question 1\nA) x\nB) y", "B) y", "long", "fine"),
        ("question 2\nA) x\nB) y", "B) y", "so", None),
    ]
    assert texts_of(bench, write("a.eval", h.zipped(members))) == [
        *expected,
        ("question 3", None, None, None),
    ]
    assert bench.query(CUT_OFF) == [(0,), (1,), (0,)]
    assert texts_of(bench, h.inspect_json("b.json", samples[:2], run_id="RUN2"))[3:] == expected


@pytest.mark.parametrize(("score", "answer"), [("acc", "no"), ("acc_norm", "certainly")])
def test_lm_eval(bench, score, answer):
    requests = {
        f"gen_args_{n}": {"arg_0": "Q?", "arg_1": each} for n, each in enumerate((" no", " certainly"))
    }
    likelihoods = [[["-2", "False"]], [["-3", "False"]]]
    samples = {
        "gen": [{"doc_id": 0, score: 1, "target": "4", "arguments": [["2+2?", {}]], "resps": [[" 4"]]}],
        "mc": [
            {"doc_id": 0, "acc": 0, "acc_norm": 1, "target": "1", "arguments": requests, "resps": likelihoods}
        ],
    }
    h.lm_eval_run("out", {"gen": {f"{score},none": 1}, "mc": {"acc,none": 0, "acc_norm,none": 1}}, samples)
    assert texts_of(bench, "out", "--score", score) == [
        ("2+2?", "4", " 4", None),
        ("Q?", "certainly", answer, None),
    ]


def test_promptfoo(bench):
    test = h.promptfoo_row(
        "Peru",
        False,
        vars={"apiKey": "hunter2"},
        prompt={"raw": json.dumps([{"role": "user", "content": "Key hunter2"}]), "label": "p"},
        testCase={"assert": [{"type": "contains", "value": "Lima"}, {"type": "is-json"}]},
        response={"output": {"city": "Cusco"}},
        gradingResult={"reason": "all", "componentResults": [{"pass": False, "reason": "no Lima"}]},
    )
    assert texts_of(bench, write("out.json", h.promptfoo_output([test]))) == [
        ("Key [redacted]", "contains: Lima", '{"city": "Cusco"}', "no Lima")
    ]


def test_harbor(bench):
    write("tasks/b/instruction.md", "Build it")
    h.harbor_job(
        "job", [h.harbor_trial("a", 0), h.harbor_trial("b", 1, config={"task": {"path": "tasks/b"}})]
    )
    steps = [
        {"source": who, "message": what}
        for who, what in (("user", "Fix it"), ("agent", "Hm"), ("agent", "Done"))
    ]
    write("job/task__0/agent/trajectory.json", {"steps": steps})
    write("job/task__0/verifier/test-stdout.txt", "1 failed")
    write("job/task__1/agent/trajectory.json", "{")
    assert texts_of(bench, "job") == [("Fix it", None, "Done", "1 failed"), ("Build it", None, None, None)]


def test_texts_are_stored_once_copied_exported_checked_and_removed(bench, db):
    write_runs([row(input="q", output="old")], [row(input="q", output="new")])
    bench("ingest")

    def stored():
        return [text for (text,) in bench.query("SELECT text FROM texts ORDER BY text")]

    assert stored() == ["new", "old", "q"]
    bench("db", "copy", db, "copy.db")
    assert execute("copy.db", TEXTS) == bench.query(TEXTS)
    bench("ingest", write_run(2, [row(input="q", output="newer")]), "--replace")
    bench("rm", day(1), "--yes")
    assert stored() == ["newer", "q"]
    bench("db", "check")
    execute(db, "UPDATE texts SET text = 'x' WHERE text = 'q'", "DELETE FROM texts WHERE text = 'newer'")
    problems = bench.error("db", "check")
    assert "1 text that results refer to" in problems and "1 text changed" in problems


def test_an_export_of_another_format_has_its_texts(bench):
    bench("ingest", write("out.json", h.promptfoo_output([h.promptfoo_row("Peru")])))
    bench("export", "latest", "--output", "back")
    first, second = texts_of(bench, "back")
    assert first == second == ("Capital of Peru?", None, "a transcript", None)


def test_keep_text_false_keeps_none_and_why_says_so(bench):
    write("bench.toml", "keep_text = false")
    for name in "ab":
        bench("ingest", write(f"{name}.json", h.promptfoo_output([h.promptfoo_row("Peru")], name)))
    assert b"a transcript" not in Path("results/history.db").read_bytes()
    assert "keep_text" in message(bench.json("why", "a", "b"), "no_texts")
    write("bench.toml", "")
    assert "`bench ingest --replace a.json`" in message(bench.json("why", "a", "b"), "no_texts")
    bench("ingest", "--replace", "a.json", "b.json")
    assert not codes(bench.json("why", "a", "b"))


def test_a_plain_diff_loads_and_shows_no_text(bench, monkeypatch):
    write_runs(
        *(
            [row(f"s{n}", s, status=None, input="private", output=f"private {s}") for n in range(9)]
            for s in (1, 0)
        )
    )
    bench("ingest")
    assert "private" in bench("why", "previous", "latest").out
    monkeypatch.setattr(workspace, "load_texts", lambda *_: pytest.fail("texts were loaded"))
    for format in ("text", "json", "markdown", "csv", "junit"):
        assert "private" not in bench("diff", "previous", "latest", "--format", format).out
    bench("report")
    assert "private 0" not in Path("report.html").read_text()


def categories(bench):
    return [name for (name,) in bench.query("SELECT category FROM result_rows ORDER BY scenario")]


def test_inspect_categories(bench, db):
    samples = [
        h.inspect_sample(1, "C", metadata={"category": "x", "kind": {"a": "y"}}),
        h.inspect_sample(2, "C"),
    ]
    bench("ingest", h.inspect_json("logs/a.json", samples))
    assert categories(bench) == ["x", "sums"]
    bench("ingest", h.inspect_json("logs/b.json", samples, task="words"))
    assert categories(bench) == ["sums", "sums", "words", "words"]
    assert "does nothing" not in bench("ingest", "logs", "--replace", "--map", "category=metadata.kind.a").err
    assert categories(bench) == ["y", "sums", "y", "words"]


def test_promptfoo_categories_and_a_map_that_does_nothing(bench):
    tests = [h.promptfoo_row("Peru", testCase={"metadata": {"category": "x"}})]
    bench("ingest", path := write("out.json", h.promptfoo_output(tests)))
    assert categories(bench) == ["x"]
    tests.append(h.promptfoo_row("Peru", prompt={"label": "other"}))
    bench("ingest", write(path, h.promptfoo_output(tests)), "--replace")
    assert categories(bench) == ["Capital of {{country}}?", "other"]
    report = write("a.b.json", h.swe_bench_report())
    for file, flag in ((path, "category=metadata.nope"), (path, "score=x"), (report, "category=x")):
        assert f"--map {flag} does nothing" in message(
            bench.json("diff", file, file, "--map", flag), "map_unused"
        )
