"""Reasons to doubt that two runs measure the same thing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from bench_history.model.errors import counted, listed, short_suite
from bench_history.model.hashing import hashed
from bench_history.model.measures import Measure
from bench_history.model.records import COMPLETED, UNEXPLAINED, Aspect, Caveat, Conventions, RunInfo
from bench_history.model.reports.compare import SettingChange
from bench_history.model.reports.diff import ModelDiff
from bench_history.model.units import conversion
from bench_history.model.word_diff import describe_change
from bench_history.select.keys import rename_advice
from bench_history.stats.rounding import rose

# These are about one run alone, and `bench show` gives them.
_NOT_ABOUT_COMPARING = (
    "headline_differs",
    "secrets_redacted",
    "map_unused",
    "columns_guessed",
    "score_chosen",
)
# A setting under one of these belongs to a task, which the other run may simply not have.
_PER_TASK = ("tasks", "versions", "n-shot")


def same_measure(base: RunInfo, new: RunInfo) -> bool:
    if base.lower_is_better != new.lower_is_better or conversion(new.unit, base.unit) is None:
        return False
    if tasks := base.task_scores.keys() & new.task_scores.keys():
        return all(base.task_scores[task] == new.task_scores[task] for task in tasks)
    return base.score_name == new.score_name


def same_verdicts(base: RunInfo, new: RunInfo) -> bool:
    """False where a 0 fails in one run and passes in the other, because that one also has partial scores."""
    if base.verdicts_inferred and new.verdicts_inferred:
        return base.lower_is_better == new.lower_is_better
    return not any(
        one.verdicts_inferred and not other.has_verdicts for one, other in ((base, new), (new, base))
    )


def read_differently(base: RunInfo, new: RunInfo) -> dict[Aspect, int]:
    """What a mend changed in one run since the other was stored, with the older run's index."""
    return {
        aspect: index
        for index, (older, newer) in enumerate(((base, new), (new, base)))
        for aspect, version in newer.mended_in.items()
        if older.reader_version < version and older.format == newer.format
    }


def setting_changes(base: RunInfo, new: RunInfo) -> list[SettingChange]:
    lone_tasks = base.task_scores.keys() ^ new.task_scores.keys()
    irrelevant = tuple(f"{group}.{task}." for group in _PER_TASK for task in lone_tasks)
    return [
        SettingChange(key, base.config.get(key), new.config.get(key))
        for key in sorted(base.config.keys() | new.config.keys())
        if not _same_setting(base.config.get(key), new.config.get(key))
        and not f"{key}.".startswith(irrelevant)
    ]


def about_runs(base: RunInfo, new: RunInfo, labels: tuple[str, str]) -> Iterator[Caveat]:
    for label, info in dict(zip(labels, (base, new), strict=True)).items():
        if info.status != COMPLETED:
            yield Caveat("incomplete_run", f"{label} is incomplete (its status is {info.status})")
    if not same_verdicts(base, new):
        message = (
            "only one run's scores are all 0 or 1, so only it has failures, and those are not compared; "
            "pass_threshold in bench.toml gives both runs verdicts"
        )
        yield Caveat("verdicts_changed", message)
    for aspect, older in read_differently(base, new).items():
        message = (
            f"{labels[older]} was stored by an earlier release, which read some {aspect} differently; "
            "`bench ingest --replace` overwrites its rows with what its files hold now"
        )
        yield Caveat("reader_changed", message)
    if (base.unit is None) != (new.unit is None):
        unit = base.unit or new.unit
        message = f"{labels[new.unit is None]} names no unit, so its scores are taken to be in {unit}"
        yield Caveat("unit_assumed", message)
    if base.dirty and not new.dirty:
        message = f"{labels[0]} was made with uncommitted changes, so it may not stand for its commit"
        yield Caveat("dirty_base", message)
    if base.suite != new.suite:
        yield Caveat(
            "suite_changed",
            f"the runs are from different suites: {short_suite(base.suite)} and {short_suite(new.suite)}",
        )
    if changes := setting_changes(base, new):
        described = (describe_change(each.key, each.base, each.new) for each in changes)
        yield Caveat("config_changed", f"the set-up changed: {listed(described, 12)}")
    for note in dict.fromkeys(base.notes + new.notes):
        if note.code not in _NOT_ABOUT_COMPARING:
            where = "both runs" if note in base.notes and note in new.notes else labels[note in new.notes]
            yield Caveat(note.code, f"{where}: {note.message}")


def unexplained(info: RunInfo) -> list[Caveat]:
    return [
        Caveat(each.code, f"{info.name}: {each.message}") for each in info.notes if each.code == UNEXPLAINED
    ]


def score_changed(base: RunInfo, new: RunInfo) -> Caveat:
    was, now = (
        info.score_name
        + (f" in {info.unit}" if info.unit else "")
        + " (lower is better)" * info.lower_is_better
        for info in (base, new)
    )
    differs_in_direction = base.score_name == new.score_name and base.lower_is_better != new.lower_is_better
    advice = "--lower-is-better" if differs_in_direction else "--metric or --score"
    message = f"the scores are different measures, {was} and {now}, so nothing is judged; try {advice}"
    return Caveat("score_changed", message)


