"""terminal-bench 0.2: results.json, with the model in run_metadata.json beside it."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from bench_history.readers.base import (
    UNKNOWN_MODEL,
    Format,
    ReadOptions,
    existing,
    note_difference,
    unknown_score,
)
from bench_history.readers.files import InputFile
from bench_history.readers.secrets import reason
from bench_history.readers.times import parse_time
from bench_history.readers.values import as_commit, as_count, as_name, as_number, pick, shaped, total
from bench_history.records import Headline, Result, Run, RunInfo, to_json

_METADATA = "run_metadata.json"
_SCORE = "resolved"


class _Trial(Struct):
    task_id: str
    is_resolved: bool | None = None
    failure_mode: Any = None
    total_input_tokens: Any = None
    total_output_tokens: Any = None


def recognises(file: InputFile) -> bool:
    return {"resolved_ids", "accuracy"} <= file.document.keys() and isinstance(
        file.document.get("results"), list
    )


def read(file: InputFile, options: ReadOptions) -> Run:
    if options.score not in (None, _SCORE):
        raise unknown_score(file, options.score or "", {_SCORE})
    metadata = file.beside(_METADATA) if _companions(file.path) else {}
    model = as_name(metadata.get("model_name")) or options.model_name or as_name(metadata.get("agent_name"))
    results = [
        Result(
            model or UNKNOWN_MODEL,
            trial.task_id,
            float(bool(trial.is_resolved)),
            "pass" if trial.is_resolved else "fail",
            tokens=as_count(total((trial.total_input_tokens, trial.total_output_tokens))),
            reasons=() if trial.failure_mode in ("none", "unset") else reason(trial.failure_mode),
            fields=to_json(trial),
        )
        for trial in shaped(file.require_document().get("results"), list[_Trial], file, "results")
    ]
    folder = file.path.absolute().parent.name if file.path.name == "results.json" else ""
    info = RunInfo(
        format="terminal-bench",
        name=as_name(metadata.get("run_id")) or folder,
        started_at=parse_time(metadata.get("start_time")),
        commit=as_commit(metadata.get("commit_hash")),
        config=pick(metadata, ("agent_name", "agent_kwargs", "dataset_version", "n_attempts")),
        score_name=_SCORE,
        datasets=list(filter(None, [as_name(metadata.get("dataset_name"))])),
        headlines=[Headline(model or UNKNOWN_MODEL, "accuracy", as_number(file.document.get("accuracy")))],
    )
    note_difference(info, results, info.headlines[0], "it counts attempts, not tasks")
    return Run(info, results)


def _companions(path: Path) -> list[Path]:
    return existing(path.with_name(_METADATA)) if path.name == "results.json" else []


FORMAT = Format("terminal-bench", "terminal-bench 0.2 results", recognises, read, companions=_companions)
