"""Several files as one run: shards of a job, or logs that share a run ID."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from bench_history.model.doubts import Doubt
from bench_history.model.errors import InputError, listed
from bench_history.model.records import COMPLETED, Result, Run, Texts
from bench_history.model.units import conversion
from bench_history.read.keys import variant_names
from bench_history.read.text_shelf import TextShelf


def by_run(logs: Iterable[Run]) -> dict[str, list[Run]]:
    """Logs by their run ID. A retry has an ID of its own, but joins the run whose failed log it replaces."""
    failed: dict[str | None, Run] = {}
    joins: dict[str, str] = {}
    ordered = sorted(logs, key=lambda log: log.info.started_at or datetime.max.replace(tzinfo=UTC))
    for log in ordered:
        first = failed.get(log.part)
        if first and first.info.started_at != log.info.started_at:
            joins.setdefault(log.info.name, joins.get(first.info.name, first.info.name))
        elif log.info.status != COMPLETED:
            failed[log.part] = log
    runs: dict[str, list[Run]] = {}
    for log in ordered:
        name = joins.get(log.info.name, log.info.name)
        runs.setdefault(name, []).append(log if name == log.info.name else as_part_of(log, name))
    return runs


def as_part_of(log: Run, name: str) -> Run:
    (source,) = log.sources
    renamed = replace(
        source, info=replace(source.info, name=name), former_name=source.former_name or source.info.name
    )
    return replace(log, info=replace(log.info, name=name), sources=[renamed])


def merge_runs(parts: list[Run], name: str) -> Run:
    """The answer does not depend on the order in which the files arrive."""
    parts = _one_per_part(parts)
    if len(parts) == 1:
        only = parts[0]
        return Run(replace(only.info, name=name), only.results, only.sources, texts=only.texts)
    parts = sorted(parts, key=lambda part: (part.sources[0].part or "", part.sources[0].path))
    if len({task for part in parts for task in part.info.task_scores}) > 1:
        parts = list(map(_by_task, parts))
    parts = _variants_apart(parts)
    infos = [part.info for part in parts]
    scored = [part.info for part in parts if part.has_scores] or infos[:1]
    _require_one_measure(parts, name)
    merged = replace(
        scored[0],
        name=name,
        started_at=min(info.started_at for info in infos if info.started_at),
        status=next((info.status for info in infos if info.status != COMPLETED), COMPLETED),
        commit=next((info.commit for info in infos if info.commit), None),
        dirty=any(info.dirty for info in infos),
        branch=next((info.branch for info in infos if info.branch), None),
        config=_merge_configs([info.config for info in infos]),
        score_name="+".join(sorted({each for info in scored for each in info.score_name.split("+")})),
        datasets=sorted({dataset for info in infos for dataset in info.datasets}),
        task_scores={task: score for info in scored for task, score in info.task_scores.items()},
        lower_is_better_metrics=sorted({each for info in infos for each in info.lower_is_better_metrics}),
        headlines=[headline for info in infos for headline in info.headlines],
        notes=list(dict.fromkeys(n for info in infos for n in info.notes if n.code != "no_scores")),
        metadata={key: value for info in infos for key, value in info.metadata.items()},
        is_last_resort=all(info.is_last_resort for info in infos),
        variant=("", ""),
        has_ids=any(info.has_ids for info in infos),
        verdicts_inferred=any(info.verdicts_inferred for info in infos),
        has_verdicts=any(info.has_verdicts for info in infos),
        unit=next((info.unit for info in scored if info.unit), None),
        texts=[kind for kind in Texts._fields if any(kind in info.texts for info in infos)],
        is_textless=all(info.is_textless for info in infos),
        has_hashed_keys=any(info.has_hashed_keys for info in infos),
        has_cut_offs=any(info.has_cut_offs for info in infos),
        reader_version=min(info.reader_version for info in infos),
        mended_in={aspect: version for info in infos for aspect, version in info.mended_in.items()},
    )
    if mixed := _mixed_scales(parts):
        # Logs of one run belong together whatever their scales; shards are the user's choice.
        if not all(part.sources[0].part for part in parts):
            raise InputError(f"the files of {name} cannot be averaged as one run: {mixed}")
        merged.notes.append(Doubt("mixed_scales", f"its average mixes scales: {mixed}; see --by category"))
    files = Counter(pair for part in parts for pair in {(row.model, row.scenario) for row in part.results})
    if repeated := sum(count > 1 for count in files.values()):
        message = f"{repeated:,} scenarios are in several of its files for one model, and count as trials"
        merged.notes.append(Doubt("files_overlap", message))
    results = [row for part in parts for row in _in_unit(part, merged.unit, name)]
    sources = [
        replace(source, info=replace(source.info, unit=merged.unit))
        for source in (part.sources[0] for part in parts)
    ]
    return Run(merged, results, sources, texts=TextShelf(part.texts for part in parts))


def _variants_apart(parts: list[Run]) -> list[Run]:
    """Logs of one task with other arguments ask other questions, and other settings make another model."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index, part in enumerate(parts):
        if part.sources[0].part and part.info.datasets:
            model = part.results[0].model.removesuffix(part.info.variant[1])
            groups.setdefault((part.info.datasets[0], model), []).append(index)
    parts = list(parts)
    for (task, _), indexes in groups.items():
        tasks, models = (
            variant_names(
                [
                    {
                        key.partition(".")[2]: value
                        for key, value in parts[i].info.config.items()
                        if key.startswith(prefixes)
                    }
                    for i in indexes
                ]
            )
            for prefixes in (("task_args.",), ("model_args.", "model_generate_config."))
        )
        for index, own_task, own_model in zip(indexes, tasks, models, strict=True):
            variant = (own_task and f"({own_task})", own_model and f" ({own_model})")
            parts[index] = _as_variant(parts[index], task, variant)
    return parts


