"""`pytest --bench-record`, in real pytest processes."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import children
import pytest
from helpers import blocks, write

from bench_history import History

ROWS = "SELECT scenario, model, status, score FROM result_rows ORDER BY scenario, model, trial"


def run_pytest(*arguments, code=0, **environment):
    """Forked with bench's libraries loaded, which are most of the time of a short session."""
    plugins = ["-p", "bench_history.pytest_plugin", "-p", "xdist.plugin", "-p", "pytest_rerunfailures"]
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"} | environment
    output = Path(os.environ["XDG_CACHE_HOME"], "pytest.txt")
    child = children.start(
        children.pytest_session, os.getcwd(), os.environ | own, [*plugins, *arguments], output
    )
    child.join()
    assert child.exitcode == code, output.read_text()
    return output.read_text()


def write_tests(source, name="test_e.py"):
    write(name, f"import os, sys, pytest\n{dedent(source)}")


def rows(bench):
    return [(scenario.removeprefix("test_e::test_"), *rest) for scenario, *rest in bench.query(ROWS)]


def test_without_the_flag_it_does_nothing_and_imports_nothing_heavy(project):
    write_tests("""
        def test_it(bench):
            bench.log(model="m", score=1, anything=object())
            assert not {"sqlalchemy", "msgspec", "numpy", "typer", "filelock"} & sys.modules.keys()
    """)
    fresh = [sys.executable, "-m", "pytest", "-p", "bench_history.pytest_plugin"]
    subprocess.run(fresh, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, check=True)
    assert not (project / "results").exists()


def test_a_dry_run_records_nothing_and_passes_no_check(project):
    write_tests("def test_it(): pass")
    run_pytest("--bench-record", "--collect-only")
    for flag in ("--collect-only", "--setup-only", "--setup-plan"):
        assert "--bench-check" in run_pytest("--bench-check", flag, code=1)
    assert not (project / "results").exists()


def test_without_keep_text_a_reason_is_the_exceptions_type(bench):
    write("bench.toml", "keep_text = false")
    write_tests("""
        answer = "Onhava"
        def test_a(bench): float(answer)
        def test_b(): assert answer == "no", f"wrong answer {answer}"
        def test_c(): pytest.skip(answer)
    """)
    run_pytest("--bench-record", code=1)
    reasons = bench.query("SELECT reason FROM failure_reasons ORDER BY 1")
    assert reasons == [("AssertionError",), ("Skipped",), ("ValueError",)]
    assert not any(b"Onhava" in path.read_bytes() for path in Path("results").rglob("*") if path.is_file())


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_way_that_a_test_can_end(bench, workers):
    write_tests("""
        @pytest.fixture
        def no_setup(): raise OSError("no server")
        @pytest.fixture
        def no_teardown():
            yield
            raise OSError("no server")

        def test_scored(bench):
            bench.log(model="m", input="2+2?", language="de")
            bench.log(output="4", score=0.9, f1=0.5, error=float("nan"))
        def test_properties(record_property):
            for each in dict(cost=2, model="m", output="5", recall=0.25, self={(1,): 2}).items():
                record_property(*each)
        def test_failed(bench):
            bench.log(model="m", score=0.4, status="pass")
            assert 1 == 2
        def test_early(bench): assert False
        def test_raised(bench): raise TimeoutError
        def test_plain(): pass
        def test_setup(no_setup): pass
        def test_teardown(bench, no_teardown): bench.log(status="pass")
        def test_skipped(): pytest.skip()
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass
        def test_subtests(subtests):
            with subtests.test(): assert False

        scores = [0.8, 0.2]
        @pytest.mark.flaky(reruns=2)
        def test_rerun(bench, record_property):
            bench.log(score=scores.pop())
            record_property("score", 0), record_property("tokens", len(scores))
            assert not scores
    """)
    run_pytest("--bench-record", "--bench-suite", "s", "--bench-tag", "t", "-n", workers, code=1)
    assert [(run["suite"], run["status"], run["tags"]) for run in History().runs()] == [
        ("s", "completed", ["t"])
    ]
    assert rows(bench) == [
        ("early", "m", "fail", 0),
        ("failed", "m", "fail", 0.4),
        ("plain", "m", "pass", 1),
        ("properties", "m", "pass", 1),
        ("raised", "m", "error", 0),
        ("rerun", "m", "fail", 0.2),
        ("rerun", "m", "pass", 0.8),
        ("scored", "m", "pass", 0.9),
        ("setup", "m", "error", 0),
        ("skipped", "m", "skipped", None),
        ("subtests", "m", "fail", 0),
        ("teardown", "m", "error", 0),
        ("xfail", "m", "fail", 0),
        ("xpass", "m", "pass", 1),
    ]
    assert bench.query("SELECT input, output FROM text_rows WHERE output > '' ORDER BY 2") == [
        ("2+2?", "4"),
        (None, "5"),
    ]
    assert bench.query("SELECT metric, value FROM metric_rows ORDER BY 1") == [("f1", 0.5), ("recall", 0.25)]
    assert bench.query("SELECT sum(cost), sum(tokens), count(tokens) FROM result_rows") == [(2, 1, 2)]
    assert ("assert 1 == 2",) in bench.query("SELECT reason FROM failure_reasons")


