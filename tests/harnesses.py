"""Small files in each harness's format."""

import io
import json
import zipfile
from pathlib import Path

from helpers import write, write_lines

STAMP = "2026-01-05T10-00-00.000001"


def inspect_sample(id, value, epoch=1, **fields):
    return {
        "id": id,
        "epoch": epoch,
        "input": f"question {id}",
        "scores": {"match": {"value": value}},
    } | fields


def inspect_header(model="acme/a", task="sums", run_id="RUN1", status="success", **spec):
    spec = {
        "run_id": run_id,
        "task": task,
        "task_id": f"{task}{model}",
        "model": model,
        "created": "2026-01-05T10:00:00+02:00",
    } | spec
    return {"version": 2, "status": status, "eval": spec}


def inspect_json(path, samples, **header):
    return write(path, inspect_header(**header) | {"samples": samples})


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(value), zipfile.ZIP_DEFLATED)
    return data.getvalue()


def lm_eval_results(results, **fields):
    config = {"model": "hf", "model_args": "pretrained=acme/a,dtype=float16"}
    return {"results": results, "versions": dict.fromkeys(results, 1), "config": config} | fields


def lm_eval_run(folder, results, samples, **fields):
    for task, lines in samples.items():
        write_lines(
            Path(folder) / f"samples_{task}_{STAMP}.jsonl",
            [{"resps": [["a transcript"]]} | line for line in lines],
        )
    return write(Path(folder) / f"results_{STAMP}.json", lm_eval_results(results, **fields))


def promptfoo_row(country, success=True, index=0, **fields):
    return {
        "provider": {"id": "acme:a", "label": ""},
        "prompt": {"raw": f"Capital of {country}?", "label": "Capital of {{country}}?"},
        "promptIdx": 0,
        "testIdx": index,
        "vars": {"country": country},
        "success": success,
        "score": 1 if success else 0.5,
        "failureReason": 0 if success else 1,
        "response": {"output": "a transcript"},
    } | fields


def promptfoo_output(rows, eval_id="eval-1", **config):
    return {
        "evalId": eval_id,
        "results": {"version": 3, "timestamp": "2026-01-05T10:00:00Z", "results": rows, "stats": {}},
        "config": config,
    }


def swe_bench_report():
    return {
        "total_instances": 6,
        "resolved_ids": ["a__x-1"],
        "unresolved_ids": ["a__x-2"],
        "empty_patch_ids": ["a__x-3"],
        "error_ids": ["b__y-4"],
        "incomplete_ids": ["b__y-5", "b__y-6"],
    }


def harbor_trial(task, reward, agent="terminus", **fields):
    return {
        "task_name": task,
        "trial_name": f"{task}__abcdefg",
        "source": "mini",
        "agent_info": {"name": agent, "model_info": {"name": "a", "provider": "acme"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
    } | fields


def harbor_job(folder, trials, evals=None, total=None):
    write(
        Path(folder) / "result.json",
        {"id": Path(folder).name, "n_total_trials": total or len(trials), "stats": {"evals": evals or {}}},
    )
    write(
        Path(folder) / "config.json",
        {"agents": [{"name": "terminus", "env": {"OPENAI_API_KEY": "hunter2hunter2"}}]},
    )
    for number, trial in enumerate(trials):
        write(Path(folder) / f"task__{number}" / "result.json", trial)
    return folder


def game(id, score, levels=None, **play):
    levels = [score] if levels is None else levels
    done = sum(level > 0 for level in levels)
    facts = {
        "score": score,
        "level_scores": levels,
        "levels_completed": done,
        "number_of_levels": 3,
        "actions": 40,
    }
    return {"id": id, "score": score, "runs": [facts | {"state": "WIN" if done == 3 else "GAME_OVER"} | play]}


def arc_run(name, number, games, harness=None, score=None, **metadata):
    folder = Path(".arc-agi-benchmarks") / (f"cross-harness/{harness}" if harness else "") / "runs" / name
    overall = sum(each["score"] for each in games) / len(games) if score is None else score
    write(folder / "scorecard.json", {"score": overall, "games": games, "api_key": "hunter2hunter2"})
    defaults = {
        "run_id": name,
        "timestamp": f"2026-01-{number:02}T09:00:00Z",
        "status": "completed",
        "harness": harness or "home",
        "harness_config": {"model": "a", "plugins": [], "skills": []},
        "config_hash": "h1",
        "game_set": "all",
        "seed": 1,
        "arc_agi_version": "0.9.9",
    }
    write(folder / "run-meta.json", defaults | metadata)
    return folder