def _as_variant(part: Run, task: str, variant: tuple[str, str]) -> Run:
    old = part.info.variant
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
    info = replace(
        part.info, variant=variant, mended_in=part.info.mended_in | {"scores": part.info.reader_version}
    )
    return replace(part, info=info, results=rows, sources=[replace(part.sources[0], info=info)])


def _by_task(part: Run) -> Run:
    if not part.info.categories_by_default:
        return part
    rows = [replace(row, category=part.info.datasets[0]) for row in part.results]
    return replace(part, results=rows)


def _in_unit(part: Run, unit: str | None, name: str) -> list[Result]:
    factor = conversion(part.info.unit, unit)
    if factor is None:
        raise InputError(f"the files of {name} cannot be averaged as one run: {part.info.unit} is not {unit}")
    if factor == 1:
        return part.results
    return [replace(row, score=row.score and row.score * factor) for row in part.results]


def _one_per_part(parts: list[Run]) -> list[Run]:
    """A log and its converted copy, earlier state or retry are one log; the more complete is kept."""
    by_completeness = sorted(
        parts, key=lambda part: (part.info.status == COMPLETED, len(part.results), str(part.info.started_at))
    )
    return list(
        {
            (p.sources[0].info.name, p.sources[0].part or p.sources[0].path): p for p in by_completeness
        }.values()
    )


def _require_one_measure(parts: list[Run], name: str) -> None:
    measures = {
        (None if part.info.task_scores else part.info.score_name, part.info.lower_is_better): part
        for part in parts
        if part.has_scores
    }
    if len(measures) > 1:
        found = listed(f"{part.info.score_name} in {part.sources[0].path}" for part in measures.values())
        raise InputError(f"the files of {name} hold different scores, which one run cannot average: {found}")


def _mixed_scales(parts: list[Run]) -> str | None:
    """Which tasks are scored on 0-1 and which are not, if there are both."""
    largest: dict[str, float] = {}
    for part in parts:
        for row in part.results if part.info.task_scores else ():
            task = row.category if len(part.info.task_scores) > 1 else min(part.info.task_scores)
            if row.score is not None and task:
                largest[task] = max(largest.get(task, 0), abs(row.score))
    measures = {task: score for part in parts for task, score in part.info.task_scores.items()}
    beyond = [task for task, score in largest.items() if score > 1]
    within = [task for task in largest if measures.get(task) not in map(measures.get, beyond)]
    return f"{listed(within, 3)} on 0-1, and {listed(beyond, 3)} beyond it" if beyond and within else None


def _merge_configs(configs: list[dict[str, Any]]) -> dict[str, Any]:
    """A key on which the files disagree holds the list of their values."""
    seen: dict[str, dict[str, Any]] = {}
    for config in configs:
        for key, value in config.items():
            seen.setdefault(key, {})[json.dumps(value, sort_keys=True)] = value
    distinct = {key: [values[text] for text in sorted(values)] for key, values in seen.items()}
    return {key: values[0] if len(values) == 1 else values for key, values in distinct.items()}
