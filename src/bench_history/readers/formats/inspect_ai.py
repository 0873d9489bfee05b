"""Inspect AI: a log is one task run by one model, and logs that share a run ID are one run."""

import hashlib
from string import ascii_uppercase
from typing import Any

from bench_history.readers.base import (
    Folders,
    Format,
    ReadOptions,
    give_verdicts,
    mark_missing_scores,
    note_difference,
    unknown_score,
)
from bench_history.readers.files import InputFile
from bench_history.readers.formats.inspect_log import (
    TEXT_FIELDS,
    Log,
    Sample,
    is_log_archive,
    open_log,
    with_attachments,
)
from bench_history.readers.metadata import MAPS, label_from_metadata
from bench_history.readers.secrets import reason, redact
from bench_history.readers.texts import hit_limit, readable
from bench_history.readers.times import parse_time
from bench_history.readers.values import (
    as_commit,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    dig,
    pick,
    total,
    without,
)
from bench_history.records import (
    COMPLETED,
    Caveat,
    Headline,
    Result,
    Run,
    RunInfo,
    Texts,
    VerdictFrom,
    to_json,
)

_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SETUP = ("task_version", "task_args", "model_args", "model_generate_config", "model_base_url", "packages")
# These change how a run is logged or scheduled, not what it measures.
_PLUMBING = (
    "log_",
    "max_samples",
    "max_tasks",
    "max_subprocesses",
    "max_sandboxes",
    "sandbox_",
    "score_display",
)
_SPREADS = ("stderr", "std", "var", "bootstrap_stderr", "bootstrap_std")


def recognises(file: InputFile) -> bool:
    if file.is_zip:
        return is_log_archive(file)
    return {"task", "model"} <= as_dict(file.document.get("eval")).keys()


def read(file: InputFile, options: ReadOptions) -> Run:
    log = open_log(file, with_texts=options.keep_text)
    spec = as_dict(log.header.get("eval"))
    task, model = as_name(spec.get("task")), as_name(spec.get("model"))
    if not task or not model:
        raise file.error("an Inspect log names its task and model under `eval`, and this one does not")
    strange: set[str] = set()
    results = [_result(sample, task, model, strange) for sample in log.samples]
    available = dict.fromkeys(name for sample in log.samples for name in _values(sample))
    figures = _figures(log, model, task)
    score = _choose_score(file, log, list(available) or [name for name, _ in figures], options.score)
    info = _info(log, task)
    info.headlines = [headline for _, headline in figures]
    own_figure = next((headline for name, headline in figures if name == score), None)
    if not results and own_figure:
        results = [Result(model, task, own_figure.value, category=task, metrics=_figure_metrics(figures))]
        info.notes.append(
            Caveat("no_items", f"the log of {task} has no samples, so the task is one scenario")
        )
    elif score:
        for row, sample in zip(results, log.samples, strict=True):
            row.score = row.metrics.get(score)
            if _values(sample).get(score) in ("I", "N") or row.score == 0:
                row.reasons = row.reasons or _explanation(sample, score)
        # NaN is how a scorer declines to score a sample, which Inspect does not count as an error.
        declined = [
            score in _values(sample) and row.score is None
            for row, sample in zip(results, log.samples, strict=True)
        ]
        mark_missing_scores([row for row, each in zip(results, declined, strict=True) if not each], info)
    if score:
        info.score_name, info.task_scores = score, {task: score}
        info.lower_is_better = options.is_lower_better(score)
        graded_by_letter = all(_values(sample).get(score) in (*_LETTERS, None) for sample in log.samples)
        if log.samples and graded_by_letter and options.pass_threshold is None and not info.lower_is_better:
            _judge_letters(results)
    info.has_verdicts = give_verdicts(results, options, info, keeps_unscored=True)
    if own_figure:
        note_difference(info, results, own_figure, "it folds epochs or items in another way")
    if strange:
        message = (
            f"score values such as {min(strange)!r} are not numbers, and count as 0 as they do in Inspect"
        )
        info.notes.append(Caveat("unknown_score_value", message))
    if log.folded:
        info.notes.append(
            Caveat("no_trials", f"the log of {task} has no samples: each item's epochs are one row")
        )
    for row, sample in zip(results, log.samples, strict=False):
        _add_texts(row, sample, score or "")
    run = Run(info, results, part=f"{task} by {model} ({as_name(spec.get('task_id'))})")
    label_from_metadata(run, [sample.metadata for sample in log.samples], options, has_one_task=True)
    return run


