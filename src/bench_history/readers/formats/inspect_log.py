"""An Inspect AI log, `.eval` or `.json`, without its transcripts."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct, field

from bench_history.errors import InputError
from bench_history.readers.files import InputFile
from bench_history.readers.values import as_dict, pick, shaped, without

if TYPE_CHECKING:
    from bench_history.readers.archive import Archive

_HEADER, _START = "header.json", "_journal/start.json"
_ATTACHMENT = "attachment://"
_TEXT_FIELDS = ("input", "target", "choices", "output", "scores")


class Score(Struct):
    value: Any = None
    answer: Any = None
    explanation: Any = None


class Choice(Struct):
    message: Any = None
    stop_reason: Any = None


class Output(Struct):
    completion: Any = None
    choices: list[Choice] | None = None


class Invalidation(Struct):
    reason: Any = None


class Details(Struct, kw_only=True):
    """What a summary shortens or leaves out."""

    input: Any = None
    target: Any = None
    choices: list[Any] | None = None
    output: Output | None = None
    scores: dict[str, Score] | None = None
    invalidation: Invalidation | None = None


class Sample(Details, kw_only=True):
    id: str | int
    epoch: int = 1
    error: Any = None  # text in a summary, and otherwise an object with a message
    metadata: Any = None
    limit: Any = None
    model_usage: dict[str, dict[str, Any]] | None = None
    total_time: Any = None
    working_time: Any = None
    attachments: dict[str, Any] | None = None
    whole: Details | None = None  # where this sample is only a summary


class Figure(Struct):
    value: Any = None
    params: dict[str, Any] | None = None


class Figures(Struct):
    name: str | None = None
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, Figure] = field(default_factory=dict)


class MainFigure(Struct):
    scorer: str | None = None
    score: str | None = None
    metric: str | None = None
    reducer: str | None = None


class Results(Struct):
    scores: list[Figures] | None = None
    headline: MainFigure | None = None


class Scorer(Struct):
    name: str = ""
    options: Any = None


class Revision(Struct):
    commit: Any = None
    dirty: bool | None = None


class Spec(Struct):
    task: str
    model: str
    run_id: str | None = None
    eval_set_id: str | None = None
    task_id: str | None = None
    created: Any = None
    config: dict[str, Any] | None = None
    scorers: list[Scorer] | None = None
    revision: Revision | None = None


class Plan(Struct):
    steps: list[dict[str, Any]] | None = None


class Header(Struct):
    eval: Spec
    status: str | None = None
    invalidated: bool | None = None
    plan: Plan | None = None
    results: Results | None = None
    stats: dict[str, Any] | None = None


class Reduced(Score, kw_only=True):
    sample_id: str | int


class Reduction(Struct):
    scorer: str
    reducer: str | None = None
    samples: list[Reduced] = field(default_factory=list)


class Log(NamedTuple):
    header: Header
    raw_header: dict[str, Any]  # for the settings, which are kept as they are
    samples: list[Sample]
    reductions: list[Reduction]
    folded: bool  # the samples were not logged, so each item's epochs come as one value


def is_log_archive(file: InputFile) -> bool:
    from bench_history.readers.archive import open_archive

    with open_archive(file) as archive:
        return _HEADER in archive.names or _START in archive.names


def open_log(file: InputFile, *, with_texts: bool) -> Log:
    if not file.is_zip:
        document = file.require_document()
        header = without(document, ("samples", "reductions"))
        log = _log(file, header, document.get("samples") or [], document.get("reductions"))
        for sample in log.samples:
            if sample.attachments:
                own = msgspec.to_builtins({name: getattr(sample, name) for name in _TEXT_FIELDS})
                sample.whole = _details(file, own | {"attachments": sample.attachments})
        return log
    from bench_history.readers.archive import open_archive

    with open_archive(file) as archive:
        header = archive.json(_HEADER) or without(archive.json(_START), ["status"])
        summaries = archive.json("summaries.json")
        if summaries is None:
            summaries = _journal(file, archive)
        read = archive.json_if_sound if summaries else archive.json
        log = _log(file, header, summaries, read("reductions.json"))
        # One sample is unpacked at a time, and its transcript is dropped.
        for sample in log.samples if with_texts or log.header.invalidated else ():
            name = f"samples/{sample.id}_epoch_{sample.epoch}"
            whole = archive.json_if_sound(f"{name}.json") or archive.json_if_sound(f"{name}/sample.json")
            sample.whole = _details(file, whole) if isinstance(whole, dict) else None
            sample.invalidation = sample.whole.invalidation if sample.whole else None
        return log


def _details(file: InputFile, whole: dict[str, Any]) -> Details | None:
    """None where they are damaged, since the scores do not depend on them."""
    texts = pick(whole, (*_TEXT_FIELDS, "invalidation"))
    if attachments := as_dict(whole.get("attachments")):
        texts = _with_attachments(texts, attachments)
    # A sample that is stored in chunks keeps its attachments elsewhere, and its summary has the input.
    if _ATTACHMENT in str(texts.get("input")):
        del texts["input"]
    try:
        return shaped(texts, Details, file)
    except InputError:
        return None


def _with_attachments(value: Any, attachments: dict[str, Any]) -> Any:
    """Long texts are logged once, and referred to elsewhere."""
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_attachments(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith(_ATTACHMENT)
    return attachments.get(value.removeprefix(_ATTACHMENT), value) if is_reference else value


def _journal(file: InputFile, archive: "Archive") -> list[Any]:
    batches = [
        found for name in archive.names if (found := re.fullmatch(r"_journal/summaries/(\d+)\.json", name))
    ]
    batches.sort(key=lambda found: int(found[1]))
    return [row for batch in batches for row in shaped(archive.json(batch[0]), list[Any], file, batch[0])]


def _log(file: InputFile, raw_header: Any, rows: Any, raw_reductions: Any) -> Log:
    header = shaped(raw_header, Header, file, "header")
    reductions = shaped(raw_reductions or [], list[Reduction], file, "reductions")
    # A retried sample is logged twice, and the later row wins.
    latest = {(str(each.id), each.epoch): each for each in shaped(rows, list[Sample], file, "samples")}
    if latest or not reductions:
        return Log(
            header, raw_header, sorted(latest.values(), key=lambda each: each.epoch), reductions, False
        )
    items: dict[str | int, dict[str, Score]] = {}
    # Of several reducers the mean is the one that agrees with averaging trials.
    for reduction in sorted(reductions, key=lambda each: each.reducer not in (None, "mean")):
        for row in reduction.samples:
            items.setdefault(row.sample_id, {}).setdefault(reduction.scorer, row)
    samples = [Sample(id=key, scores=scores) for key, scores in items.items()]
    return Log(header, raw_header, samples, reductions, True)
