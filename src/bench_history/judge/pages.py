"""The comparison and the trends as pages show them, for `bench view` and `bench report` alike."""

from collections.abc import Iterator, Sequence

from bench_history.judge import why
from bench_history.judge.diff import diff_of
from bench_history.judge.flaky import flaky_in
from bench_history.judge.trend import trend_in
from bench_history.model.options import RECENT_RUNS, DiffOptions, TrendOptions
from bench_history.model.reports.diff import Diff, ModelDiff
from bench_history.model.reports.pages import ROW_KINDS, Comparison, Row, Trends
from bench_history.select.references import Resolved
from bench_history.select.run_set import RunSet
from bench_history.select.timeline import Timeline
from bench_history.select.workspace import Workspace
from bench_history.stats import series
from bench_history.stats.rounding import change

HEAT_MAP_ROWS = 25


def comparison(
    workspace: Workspace, base: Resolved, new: Resolved, options: DiffOptions, *, phrases: bool
) -> tuple[Comparison, RunSet]:
    runs = RunSet(workspace, [base.entry, new.entry], metric=options.metric)
    diff, _ = diff_of(workspace, runs, base, new, options, phrases=phrases)
    rows = [row for model in diff.models if model.shared for row in _rows(runs, diff, model)]
    return Comparison(diff, why.setup_changes(runs), why.commits(runs), sorted(rows, key=_surprise)), runs


def trends(workspace: Workspace, period: Timeline, options: TrendOptions) -> Trends:
    trend, runs = trend_in(workspace, period, options)
    recent = RunSet(workspace, runs.entries[-RECENT_RUNS:], runs)
    infos, is_lower = [entry.info for entry in recent.entries], runs.measure.lower_is_better
    models = [each.model for each in trend.models]
    heat_maps = {
        model: found
        for model in models
        if (
            found := series.heat_map(
                recent.matrix(model), recent.keys, infos, HEAT_MAP_ROWS, lower_is_better=is_lower
            )
        )
    }
    flaky = flaky_in(workspace, period._replace(entries=period.entries[-RECENT_RUNS:], warnings=[]), ())
    flaky.scenarios = [each for each in flaky.scenarios if each.model in models or not options.models]
    return Trends(trend, heat_maps, flaky, recent.title_of, period.has_older)


def fair_share(rows: Sequence[Row], most: int) -> list[Row]:
    """At most so many, in their order. The models take turns, so that none crowds out another."""
    turns: dict[str, int] = {}
    places = []
    for index, row in enumerate(rows):
        turns[row.model] = turns.get(row.model, 0) + 1
        places.append((turns[row.model], index))
    return [rows[index] for index in sorted(index for _, index in sorted(places)[:most])]


def _rows(runs: RunSet, diff: Diff, model: ModelDiff) -> Iterator[Row]:
    """Every scenario, where a diff lists only the largest falls."""
    listed = {each.scenario: each for each in diff.changes if each.model == model.model}
    known, titles, sign = runs.scenarios, runs.title_of, -1 if diff.lower_is_better else 1
    categories = [*known.category_names, None]
    codes = known.categories.tolist()
    pairs = [
        (key, base, new)
        for key, _, base, new in runs.pairing().scenarios((model.base_model or "", model.model), "paired")
    ]
    pairs += [
        (key, each.base, each.new) for key, each in listed.items() if each.change in ("added", "removed")
    ]
    for key, base, new in pairs:
        title, category = titles.get(key), categories[codes[runs.column_of[key]]]
        if own := listed.get(key):
            yield Row(
                model.model, key, own.change, base, new, title, category, own.record, own.flaky, own.reasons
            )
        else:
            delta = change(base, new)
            kind = (
                "unchanged"
                if delta == 0 or base == new
                else "unscored"
                if delta is None
                else "rose"
                if sign * delta > 0
                else "fell"
            )
            yield Row(model.model, key, kind, base, new, title, category)


def _surprise(row: Row) -> tuple[int, float, float, str, str]:
    size = round(abs((row.new or 0) - (row.base or 0)), 9)
    return (
        ROW_KINDS.index(row.change),
        row.record.chance_of_failing if row.record else 1,
        -size,
        row.scenario,
        row.model,
    )