def _add_texts(row: Result, sample: Sample, score: str) -> None:
    own = with_attachments({name: getattr(sample, name) for name in TEXT_FIELDS}, sample.attachments)
    found = own | (sample.whole or {})
    grade = dig(found["scores"], score) or dig(found["scores"], score.partition(".")[0])
    choice = next(iter(as_list(dig(found["output"], "choices"))), None)
    output = dig(found["output"], "completion") or dig(choice, "message")
    if not output and not sample.error:
        output = "" if found["output"] else dig(grade, "answer")
    options = {
        letter: f"{letter}) {readable(each)}"
        for letter, each in zip(ascii_uppercase, as_list(found["choices"]), strict=False)
    }
    targets = as_list(found["target"]) or [found["target"]]
    explanation = dig(grade, "explanation")
    row.raw_texts = Texts(
        "\n".join(filter(None, [readable(found["input"]), *options.values()])),
        [options.get(each, each) if isinstance(each, str) else readable(each) or "" for each in targets],
        output,
        # The scorers `match` and `includes` give the answer itself as their explanation.
        None if readable(explanation) == readable(output) else explanation,
    )
    row.cut_off = bool(sample.limit) or hit_limit(dig(choice, "stop_reason"))


def _judge_letters(results: list[Result]) -> None:
    """Only an incorrect answer fails; partial credit passes."""
    has_partial = any(row.score == _LETTERS["P"] for row in results)
    origin = VerdictFrom.THRESHOLD if has_partial else VerdictFrom.RIGHT_OR_WRONG
    for row in results:
        if row.status is None:
            row.status, row.verdict_from = "fail" if row.score == 0 else "pass", origin.value


def _info(log: Log, task: str) -> RunInfo:
    spec, status = log.header["eval"], as_name(log.header.get("status")) or "started"
    config = {
        key: value for key, value in as_dict(spec.get("config")).items() if not key.startswith(_PLUMBING)
    }
    steps = [pick(step, ("solver", "params")) for step in as_list(dig(log.header, "plan", "steps"))]
    scorers = {
        as_name(dig(each, "name")) or "": dig(each, "options") for each in as_list(spec.get("scorers"))
    }
    setup = {"config": config, "plan": steps, "scorers": scorers, "model_roles": spec.get("model_roles")}
    facts = pick(log.header, ("stats", "tags")) | pick(spec, ("eval_id", "revision"))
    return RunInfo(
        format="inspect",
        name=as_name(spec.get("run_id")) or "",
        started_at=parse_time(spec.get("created") or dig(log.header, "stats", "started_at")),
        status=COMPLETED if status == "success" else status,
        commit=as_commit(dig(spec, "revision", "commit")),
        dirty=dig(spec, "revision", "dirty") is True,
        config=pick(spec, _SETUP) | setup,
        datasets=[task],
        metadata={f"{task} by {spec['model']}": facts | pick(log.header.get("error"), ["message"])},
    )


def _result(sample: Sample, task: str, model: str, strange: set[str]) -> Result:
    numbers = {name: _number(value, strange) for name, value in _values(sample).items()}
    usage = [as_dict(each) for each in (sample.model_usage or {}).values()]
    error = dig(sample.error, "message") if isinstance(sample.error, dict) else sample.error
    kept = {
        "id": sample.id,
        "epoch": sample.epoch,
        "scores": {name: score.get("value") for name, score in (sample.scores or {}).items()},
        "model_usage": sample.model_usage,
        "working_time": sample.working_time,
        "limit": sample.limit,
    }
    return Result(
        model,
        f"{task}/{sample.id}",
        status="error" if sample.error else None,
        category=task,
        cost=total(each.get("total_cost") for each in usage),
        duration=as_number(sample.total_time),
        tokens=as_count(total(each.get("total_tokens") for each in usage)),
        metrics={name: number for name, number in numbers.items() if number is not None},
        reasons=reason(error),
        fields=to_json(redact(kept)),
        content_hash=_content_hash(sample),
    )


