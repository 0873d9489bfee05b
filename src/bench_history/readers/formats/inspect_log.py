"""Open an Inspect AI log, `.eval` or `.json`, without its transcripts."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, field

from bench_history.readers.files import InputFile
from bench_history.readers.values import as_dict, as_list, shaped, without

if TYPE_CHECKING:
    from bench_history.readers.archive import Archive

_HEADER, _START = "header.json", "_journal/start.json"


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


def open_log(file: InputFile) -> Log:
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
        return _log(file, header, summaries, None if summaries else archive.json("reductions.json"))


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
