"""Harbor: a job folder with a subfolder per trial. Attempts at a task are its trials."""

from collections import Counter
from pathlib import Path
from typing import Any

from msgspec import Struct

from bench_history.readers.base import (
    UNKNOWN_MODEL,
    Folders,
    Format,
    Listing,
    ReadOptions,
    existing,
    give_verdicts,
    note_difference,
    score_from_metric,
)
from bench_history.readers.files import InputFile
from bench_history.readers.formats.harbor_texts import texts_of
from bench_history.readers.secrets import reason
from bench_history.readers.times import parse_time
from bench_history.readers.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    dig,
    numbers_in,
    pick,
    shaped,
    total,
)
from bench_history.records import Caveat, Conventions, Headline, Result, Run, RunInfo, to_json

RESULT, CONFIG = "result.json", "config.json"

_REWARD = "reward"
_KEPT = ("trial_name", "task_name", "source", "agent_info", "verifier_result", "reward_valid", "started_at")
_SETUP = ("n_attempts", "timeout_multiplier", "agent_timeout_multiplier", "verifier_timeout_multiplier")


class _Trial(Struct):
    """A row, with what decides its model and scenario once the whole job is known."""

    agent: str
    dataset: str | None
    result: Result


class _Identity(Struct):
    task_name: str
    agent_info: dict[str, Any]


def recognises(file: InputFile) -> bool:
    document = file.document
    is_job = "n_total_trials" in document and "evals" in as_dict(document.get("stats"))
    return is_job or ("trial_name" in document and "agent_info" in document)


def read(file: InputFile, options: ReadOptions) -> Run:
    job = file.require_document()
    info = RunInfo(
        format="harbor", name=as_name(job.get("id")) or "", started_at=parse_time(job.get("started_at"))
    )
    if "trial_name" in job:
        trials = [_trial(file, options)]
    else:
        trials = [_trial(InputFile(path), options) for path in _trial_files(file.path)]
        if not trials:
            trials = _trials_from_totals(job, options)
            message = (
                "only the job file was found: task names are cut to 32 characters, and costs are missing"
            )
            info.notes.append(Caveat("no_items", message))
        if len(trials) < (as_count(job.get("n_total_trials")) or 0) or job.get("finished_at", True) is None:
            info.status = "incomplete"
    results = _keep_apart(trials)
    rewards = {name for row in results for name in row.metrics}
    info.score_name = options.score or (_REWARD if _REWARD in rewards else min(rewards, default=_REWARD))
    info.lower_is_better = options.is_lower_better(info.score_name)
    if rewards:
        score_from_metric(file, results, info.score_name)
    info.has_verdicts = give_verdicts(results, options, info)
    info.datasets = sorted({trial.dataset for trial in trials if trial.dataset})
    info.config = _setup(file.beside(CONFIG) if file.path.name == RESULT else {}, trials)
    _add_headlines(info, job, trials)
    return Run(info, results)


def _trial(file: InputFile, options: ReadOptions) -> _Trial:
    trial = file.require_document()
    identity = shaped(trial, _Identity, file)
    agent, model = (
        as_name(identity.agent_info.get("name")) or UNKNOWN_MODEL,
        identity.agent_info.get("model_info"),
    )
    model_name = "/".join(filter(None, (as_name(dig(model, "provider")), as_name(dig(model, "name")))))
    steps = [dig(step, "agent_result") for step in as_list(trial.get("step_results"))]
    usage = [trial["agent_result"]] if any(as_dict(trial.get("agent_result")).values()) else steps
    started, finished = parse_time(trial.get("started_at")), parse_time(trial.get("finished_at"))
    exception = pick(trial.get("exception_info"), ("exception_type", "exception_message"))
    rewards = (
        {} if trial.get("reward_valid") is False else numbers_in(dig(trial, "verifier_result", "rewards"))
    )
    result = Result(
        model_name or options.model_name or agent,
        identity.task_name,
        status="error" if exception or not rewards else None,
        category=as_name(trial.get("source")),
        cost=total(dig(each, "cost_usd") for each in usage),
        duration=(finished - started).total_seconds() if started and finished else None,
        tokens=as_count(
            total(dig(each, key) for each in usage for key in ("n_input_tokens", "n_output_tokens"))
        ),
        metrics=rewards,
        reasons=reason(": ".join(map(str, exception.values())) or (None if rewards else "no reward")),
        fields=to_json(pick(trial, _KEPT)),
        content_hash=as_name(trial.get("task_checksum")),
        raw_texts=texts_of(file.path.parent, trial) if options.keep_text else None,
    )
    return _Trial(agent, result.category, result)


