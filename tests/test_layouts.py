"""What stands beside a table's rows, and tables that hold several models side by side."""

import re
import shlex

import pandas
import pytest
from helpers import blocking, codes, message, summary, write, write_lines

from bench_history.read.run_facts import setup_in, start_in

ROWS = [{"id": "a", "score": 1}, {"id": "b", "score": 0}]


def test_a_date_and_set_up_beside_the_rows(bench):
    for name, day, version in (("z", 1, "v1"), ("a", 5, "v2")):
        beside = {"run_at": f"2026-03-0{day}T10:00:00Z", "prompt": version, "seconds": day}
        bench("ingest", write(f"{name}.json", beside | {"results": ROWS}))
    diff = bench.json("diff", "previous", "latest")
    assert diff["new"]["run"] == "a"
    assert "prompt" in message(diff, "config_changed") and "seconds" not in message(diff, "config_changed")


def test_settings_are_told_from_figures_and_bookkeeping():
    settings = {"judge": "gpt-4o-2024-08-06", "Temperature": "0,2", "topK": 5, "rerank": True, "size": "7b"}
    others = {
        "accuracy": 0.8,
        "n": 20,
        "took": "3m 20s",
        "right": "17/20 (85%)",
        "recall_at_k": 0.5,
        "run_id": "x1",
        "model": "m",
        "git_sha": "abc",
        "finished": "2026-03-01",
        "best": "bm25",
        "file": "out/20260301_1000.json",
        "summary": {"note": "fine"},
        "missed": ["a"],
        "log": [{}],
    }
    assert setup_in(settings | others) == settings
    assert setup_in({"params": {"beams": 4, "output_dir": "x"}}) == {"params.beams": 4}
    assert setup_in({"beams": 4, "run_name": "x"}, all_are_settings=True) == {"beams": 4}


@pytest.mark.parametrize(
    ("beside", "start"),
    [
        ({"generatedAt": "2026-03-01 10:30 UTC"}, "03-01 10:30"),
        ({"meta": {"end_time": "2026-03-01T11:00", "start_time": "20260301_103000"}}, "03-01 10:30"),
        ({"Date": "1 March 2026", "created": 1772361000}, "03-01 10:30"),
        ({"Run date": "13.03.2026"}, "03-13 00:00"),
        ({"run_time": 45000, "release_date": "2024-01-01", "dataset": {"created": "2024-01-01"}}, None),
        ({"date": "03/04/2026"}, None),
    ],
)
def test_only_the_runs_own_time_dates_it(beside, start):
    found = start_in(beside)
    assert (found and f"{found:%m-%d %H:%M}") == start


def averages(bench, path, *flags):
    return {each["model"]: each["avg_score"] for each in bench.json("show", path, *flags)["models"]}


@pytest.mark.parametrize(
    "lines",
    [
        [{"accuracy": 0.5, "total": 2}, *ROWS],
        [*ROWS, {"type": "summary", "score": 0.5, "n": 2}],
        [{"temperature": 0, "name": "nightly"}, *ROWS, {"summary": {"mean_score": 0.5}}],
    ],
)
def test_a_summary_line_is_no_row(bench, lines):
    for path in (write_lines("t.jsonl", lines), write("t.json", lines)):
        run = bench.json("show", path)
        assert [each["value"] for each in run["headlines"]] == [0.5]
        assert (run["models"][0]["scenarios"], blocking(run)) == (2, set())


@pytest.mark.parametrize("last", [{"score": 1}, {"error": "crashed"}, {"model": "m", "score": 1, "x": 2}])
def test_a_damaged_row_is_no_summary(bench, last):
    lines = [{"model": "m"} | each for each in ROWS]
    assert "line 3" in bench.error("show", write_lines("t.jsonl", [*lines, last]))


def failures(name, *ids):
    head = {"accuracy": 1 - len(ids) / 8, "correct_count": 8 - len(ids), "total_count": 8}
    return write_lines(name, [head, *({"id": each, "valid": False, "error": ["wrong"]} for each in ids)])


def test_a_file_of_failures_has_its_passes_counted_and_passes_no_gate(bench):
    base, new = failures("a.json", "t2", "t5"), failures("b.json", "t2", "t7")
    assert summary(bench, base)[:2] == (0.75, 8)
    assert "rows_unlisted" in blocking(bench.json("diff", base, new, "--fail-on", "broke", code=1))


@pytest.mark.parametrize(
    ("content", "figure", "code"),
    [
        (
            {"docs": [{"id": "a", "f1": 0.2}, {"id": "b", "f1": 1}], "aggregate": {"f1": 0.9}},
            0.9,
            "headline_differs",
        ),
        ({"rows": ROWS, "accuracy": "50.0%", "by_topic": {"accuracy": 1}}, 0.5, None),
        ({"rows": ROWS, "passed": 1, "total": 2, "config": {"n": 5}}, 0.5, None),
        ({"test": {"accuracy": 0.5, "rows": ROWS}}, 0.5, None),
        ({"rows": ROWS, "accuracy": 0.9, "num_questions": 100}, 0.9, "rows_unlisted"),
        ({"rows": ROWS[1:], "accuracy": 0.9}, 0.9, "rows_unlisted"),
        ({"worst_cases": [{"id": "a", "score": 0.3}], "mean_score": 0.8}, 0.8, "rows_unlisted"),
    ],
)
def test_the_files_own_figure(bench, content, figure, code):
    run = bench.json("show", write("t.json", content))
    assert [each["value"] for each in run["headlines"]] == [figure]
    assert codes(run) & {"headline_differs", "rows_unlisted"} == {code} - {None}


