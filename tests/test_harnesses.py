import io
import json
import math
import zipfile
import zlib
from pathlib import Path

import pytest
from harnesses import (
    harbor_job,
    harbor_trial,
    inspect_header,
    inspect_json,
    inspect_sample,
    lm_eval_results,
    lm_eval_run,
    promptfoo_output,
    promptfoo_row,
    swe_bench_report,
    zipped,
)
from helpers import codes, message, summary, write, write_lines

from bench_history.read.archive import zstd


def stored_bytes():
    return Path("results/history.db").read_bytes()


def test_inspect_epochs_values_errors_and_retries(bench):
    samples = [
        inspect_sample(1, "I"),
        inspect_sample(1, "C"),
        inspect_sample(1, "P", epoch=2),
        inspect_sample(2, "N"),
        inspect_sample(3, None, scores={}, error={"message": "overloaded"}),
    ]
    assert summary(bench, inspect_json("log.json", samples)) == ((0.75 + 0) / 2, 3, 2, 1, 1)


def test_inspect_score_is_the_headline_by_name(bench):
    sample = inspect_sample(
        1, None, scores={"a": {"value": "C"}, "rubric": {"value": {"long": 7, "right": "no"}}}
    )
    scores = [
        {"scorer": "a", "name": "a", "metrics": {"mean": {"value": 1}}},
        {"scorer": "rubric", "name": "right", "metrics": {"mean": {"value": 0}}},
    ]
    results = {"scores": scores, "headline": {"scorer": "rubric", "score": "right", "metric": "mean"}}
    path = write("log.json", inspect_header() | {"samples": [sample], "results": results})
    assert summary(bench, path) == (0, 1, 0, 1, 0)
    assert summary(bench, path, "--score", "long")[0] == 7
    assert "rubric.right" in bench.error("show", path, "--score", "nope")


def test_inspect_zstandard_member_of_several_frames(bench):
    data = json.dumps([inspect_sample(n, "C") for n in range(20)]).encode()
    buffer = io.BytesIO(zipped({"header.json": inspect_header()}))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("summaries.json", zstd.compress(data[:100]) + zstd.compress(data[100:]))
        member = archive.getinfo("summaries.json")
        member.compress_type, member.file_size, member.CRC = 93, len(data), zlib.crc32(data)
    assert summary(bench, write("log.eval", buffer.getvalue())) == (1, 20, 20, 0, 0)


def test_inspect_killed_log_reads_its_journal_in_numeric_order(bench):
    members = {
        "_journal/start.json": inspect_header(),
        "_journal/summaries/10.json": [inspect_sample(1, "C")],
        "_journal/summaries/2.json": [inspect_sample(1, "I")],
    }
    path = write("log.eval", zipped(members))
    assert summary(bench, path) == (1, 1, 1, 0, 0)
    assert bench.json("show", path)["status"] == "started"


def test_inspect_logs_without_samples(bench):
    reductions = [
        {"scorer": "match", "reducer": reducer, "samples": [{"sample_id": 1, "value": value}]}
        for reducer, value in (("max", 1), ("mean", 0.5))
    ]
    assert (
        summary(
            bench,
            write(
                "a.eval",
                zipped(
                    {"header.json": inspect_header(), "summaries.json": [], "reductions.json": reductions}
                ),
            ),
        )[0]
        == 0.5
    )
    results = {
        "scores": [
            {
                "name": "match",
                "scorer": "match",
                "metrics": {"stderr": {"value": 0.1}, "accuracy": {"value": 0.7}},
            }
        ]
    }
    assert summary(bench, write("b.json", inspect_header() | {"results": results}))[0] == 0.7


def test_inspect_logs_of_one_run_join_whenever_they_arrive(bench, db):
    inspect_json("logs/a.json", [inspect_sample(1, "C")], status="cancelled")
    inspect_json("logs/b.json", [inspect_sample(1, "I")], task="words")
    bench("ingest", "logs/a.json", "--tag", "t")
    assert bench.json("ingest", "logs/b.json")["runs"][0]["outcome"] == "extended"
    bench("ingest", "logs")
    (run,) = bench.json("runs")
    assert (run["run"], run["suite"], run["status"], run["tags"]) == (
        "RUN1",
        "inspect:sums+words",
        "cancelled",
        ["t"],
    )
    inspect_json("logs/a.json", [inspect_sample(1, "C"), inspect_sample(2, "C")])
    assert "--replace" in bench.error("ingest", "logs/a.json")
    bench("ingest", "logs/a.json", "--replace")
    assert bench.query("SELECT scenario FROM result_rows ORDER BY 1") == [
        ("sums/1",),
        ("sums/2",),
        ("words/1",),
    ]
    assert bench.json("runs")[0]["status"] == "completed"


