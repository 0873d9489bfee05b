"""Stored and unstored runs give one answer, and reading files costs the store nothing."""

import itertools
import json
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from helpers import codes, day, execute, row, rows, write, write_run, write_runs

from bench_history import History
from bench_history.select import files as through_cache

FLAGS = {
    "none": {},
    "from": {"from_format": "table"},
    "map": {"columns": {"score": "other", "category": "group"}},
    "model-name": {"model_name": "named"},
    "score": {"score": "other"},
    "lower-is-better": {"lower_is_better": True},
    "encoding": {"encoding": "cp1252"},
}


def random_table(rng, path, flags):
    is_binary, has_verdicts, trials = rng.random() < 0.5, rng.random() < 0.3, rng.choice([1, 2])

    def score():
        return "" if rng.random() < 0.1 else rng.randint(0, 1) if is_binary else rng.randint(0, 8) / 8

    lines = [
        f"{'' if 'model_name' in flags else model},caf\u00e9 {n},{score()},{score()},"
        + f"g{n % 2},{rng.randint(1, 8) / 4},"
        + (rng.choice(["", "pass", "fail", "error"]) if has_verdicts else "")
        for model in "ab"
        for n in rng.sample(range(10), 8)
        for _ in range(trials)
    ]
    text = "\n".join(["model,scenario,score,other,group,cost,status", *lines])
    return write(path, text.encode(flags.get("encoding", "utf-8")))


@pytest.mark.parametrize("flags", FLAGS.values(), ids=FLAGS)
def test_the_same_json_whichever_sides_are_stored(project, flags):
    rng = random.Random(str(flags))
    # A file that cannot be read without its flag must be stored with it.
    is_needed = {"encoding", "model_name"} & flags.keys()
    for number in range(4):
        shutil.rmtree("results", ignore_errors=True)
        files = [random_table(rng, f"results/{day(n)}/t{n}.csv", flags) for n in (1, 2)]
        threshold = "pass_threshold = 0.4" * (number % 2)
        options = flags | {"by": ["category", "metric"], "fail_on": ["worse", "broke"], "shared": number > 1}
        answers = []
        for index, stored in enumerate([[], files[:1], files[1:], files, files[:1], files[1:], files]):
            database, as_asked = f"{number}-{index}.db", index < 4
            write("bench.toml", threshold * as_asked)
            if stored:
                History(database).ingest(*stored, **(flags if as_asked or is_needed else {}))
            write("bench.toml", threshold)
            for references in (("previous", "latest"), files):
                answer = History(database).diff(*references, **options)
                assert any(model["shared"]["scenarios"] for model in answer["models"])
                del answer["base"]["stored"], answer["new"]["stored"]
                answers.append(
                    json.loads(json.dumps(answer), parse_float=lambda text: round(float(text), 12))
                )
        for answer in answers:
            assert answer == answers[0]


def test_a_threshold_that_is_set_between_two_ingests(bench, db):
    scores = rows([0.2, 0.3, 0.9], status=None)
    bench("ingest", write_run(1, scores))
    write("bench.toml", "pass_threshold = 0.5")
    bench("ingest", write_run(2, scores))
    shutil.rmtree(f"results/{day(1)}")
    for settings, failing in (("pass_threshold = 0.5", 2), ("pass_threshold = 0.25", 1), ("", 2)):
        write("bench.toml", settings)
        report = bench.json("diff", "previous", "latest", "--fail-on", "broke")
        (model,) = report["models"]
        assert (report["changes"], codes(report)) == ([], set())
        assert model["base"]["fail"] == model["new"]["fail"] == failing


def test_a_threshold_leaves_a_files_own_verdicts_alone(bench, db):
    bench("ingest", write_run(1, [row("own", 0.1), row("derived", 0.1, status=None)]))
    write("bench.toml", "pass_threshold = 0.5")
    (model,) = bench.json("show", "latest")["models"]
    assert (model["pass"], model["fail"]) == (1, 1)


def test_a_score_flag_that_cannot_apply_is_an_error(bench):
    bench("ingest", *write_runs(*[rows([0.5], dimensions={"tone": 1})] * 2))
    shutil.rmtree(f"results/{day(1)}")
    assert "--metric tone" in bench.error("diff", "previous", "latest", "--score", "tone")
    assert codes(bench.json("diff", "previous", "latest", "--map", "score=nope")) == {"map_unused"}


@pytest.fixture
def parses(monkeypatch):
    """Counts each file's parses, and checks that a writer could commit during each."""
    counts, read_parts = Counter(), through_cache.read_parts

    def counting(path, options):
        counts[path.parent.name] += 1
        with closing(sqlite3.connect("results/history.db", timeout=0)) as writer:
            writer.execute("BEGIN EXCLUSIVE")
        return read_parts(path, options)

    monkeypatch.setattr(through_cache, "read_parts", counting)
    return counts


def test_each_folder_is_parsed_once_and_without_a_lock(bench, parses):
    folders = write_runs(*(rows([n % 2, 1]) for n in range(1, 9)))
    bench("ingest", folders[6])
    (change,) = bench.json("diff", day(7), folders[7])["changes"]
    assert change["flaky"] and parses == {day(n): 1 for n in (1, 2, 3, 4, 5, 6, 8)}


def test_a_run_that_is_replaced_while_files_are_read(bench, db, monkeypatch):
    bench("ingest", write_run(1, rows([0.1]), "elsewhere"), "--name", "base")
    write_run(2, rows([0.5]))
    read_parts, calls = through_cache.read_parts, itertools.count()

    def replacing(path, options):
        assert next(calls) == 0
        History(db).ingest(write_run(1, rows([0.2, 0.4]), "elsewhere"), name="base", replace=True)
        return read_parts(path, options)

    monkeypatch.setattr(through_cache, "read_parts", replacing)
    (model,) = bench.json("diff", "base", Path("results") / day(2))["models"]
    assert (model["base"]["scenarios"], model["shared"]["delta"]) == (2, pytest.approx(0.3))


def test_an_older_readers_run_answers_as_its_file_does(bench):
    base, new = (
        write(f"{name}.csv", f"model,scenario,score\nm,a,{score}")
        for name, score in (("base", 1), ("new", 0.5))
    )
    bench("ingest", base)
    older = "UPDATE runs SET details = json_set(details, '$.reader_version', 1)"
    execute("results/history.db", older, "UPDATE results SET score = 0.25")
    diff = bench.json("diff", "base", new)
    assert diff["models"][0]["delta"] == -0.5 and "reader_changed" not in codes(diff)
    base.unlink()
    assert "reader_changed" in codes(bench.json("diff", "base", new))
