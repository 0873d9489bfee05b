"""Planted secrets are in no output and nowhere in the database's bytes; what only looks like one stays."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from helpers import connect, day, execute, is_postgres, row, write, write_lines, write_run

from bench_history import History
from bench_history.model.errors import BenchError
from bench_history.store.schema import Words, metadata

SECRET = "hunter2x9Zq81Lm4Tt"
VENDOR_KEY = "gsk" + f"_{SECRET}Kd8Lm2Np5Rt1Vb6Yc4Hg0Js"
PIN = 48151623
FORMS = [
    f"eval --api-key {SECRET} --limit 3",
    f"eval --password '{SECRET} two'",
    ["--api-key", SECRET],
    [f"X-Api-Key: {SECRET}"],
    [["X-Api-Key", SECRET]],
    f"Authorization: Token {SECRET}",
    json.dumps({"api_key": SECRET}),
    json.dumps({"body": json.dumps({"password": SECRET})}),
    json.dumps({"password": PIN, "args": ["--api-key", SECRET]}),
    str({"api_key": SECRET}),
    f"GEMINI_KEY={SECRET} ./run",
    f"https://judge:{SECRET}@llm.example/v1",
    f"https://{SECRET}00@git.example/a.git",
    f"https://hooks.slack.com/services/T0/B0/{SECRET}",
    f"curl -s -u me:{SECRET} https://llm.example",
    f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----",
    f"MYSQL_PWD={SECRET} mysql",
    *(
        f"{before}sk-proj-{SECRET}"
        for before in ("密钥是", "key_", "Bearer%20", "a\\n", "\\u662f", "\x1b[31m")
    ),
    *(
        json.dumps(f"log\n{each}")
        for each in (f"--api-key {SECRET}", f"Bearer {SECRET}", f"curl -u me:{SECRET}")
    ),
    json.dumps(f"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n{SECRET}\n-----END PRIVATE KEY-----"),
    f"使用--api-key {SECRET}",
    *(f"{before}{SECRET}" for before in ("Bearer\xa0", "Basic\u3000", "Bearer ab1é")),
    f"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\xa0{SECRET}\n-----END PRIVATE KEY-----",
    {"DB_PASS": SECRET},
    {"password": PIN},
    {"GEMINI_KEY": SECRET},
    {"azure_key": SECRET},
]
INNOCENT = {
    "expected": "sk-learn-compatible-estimators",
    "tasks": ["mmlu_sk-high_school_biology", "task-0123456789abcdef01234567"],
    "hint": "使用sk-learn进行机器学习模型的训练和评估",
    "first_pass": "unsuccessful",
    "answer_key": "photosynthesis",
    "max_tokens": 4096,
    "eos_token": "<|endoftext|>",
    "token": 50256,
    "columns": ["password", "name"],
    "dimensions": {"secret": 1, "auth": 0.5},
    "output": (
        "The secret: be kind. Basic arithmetic. def f(api_key: str): pass. Use --api-key <KEY>; "
        "the key is 123456"
    ),
}


def plant(number, score):
    rows = [
        row(
            f"s{n}",
            score,
            status="pass" if score else "fail",
            extra=form,
            hard_fail_reasons=[text],
            output=text,
        )
        | {"scenario": text}
        for n, form in enumerate(FORMS)
        for text in [form if isinstance(form, str) else json.dumps(form)]
    ]
    rows[0]["judge_model"] = f"https://judge:{SECRET}@llm.example/v1"
    rows.append(row("e", None, f"http://me:{SECRET}@host/v1", status="error", error=f"bad api_key={SECRET}"))
    return write_run(
        number,
        rows,
        "elsewhere",
        config={"GEMINI_KEY": SECRET, "azure_key": "abc123x"},
        other=[*FORMS, {"name": "OPENAI_API_KEY", "value": SECRET}],
    )


def everything(bench, db):
    commands = [
        *(
            f"{each} --format json"
            for each in ("runs", "show latest", "trend", "why previous latest", "compare previous latest")
        ),
        *(
            f"diff previous latest --outputs --format {each}"
            for each in ("text", "json", "markdown", "junit", "csv")
        ),
        "show latest",
        "export latest --output out",
        "report --outputs --output out/report.html",
    ]
    said = "".join("".join(bench(*each.split())[1:]) for each in commands)
    files = [*Path("out").iterdir(), *([] if is_postgres(db) else [Path(db)])]
    tables = [execute(db, f"SELECT * FROM {name}") for name in metadata.tables]
    return said + repr(tables) + "".join(each.read_text("latin-1") for each in files)


def store_planted(bench):
    said = bench("ingest", plant(1, 1), plant(2, 0))
    line = {"commit": "a", "first_refused_tic": None, "command": FORMS[0]}
    bench("regress", write_lines("night.jsonl", [line]), "--record")
    return said


def has_secret(text):
    return any(each in text for each in (SECRET, str(PIN), "abc123x"))


def test_no_planted_secret_is_stored_or_shown(bench, db):
    said = store_planted(bench)
    assert "secrets_redacted" in said.out + said.err
    assert not has_secret(everything(bench, db))
    unstored = plant(3, 0)
    assert not has_secret(bench("export", unstored).out + bench("show", unstored, "--format", "json").out)
    assert bench("db", "redact").out.startswith("Redacted 0 values")


def test_what_only_looks_like_a_secret_stays(bench):
    rows = [row(f"password-reset-{n}", **INNOCENT) for n in range(2)]
    bench("ingest", write_run(1, rows))
    assert json.loads(bench("export", "latest").out) == rows


def test_db_redact_cleans_a_history_and_keeps_its_answers(bench, db, monkeypatch):
    with monkeypatch.context() as as_it_was:
        as_it_was.setattr("bench_history.read.reading.redact_run", lambda run: None)
        as_it_was.setattr("bench_history.read.texts.redact_text", str)
        as_it_was.setattr("bench_history.judge.regress.redact", dict)
        store_planted(bench)
    bench("tag", "latest", "kept")
    scores = "SELECT run, avg_score FROM model_scores ORDER BY 1, 2"
    before = bench.query(scores)
    assert has_secret(repr(execute(db, "SELECT * FROM texts")))
    assert "Replace any key" in bench("db", "redact").err
    assert not has_secret(everything(bench, db))
    assert bench.query(scores) == before and bench.json("runs")[0]["tags"] == ["kept"]
    bench("db", "check")


def store_everywhere(bench, word, number=1):
    """A run and a nightly line with `word` in every place that takes text. Returns what was printed."""
    fields = {"title": word, "category": word, "output": word, "hard_fail_reasons": [word], word: 1}
    rows = [row(f"why {word}{n}", 1 / number, f"m {word}", dimensions={word: 1}, **fields) for n in "ab"]
    path = write_run(f"{day(number)} {word}", rows, f"in {word}", config={word: word})
    line = write_lines("night.jsonl", [{"commit": "a", "first_refused_tic": None, "log": word}])
    failed = write_lines("failed.jsonl", [{"commit": "b", "error": word}])
    commands = [
        ["ingest", path, "--tag", word, "--branch", word],
        ["ingest", path],
        ["tag", f"tag:{word}", f"also {word}"],
        ["note", f"branch:{word}", f"made with {word}"],
        ["regress", line, "--record", "--suite", word],
    ]
    said = [bench(*each) for each in commands]
    return repr([*said, bench("regress", failed, "--record", "--suite", word, code=None)])


def store_as_an_earlier_release(bench, db):
    store_everywhere(bench, "STANDIN")
    for table in metadata.tables.values():
        for name in (each.name for each in table.c if isinstance(each.type, Words)):
            execute(db, f"UPDATE {table.name} SET {name} = replace({name}, 'STANDIN', '{VENDOR_KEY}')")


def test_a_key_is_redacted_wherever_it_comes_in(bench, db):
    said = store_everywhere(bench, VENDOR_KEY) + store_everywhere(bench, VENDOR_KEY, 2)
    unstored = bench.json("show", write_run(3, [row()], VENDOR_KEY))
    assert not has_secret(said + repr(unstored) + everything(bench, db))
    assert bench.json("diff", "previous", "latest")["models"][0]["shared"]["scenarios"] == 2
    assert bench("db", "redact").out.startswith("Redacted 0 values")
    bench("tag", "latest", VENDOR_KEY, "--remove")
    assert [len(each["tags"]) for each in bench.json("runs")] == [1, 2]


def test_db_redact_joins_old_keys_to_those_that_are_stored_today(bench, db):
    store_as_an_earlier_release(bench, db)
    bench("ingest", write_run(2, [row(f"why {VENDOR_KEY}a", 0.5)], "elsewhere"))
    bench("db", "redact")
    assert not has_secret(everything(bench, db))
    counts = "SELECT count(*) FROM results GROUP BY scenario_id ORDER BY 1"
    assert execute(db, counts) == [(1,), (2,)]
    bench("db", "check")


@pytest.mark.parametrize("is_new", [True, False])
def test_db_copy_copies_no_secret(bench, db, is_new, monkeypatch):
    store_as_an_earlier_release(bench, db)
    if not is_new:
        bench("db", "upgrade", "--db", "copy.db")
    first, again = (bench.json("db", "copy", db, "copy.db") for _ in range(2))
    assert (len(first["copied"]), first["measurements"]) == (1, 2)
    assert (again["already_there"], again["measurements"]) == (first["copied"], 0)
    monkeypatch.setenv("BENCH_DB", "copy.db")
    bench("ingest", write_run(2, [row(f"why {VENDOR_KEY}a", 0.5)], "elsewhere"))
    assert not has_secret(repr(first) + everything(bench, "copy.db"))
    assert execute("copy.db", "SELECT count(*) FROM scenarios") == [(2,)]
    bench("db", "check")


@pytest.mark.parametrize(
    "statements",
    [
        ["BEGIN", "LOCK source_rows IN ACCESS SHARE MODE"],
        ["BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1"],
    ],
    ids=["a table is passed over", "old rows are still visible"],
)
def test_db_redact_fails_where_postgres_keeps_the_old_values(bench, postgres, monkeypatch, statements):
    monkeypatch.setenv("BENCH_DB", postgres)
    store_as_an_earlier_release(bench, postgres)
    with closing(connect(postgres)) as other, monkeypatch.context() as impatient:
        impatient.setenv("BENCH_LOCK_TIMEOUT", "0.2")
        for statement in statements:
            other.execute(statement)
        assert bench("db", "redact", code=1).out == ""
    bench("db", "redact")


def test_an_error_does_not_quote_a_key(bench):
    path = write("r.csv", f"model,scenario_id,score\nm,a,the reply to this was {VENDOR_KEY}\n")
    assert not has_secret(bench.error("ingest", path) + bench.error("runs", "--last", VENDOR_KEY, code=2))
    with pytest.raises(BenchError) as raised:
        History().diff(VENDOR_KEY, "latest")
    assert not has_secret(str(raised.value))


@pytest.mark.parametrize(
    "words",
    [
        "URL",
        "runs URL",
        "runs --bd=URL",
        "runs --last URL",
        "runs --format URL",
        "show URL",
        "ingest URL",
        "db copy a b URL",
        "regress URL",
    ],
)
def test_no_error_repeats_the_password_of_a_misplaced_url(bench, words):
    outcome = bench(*words.replace("URL", f"postgresql://me:{SECRET}@db.invalid/x").split(), code=None)
    assert outcome.code in (1, 2) and "rror" in outcome.err
    assert SECRET not in outcome.out + outcome.err


def test_advice_keeps_its_placeholder(bench):
    assert "USER:PASSWORD@HOST" in bench.error("runs", "--db", "postgresql://me:a@b@db.invalid/x")
