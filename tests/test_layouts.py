"""What stands beside a table's rows, and tables that hold several models side by side."""

import pytest
from helpers import message, write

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