def test_inspect_warns_when_an_id_means_another_question(bench):
    inspect_json("a.json", [inspect_sample(1, "C")])
    inspect_json("b.json", [inspect_sample(1, "C", input="another")], run_id="RUN2")
    assert codes(bench.json("diff", "a.json", "b.json")) == {"content_changed"}


def test_inspect_secrets_and_transcripts_stay_out(bench):
    arguments = {
        "api_key": "hunter2",
        "default_headers": {"X-Api-Key": "hunter2"},
        "max_tokens": 99,
        "base_url": "https://me:hunter2@example.com",
    }
    sample = inspect_sample(1, "I", messages=["a transcript"], error="401 for Bearer hunter2hunter2")
    bench("ingest", inspect_json("log.json", [sample], model_args=arguments))
    assert b"hunter2" not in stored_bytes() and b"a transcript" not in stored_bytes()
    assert bench.json("show", "latest")["config"]["model_args.max_tokens"] == 99


def test_lm_eval_documents_filters_and_groups(bench):
    results = {
        "gen": {"exact_match,loose": 1, "exact_match,strict-match": 0.5},
        "gen_hard": {"acc_norm,none": 1, "acc,none": 0},
        "all": {"acc,none": 0.3},
    }
    lines = [
        {"doc_id": n, "filter": name, "exact_match": value}
        for name, values in (("loose", (1, 1)), ("strict-match", (1, 0)))
        for n, value in enumerate(values)
    ]
    samples = {"gen": lines, "gen_hard": [{"doc_id": 0, "acc": 0, "acc_norm": 1}]}
    lm_eval_run("out", results, samples, group_subtasks={"all": ["gen", "gen_hard"], "gen": []})
    assert summary(bench, "out") == (1 / 3, 3, 1, 2, 0)
    assert summary(bench, "out", "--score", "exact_match,loose")[0] == 1
    bench("ingest", *Path("out").iterdir())
    assert bench.query("SELECT DISTINCT suite, model, category FROM result_rows") == [
        ("lm-eval:all", "acme/a", "gen"),
        ("lm-eval:all", "acme/a", "gen_hard"),
    ]
    assert bench.query("SELECT DISTINCT output FROM text_rows") == [("a transcript",)]
    assert "a transcript" not in str(bench.query("SELECT fields FROM result_rows"))


def test_lm_eval_older_samples_come_in_blocks_by_filter(bench):
    configs = {"gen": {"filter_list": [{"name": "loose"}, {"name": "strict-match"}]}}
    lines = [{"doc_id": n, "exact_match": value} for n, value in ((0, 1), (1, 1), (0, 1), (1, 0))]
    lm_eval_run(
        "out",
        {"gen": {"exact_match,loose": 1, "exact_match,strict-match": 0.5}},
        {"gen": lines},
        configs=configs,
    )
    assert summary(bench, "out")[0] == 0.5


def test_lm_eval_never_averages_across_scales(bench):
    results = {
        "qa": {"acc": 0.5},
        "squad": {"exact": 0.9, "f1": 40},
        "wiki": {"word_perplexity": 20},
        "lambada": {"ppl": 9, "acc": 0.3},
    }
    path = write("r.json", lm_eval_results(results))
    assert summary(bench, path)[0] == 0.4
    assert "squad (exact), wiki (word_perplexity)" in message(bench.json("show", path), "not_in_score")


def test_lm_eval_perplexity_is_lower_better_and_keeps_the_harness_figure(bench):
    for folder, loss in (("a", 1), ("b", 2)):
        lines = [
            {"doc_id": 0, "word_perplexity": [-10 * loss, 10], "doc_hash": folder},
            {"doc_id": 1, "word_perplexity": [0, 30]},
        ]
        lm_eval_run(folder, {"wiki": {"word_perplexity,none": math.exp(loss / 4)}}, {"wiki": lines})
    shown, diff = bench.json("show", "a"), bench.json("diff", "a", "b")
    assert shown["models"][0]["avg_score"] == pytest.approx((math.e + 1) / 2)
    assert shown["headlines"][0]["value"] == math.exp(0.25) and "headline_differs" in codes(shown)
    assert diff["regressed"] and diff["models"][0]["delta"] > 0 and "content_changed" in codes(diff)


