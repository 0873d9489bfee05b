"""The small project whose history and answers are pinned in `released/`, one folder a release.

To pin a release, add it to RELEASES, and run this file with a Python that has that release installed:
python released_project.py EMPTY_WORK_FOLDER released/SCHEMA
"""

import json
import os
import shutil
import sqlite3
import sys
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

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


QUESTIONS = [
    "What is the capital of Peru?",
    "How many legs has a spider?",
    "A train leaves at noon and covers 120 km in an hour and a half. What is its speed in km an hour?",
]


def write_files_with_texts():
    """Two runs of each kind, and the second gets the last question wrong."""
    write_files()
    for number in (1, 2):
        items = [(each, number == 1 or each != QUESTIONS[-1]) for each in QUESTIONS]
        answers = [(n, *item, f"answer {n}" if item[1] else "no idea") for n, item in enumerate(items)]
        lines = [f"m,{question},{said},answer {n},{right:d}" for n, question, right, said in answers]
        # Without an ID, the question is the scenario's key.
        write(f"texts/asked{number}.csv", "\n".join(["model,question,answer,expected,score", *lines]))
        numbered = [f"q{n},{line}" for n, line in enumerate(lines)]
        write(
            f"texts/numbered{number}.csv", "\n".join(["id,model,question,answer,expected,score", *numbered])
        )
        tests = [
            h.promptfoo_row(
                "",
                right,
                n,
                vars={"question": question},
                prompt={"raw": question, "label": "{{question}}"},
                response={"output": said},
                gradingResult={"pass": right, "reason": f'Expected "{said}" to equal "answer {n}"'},
            )
            for n, question, right, said in answers
        ]
        write(f"texts/prompted{number}.json", h.promptfoo_output(tests, f"prompted{number}"))
        write(f"texts/judged{number}.json", h.deepeval_run(items))
        # Not compressed, since the bytes must not depend on the version of zlib.
        with zipfile.ZipFile(f"texts/logged{number}.eval", "w") as log:
            samples = [
                h.inspect_sample(
                    n,
                    None,
                    input=question,
                    target=f"answer {n}",
                    output={"completion": said},
                    scores={"match": {"value": "C" if right else "I", "explanation": f"it said {said}"}},
                )
                for n, question, right, said in answers
            ]
            header = h.inspect_header(task="quiz", run_id=f"logged{number}")
            members = {"header.json": header, "summaries.json": samples}
            for name, value in (members | {f"samples/{s['id']}_epoch_1.json": s for s in samples}).items():
                log.writestr(zipfile.ZipInfo(name), json.dumps(value))
    write("texts/junit.xml", h.junit_report([("sums", True), ("dates", False), ("units", None)]))
    for minutes, path in enumerate(sorted(Path("texts").iterdir())):
        os.utime(path, (1_710_000_000 + 60 * minutes,) * 2)


PAIRS_WITH_TEXTS = {"asked": "csv", "numbered": "csv", "prompted": "json", "judged": "json", "logged": "eval"}


class Release(NamedTuple):
    write_files: Callable
    ingests: list
    marks: list  # commands that follow the ingests
    commands: list


RELEASES = {
    "0002": Release(write_files, INGESTS, [], COMMANDS),
    "0006": Release(
        write_files_with_texts,
        [
            *INGESTS,
            *(
                [f"texts/{name}1.{end}", f"texts/{name}2.{end}", "--suite", name]
                for name, end in PAIRS_WITH_TEXTS.items()
            ),
            ["texts/junit.xml", "--name", "unit", "--suite", "unit"],
        ],
        [
            ["note", day(6), "Shortened the system prompt"],
            ["note", day(3), "The judge was down"],
            ["exclude", day(3)],
            ["tag", "asked1", "reviewed"],
        ],
        [
            *COMMANDS,
            *(["diff", f"{name}1", f"{name}2", "--fail-on", "broke"] for name in PAIRS_WITH_TEXTS),
            ["diff", "latest~3", "latest~2", "--suite", "default"],
            ["show", "unit"],
            ["why", "numbered1", "numbered2"],
            ["why", "logged1", "logged2"],
            ["check", day(6), "--base", day(5)],
            ["rank", day(6)],
            ["sql", "SELECT * FROM text_rows WHERE input IS NOT NULL ORDER BY run, model, scenario, trial"],
            ["sql", "SELECT * FROM result_rows WHERE run = 'numbered2' ORDER BY scenario"],
            ["sql", "SELECT * FROM metric_rows WHERE run = 'arc1' ORDER BY scenario, metric"],
        ],
    ),
}


def keys(names="", **nested):
    """Which keys of a JSON object to keep. None keeps a value whole."""
    return dict.fromkeys(names.split()) | nested