def _trials_from_totals(job: dict[str, Any], options: ReadOptions) -> list[_Trial]:
    trials = []
    for key, totals in as_dict(dig(job, "stats", "evals")).items():
        agent, *rest = key.split("__")
        dataset = rest.pop() if rest else None
        model = "__".join(rest) or options.model_name or agent
        rows: dict[str, Result] = {}

        def row_for(name: Any, rows: dict[str, Result] = rows, model: str = model) -> Result:
            return rows.setdefault(str(name), Result(model, str(name).rpartition("__")[0] or str(name)))

        for reward, by_value in as_dict(dig(totals, "reward_stats")).items():
            for value, names in as_dict(by_value).items():
                for name in as_list(names):
                    row_for(name).metrics |= numbers_in({reward: value})
        for exception, names in as_dict(dig(totals, "exception_stats")).items():
            for row in map(row_for, as_list(names)):
                row.status, row.reasons = "error", reason(exception)
        for name in sorted(rows):
            rows[name].category = dataset
            trials.append(_Trial(agent, dataset, rows[name]))
    return trials


def _keep_apart(trials: list[_Trial]) -> list[Result]:
    """Two agents on one model, or one task name in two data sets, are not trials of each other."""
    agents = Counter(model for model, _ in {(trial.result.model, trial.agent) for trial in trials})
    datasets = Counter(task for task, _ in {(trial.result.scenario, trial.dataset) for trial in trials})
    for trial in trials:
        row = trial.result
        if agents[row.model] > 1:
            row.model = f"{row.model} ({trial.agent})"
        if datasets[row.scenario] > 1:
            row.scenario = f"{trial.dataset}/{row.scenario}"
    return [trial.result for trial in trials]


def _add_headlines(info: RunInfo, job: dict[str, Any], trials: list[_Trial]) -> None:
    for key, totals in as_dict(dig(job, "stats", "evals")).items():
        parts = key.split("__")
        own = [
            trial.result
            for trial in trials
            if trial.agent == parts[0]
            and (trial.dataset or parts[-1]) == parts[-1]
            and trial.result.model.removesuffix(f" ({trial.agent})").endswith("__".join(parts[1:-1]))
        ]
        figures = as_dict(next(iter(as_list(dig(totals, "metrics"))), None))
        if own and (name := next((name for name in (info.score_name, "mean") if name in figures), None)):
            info.headlines.append(Headline(own[0].model, f"{parts[-1]}: {name}", as_number(figures[name])))
            cause = "it averages attempts, not tasks, and before 0.26 counts one without a reward as 0"
            note_difference(info, own, info.headlines[-1], cause)


def _setup(config: dict[str, Any], trials: list[_Trial]) -> dict[str, Any]:
    agents = {
        str(dig(agent, "name") or dig(agent, "import_path")): pick(
            agent, ("kwargs", "skills", "env", "base_url")
        )
        for agent in as_list(config.get("agents"))
    }
    return pick(config, _SETUP) | {
        "agent": ", ".join(sorted({trial.agent for trial in trials})),
        "agents": agents,
        "datasets": [pick(each, ("name", "version", "ref")) for each in as_list(config.get("datasets"))],
        "environment": pick(config.get("environment"), ("type", "import_path")),
    }


def _trial_files(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"*/{RESULT}")) if path.name == RESULT else []


def _companions(path: Path) -> list[Path]:
    return [*existing(path.with_name(CONFIG)), *_trial_files(path)] if path.name == RESULT else []


def _find_marker(listing: Listing) -> str | None:
    """Many tools write a result.json, so a job also needs its configuration or a trial's folder."""
    is_job = any(entry.name == CONFIG or ("__" in entry.name and entry.is_dir()) for entry in listing)
    return RESULT if is_job and any(entry.name == RESULT for entry in listing) else None


FORMAT = Format(
    "harbor",
    "Harbor job folder",
    recognises,
    read,
    version=3,
    texts_since=3,
    conventions=Conventions(answers_are_graded=False),
    companions=_companions,
    folders=Folders(markers=(RESULT,), find_marker=_find_marker, owns_subfolders=True, default_output="jobs"),
)
