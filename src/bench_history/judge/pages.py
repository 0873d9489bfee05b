"""The comparison and the trends as pages show them, for `bench view` and `bench report` alike."""

from collections.abc import Sequence

from msgspec.structs import asdict

from bench_history.judge import changes, why
from bench_history.judge.checking import RunCheck
from bench_history.judge.comparison import Comparison
from bench_history.judge.diff import diff_of
from bench_history.judge.flaky import flaky_in
from bench_history.judge.trend import trend_in
from bench_history.model.options import RECENT_RUNS, DiffOptions, TrendOptions
from bench_history.model.reports.pages import ComparisonPage, Row, Trends
from bench_history.select.bases import NoBase, base_for
from bench_history.select.references import Resolved
from bench_history.select.run_set import RunSet
from bench_history.select.timeline import Timeline
from bench_history.select.workspace import Workspace
from bench_history.stats import series

HEAT_MAP_ROWS = 25
_MOST_SERIOUS_FIRST = ("broke", "fell", "fixed", "removed", "added", "unscored", "rose", "unchanged")


def base_in_check(workspace: Workspace, new: Resolved) -> Resolved | NoBase:
    """Of the model that did worst."""
    checker = RunCheck(workspace, new, DiffOptions())
    by_verdict = sorted(checker.comparisons(), key=lambda each: "worse" not in each.verdicts.values())
    return by_verdict[0].base or base_for(workspace.catalog, new.entry)


def as_in_check(workspace: Workspace, base: Resolved, new: Resolved, options: DiffOptions) -> Comparison:
    """With the run's reference if the base is the last good run, and otherwise as a diff of the two."""
    checker = RunCheck(workspace, new, options)
    own = [
        each
        for each in checker.comparisons()
        if each.base and each.base.entry.identity == base.entry.identity
    ]
    references = own[0].references if own else {}
    has_all = references.keys() >= checker.verdicts.keys() & set(
        workspace.catalog.rows_by_model([base.entry])[0]
    )
    # A model whose last good run is another has no reference here, so then none is used.
    return Comparison(workspace, base, new, options, references=references if has_all else None)


def comparison_page(comparison: Comparison, *, reads_answers: bool) -> ComparisonPage:
    diff, runs = diff_of(comparison, reads_answers=reads_answers), comparison.runs
    known, titles = runs.scenarios, runs.title_of
    categories, codes = [*known.category_names, None], known.categories.tolist()
    rows = [
        Row(
            **asdict(each),
            title=titles.get(each.scenario),
            category=categories[codes[runs.column_of[each.scenario]]],
        )
        for model in diff.models
        for each in changes.of_every_scenario(
            runs, model, [c for c in diff.changes if c.model == model.model]
        )
    ]
    return ComparisonPage(diff, why.setup_changes(runs), why.commits(runs), sorted(rows, key=_surprise))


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


def _surprise(row: Row) -> tuple[int, float, float, str, str]:
    size = round(abs((row.new or 0) - (row.base or 0)), 9)
    return (
        _MOST_SERIOUS_FIRST.index(row.change),
        row.record.chance_of_failing if row.record else 1,
        -size,
        row.scenario,
        row.model,
    )
