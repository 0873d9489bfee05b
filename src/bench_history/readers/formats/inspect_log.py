"""Open an Inspect AI log, `.eval` or `.json`, without its transcripts."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, field

from bench_history.readers.files import InputFile
from bench_history.readers.values import as_dict, as_list, pick, shaped, without

if TYPE_CHECKING:
    from bench_history.readers.archive import Archive

_HEADER, _START = "header.json", "_journal/start.json"
_ATTACHMENT = "attachment://"

TEXT_FIELDS = ("input", "target", "choices", "output", "scores")


class Sample(Struct):
    id: str | int
    epoch: int = 1
    scores: dict[str, dict[str, Any]] | None = None
    error: Any = None
    input: Any = None
    target: Any = None
    metadata: Any = None
    limit: Any = None
    model_usage: dict[str, Any] | None = None
    total_time: Any = None
    working_time: Any = None
    choices: Any = None
    output: Any = None
    attachments: Any = None
    whole: dict[str, Any] | None = None  # the texts, where this sample is only their summary


class _Reduction(Struct):
    scorer: str
    reducer: str | None = None
    samples: list[dict[str, Any]] = field(default_factory=list)


class Log(NamedTuple):
    header: dict[str, Any]
    samples: list[Sample]
    folded: bool  # the samples were not logged, so each item's epochs come as one value


def is_log_archive(file: InputFile) -> bool:
    from bench_history.readers.archive import open_archive

    with open_archive(file) as archive:
        return _HEADER in archive.names or _START in archive.names


def open_log(file: InputFile, *, with_texts: bool) -> Log:
    if not file.is_zip:
        document = file.require_document()
        header = without(document, ("samples", "reductions"))
        return _log(file, header, document.get("samples") or [], document.get("reductions"))
    from bench_history.readers.archive import open_archive

    with open_archive(file) as archive:
        header = as_dict(archive.json(_HEADER)) or {**as_dict(archive.json(_START)), "status": "started"}
        summaries = archive.json("summaries.json")
        if summaries is None:
            summaries = _journal(archive)
        log = _log(file, header, summaries, None if summaries else archive.json("reductions.json"))
        for sample in log.samples if with_texts else ():
            sample.whole = _texts_of(archive, sample)
        return log


def with_attachments(value: Any, attachments: Any) -> Any:
    """Long texts are logged once, and referred to elsewhere."""
    if isinstance(value, dict):
        return {key: with_attachments(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [with_attachments(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith(_ATTACHMENT)
    return as_dict(attachments).get(value.removeprefix(_ATTACHMENT), value) if is_reference else value


def _texts_of(archive: "Archive", sample: Sample) -> dict[str, Any] | None:
    """One sample is unpacked at a time, and its transcript is dropped."""
    name = f"samples/{sample.id}_epoch_{sample.epoch}"
    whole = as_dict(archive.json_if_sound(f"{name}.json") or archive.json_if_sound(f"{name}/sample.json"))
    texts = with_attachments(pick(whole, TEXT_FIELDS), whole.get("attachments"))
    # A sample that is stored in chunks keeps its attachments elsewhere, and its summary has the input.
    return {key: value for key, value in texts.items() if key != "input" or _ATTACHMENT not in str(value)}


def _journal(archive: "Archive") -> list[Any]:
    batches = [
        found for name in archive.names if (found := re.fullmatch(r"_journal/summaries/(\d+)\.json", name))
    ]
    batches.sort(key=lambda found: int(found[1]))
    return [row for batch in batches for row in as_list(archive.json(batch[0]))]


def _log(file: InputFile, header: dict[str, Any], rows: Any, reductions: Any) -> Log:
    # A retried sample is logged twice, and the later row wins.
    latest = {
        (str(sample.id), sample.epoch): sample for sample in shaped(rows, list[Sample], file, "samples")
    }
    if latest or not reductions:
        return Log(header, sorted(latest.values(), key=lambda sample: sample.epoch), folded=False)
    items: dict[Any, dict[str, Any]] = {}
    # Of several reducers the mean is the one that agrees with averaging trials.
    for reduction in sorted(shaped(reductions, list[_Reduction], file, "reductions"), key=_is_not_mean):
        for row in reduction.samples:
            key = shaped({"id": row.get("sample_id")}, Sample, file, "reductions").id
            items.setdefault(key, {}).setdefault(reduction.scorer, row)
    return Log(header, [Sample(key, scores=scores) for key, scores in items.items()], folded=True)


def _is_not_mean(reduction: _Reduction) -> bool:
    return reduction.reducer not in (None, "mean")
