"""What a part's rows mean can depend on the run's other parts. Each change shows in its description."""

from collections.abc import Sequence

from msgspec.structs import replace

from bench_history.model.errors import InputError, listed
from bench_history.model.records import Part, Result, VerdictFrom
from bench_history.model.units import conversion
from bench_history.read.keys import variant_names


def conform(parts: Sequence[Part], name: str) -> list[Part]:
    if len(parts) == 1:
        return list(parts)
    scored = [part for part in parts if part.has_scores]
    _require_one_measure(scored, name)
    if len({task for part in parts for task in part.info.task_scores}) > 1:
        parts = list(map(_by_task, parts))
    if not all(part.info.has_verdicts for part in scored):
        parts = list(map(_graded, parts))
    unit = next((part.info.unit for part in scored if part.info.unit), None)
    return [_in_unit(part, unit, name) for part in _variants_apart(parts)]


def _require_one_measure(scored: Sequence[Part], name: str) -> None:
    measures = {
        (None if part.info.task_scores else part.info.score_name, part.info.lower_is_better): part
        for part in scored
    }
    if len(measures) > 1:
        found = listed(
            f"{part.info.score_name}{' (lower is better)' * part.info.lower_is_better} in {part.path}"
            for part in measures.values()
        )
        raise InputError(
            f"the files of {name} hold different scores, which one run cannot average: {found}. "
            "Read each with the same flags"
        )


def _by_task(part: Part) -> Part:
    if not part.info.categories_by_default:
        return part
    rows = [replace(row, category=part.info.datasets[0]) for row in part.results]
    return replace(part, info=replace(part.info, categories_by_default=False), results=rows)


def _graded(part: Part) -> Part:
    """A shard of a graded run may happen to have only 0s and 1s. Its 0s fail no more than the others'."""
    if not part.info.verdicts_inferred or part.info.task_scores:
        return part

    def without_verdict(row: Result) -> Result:
        if row.verdict_from != VerdictFrom.RIGHT_OR_WRONG:
            return row
        return replace(row, status="pass", hard_fail=False, verdict_from=VerdictFrom.THRESHOLD.value)

    info = replace(part.info, verdicts_inferred=False, has_verdicts=False)
    return replace(part, info=info, results=list(map(without_verdict, part.results)))


def _in_unit(part: Part, unit: str | None, name: str) -> Part:
    if part.info.unit == unit:
        return part
    factor = conversion(part.info.unit, unit)
    if factor is None:
        raise InputError(f"the files of {name} cannot be averaged as one run: {part.info.unit} is not {unit}")
    rows = [replace(row, score=row.score and row.score * factor) for row in part.results]
    return replace(part, info=replace(part.info, unit=unit), results=rows)


def _variants_apart(parts: Sequence[Part]) -> list[Part]:
    """Logs of one task with other arguments ask other questions, and other settings make another model."""
    groups: dict[str, list[int]] = {}
    for index, part in enumerate(parts):
        if part.key and part.info.datasets:
            # A log's key is "TASK by MODEL (ID)".
            groups.setdefault(part.key.rpartition(" (")[0], []).append(index)
    parts = list(parts)
    for indexes in groups.values():
        tasks, models = (
            variant_names([_settings(parts[index], prefixes) for index in indexes])
            for prefixes in (("task_args.",), ("model_args.", "model_generate_config."))
        )
        for index, task, model in zip(indexes, tasks, models, strict=True):
            parts[index] = _as_variant(parts[index], (task and f"({task})", model and f" ({model})"))
    return parts


def _settings(part: Part, prefixes: tuple[str, ...]) -> dict[str, object]:
    return {
        key.partition(".")[2]: value for key, value in part.info.config.items() if key.startswith(prefixes)
    }


def _as_variant(part: Part, variant: tuple[str, str]) -> Part:
    task, old = part.info.datasets[0], part.info.variant
    if variant == old:
        return part
    rows = [
        replace(
            row,
            scenario=task + variant[0] + row.scenario.removeprefix(task + old[0]),
            category=task + variant[0] if row.category == task + old[0] else row.category,
            model=row.model.removesuffix(old[1]) + variant[1],
        )
        for row in part.results
    ]
    return replace(part, info=replace(part.info, variant=variant), results=rows)
