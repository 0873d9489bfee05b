"""Each model's score over a suite's runs, with its steps."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from bench_history.analysis import comparability, series, steps
from bench_history.analysis.steps import Scores, Step
from bench_history.catalog.run_set import RunSet
from bench_history.catalog.workspace import Workspace
from bench_history.config import Config
from bench_history.errors import BenchError, counted, listed
from bench_history.measures import Measure
from bench_history.options import TrendOptions
from bench_history.records import Caveat
from bench_history.reports.history import ChangePoint, HeatMap, ModelTrend, Point, Trend
from bench_history.workflows.project import Project
from bench_history.workflows.selecting import choose_models
from bench_history.workflows.timeline import Timeline, timeline

DEFAULT_MIN_DELTA = 0.01


def trend(project: Project, options: TrendOptions) -> Trend:
    return project.answer(options, lambda each: trend_in(each, timeline(each.catalog, options), options)[0])


def trend_in(
    workspace: Workspace, period: Timeline, options: TrendOptions, heat_rows: int = 0
) -> tuple[Trend, dict[str, HeatMap]]:
    runs, warnings = _on_one_measure(workspace, period, options)
    measure, chosen = runs.measure, _chosen_columns(runs, options.scenarios)
    trends, heat_maps = [], {}
    for model in choose_models(options.models, set().union(*runs.models)):
        every, keys = runs.scores(model)
        seen = ~np.isnan(every) & chosen
        places, columns = np.flatnonzero(seen.any(axis=1)).tolist(), np.flatnonzero(seen.any(axis=0))
        if not places:
            continue
        scores, keys = every[places][:, columns], [keys[column] for column in columns]
        points = series.points(scores, [runs.entries[place].info for place in places])
        smallest = _smallest_step(measure, scores, options, workspace.catalog.config)
        found = [
            _change_point(runs, step, places, points, keys) for step in steps.find_steps(scores, smallest)
        ]
        trends.append(ModelTrend(model, points, found))
        if heat_rows:
            heat_maps[model] = series.heat_map(
                scores, keys, heat_rows, lower_is_better=measure.lower_is_better
            )
    if not trends and not heat_rows:
        raise BenchError(f"these runs hold no value of {measure.name} for the chosen models and scenarios")
    names = [entry.info.name for entry in runs.entries]
    series.mark_shared_steps(trends, names)
    if runs.key_map:
        warnings.append(
            Caveat("matched_by_title", "some runs have no scenario IDs, so theirs are matched by title")
        )
    report = Trend(
        suite=period.suite,
        measure=measure.name,
        unit=measure.unit,
        lower_is_better=measure.lower_is_better,
        runs=names,
        models=trends,
        warnings=[*period.warnings, *warnings, *comparability.about_direction(measure)],
    )
    return report, heat_maps


def _on_one_measure(
    workspace: Workspace, period: Timeline, options: TrendOptions
) -> tuple[RunSet, list[Caveat]]:
    runs = RunSet(workspace, period.entries, metric=options.metric, min_delta=options.min_delta)
    newest = runs.infos[-1]
    fits = [bool(options.metric) or comparability.same_measure(info, newest) for info in runs.infos]
    if all(fits):
        return runs, []
    others = [info.name for info, fit in zip(runs.infos, fits, strict=True) if not fit]
    message = (
        f"left out {counted(len(others), 'run')} whose score is not {newest.score_name}: {listed(others, 5)}"
    )
    kept = [entry for entry, fit in zip(runs.entries, fits, strict=True) if fit]
    return RunSet(workspace, kept, min_delta=options.min_delta), [Caveat("score_changed", message)]


def _smallest_step(measure: Measure, scores: Scores, options: TrendOptions, config: Config) -> float:
    own = config.metrics.get(measure.name)
    if options.min_delta is not None or (own and own.min_delta is not None):
        return measure.min_delta
    if measure.is_quantity:
        return 0.0
    # Where lower is better, the whole level may be far under the default, as with timings in seconds.
    return DEFAULT_MIN_DELTA * (min(1.0, abs(float(np.nanmean(scores)))) if measure.lower_is_better else 1)


def _chosen_columns(runs: RunSet, names: Sequence[str]) -> NDArray[np.bool_]:
    if not names:
        return np.full(len(runs.keys), True)
    key_of = {key: key for key in runs.keys}
    if not key_of.keys() >= set(names):
        key_of = runs.titles() | dict(runs.key_map) | key_of
    for name in (each for each in names if each not in key_of):
        close = get_close_matches(name, runs.keys, n=5) or runs.keys[:5]
        raise BenchError(
            f"--scenario {name}: these runs have no such scenario. They have, for example, {listed(close)}"
        )
    wanted = {key_of[name] for name in names}
    return np.array([key in wanted for key in runs.keys])


def _change_point(
    runs: RunSet, step: Step, places: Sequence[int], points: Sequence[Point], keys: Sequence[str]
) -> ChangePoint:
    around = places[step.first_run - 1 : step.first_run + 1]
    before, after = (runs.infos[place] for place in around)
    was, now = (
        set() if runs.entries[each].conventions.has_levels else set(runs.sub_scores[each]) for each in around
    )
    point = points[step.first_run]
    return ChangePoint(
        run=point.run,
        previous_run=points[step.first_run - 1].run,
        started_at=after.started_at,
        commit=after.commit,
        delta=step.delta,
        direction="worse" if (step.delta > 0) == runs.measure.lower_is_better else "better",
        scenarios=series.shared_count(step),
        p=step.p,
        provisional=len(places) < steps.RUNS_TO_BE_SURE,
        scenario_set_changed=bool(point.added or point.removed),
        movers=series.movers(step, keys),
        config_changes=comparability.setting_changes(before, after),
        metrics_added=sorted(now - was),
        metrics_removed=sorted(was - now),
    )