def about_direction(measure: Measure) -> Iterator[Caveat]:
    if measure.direction_in_doubt:
        unit = f" (in {measure.unit})" if measure.unit else ""
        message = (
            f"a higher {measure.name}{unit} is taken to be better. If lower is, give --lower-is-better, "
            f"or set lower_is_better under [metrics.{measure.name}] in bench.toml"
        )
        yield Caveat("direction_assumed", message)


def about_metrics(base: Collection[str], new: Collection[str]) -> Iterator[Caveat]:
    gone, added = sorted(set(base) - set(new)), sorted(set(new) - set(base))
    if parts := [f"{word} {listed(names)}" for word, names in (("removed", gone), ("added", added)) if names]:
        yield Caveat(
            "metrics_changed", f"the sub-scores differ, so the scoring probably did: {'; '.join(parts)}"
        )


def about_inputs(matched: Mapping[str, str]) -> Iterator[Caveat]:
    if matched:
        examples = listed((f"{old} with {new}" for old, new in sorted(matched.items())), 3)
        message = (
            f"the key changed for {counted(len(matched), 'scenario')}, "
            f"paired by input and expected answer: {examples}"
        )
        yield Caveat("matched_by_input", message)


def about_content(keys: Sequence[str], conventions: Conventions) -> Iterator[Caveat]:
    if keys:
        code, message, noun = conventions.content_warning
        yield Caveat(code, message.format(count=counted(len(keys), noun), keys=listed(keys, 5)))


def about_settings(base: RunInfo, new: RunInfo, conventions: Conventions) -> Iterator[Caveat]:
    """The changed settings that a harness's users expect a warning of their own for."""
    for each in setting_changes(base, new):
        if each.key in conventions.setting_warnings and None not in (each.base, each.new):
            code, noun = conventions.setting_warnings[each.key]
            yield Caveat(code, f"the runs used different {noun}: {each.base} and {each.new}")


def about_models(models: Sequence[ModelDiff]) -> Iterator[Caveat]:
    both = [(model, base, new) for model in models for base, new in [model.whole] if base and new]
    if len(both) < len(models):
        yield Caveat("models_changed", _lone_models(models, suggest=not both))
    if disjoint := [model.label for model, _, _ in both if model.shared and not model.shared.scenarios]:
        yield Caveat("no_shared_scenarios", f"no scenario is scored in both runs for {listed(disjoint, 5)}")
    sets = {
        model.label: (c.removed, c.added)
        for model in models
        if (c := model.scenarios) and c.removed + c.added
    }
    if sets:
        removed, added = (_span([pair[index] for pair in sets.values()]) for index in (0, 1))
        whom = "" if len(sets) == len(both) else f" for {listed(sets, 5)}"
        message = f"the scenario set changed{whom}: {removed} removed, {added} added"
        message += ", depending on the model" if len(set(sets.values())) > 1 else ""
        yield Caveat("scenario_set_changed", message)
    if errors := [
        f"{model.label} from {base.errored:,} to {new.errored:,}"
        for model, base, new in both
        if rose(base.erroring, new.erroring) or rose(new.erroring, base.erroring)
    ]:
        yield Caveat("errors_changed", f"the number of errors changed: {listed(errors, 5)}")
    was, now = (sum(side.unscored for m in models if (side := m.whole[index])) for index in (0, 1))
    if was or now:
        message = f"unscored rows are in no average: {was:,} in the base run and {now:,} in the new one"
        yield Caveat("unscored_rows", message)
    compared = sum(model.evidence != "not_comparable" for model in models)
    for direction in ("worse", "better"):
        moved = sum(model.evidence == direction for model in models)
        if moved >= 3 and 4 * moved >= 3 * compared:
            message = (
                f"{moved} of {compared} models are {direction} at once, which points at the harness or scorer"
            )
            yield Caveat("all_models_moved", message)


def about_baselines(models: Sequence[ModelDiff]) -> Iterator[Caveat]:
    stepped = [
        model.label
        for model in models
        if (own := model.baseline)
        and own.runs == 1
        and any(each.reason == "before_step" for each in own.dropped)
    ]
    if stepped:
        message = (
            f"the base run is far off the runs before it for {listed(stepped, 5)}, and is taken as the new "
            "level; if it was an outage, compare with an earlier run"
        )
        yield Caveat("base_stands_out", message)


def _lone_models(models: Sequence[ModelDiff], *, suggest: bool) -> str:
    gone, added = [m.model for m in models if not m.new], [m.model for m in models if not m.base]
    parts = [
        f"only in the {run} run: {listed(names)}" for run, names in (("base", gone), ("new", added)) if names
    ]
    hint = (
        ". `bench diff --base-model A --new-model B` compares two names" if suggest and gone and added else ""
    )
    if advice := list(filter(None, (rename_advice(name, gone, added) for name in gone))):
        hint = f"; {'; '.join(advice)}{hint}"
    return f"not judged, because {'; '.join(parts)}{hint}"


def _span(counts: list[int]) -> str:
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"


def _same_setting(one: Any, other: Any) -> bool:
    """A run without texts has only the hash of a setting with text in it."""
    return bool(_comparable(one) == _comparable(other)) or hashed(one) == hashed(other)


def _comparable(value: Any) -> Any:
    """One version of a harness writes "42" or [] where another writes 42 or nothing."""
    if value in ([], ""):
        return None
    if isinstance(value, int | float):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return value