def _values(sample: Sample) -> dict[str, Any]:
    """Each scorer's value, with a dict's or list's entries as `scorer.key`."""
    values: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        value = score.get("value")
        if isinstance(value, dict | list):
            entries = value.items() if isinstance(value, dict) else enumerate(value)
            values |= {f"{scorer}.{key}": each for key, each in entries if not isinstance(each, dict | list)}
        else:
            values[scorer] = value
    return values


def _number(value: Any, strange: set[str]) -> float | None:
    if not isinstance(value, str):
        return as_number(value)
    known = _LETTERS.get(value, _WORDS.get(value.lower()))
    if known is not None:
        return known
    try:
        return as_number(float(value))
    except ValueError:
        strange.add(value[:40])
        return 0.0


def _score_key(scorer: Any, name: Any) -> str:
    return str(name if scorer in (None, name) else f"{scorer}.{name}")


def _figures(log: Log, model: str, task: str) -> list[tuple[str, Headline]]:
    """Inspect's own figures with the score that each is about; its headline comes first."""
    headline = as_dict(dig(log.header, "results", "headline"))
    figures: list[tuple[str, Headline]] = []
    for entry in map(as_dict, as_list(dig(log.header, "results", "scores"))):
        key, reducer = _score_key(entry.get("scorer"), entry.get("name")), entry.get("reducer")
        for metric, figure in without(entry.get("metrics"), _SPREADS).items():
            label = f"{task}: {key}/{metric}" + (f" ({reducer})" if reducer else "")
            is_headline = (
                key == _score_key(headline.get("scorer"), headline.get("score"))
                and metric == headline.get("metric")
                and headline.get("reducer") in (None, reducer)
            )
            position = 0 if is_headline else len(figures)
            figures.insert(position, (key, Headline(model, label, as_number(dig(figure, "value")))))
    return figures


def _figure_metrics(figures: list[tuple[str, Headline]]) -> dict[str, float]:
    return {name: figure.value for name, figure in reversed(figures) if figure.value is not None}


def _choose_score(file: InputFile, log: Log, available: list[str], wanted: str | None) -> str | None:
    if wanted:
        matches = [name for name in available if wanted in (name, name.partition(".")[2])]
        if wanted not in matches and len(set(matches)) != 1:
            raise unknown_score(file, wanted, set(available))
        return wanted if wanted in matches else matches[0]
    reported = [name for name, _ in _figures(log, "", "")]
    declared = [str(dig(scorer, "name")) for scorer in as_list(dig(log.header, "eval", "scorers"))]
    for name in reported + declared:
        # A metric over a dict value is reported under the scorer's name alone.
        if matches := [each for each in available if name in (each, each.partition(".")[0])]:
            return matches[0]
    return min(available, default=None)


def _explanation(sample: Sample, score: str) -> tuple[str, ...]:
    scores = sample.scores or {}
    answer = as_name(dig(scores.get(score) or scores.get(score.partition(".")[0]), "answer"))
    target = as_name(sample.target)
    # Reasons are shown everywhere, so a long answer stays among the texts.
    if answer and target and max(len(answer), len(target)) <= 40:
        return reason(f"answered {answer!r}, the target is {target!r}")
    return ()


def _content_hash(sample: Sample) -> str | None:
    """Items without IDs are numbered by position, so the same ID can come to mean another question."""
    prompt = dig(sample.input[-1], "content") if as_list(sample.input) else sample.input
    if not isinstance(prompt, str):
        return None
    # Summaries shorten long text and fold its white space; the start is the same in every container.
    start = "".join(prompt.split())[:200]
    return hashlib.sha256(to_json(start).encode()).hexdigest()[:16]


FORMAT = Format(
    "inspect",
    "Inspect AI .eval or .json",
    recognises,
    read,
    3,
    maps=MAPS,
    texts_since=3,
    folders=Folders(default_output="logs"),
)
