import pytest
from helpers import message, write, write_lines

EXPECTED = [("a", "q1", 0.75, "pass"), ("a", "q2", 0.25, "fail")]
RESULTS = "SELECT model, scenario, score, status FROM result_rows ORDER BY scenario"


@pytest.mark.parametrize(
    "text",
    [
        "model,scenario_id,overall_score,status\na,q1,0.75,pass\na,q2,0.25,fail\n",
        "model\tscenario_id\tscore\tstatus\r\na\tq1\t0.75\tpass\r\na\tq2\t0.25\tfail",
        "Model;Scenario ID;Overall Score;Status\na;q1;0,75;PASS\na;q2;0,25;FAIL\n",
        "\ufeffsep=;\nResults, "
        "March;;;\n;;;\nMODEL;SCENARIO_ID;SCORE;STATUS\n\n"
        "a;q1;0,75;pass\n;;;\na;q2;0,25;fail\n\n",
        'model, scenario_id, score, status\na, q1, "0,75", pass\na, q2, "0,25", fail\n',
        ",model,scenario_id,score,status,,\n0,a,q1,75%,pass,,\n1,a,q2,25 %,fail,,\n",
        "model|scenario_id|score|status\ra|q1|.75|pass\rmodel|scenario_id|score|status\ra|q2|2.5E-1|fail\r",
        "[Nightly] results\nmodel,scenario_id,score,status,note\n"
        'a,q1,0.75,pass\na,q2,0.25,fail,"two\nlines"\n# end\n',
    ],
)
def test_spreadsheet_exports_read_like_a_clean_file(bench, text):
    bench("ingest", write("t.csv", text))
    assert bench.query(RESULTS) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model,scenario_id,score\na,q1,0,75\n", ["line 2", "decimal comma"]),
        ('model,scenario_id,score\na,q1,"1,250"\n', ["line 2", "1.25", "1250"]),
        ('model,scenario_id,score\na,q1,0.5\na,q2,"1,250"\n', ["line 3", "would be 1250"]),
        ("model;scenario_id;score\na;q1;1.000\na;q2;0,5\n", ["line 2", "would be 1000"]),
        ("model,scenario_id,score,Score\na,q1,1,0\n", ["two columns", "score"]),
        ("model,scenario_id,score\na,q1,1\na,q2\n", ["line 3", "cut off"]),
        ('model,scenario_id,score\na,"q1,1\na,q2,1\n', ["line 2", "quote"]),
        ("model,scenario_id,score\na,q1,1\nTotal,,7\n", ["line 3", "no scenario"]),
        ("model,scenario_id,score\na,q1,#DIV/0!\n", ["line 2", "#DIV/0!"]),
        ("model,scenario_id,score\n", ["no rows"]),
        ("model,what,mark\na,x,1\na,y,1\n", ["--map scenario=what", "--map score=mark"]),
        ("model,scenario_id,score\né,q1,1\n".encode("cp1252"), ["line 2", "--encoding"]),
    ],
)
def test_an_ambiguous_file_gets_its_cause_named(bench, text, expected):
    error = bench.error("ingest", write("t.csv", text))
    assert all(part in error for part in expected), error


def test_other_cells_settle_what_a_separator_means(bench):
    bench("ingest", write("t.csv", "model;scenario_id;score;tokens\na;q1;1,250;1.200\na;q2;0,5;30\n"))
    assert bench.query("SELECT score, tokens FROM result_rows") == [(1.25, 1200), (0.5, 30)]
    bench("ingest", write("u.csv", 'model,scenario_id,score\nb,q1,"1,250"\nb,q2,980.5\n'))
    assert bench.query("SELECT score FROM result_rows WHERE model = 'b' ORDER BY 1") == [(980.5,), (1250,)]


def test_a_named_encoding(bench):
    bench(
        "ingest", write("t.csv", "model,scenario_id,score\né,q1,1\n".encode("cp1252")), "--encoding", "cp1252"
    )
    assert bench.query("SELECT name FROM models") == [("é",)]