def test_lm_eval_cut_off_samples_and_secrets(bench):
    lm_eval_run(
        "cut",
        {"qa": {"acc,none": 1}},
        {"qa": [{"doc_id": 0, "acc": 1}]},
        **{"n-samples": {"qa": {"effective": 5}}},
    )
    assert "1 of the task's 5" in bench.error("ingest", "cut")
    bench(
        "ingest",
        write(
            "r.json",
            lm_eval_results(
                {"qa": {"acc": 1}}, config={"model_args": "model=x,api_key=hunter2,token=hunter2hunter2"}
            ),
        ),
    )
    assert b"hunter2" not in stored_bytes()


def test_promptfoo_pairs_by_variables_and_tells_errors_from_failures(bench):
    write(
        "a.json",
        promptfoo_output(
            [promptfoo_row("Peru"), promptfoo_row("Mali", index=1), promptfoo_row("Fiji", index=2)]
        ),
    )
    new = [
        promptfoo_row("Chad"),
        promptfoo_row("Mali", False, 1, error="Expected Bamako"),
        promptfoo_row("Peru", False, 2, error="HTTP 500", failureReason=2),
        promptfoo_row("Fiji", index=3),
        promptfoo_row("Fiji", index=4),
    ]
    assert summary(bench, write_lines("b.jsonl", new)) == (0.5, 4, 3, 1, 1)
    broke = [
        change for change in bench.json("diff", "a.json", "b.jsonl")["changes"] if change["change"] == "broke"
    ]
    assert [(each["scenario"], each["reasons"]) for each in broke] == [
        ('country="Mali" | Capital of {{country}}?', ["Expected Bamako"]),
        ('country="Peru" | Capital of {{country}}?', ["HTTP 500"]),
    ]


def test_promptfoo_without_failure_reasons_or_wrapper(bench):
    graded = promptfoo_row("Mali", False, error="no", failureReason=None, gradingResult={"pass": False})
    ungraded = promptfoo_row("Peru", False, error="HTTP 500", failureReason=None, gradingResult=None)
    assert summary(bench, write("a.json", promptfoo_output([graded, ungraded])["results"]))[2:] == (0, 1, 1)


def test_promptfoo_stripped_variables_are_not_silently_trials(bench):
    path = write("a.json", promptfoo_output([promptfoo_row("", index=n, vars={}) for n in range(2)]))
    assert "rows_merged" in codes(bench.json("show", path))


def test_promptfoo_secrets_stay_out_and_one_output_file_serves_many_runs(bench):
    config = {
        "providers": [{"id": "http", "config": {"headers": {"Authorization": "Bearer hunter2"}}}],
        "env": {"OPENAI_API_KEY": "hunter2"},
    }
    for eval_id in ("eval-1", "eval-2"):
        bench(
            "ingest",
            write(
                "out.json",
                promptfoo_output([promptfoo_row("Peru", vars={"apiKey": "hunter2"})], eval_id, **config),
            ),
        )
    assert b"hunter2" not in stored_bytes() and stored_bytes().count(b"a transcript") == 1
    assert codes(bench.json("diff", "previous", "latest", "--fail-on", "broke")) == set()


def test_swe_bench(bench):
    path = write("gpt-4.1.night.json", swe_bench_report())
    report = bench.json("show", path)
    assert summary(bench, path) == (0.25, 4, 1, 2, 1)
    assert (report["models"][0]["model"], report["models"][0]["skipped"]) == ("gpt-4.1", 2)
    assert report["headlines"][0]["value"] == 1 / 6
    assert "2 of 6" in bench("ingest", path).err


