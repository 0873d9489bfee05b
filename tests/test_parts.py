"""Runs that come in pieces: shards, retries, and the dates that they keep."""

import random
from collections import Counter

import children
import pytest
from harnesses import inspect_json, inspect_sample
from helpers import blocking, codes, execute, row, write


def items(path, outcomes, **fields):
    """Each scenario with a score, or with None for an error."""
    statuses = {None: "error", 0: "fail", 1: "pass"}
    return write(path, [row(key, score, status=statuses[score], **fields) for key, score in outcomes])


def shard(number, score=1):
    return items(f"s{number}.json", [(f"q{number}{each}", score) for each in range(10)])


def trials(bench, run="job"):
    return bench.query(f"SELECT scenario, trial, status FROM result_rows WHERE run = '{run}' ORDER BY 1, 2")


def described(bench):
    return [(run["run"], run["rows"], run["status"]) for run in bench.json("runs")]


def test_a_run_is_incomplete_until_every_shard_has_come(bench, db):
    before = items("before.json", [(f"q{number}", 1) for number in range(10, 40)])
    bench("ingest", before, "--date", "2020-01-01")
    for number in (3, 1, 1):
        bench("ingest", shard(number), "--name", "job", "--part", f"{number}/3", "--tag", f"t{number}")
    assert described(bench)[0] == ("job", 20, "incomplete")
    assert "newer_run_skipped" in blocking(bench.json("check", "--allow-missing", "--base", "before", code=1))
    assert "incomplete_run" in blocking(bench.json("check", "job", "--allow-missing", code=1))
    (added,) = bench.json("ingest", shard(2), "--name", "job", "--part", "2/3")["runs"]
    assert (added["outcome"], added["rows"]) == ("extended", 30)
    assert described(bench)[0] == ("job", 30, "completed")
    assert not codes(bench.json("check")) and bench.json("show", "job")["tags"] == ["t1", "t3"]
    bench("db", "check")


def test_a_lost_shard_is_noticed_in_the_suite_that_its_tasks_will_name(bench):
    for day, tasks in enumerate([("sums", "words"), ("sums", "words"), ("sums",)], 1):
        for number, task in enumerate(tasks, 1):
            log = inspect_json(
                f"{day}{task}.json", [inspect_sample(1, "C")], task=task, run_id=f"{day}{task}"
            )
            bench("ingest", log, "--name", f"ci{day}", "--part", f"{number}/2", "--date", f"2026-01-0{day}")
    assert blocking(bench.json("check", "--suite", "inspect:sums+words", code=1)) == {"newer_run_skipped"}


def test_replace_takes_only_that_shard(bench, db):
    for number in (1, 2):
        bench("ingest", shard(number), "--name", "job", "--part", f"{number}/2", "--commit", "aaaa")
    again = ("ingest", items("other.json", [("q10", 0)]), "--name", "job", "--part", "1/2")
    assert "--replace" in bench.error(*again)
    bench(*again, "--replace")
    assert Counter(status for *_, status in trials(bench)) == {"pass": 10, "fail": 1}
    # A shard's own file says which part it is.
    bench("ingest", shard(2, 0), "--replace")
    assert Counter(status for *_, status in trials(bench)) == {"fail": 11}
    assert [(run["status"], run["commit"]) for run in bench.json("runs")] == [("completed", "aaaa")]


@pytest.mark.parametrize(
    "flags",
    [
        ("s2.json", "--part", "2/3"),
        ("s1.json", "--part", "2/2"),
        ("s2.json", "--part", "2/2", "--commit", "bbbb", "--replace"),
        ("s2.json", "--append", "--commit", "bbbb"),
        ("s2.json", "--append", "--suite", "other"),
        ("s2.json", "--append", "--lower-is-better"),
    ],
)
def test_what_is_not_the_runs_part_is_refused(bench, flags):
    shard(2)
    bench("ingest", shard(1), "--name", "job", "--part", "1/2", "--commit", "aaaa")
    bench.error("ingest", "--name", "job", *flags)
    assert described(bench) == [("job", 10, "incomplete")]


@pytest.mark.parametrize(
    "flags",
    [
        "--part 1/2",
        "--append",
        *(f"--name n --part {each}" for each in ("0/2", "3/2", "2", "a/b", "1/2 --append")),
        *(f"--date {each}" for each in ("soon", "7", "03/04/2026")),
    ],
)
def test_wrong_usage(bench, flags):
    bench("ingest", shard(1), *flags.split(), code=2)


def test_shards_may_be_stored_at_the_same_moment(bench, db):
    barrier = children.context.Barrier(10)
    commands = [["ingest", shard(n), "--name", "job", "--part", f"{n}/8"] for n in (*range(1, 9), 1, 2)]
    writers = [children.start(children.command, db, each, barrier) for each in commands]
    for writer in writers:
        writer.join()
    assert [each.exitcode for each in writers] == [0] * 10
    assert described(bench) == [("job", 80, "completed")]
    bench("db", "check")


