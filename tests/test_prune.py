"""What a prune keeps. `test_care.py` has how it asks, and what it frees."""

from helpers import day, rows, write_run

GOOD, BAD = [1] * 40, [0] * 30 + [1] * 10


def store(bench, number, scores=GOOD, *flags, model="m"):
    bench("ingest", write_run(number, rows(scores, model), "elsewhere"), *flags)


def pruned(bench, keep):
    return [int(name[10:12]) for name in bench.json("prune", "--keep-last", keep, "--yes")["runs"]]


def test_excluded_runs_take_no_place(bench):
    for number in range(1, 9):
        store(bench, number)
    for number in (6, 7, 8):
        bench("exclude", day(number))
    assert pruned(bench, 3) == [2, 1]


def test_each_branch_and_model_has_its_own_count(bench):
    store(bench, 1, GOOD, "--branch", "main", model="big")
    for number in range(2, 6):
        store(bench, number, GOOD, "--branch", "main")
    for number in range(6, 10):
        store(bench, number, GOOD, "--branch", f"pull/{number}")
    assert pruned(bench, 3) == [2]


def test_the_merge_base_of_an_open_branch_stays_until_the_branch_goes(bench, git):
    for number in range(1, 6):
        git("commit", "--allow-empty", "-m", str(number))
        store(bench, number, GOOD, "--git")
        if number == 2:
            git("branch", "topic")
    assert pruned(bench, 2) == [3, 1]
    git("checkout", "topic")
    git("commit", "--allow-empty", "-m", "worse")
    store(bench, 6, BAD, "--git")
    assert pruned(bench, 2) == []
    assert bench.json("check", code=3)["base"]["run"] == day(2)
    git("checkout", "main")
    git("branch", "-D", "topic")
    assert pruned(bench, 2) == [2]


def test_the_earlier_runs_stay_where_the_verdict_rests_on_them(bench):
    for number in range(1, 11):
        store(bench, number)
    store(bench, 11, [0] * 3 + [1] * 37)
    bench("check", code=3)
    assert pruned(bench, 2) == []
    for number in (12, 13, 14):
        store(bench, number, [0] * 3 + [1] * 37)
    pruned(bench, 2)
    assert bench.json("check", code=3)["base"]["run"] == day(10)
    store(bench, 15)
    store(bench, 16)
    assert pruned(bench, 2) and bench.names() == [day(16), day(15)]