def test_harbor_attempts_exceptions_and_missing_rewards(bench):
    timeout = {"exception_info": {"exception_type": "AgentTimeoutError"}}
    trials = [
        harbor_trial("a", 1),
        harbor_trial("a", 0),
        harbor_trial("b", 1, **timeout),
        harbor_trial("b", None),
        harbor_trial("c", 0, reward_valid=False),
    ]
    job = harbor_job("job", trials, total=6)
    assert summary(bench, job) == (0.75, 3, 2, 1, 2)
    bench("ingest", job)
    assert bench.query("SELECT name, suite, status FROM runs") == [("job", "harbor:mini", "incomplete")]
    assert b"hunter2" not in stored_bytes()


def test_harbor_keeps_agents_apart_and_reads_a_lone_job_file(bench):
    job = harbor_job("job", [harbor_trial("a", 1), harbor_trial("a", 0, agent="other")])
    assert [each["model"] for each in bench.json("show", job)["models"]] == [
        "acme/a (other)",
        "acme/a (terminus)",
    ]
    totals = {
        "reward_stats": {"reward": {"1.0": ["a__1"], "0.0": ["a__2", "b__1"]}},
        "exception_stats": {"Crash": ["b__2"]},
    }
    assert summary(bench, harbor_job("lone", [], {"terminus__a__mini": totals}, 4)) == (0.25, 2, 1, 2, 1)


def test_terminal_bench(bench):
    results = [{"task_id": "a", "is_resolved": True}, {"task_id": "b", "is_resolved": None}]
    write("tb/results.json", {"accuracy": 0.5, "resolved_ids": ["a"], "results": results})
    write("tb/run_metadata.json", {"model_name": "acme/a"})
    assert summary(bench, "tb") == (1, 2, 1, 0, 1)


def test_aliases_stay_within_one_benchmark(bench):
    for number, task in enumerate(("sums", "words", "sums"), 1):
        inspect_json(
            f"logs/{number}.json",
            [inspect_sample(1, "C")],
            task=task,
            run_id=f"R{number}",
            created=f"2026-01-0{number}",
        )
    bench("ingest", "logs")
    assert bench.json("diff", "previous", "latest")["base"]["run"] == "R1"


def test_files_on_different_scales_are_not_silently_one_average(bench):
    shards = (
        write("a.json", lm_eval_results({"qa": {"acc": 0.7}})),
        write("b.json", lm_eval_results({"squad": {"exact": 55}})),
    )
    assert "qa on 0-1, and squad beyond it" in bench.error("ingest", *shards, "--name", "job")
    inspect_json("logs/a.json", [inspect_sample(1, "C")])
    inspect_json("logs/b.json", [inspect_sample(1, None, scores={"points": {"value": 70}})], task="words")
    assert "mixed_scales" in codes(bench.json("show", "logs"))


def test_lm_eval_before_0_4_3_takes_its_own_models_samples(bench):
    write("out/results.json", lm_eval_results({"qa": {"acc,none": 1}}))
    for name, right in (("pretrained__acme__a,dtype__float16", 1), ("pretrained__b", 0)):
        write(
            f"out/{name}_qa.jsonl",
            json.dumps([{"doc_id": n, "resps": [], "acc": right} for n in range(2)], indent=2),
        )
    assert summary(bench, "out") == (1, 2, 2, 0, 0)


def test_promptfoo_tests_that_differ_only_in_a_secret_stay_apart(bench):
    tests = [promptfoo_row("", index=n, vars={"secret": word}) for n, word in enumerate(("apple", "quince"))]
    environment = dict.fromkeys(
        ("AZURE_KEY", "OPENAI_API_KEY_2", "AWS_BEARER_TOKEN_BEDROCK"), "hunter2hunter2"
    )
    bench("ingest", write("out.json", promptfoo_output(tests, env=environment)))
    assert summary(bench, "latest")[1] == 2
    assert b"quince" not in stored_bytes() and b"hunter2" not in stored_bytes()


def test_a_harbor_job_without_its_config_is_still_one_run(bench):
    harbor_job("job", [harbor_trial("a", 1), harbor_trial("b", 0)])
    Path("job/config.json").unlink()
    bench("ingest", "job")
    assert bench.names() == ["job"]


def test_lm_eval_does_not_swap_in_another_filter_for_a_missing_value(bench):
    results = {"gen": {"exact_match,strict-match": None, "exact_match,loose": 0.9}, "qa": {"acc,none": "0.5"}}
    assert summary(bench, write("r.json", lm_eval_results(results)))[0] == 0.5