# The keys that the manual names, and those that lead to them or say what they are about. Sentences, warning
# codes and failure reasons are left out: they may be reworded, merged or hidden.
RUN = keys("run started_at suite status commit branch")
LISTED_RUN = RUN | keys("tags note excluded")
TOTALS = keys("avg_score scenarios pass fail error cost")
BREAKDOWN = keys("name scenarios base new delta")
FINDING = keys("kind delta scenarios category added removed base new ratio")
MODEL = keys(
    "model delta regressed",
    base=TOTALS,
    new=TOTALS,
    shared=keys("scenarios delta ci"),
    scenarios=keys("broke fixed added removed"),
    by_category=BREAKDOWN,
    by_metric=BREAKDOWN,
    findings=FINDING,
)
DIFF = keys(
    "regressed",
    base=RUN,
    new=RUN,
    models=MODEL,
    changes=keys("model scenario change base new flaky"),
    gate=keys("outcome"),
)
TRIAL = keys("score status input expected output explanation")
DOCUMENTED = {
    "runs": LISTED_RUN,
    "show": LISTED_RUN | keys("config", models=TOTALS | keys("model")),
    "diff": DIFF,
    "check": keys("outcome", base=RUN, new=RUN, checks=keys("rule model outcome"), diff=DIFF),
    "why": keys(scenarios=keys("model scenario", base=TRIAL, new=TRIAL)),
    "compare": keys(runs=RUN | keys("scores"), comparisons=keys(base=RUN, new=RUN, models=MODEL)),
    "rank": keys(
        models=keys("model rank avg_score ci tied_with_best on_frontier cost cost_per_scenario duration")
    ),
    "trend": keys(
        models=keys("model", points=keys("run avg_score scenarios"), change_points=keys("run delta"))
    ),
    "flaky": keys("model scenario pass_rate"),
    "regress": keys("regressed", verdicts=keys("commit status", findings=keys("kind commit metric"))),
    "sql": None,
}
# Their scenario keys are made of the question, which an answer may hide.
KEYED_BY_TEXT = {"eval-1", "asked1", "prompted1", "judged1"}


def only(value, wanted):
    if isinstance(value, list):
        return [only(each, wanted) for each in value]
    if wanted is None or not isinstance(value, dict):
        return value
    return {key: only(value[key], wanted[key]) for key in value if key in wanted}


def documented(question, answer):
    """What of an answer every later release must still give."""
    command, *arguments = question.split()
    if command == "export":
        return answer
    if command.startswith("History."):
        return only(answer, DOCUMENTED[command.removeprefix("History.")])
    if command == "schema":
        tables = [each | {"columns": dict.fromkeys(each["columns"], "")} for each in answer["json"]]
        return answer | {"json": only(tables, keys("name columns"))}
    wanted = DOCUMENTED[command]
    if command == "diff" and KEYED_BY_TEXT.intersection(arguments):
        wanted = wanted | keys(changes=keys("model change base new"))
    return answer | {"json": only(answer["json"], wanted)}


def write_tonight():
    write_lines("tonight.jsonl", [{"commit": "c3", "first_refused_tic": 60}])


def call(name, arguments, options):
    return getattr(History(), name)(*arguments, **options)


def write_answers(target, answers):
    lines = (f"{json.dumps(asked)}: {json.dumps(documented(asked, said))}" for asked, said in answers.items())
    write(target / "answers.json", "{\n" + ",\n".join(lines) + "\n}\n")


def pin(work, target):
    release = RELEASES[target.name]
    os.chdir(work)
    release.write_files()
    for arguments in release.ingests:
        process("ingest", *arguments, check=True)
    for arguments in release.marks:
        process(*arguments, check=True)
    process("regress", "nightly.jsonl", "--record")
    with closing(sqlite3.connect("results/history.db", isolation_level=None)) as connection:
        # A history records where its files were, and a pin must not say whose machine made it.
        for table, column in (("runs", "source"), ("sources", "path")):
            connection.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [os.getcwd(), "/srv/project"]
            )
        connection.execute("VACUUM")
    assert os.getcwdb() not in Path("results/history.db").read_bytes()
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy("results/history.db", target)
    # The questions are asked away from the files, so that only the database answers them.
    Path("elsewhere/results").mkdir(parents=True)
    shutil.move("results/history.db", "elsewhere/results")
    os.chdir("elsewhere")
    write_tonight()
    answers = {}
    for command in release.commands:
        done = process(*command, "--format", "json")
        assert done.stdout, (command, done.stderr)
        answers[" ".join(command)] = {"exit": done.returncode, "json": json.loads(done.stdout)}
    answers["export"] = {run: json.loads(process("export", run).stdout) for run in (day(6), "a", "RUN1")}
    write_answers(target, answers | {f"History.{each[0]}": call(*each) for each in CALLS})


if __name__ == "__main__":
    pin(*(Path(each).absolute() for each in sys.argv[1:]))
