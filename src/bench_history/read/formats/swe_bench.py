"""SWE-bench: the harness's report, which sorts instances into lists."""

from typing import Any

from msgspec import Struct, field

from bench_history.model.doubts import Doubt
from bench_history.model.records import Headline, Part, Result, RunInfo, Status, to_json
from bench_history.read.base import Format, ReadOptions, unknown_score
from bench_history.read.files import InputFile
from bench_history.read.headlines import check_headline
from bench_history.read.secrets import reason
from bench_history.read.values import shaped

_SCORE = "resolved"
_INFRASTRUCTURE = "infrastructure failure"


class _Report(Struct):
    total_instances: int
    resolved_ids: list[str]
    unresolved_ids: list[str] = field(default_factory=list)
    empty_patch_ids: list[str] = field(default_factory=list)
    error_ids: list[str] = field(default_factory=list)
    incomplete_ids: list[str] = field(default_factory=list)
    infra_failure_ids: list[str] = field(default_factory=list)
    failure_reasons: dict[str, Any] | None = None


def recognises(file: InputFile) -> bool:
    return "resolved_ids" in file.document and "total_instances" in file.document


def read(file: InputFile, options: ReadOptions) -> Part:
    report = shaped(file.require_document(), _Report, file)
    if options.score not in (None, _SCORE):
        raise unknown_score(file, options.score or "", {_SCORE})
    # The report names no data set, and its size is all that tells Lite from Verified.
    info = RunInfo(format="swe-bench", score_name=_SCORE, datasets=[f"{report.total_instances}-instances"])
    model = options.model_name or file.path.stem.rpartition(".")[0] or file.path.stem
    if not options.model_name and file.path.stem.count(".") != 1:
        message = f"the model is taken to be {model!r}, from the file's name; --model-name sets another"
        info.notes.append(Doubt("model_unnamed", message))
    outcomes: list[tuple[list[str], Status, str]] = [
        (report.incomplete_ids, "skipped", "not submitted"),
        (report.unresolved_ids, "fail", "unresolved"),
        (report.error_ids, "error", "no usable report"),
        (report.empty_patch_ids, "fail", "empty patch"),
        (report.infra_failure_ids, "error", _INFRASTRUCTURE),
        (report.resolved_ids, "pass", "resolved"),
    ]
    results = {
        instance: Result(
            model,
            instance,
            None if status == "skipped" or outcome == _INFRASTRUCTURE else float(status == "pass"),
            status,
            category=instance.rpartition("-")[0] or None,
            reasons=reason((report.failure_reasons or {}).get(instance) or outcome)
            if status in ("fail", "error")
            else (),
            fields=to_json({"instance_id": instance, "outcome": outcome}),
        )
        for instances, status, outcome in outcomes
        for instance in instances
    }
    rows = [results[instance] for instance in sorted(results)]
    if report.total_instances > 0:
        info.headlines = [
            Headline(model, "resolved / total", len(report.resolved_ids) / report.total_instances)
        ]
        missing = report.total_instances - sum(row.score is not None for row in rows)
        cause = f"it counts {missing:,} instances never submitted, or never run, as failures"
        check_headline(info, rows, info.headlines[0], {cause: info.headlines[0].value})
    return Part(info, rows)


def _is_instance_report(file: InputFile) -> bool:
    entries = file.document.values()
    return len(entries) == 1 and all(isinstance(each, dict) and "patch_exists" in each for each in entries)


FORMAT = Format("swe-bench", "SWE-bench report", recognises, read, 2, is_side_file=_is_instance_report)