def test_mapping_by_flag_and_by_config_with_dotted_paths(bench):
    lines = [
        {"item": {"id": "q1"}, "eval": {"acc": [0.75], "ms": 30}, "ok": "pass"},
        {"item": {"id": "q2"}, "eval": {"acc": [0.25], "ms": 50}, "ok": "fail"},
    ]
    write(
        "bench.toml", '[map]\nscenario = "item.id"\nstatus = "ok"\nscore = "unused"\n"metrics.ms" = "eval.ms"'
    )
    bench("ingest", write_lines("t.jsonl", lines), "--map", "score=eval.acc.0", "--model-name", "a")
    assert bench.query(RESULTS) == EXPECTED
    assert bench.query("SELECT value FROM metric_rows") == [(30,), (50,)]


def test_a_mapping_that_finds_nothing_is_an_error(bench):
    path = write_lines("t.jsonl", [{"model": "a", "scenario": "q", "score": 1, "eval": {"acc": 1}}])
    assert "accurcy" in bench.error("ingest", path, "--map", "score=accurcy")
    assert "eval.typo" in bench.error("ingest", path, "--map", "score=eval.typo")
    assert "scenario" in bench.error("ingest", path, "--map", "scor=acc", code=2)
    assert "harbor" in bench.error("ingest", path, "--from", "excel", code=2)


def test_columns_become_sub_scores_by_prefix_or_by_config(bench):
    write("bench.toml", "[metrics.latency_ms]\nlower_is_better = true")
    bench(
        "ingest", write("t.csv", "model,scenario,score,dimensions.tone,Latency ms,other\na,q,1,0.5,120,7\n")
    )
    assert bench.query("SELECT metric, value, lower_is_better FROM metric_rows ORDER BY 1") == [
        ("latency_ms", 120, 1),
        ("tone", 0.5, 0),
    ]


@pytest.mark.parametrize(
    "date",
    [
        "2026-03-14 09:30",
        "14/03/2026 09:30",
        "3/14/2026 9:30 AM",
        "14.03.2026 09:30",
        "14 Mar 2026 09:30",
        "1773480600",
    ],
)
def test_date_spellings(bench, date):
    assert (
        bench.json("show", write("t.csv", f"model,scenario,score,timestamp\na,q,1,{date}\n"))["started_at"]
        == "2026-03-14T09:30:00Z"
    )


def test_a_date_that_could_be_two_is_not_guessed(bench):
    report = bench.json("show", write("t.csv", "model,scenario,score,timestamp\na,q,1,03/04/2020\n"))
    assert "03/04/2020" in message(report, "unclear_date")
    assert not report["started_at"].startswith("2020")


def test_a_wrapped_table_with_stats_is_still_a_table(bench):
    path = write(
        "t.json", {"results": [{"model": "a", "scenario": "q", "score": 0.3, "success": True}], "stats": {}}
    )
    assert bench.json("show", path)["models"][0]["avg_score"] == 0.3


def test_verdict_words_as_scores_a_hash_in_a_name_and_a_totals_row(bench):
    report = bench.json(
        "show", write("t.csv", "model,scenario,score,note\n#1,a,PASS\n#1,b,FAIL\n#1,Total,0.5\n")
    )
    assert report["models"][0]["scenarios"] == 2 and "Total" in message(report, "totals_row")
    assert "line 3" in bench.error("show", write("t.csv", "model,scenario,score\nm,a,85%\nm,b,85\n"))


def test_a_pasted_no_break_space_does_not_make_two_models(bench):
    report = bench.json("show", write("t.csv", "model,scenario,score\nbig one,a,1\nbig\xa0one\u200b,b,0\n"))
    assert [(each["model"], each["avg_score"]) for each in report["models"]] == [("big one", 0.5)]