def test_db_copy_gathers_shards_from_their_own_databases(bench, db):
    for number in (1, 2, 3):
        bench("ingest", shard(number), "--name", "job", "--part", f"{number}/3", "--db", f"{number}.db")
    for number in (2, 1, 2, 3):
        bench("db", "copy", f"{number}.db", db)
    assert described(bench) == [("job", 30, "completed")]
    bench("ingest", shard(1, 0), "--name", "job", "--part", "1/3", "--db", "other.db")
    bench("db", "copy", "other.db", db, code=1)
    assert {status for *_, status in trials(bench)} == {"pass"}


def test_a_retry_clears_errors_and_never_hides_a_failure(bench, db):
    first = items("first.json", [("a", None), ("b", 0), ("c", None), ("c", None), ("d", None)], output="old")
    bench("ingest", first, "--name", "job")
    ids = bench.query("SELECT id FROM runs")
    for _ in range(2):
        retry = items("retry.json", [("a", 1), ("b", 1), ("c", 1), ("d", None), ("e", 1)])
        bench("ingest", retry, "--name", "job", "--append")
    assert trials(bench) == [
        ("a", 1, "pass"),
        *[("b", 1, "fail"), ("b", 2, "pass")],
        *[("c", 1, "pass"), ("c", 2, "error")],
        ("d", 1, "error"),
        ("e", 1, "pass"),
    ]
    assert bench.query("SELECT id FROM runs") == ids, "the run was rewritten"
    # The next retry is written to the same file, and is a further part.
    bench("ingest", items("retry.json", [("d", 0)]), "--name", "job", "--append")
    assert ("d", 1, "fail") in trials(bench) and len(trials(bench)) == 7
    assert codes(bench.json("show", "job")) == {"errors_retried", "files_overlap"}
    bench("db", "check")
    bench("db", "upgrade", "--db", "copy.db")
    bench("db", "copy", db, "copy.db")
    assert execute("copy.db", "SELECT count(*) FROM results") == [(7,)]


def test_replacing_a_retry_brings_its_errors_back(bench):
    bench("ingest", items("first.json", [("a", None), ("b", None), ("c", 1)]), "--name", "job")
    bench("ingest", items("retry.json", [("a", 1), ("b", 1)]), "--name", "job", "--append")
    bench("ingest", items("retry.json", [("a", 1)]), "--replace")
    assert trials(bench) == [("a", 1, "pass"), ("b", 1, "error"), ("c", 1, "pass")]


def test_of_files_given_together_only_a_rerun_of_the_errors_is_a_retry(bench):
    first = items("z.json", [("a", None), ("b", 1)])
    bench("ingest", items("rerun.json", [("a", 1)]), first, "--name", "job")
    assert trials(bench) == [("a", 1, "pass"), ("b", 1, "pass")]
    bench("ingest", first, items("zz.json", [("a", 1), ("b", 1)]), "--name", "seeds")
    assert Counter(status for *_, status in trials(bench, "seeds")) == {"pass": 3, "error": 1}


@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_arrival_does_not_matter(bench, seed):
    rng = random.Random(seed)
    outcomes = [[(f"q{rng.randrange(5)}", rng.choice([None, 0, 1])) for _ in range(6)] for _ in range(4)]
    commands = [(f"{n}.json", *(("--part", f"{n}/3") if n else ("--append",))) for n in range(4)]
    for number, own in enumerate(outcomes):
        items(f"{number}.json", own, source=number)
    for command in rng.sample(commands, 4):
        bench("ingest", *command, "--name", "job")
    expected = Counter(each for own in outcomes for each in own)
    for key in {key for key, _ in outcomes[0]}:
        errors = sum(own.count((key, None)) for own in outcomes[1:])
        expected[key, None] -= min(errors, sum(each == key for each, _ in outcomes[0]))
    assert Counter(bench.query("SELECT scenario, score FROM result_rows")) == +expected
    bench("db", "check")


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_graded_runs_shard_of_0s_and_1s_has_no_failures(bench, order):
    write("1.csv", "model,scenario,score\nm,a,0\nm,b,1\n")
    write("2.csv", "model,scenario,score\nm,c,0\nm,d,0.5\n")
    for number in order:
        bench("ingest", f"{number}.csv", "--name", "job", "--part", f"{number}/2")
    assert {status for *_, status in trials(bench)} == {"pass"}
    assert not bench.json("show", "job")["has_verdicts"]


def test_a_date_outranks_the_files_and_outlasts_later_parts(bench):
    def start():
        return bench.json("show", "job")["started_at"]

    first = items("first.json", [("a", None)], timestamp="2026-05-05")
    bench("ingest", first, "--name", "job", "--date", "2025-06-10T14:30+02:00")
    bench("ingest", items("retry.json", [("a", 1)], timestamp="2024-01-01"), "--name", "job", "--append")
    assert start() == "2025-06-10T12:30:00Z"
    assert "labels_kept" in codes(bench.json("ingest", first, "--date", "2020-01-01"))
    bench("ingest", first, "retry.json", "--name", "job", "--date", "1 March 2020")
    assert start() == "2020-03-01T00:00:00Z"
    assert "future_date" in codes(bench.json("ingest", shard(1), "--date", "2999-01-01"))
