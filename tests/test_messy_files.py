"""Folders full of things that are no runs, and outputs that cannot be written."""

import os
import resource
from pathlib import Path

import pytest
from helpers import day, process, row, rows, write, write_run, write_runs


def nested(top, depth):
    for level in range(depth + 1):
        os.mkdir(top + "/d" * level)


def linked_to_each_other(parent, count):
    for one in range(count):
        Path(f"{parent}/f{one}").mkdir(parents=True)
        for other in range(count):
            os.symlink(f"../f{other}", f"{parent}/f{one}/to{other}")


MESSES = {
    "a link to itself": lambda: [
        os.symlink("loop", f"{each}/loop") for each in ("results", f"results/{day(1)}")
    ],
    "links upwards": lambda: [os.symlink(to, f"results/up{len(to)}") for to in (".", "..")],
    "pipes": lambda: [
        os.mkfifo(each) for each in ("results/pipe.json", f"results/{day(2)}/run_manifest.json")
    ],
    "mutual links": lambda: (linked_to_each_other("results", 14), linked_to_each_other("results/more", 14)),
    "deep folders": lambda: nested("results/deep", 1100),
    "packages": lambda: [
        write_run(9, rows([1]), f"{each}/node_modules/x") for each in ("results", "results/ui")
    ],
}


@pytest.mark.parametrize("mess", MESSES)
def test_what_cannot_be_a_run_is_passed_over(bench, mess):
    write_runs(rows([1]), rows([0]))
    clean = bench.json("diff", "previous", "latest")
    MESSES[mess]()
    try:
        assert bench.json("diff", "previous", "latest") == clean
        bench("ingest")
        assert bench.names() == [day(2), day(1)]
    finally:
        os.system("rm -rf results/deep")  # too deep for pytest's own clean-up


@pytest.mark.parametrize("name", ["all_results.json", "model_results/m.json"])
def test_a_pipe_in_place_of_results_is_an_unreadable_run(name):
    write_runs(rows([1]), rows([0]))
    pipe = Path("results", day(3), name)
    pipe.parent.mkdir(parents=True)
    os.mkfifo(pipe)
    outcome = process("diff", "previous", "latest", timeout=120)
    assert outcome.returncode == 0 and "not a regular file" in outcome.stdout


def test_old_dated_folders_are_not_read_and_a_recorded_date_still_counts(bench, monkeypatch):
    from bench_history.select import files

    for month in range(1, 7):
        for number in range(1, 21):
            write_run(f"run_2025{month:02}{number:02}", rows([1, 0.5]))
    write_run("run_20200101", rows([1, 1]), run_date="2026-01-01")
    write_run("run_20200102", {"timestamp": "2026-01-02", "results": rows([1, 0])})
    read, read_parts = [], files.read_parts
    monkeypatch.setattr(files, "read_parts", lambda path, *rest: read.append(path) or read_parts(path, *rest))
    diff = bench.json("diff", "previous", "latest")
    assert (diff["base"]["run"], diff["new"]["run"]) == ("run_20200101", "run_20200102")
    assert len(read) < 30
    bench("ingest")
    assert bench.json("diff", "previous", "latest")["models"] == diff["models"]


@pytest.mark.parametrize("command", ["report", "diff previous latest --format json", "export latest"])
def test_a_failed_write_leaves_all_as_it_was(bench, command):
    write_runs(rows([1] * 300), rows([0] * 300))
    bench("ingest")
    target = "results/run_new" if command.startswith("export") else write("out", "the last report")
    before = sorted(Path().rglob("*"))

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    failed = process(*command.split(), "--output", target, preexec_fn=little_room)
    assert failed.returncode == 1 and "cannot write" in failed.stderr
    assert sorted(Path().rglob("*")) == before
    assert command.startswith("export") or target.read_text() == "the last report"
    bench(*command.split(), "--output", target)


def test_an_output_keeps_its_link_and_mode_and_may_be_a_stream(bench):
    write_runs(rows([1]), rows([0]))
    write("real.json", "old").chmod(0o600)
    os.symlink("real.json", "link.json")
    bench("diff", "previous", "latest", "--output", "link.json")
    assert Path("real.json").stat().st_mode & 0o777 == 0o600 and "models" in Path("real.json").read_text()
    assert "overall_score" in process("export", "latest", "--output", "/dev/stdout").stdout


def test_a_huge_reason_is_stored_whole_and_quoted_in_part(bench, db):
    failed = [
        row(f"s{n}", 0, status=status, hard_fail_reasons=["x" * 300_000])
        for n, status in enumerate(("fail", "error"))
    ]
    bench("ingest", *write_runs([row("s0", 1), row("s1", 1)], failed))
    for command in ("diff", "diff --format junit", "diff --outputs", "why", "check --base"):
        out = bench(*command.split(), "previous", "latest", code=None).out
        assert 100 < len(out) < 30_000
    assert bench.query("SELECT max(length(reason)) FROM failure_reasons") == [(300_000,)]