def test_several_models_and_a_worker_that_dies(bench):
    write_tests("""
        def test_both(bench):
            bench.log(model="a", output="x")
            bench.log(model="b", output="y", status="fail")
            bench.log(model="a", score=0.5)
            assert False
        def test_samples(bench):
            for score in (0.25, 0.75): bench.log(model="a", score=score)
        def test_own_verdict(bench):
            bench.log(model="a", status="pass"), bench.log(model="b", status="fail")
            assert False
        @pytest.mark.parametrize("model", ["a", "b"])
        def test_dies(model):
            if model == "a": os._exit(1)
    """)
    run_pytest("--bench-record", "-n", "1", code=1)
    assert rows(bench) == [
        ("both", "a", "fail", 0.5),
        ("both", "b", "fail", 0),
        ("dies[a]", "a", "error", 0),
        ("dies[b]", "b", "pass", 1),
        ("own_verdict", "a", "pass", 1),
        ("own_verdict", "b", "fail", 0),
        ("samples", "a", "pass", 0.25),
        ("samples", "a", "pass", 0.75),
    ]


@pytest.mark.parametrize(
    ("ending", "flags", "code", "statuses"),
    [
        ("assert False", ["-x"], 1, ["pass", "fail"]),
        ("raise KeyboardInterrupt", [], 2, ["pass", "error"]),
        ("pytest.exit('enough', returncode=0)", [], 1, ["pass", "error"]),
        ("os.kill(os.getpid(), 9)", [], -9, ["pass"]),
        ("os._exit(1)", ["-n1", "--max-worker-restart=0"], 1, ["pass", "error"]),
        ("bench.log(score='high')", [], 1, ["pass", "pass"]),
        ("syntax error", ["--continue-on-collection-errors"], 1, ["error"]),
    ],
)
def test_a_session_that_is_cut_short_is_incomplete(bench, ending, flags, code, statuses):
    write_tests(f"def test_a(): pass\ndef test_b(bench): {ending}\ndef test_c(): pass")
    run_pytest("--bench-check", *flags, code=code)
    assert [run["status"] for run in History().runs()] == ["incomplete"]
    assert [row[2] for row in rows(bench)] == statuses


def test_the_verdict_sets_the_exit_code_but_hides_no_failing_test(bench):
    write_tests("""
        @pytest.mark.parametrize("n", range(20))
        def test_q(bench, n):
            bench.log(model="m", score=float(os.environ.get("LEVEL", 0.8)) + n / 1000)
            assert n != int(os.environ.get("BREAK", -1))
    """)
    run_pytest("--bench-check", "--bench-if-no-baseline", "pass")
    assert "Check passed" in run_pytest("--bench-check", code=1, BREAK="3")
    assert "Check failed" in run_pytest("--bench-check", code=3, LEVEL="0.2")


def test_a_selection_is_a_subset_and_needs_a_base_even_on_the_default_branch(bench, git):
    git("commit", "--allow-empty", "-m", "first")
    write_tests("def test_a(): pass\ndef test_b(): pass")
    run_pytest("--bench-check", "-k", "test_a", code=1)
    assert bench.query("SELECT subset, status, branch FROM runs") == [(1, "completed", "main")]


def test_a_recording_pairs_with_the_same_sessions_junit(bench):
    source = """
        class TestIt:
            @pytest.mark.parametrize("x", ["a::b/c.py", "ü[1]"])
            def test_it(self, x): assert x[0] == "a"
        def test_skipped(): pytest.skip()
    """
    write_tests(source, "evals/deep/test_e.py")
    write_tests("pytest.importorskip('absent')", "evals/test_absent.py")
    run_pytest("--bench-record", "--junitxml", "junit.xml", code=1)
    diff = History().diff("junit.xml", bench.names()[0])
    assert [each["verdict"] for each in diff["models"]] == ["unchanged"]
    bench("ingest", "junit.xml")
    assert [count for (count,) in bench.query("SELECT count(*) FROM result_rows GROUP BY scenario")] == [
        2
    ] * 4


def test_the_documented_tests_run_through_the_entry_point(bench):
    write("test_docs.py", next(each for each in blocks("docs/recording.md", "python") if "def test_" in each))
    subprocess.run([sys.executable, "-m", "pytest", "--bench-record"], check=True)
    assert [row[1:3] for row in rows(bench)] == [("acme-large", "pass"), ("acme-small", "pass")]
