import shutil
from pathlib import Path

import pytest
from helpers import is_postgres, row, write_run


@pytest.fixture(autouse=True)
def stored(bench, db):
    bench(
        "ingest", write_run(1, [row("007", 0.2), row("007", 0.4, status="fail"), row("7", 0.9, model="it's")])
    )


def test_views(bench):
    assert bench.query(
        "SELECT started_at, scenarios, avg_score, passed, failed, errored, "
        "hard_failures FROM model_scores WHERE model = 'm'"
    ) == [("2026-01-01 00:00:00.000000", 1, pytest.approx(0.3), 1, 1, 0, 1)]
    assert bench.query("SELECT trial, score FROM result_rows WHERE model = 'm' ORDER BY trial") == [
        (1, 0.2),
        (2, 0.4),
    ]


def test_parameters_are_bound(bench):
    query = (
        "SELECT model, ':m 100%' AS text FROM model_scores WHERE avg_score > :least AND model = :m -- :not"
    )
    assert bench.json("sql", query, "--param", "least=0.50", "--param", "m=it's") == [
        {"model": "it's", "text": ":m 100%"}
    ]
    for value, count in (("007", 2), ('"7"', 1), ("x' OR '1'='1", 0)):
        assert bench.json(
            "sql", "SELECT count(*) AS n FROM result_rows WHERE scenario = :s", "--param", f"s={value}"
        ) == [{"n": count}]
    assert "--param least=" in bench.error("sql", query)


def test_stdin_and_repeated_column_names(bench):
    assert (
        bench("sql", "-", "--format", "csv", stdin="\ufeffSELECT 1 AS a, -2 AS a, '=x' AS b;\n").out
        == "a,a_2,b\n1,-2,'=x\n"
    )


def test_nothing_can_be_changed_or_written(bench, project):
    before = bench.query("SELECT * FROM result_rows"), sorted(project.rglob("*"))
    for statement in (
        "DELETE FROM source_rows",
        "UPDATE runs SET name = 'x'",
        "DROP VIEW result_rows",
        "CREATE TEMP TABLE t (a int)",
        "SELECT 1; DELETE FROM source_rows",
        "COMMIT; DELETE FROM source_rows",
        "WITH gone AS (DELETE FROM source_rows RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copied FROM runs",
        "PRAGMA query_only = OFF",
        "SET TRANSACTION READ WRITE",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        f"COPY runs TO '{project}/copy.txt'",
        "",
    ):
        assert bench.error("sql", statement).count("\n") == 1
    assert (bench.query("SELECT * FROM result_rows"), sorted(project.rglob("*"))) == before


def test_a_runaway_query_stops(bench):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    assert "time limit of 0.2 s" in bench.error("sql", endless, "--timeout", "0.2")


def test_source_fields_can_be_queried(bench, db):
    query = (
        "SELECT count(*) FROM result_rows, json_each(fields::json)"
        if is_postgres(db)
        else "SELECT count(*) FROM result_rows, json_each(fields)"
    )
    assert bench.query(query) == [(12,)]


def test_schema_describes_what_is_there(bench):
    for relation in bench.json("schema"):
        header = bench("sql", f"SELECT * FROM {relation['name']} LIMIT 0", "--format", "csv").out
        assert header.strip().split(",") == list(relation["columns"])
        assert all(relation["columns"].values())


def test_a_query_creates_no_database(bench):
    assert "bench ingest" in bench("sql", "SELECT 1", "--db", "none.db").err
    shutil.rmtree("results")
    assert "bench ingest" in bench.error("sql", "SELECT 1", "--db", "none.db")
    assert not Path("none.db").exists()
