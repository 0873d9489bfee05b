"""Everything on the HTML page, from one state of the store."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from bench_history.judge import pages
from bench_history.judge.comparison import Comparison
from bench_history.judge.explaining import exchanges
from bench_history.judge.rank import rank_in
from bench_history.model.errors import NoMatchError, UsageError
from bench_history.model.options import (
    DiffOptions,
    RankOptions,
    ReportOptions,
    TrendOptions,
    values_for,
)
from bench_history.model.reports.diff import Exchange
from bench_history.model.reports.pages import Report
from bench_history.select.project import Project
from bench_history.select.references import Resolved, resolve
from bench_history.select.timeline import Timeline, timeline
from bench_history.select.workspace import Workspace

MOST_ROWS = 1000


def report(project: Project, references: Sequence[str], options: ReportOptions) -> Report:
    if len(references) not in (0, 2):
        raise UsageError("give two runs, or none for the newest run and its base")
    return project.answer(options, lambda workspace: _report(workspace, references, options))


def _report(workspace: Workspace, references: Sequence[str], options: ReportOptions) -> Report:
    chosen, period = _runs(workspace, references, options)
    trends = pages.trends(workspace, period, TrendOptions(**values_for(TrendOptions, options)))
    try:
        rank_options = dataclasses.replace(RankOptions(**values_for(RankOptions, options)), last=None)
        rank = rank_in(workspace, chosen[-1], rank_options)
    except NoMatchError:
        rank = None
    if len(chosen) < 2:
        return Report(None, [], {}, trends, rank)
    diff_options = dataclasses.replace(
        DiffOptions(**values_for(DiffOptions, options)), outputs=False, by=["category"]
    )
    compared = (Comparison if references else pages.as_in_check)(
        workspace, chosen[0], chosen[1], diff_options
    )
    comparison, runs = pages.comparison_page(compared, reads_answers=options.outputs), compared.runs
    shown = pages.fair_share([row for row in comparison.rows if row.change != "unchanged"], MOST_ROWS)
    texts: dict[tuple[str, str], Exchange] = {}
    for model in comparison.diff.models if options.outputs else ():
        found = exchanges(runs, model, [row.scenario for row in shown if row.model == model.model])
        texts |= {(model.model, key): each for key, each in found.items() if _has_texts(each)}
    return Report(comparison, shown, texts, trends, rank)


def _has_texts(exchange: Exchange) -> bool:
    return bool(exchange.input) or any(
        trial.output or trial.explanation for trial in (*exchange.base, *exchange.new)
    )


def _runs(
    workspace: Workspace, references: Sequence[str], options: ReportOptions
) -> tuple[list[Resolved], Timeline]:
    """The runs to compare, and the history that leads up to them."""
    catalog = workspace.catalog
    chosen = resolve(catalog, references)
    period = timeline(catalog, options, until=chosen[-1].entry if chosen else None)
    entries = period.entries
    if not references:
        new = Resolved(entries[-1], is_alias=True)
        base_run = pages.base_in_check(workspace, new)
        chosen = [base_run, new] if isinstance(base_run, Resolved) else [new]
    elif (base := chosen[0].entry).identity not in [entry.identity for entry in entries]:
        joins = not base.stored and base.is_usable and base.info.suite == period.suite
        entries = sorted([*entries, base], key=lambda entry: entry.order) if joins else entries
    if len({entry.info.name for entry in entries}) < len(entries):
        entries = [replace(each, info=replace(each.info, name=each.location)) for each in entries]
    return chosen, period._replace(entries=entries)