@pytest.mark.parametrize(
    "content",
    [
        "id,old_answer,old_score,old_style,old_time,new_answer,new_score,new_style,new_time\nq,a,0.5,3,1,b,1,4,2\n",
        "ID;Answer (old);Score (old);style (old);Latency ms (old);Answer (new);Score (new);style (new);"
        "Latency ms (new)\nq;a;0,5;3;1000;b;1;4;2000\n",
        [
            {"id": "q", "old": "a", "new": "b", "seconds": 9}
            | {"old_scores": {"score": 0.5, "style": 3}, "new_scores": {"score": 1, "style": 4}}
            | {"old_latency_s": 1, "new_latency_s": 2}
        ],
        [
            {
                "id": "q",
                "runs": {
                    "old": {"response": "a", "score": 0.5, "style": 3, "elapsed": 1},
                    "new": {"response": "b", "score": 1, "style": 4, "elapsed": 2},
                },
            }
        ],
    ],
)
def test_variants_with_their_own_answers_are_models(bench, content):
    path = write("t.txt", content)
    bench("ingest", path)
    assert bench.query("SELECT model, score, duration FROM result_rows ORDER BY 2") == [
        ("old", 0.5, 1),
        ("new", 1, 2),
    ]
    assert bench.json("show", path)["metrics"] == ["style"]
    assert bench.query("SELECT output FROM text_rows ORDER BY model") == [("b",), ("a",)]


def test_variants_without_answers_are_models_only_by_wide(bench):
    path = write("t.csv", "id,gpt_4_score,gpt_4_cost,gpt_4_mini_score,gpt_4_mini_cost\na,1,2,0,1\n")
    assert averages(bench, path, "--wide") == {"gpt_4": 1, "gpt_4_mini": 0}
    assert averages(bench, path, "--score", "gpt_4_score") == {"unknown": 1}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"arms": {"A": {"hit": 0.8, "mrr": 1}, "B": {"hit": 0.6, "mrr": 1}}}, {"A": 0.8, "B": 0.6}),
        ({"gpt-4.1": {"accuracy": 0.8}, "claude-x": {"accuracy": 0.6}}, {"gpt-4.1": 0.8, "claude-x": 0.6}),
        (
            {"models": {"v1.1": {"n": 2, "rows": ROWS}, "v1.2": {"n": 1, "rows": ROWS[:1]}}},
            {"v1.1": 0.5, "v1.2": 1},
        ),
        ({"models": {name: {"accuracy": 0.5, "failures": ROWS[1:]} for name in "AB"}}, {"A": 0.5, "B": 0.5}),
        (
            [{"id": "q", "results": [{"model": "A", "score": 1}, {"model": "B", "score": 0}]}],
            {"A": 1, "B": 0},
        ),
        ([{"model": "A", "results": ROWS}, {"model": "B", "results": ROWS[:1]}], {"A": 0.5, "B": 1}),
        ({"tasks": {"A": {"accuracy": 1}, "B": {"accuracy": 0.5}}}, {"unknown": 0.75}),
    ],
)
def test_keys_and_lists_are_models_where_names_say_so(bench, content, expected):
    assert averages(bench, write("t.json", content)) == expected


def test_keys_that_could_be_either_get_a_command_for_each(bench):
    path = write("t.json", {"A": {"hit": 1, "mrr": 0.7}, "B": {"hit": 0.5, "mrr": 0.5}})
    commands = [shlex.split(each) for each in re.findall("`bench ingest (.*?)`", bench.error("ingest", path))]
    assert [averages(bench, *each) for each in commands] == [{"unknown": 0.75}, {"A": 1, "B": 0.5}]


@pytest.mark.parametrize(
    ("first", "second", "flags"), [("gpt-4.1", "Claude", []), ("old", "new", ["--wide"])]
)
def test_sheets_as_models(bench, first, second, flags):
    with pandas.ExcelWriter("t.xlsx") as book:
        pandas.DataFrame({"sheet": [first], "mean": [0.5]}).to_excel(book, sheet_name="Summary", index=False)
        pandas.DataFrame(ROWS).to_excel(book, sheet_name=first, index=False)
        pandas.DataFrame(ROWS[:1]).to_excel(book, sheet_name=second, index=False)
    assert averages(bench, "t.xlsx", *flags) == {first: 0.5, second: 1}
    assert not flags or "t.xlsx --wide`" in bench.error("show", "t.xlsx")


def test_lines_above_a_header_describe_the_run(bench):
    text = "Model: aster\nRun date: 2026-03-01\nPrompt: v2\nAccuracy: 50%\n\nid,score\na,1\nb,0\n"
    run = bench.json("show", write("t.csv", text))
    assert (run["models"][0]["model"], run["started_at"][:10]) == ("aster", "2026-03-01")
    assert (run["config"], run["headlines"][0]["value"]) == ({"Prompt": "v2"}, 0.5)
    assert "unclear_date" in codes(
        bench.json("show", write("t.csv", text.replace("2026-03-01", "03/04/2026")))
    )


def test_summary_figures_have_a_date_and_set_up_too(bench):
    run = bench.json(
        "show", write("t.json", {"run_at": "2026-03-01", "prompt": "v2", "accuracy": 0.5, "n": 9})
    )
    assert (run["started_at"][:10], run["config"]) == ("2026-03-01", {"prompt": "v2"})


def test_several_models_failures_are_not_all_their_rows(bench):
    lines = [{"accuracy": 0.9, "total": 20}, *({"model": name} | ROWS[1] for name in "AB")]
    assert "rows_unlisted" in blocking(bench.json("show", write_lines("t.jsonl", lines)))
