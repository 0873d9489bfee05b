"""The small project whose history and answers are pinned in `released/`, one folder a release.

To pin a release, check it out, and run this file with its `bench_history` importable:
python released_project.py EMPTY_WORK_FOLDER released/SCHEMA
"""

import json
import os
import shutil
import sys
from pathlib import Path

import harnesses as h
from helpers import day, process, row, write, write_lines, write_run

from bench_history import History

LINES = [{"commit": "a1", "first_refused_tic": 120}, {"commit": "b2", "first_refused_tic": 90}]

INGESTS = [
    ["results"],
    [f"results/{day(5)}", "--tag", "baseline", "--tag", "release"],
    ["tables/a.csv", "tables/b.csv", "--suite", "tables", "--map", "score=accuracy"],
    ["timings", "--suite", "timings", "--lower-is-better"],
    ["shards", "--name", "sharded", "--suite", "shards", "--commit", "abc123", "--branch", "topic"],
    ["logs", "lm", "promptfoo", "acme.swe.json", "jobs", "terminal/results.json", ".arc-agi-benchmarks"],
]

COMMANDS = [
    ["runs"],
    ["schema"],
    *(["show", run] for run in ("tag:baseline", "a", "fast", "sharded", "RUN1", "eval-1", "acme.swe")),
    *(["show", run] for run in (f"results_{h.STAMP}", "job", "terminal", "arc1")),
    ["diff", "tag:baseline", day(6), "--fail-on", "worse,broke,errors,regressed", "--ignore-flaky"],
    ["diff", day(5), day(6), "--by", "category,metric", "--shared", "--limit", "1"],
    ["diff", day(1), day(2), "--metric", "cost", "--fail-on", "worse"],
    ["diff", day(6), day(6), "--base-model", "small", "--new-model", "large"],
    ["diff", "a", "b", "--fail-on", "broke"],
    ["diff", "fast", "slow"],
    ["diff", "RUN1", "RUN2"],
    ["diff", "eval-1", "eval-2"],
    ["diff", "a", "RUN1", "--fail-on", "worse"],
    ["compare", day(4), day(5), day(6), "--model", "large"],
    ["compare", "fast", "slow"],
    ["compare", "arc1", "arc2", "--no-save"],
    ["trend", "--suite", "default"],
    ["trend", "--suite", "default", "--metric", "tone", "--model", "large"],
    ["flaky", "--suite", "default"],
    ["sql", "SELECT * FROM model_scores ORDER BY run, model"],
    ["regress", "tonight.jsonl"],
]

CALLS = [
    ["runs", [], {"suite": "default", "last": 2}],
    ["diff", [day(5), day(6)], {"models": ["large"], "fail_on": ["worse"], "min_delta": 0.01, "alpha": 0.1}],
    ["sql", ["SELECT run, scenario, trial, score, status FROM result_rows WHERE run = :r ORDER BY 2, 3, 4",
             {"r": "RUN1"}], {}],
]  # fmt: skip


def native_row(number, model, n):
    fails = (n == 0 and number % 2 == 0) or (n == 1 and number == 6)
    score = 0.5 + n / 40 + (n * number % 5) / 200 - 0.2 * (model == "large" and number == 6)
    return row(
        f"s{n:02}",
        0 if fails else round(score, 3),
        model,
        status="fail" if fails else "pass",
        hard_fail_reasons=["refused"] * fails,
        category=("billing", "legal")[n % 2],
        dimensions={"tone": round(score / 2, 3)},
        cost=0.002 + n * number / 10_000,
        answer=f"answer {n}",
    )


def write_files():
    for number in range(1, 7):
        content = [
            native_row(number, model, n) for model in ("large", "small") for n in range(9 + number // 6)
        ]
        write_run(number, content, git_sha=f"{number:07}", git_branch="main", config={"prompt": number // 6})
    write("tables/a.csv", "model,scenario,accuracy\nm,x,1\nm,y,0\nm,z,1\n")
    write("tables/b.csv", "model,scenario,accuracy\nm,x,0\nm,y,\nm,z,1\n")
    write("timings/fast.csv", "model,scenario,score,unit\nm,x,1.01,ms\nm,y,2.02,ms\n")
    write("timings/slow.csv", "model,scenario,score,unit\nm,x,1500,us\nm,y,3000,us\n")
    write("shards/one.json", [row("s1", 0.25)])
    write("shards/two.json", [row("s2", 0.75)])
    for run, values in (("RUN1", "CCI"), ("RUN2", "CII")):
        samples = [h.inspect_sample(n, value, epoch) for n, value in enumerate(values) for epoch in (1, 2)]
        h.inspect_json(f"logs/{run}.json", samples, run_id=run)
    documents = [{"doc_id": 0, "acc": 1}, {"doc_id": 1, "acc": 0}]
    h.lm_eval_run("lm", {"arc": {"acc,none": 0.5}}, {"arc": documents})
    for name, success in (("eval-1", True), ("eval-2", False)):
        tests = [h.promptfoo_row("Peru"), h.promptfoo_row("Chad", success, 1)]
        write(f"promptfoo/{name}.json", h.promptfoo_output(tests, name))
    write("acme.swe.json", h.swe_bench_report())
    h.harbor_job("jobs/job", [h.harbor_trial("build", 1), h.harbor_trial("test", None)])
    trials = [{"task_id": "t", "is_resolved": True}]
    write("terminal/results.json", {"results": trials, "resolved_ids": ["t"], "accuracy": 1})
    write("terminal/run_metadata.json", {"model_name": "acme/a"})
    # Before each format hashed only its own files, this one was part of the hash of the run beside it.
    write("terminal/a__b_c.jsonl", "{}")
    h.arc_run("arc1", 1, [h.game("ab-1", 0.5), h.game("cd-1", 0.2)])
    h.arc_run("arc2", 2, [h.game("ab-2", 0.25), h.game("cd-1", 0.2)], seed=2)
    write_lines("nightly.jsonl", LINES)
    for minutes, path in enumerate(sorted(Path().rglob("*.*"))):
        os.utime(path, (1_700_000_000 + 60 * minutes,) * 2)


def write_tonight():
    write_lines("tonight.jsonl", [{"commit": "c3", "first_refused_tic": 60}])


def call(name, arguments, options):
    return getattr(History(), name)(*arguments, **options)


def pin(work, target):
    os.chdir(work)
    write_files()
    for arguments in INGESTS:
        process("ingest", *arguments, check=True)
    process("regress", "nightly.jsonl", "--record")
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy("results/history.db", target)
    # The questions are asked away from the files, so that only the database answers them.
    Path("elsewhere/results").mkdir(parents=True)
    shutil.move("results/history.db", "elsewhere/results")
    os.chdir("elsewhere")
    write_tonight()
    answers = {}
    for command in COMMANDS:
        done = process(*command, "--format", "json")
        answers[" ".join(command)] = {"exit": done.returncode, "json": json.loads(done.stdout)}
    answers["export"] = {run: json.loads(process("export", run).stdout) for run in (day(6), "a", "RUN1")}
    answers |= {f"History.{each[0]}": call(*each) for each in CALLS}
    lines = (f"{json.dumps(question)}: {json.dumps(answer)}" for question, answer in answers.items())
    write(target / "answers.json", "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    pin(*(Path(each).absolute() for each in sys.argv[1:]))
