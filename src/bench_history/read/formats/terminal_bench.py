"""terminal-bench 0.2: results.json, with the model in run_metadata.json beside it."""

from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from bench_history.model.records import COMPLETED, Headline, Part, Result, RunInfo, to_json
from bench_history.read.base import (
    UNKNOWN_MODEL,
    Format,
    ReadOptions,
    existing,
    unknown_score,
)
from bench_history.read.files import InputFile
from bench_history.read.headlines import check_headline, mean
from bench_history.read.secrets import reason
from bench_history.read.times import parse_time
from bench_history.read.values import as_commit, as_count, as_name, as_number, pick, shaped, total

_RESULTS, _METADATA = "results.json", "run_metadata.json"
_SCORE = "resolved"


class _Trial(Struct):
    task_id: str
    is_resolved: bool | None = None  # null where the tests never ran
    failure_mode: Any = None
    total_input_tokens: Any = None
    total_output_tokens: Any = None


class _Results(Struct):
    results: list[_Trial]
    accuracy: Any = None


class _Metadata(Struct):
    run_id: str | None = None
    model_name: str | None = None
    agent_name: str | None = None
    dataset_name: str | None = None
    commit_hash: str | None = None
    task_ids: list[str] | None = None
    dataset_size: int | None = None
    n_attempts: int | None = None
    start_time: Any = None
    end_time: Any = UNSET  # null until the run ends


def recognises(file: InputFile) -> bool:
    return {"resolved_ids", "accuracy"} <= file.document.keys() and isinstance(
        file.document.get("results"), list
    )


def read(file: InputFile, options: ReadOptions) -> Part:
    if options.score not in (None, _SCORE):
        raise unknown_score(file, options.score or "", {_SCORE})
    report = shaped(file.require_document(), _Results, file)
    settings = file.beside(_METADATA) if _companions(file.path) else {}
    metadata = shaped(settings, _Metadata, file, _METADATA)
    model = (
        as_name(metadata.model_name) or options.model_name or as_name(metadata.agent_name) or UNKNOWN_MODEL
    )
    results = [_result(trial, model) for trial in report.results]
    planned = (len(metadata.task_ids or ()) or metadata.dataset_size or 0) * (metadata.n_attempts or 1)
    info = RunInfo(
        format="terminal-bench",
        name=as_name(metadata.run_id)
        or (file.path.absolute().parent.name if file.path.name == _RESULTS else ""),
        started_at=parse_time(metadata.start_time),
        status="incomplete" if len(results) < planned or metadata.end_time is None else COMPLETED,
        commit=as_commit(metadata.commit_hash),
        config=pick(settings, ("agent_name", "agent_kwargs", "dataset_version", "n_attempts")),
        score_name=_SCORE,
        datasets=list(filter(None, [as_name(metadata.dataset_name)])),
        headlines=[Headline(model, "accuracy", as_number(report.accuracy))],
    )
    rule = {
        "it averages attempts, and counts an error as a failure": mean(row.score or 0.0 for row in results)
    }
    check_headline(info, results, info.headlines[0], rule)
    return Part(info, results)


def _result(trial: _Trial, model: str) -> Result:
    reasons = () if trial.failure_mode in ("none", "unset") else reason(trial.failure_mode)
    tokens = as_count(total((trial.total_input_tokens, trial.total_output_tokens)))
    row = Result(model, trial.task_id, None, "error", tokens=tokens, reasons=reasons, fields=to_json(trial))
    if trial.is_resolved is not None:
        row.score, row.status = float(trial.is_resolved), "pass" if trial.is_resolved else "fail"
    return row


def _companions(path: Path) -> list[Path]:
    return existing(path.with_name(_METADATA)) if path.name == _RESULTS else []


def _is_trial_file(file: InputFile) -> bool:
    return {"trial_name", "task_id", "is_resolved"} <= file.document.keys()


FORMAT = Format(
    "terminal-bench",
    "terminal-bench 0.2 results",
    recognises,
    read,
    2,
    _companions,
    is_side_file=_is_trial_file,
)
