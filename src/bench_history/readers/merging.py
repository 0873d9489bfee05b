"""Several files as one run: shards of a job, or logs that share a run ID."""

import json
from collections import Counter
from typing import Any

import msgspec

from bench_history.errors import InputError, listed
from bench_history.records import COMPLETED, Caveat, Result, Run, Texts
from bench_history.units import conversion


def merge_runs(parts: list[Run], name: str) -> Run:
    """The answer does not depend on the order in which the files arrive."""
    parts = _one_per_part(parts)
    if len(parts) == 1:
        only = parts[0]
        return Run(
            msgspec.structs.replace(only.info, name=name), only.results, only.sources, texts=only.texts
        )
    parts = sorted(parts, key=lambda part: (part.sources[0].part or "", part.sources[0].path))
    if len({task for part in parts for task in part.info.task_scores}) > 1:
        parts = list(map(_by_task, parts))
    infos = [part.info for part in parts]
    scored = [part.info for part in parts if part.has_scores] or infos[:1]
    _require_one_measure(parts, name)
    merged = msgspec.structs.replace(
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
        has_ids=any(info.has_ids for info in infos),
        verdicts_inferred=any(info.verdicts_inferred for info in infos),
        has_verdicts=any(info.has_verdicts for info in infos),
        unit=next((info.unit for info in scored if info.unit), None),
        texts=[kind for kind in Texts._fields if any(kind in info.texts for info in infos)],
        has_cut_offs=any(info.has_cut_offs for info in infos),
        reader_version=min(info.reader_version for info in infos),
        mended_in={aspect: version for info in infos for aspect, version in info.mended_in.items()},
    )
    if mixed := _mixed_scales(parts):
        # Logs of one run belong together whatever their scales; shards are the user's choice.
        if not all(part.sources[0].part for part in parts):
            raise InputError(f"the files of {name} cannot be averaged as one run: {mixed}")
        merged.notes.append(Caveat("mixed_scales", f"its average mixes scales: {mixed}; see --by category"))
    files = Counter(pair for part in parts for pair in {(row.model, row.scenario) for row in part.results})
    if repeated := sum(count > 1 for count in files.values()):
        message = f"{repeated:,} scenarios are in several of its files for one model, and count as trials"
        merged.notes.append(Caveat("files_overlap", message))
    results = [row for part in parts for row in _in_unit(part, merged.unit, name)]
    sources = [
        msgspec.structs.replace(source, info=msgspec.structs.replace(source.info, unit=merged.unit))
        for source in (part.sources[0] for part in parts)
    ]
    return Run(
        merged, results, sources, texts={id: text for part in parts for id, text in part.texts.items()}
    )


def _by_task(part: Run) -> Run:
    if not part.info.categories_by_default:
        return part
    rows = [msgspec.structs.replace(row, category=part.info.datasets[0]) for row in part.results]
    return msgspec.structs.replace(part, results=rows)


def _in_unit(part: Run, unit: str | None, name: str) -> list[Result]:
    factor = conversion(part.info.unit, unit)
    if factor is None:
        raise InputError(f"the files of {name} cannot be averaged as one run: {part.info.unit} is not {unit}")
    if factor == 1:
        return part.results
    return [msgspec.structs.replace(row, score=row.score and row.score * factor) for row in part.results]


def _one_per_part(parts: list[Run]) -> list[Run]:
    """A log and its converted or earlier copy are one log; the more complete is kept."""
    by_completeness = sorted(parts, key=lambda part: (part.info.status == COMPLETED, len(part.results)))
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
