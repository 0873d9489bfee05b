"""Everything on the HTML page, from one state of the store."""

from collections.abc import Sequence

from msgspec.structs import replace

from bench_history.catalog.catalog import Catalog
from bench_history.catalog.references import Resolved, resolve
from bench_history.catalog.workspace import Workspace
from bench_history.errors import UsageError
from bench_history.options import RECENT_RUNS, DiffOptions, Period, ReportOptions, TrendOptions, values_for
from bench_history.reports.history import Page
from bench_history.workflows.diff import diff_resolved
from bench_history.workflows.flaky import flaky_in
from bench_history.workflows.project import Project
from bench_history.workflows.timeline import Timeline, timeline
from bench_history.workflows.trend import trend_in

HEAT_MAP_ROWS = 25


def report(project: Project, references: Sequence[str], options: ReportOptions) -> Page:
    if len(references) not in (0, 2):
        raise UsageError("give two runs, or none for `previous latest`")

    def work(workspace: Workspace) -> Page:
        chosen, period = _runs(workspace.catalog, references, options)
        # A report informs; it is `bench diff` that gates.
        diff_options = DiffOptions(**values_for(DiffOptions, options), fail_on=[])
        diff = diff_resolved(workspace, chosen[0], chosen[1], diff_options) if len(chosen) == 2 else None
        trend_options = TrendOptions(**values_for(TrendOptions, options))
        trend, heat_maps = trend_in(workspace, period, trend_options, HEAT_MAP_ROWS)
        flaky = flaky_in(workspace, period._replace(entries=period.entries[-RECENT_RUNS:], warnings=[]), ())
        if options.models:
            flaky.scenarios = [each for each in flaky.scenarios if each.model in heat_maps]
        return Page(diff, trend, heat_maps, flaky, period.has_older)

    return project.answer(options, work)


def _runs(
    catalog: Catalog, references: Sequence[str], options: ReportOptions
) -> tuple[list[Resolved], Timeline]:
    """The runs to compare, and the history that leads up to them."""
    chosen = resolve(catalog, references or ([] if options.branch else ["latest"]))
    period = timeline(catalog, options, until=chosen[-1].entry if chosen else None)
    entries = period.entries
    if not references:
        *before, newest = timeline(catalog, Period(branch=options.branch, last=2), until=entries[-1]).entries
        chosen = [*map(Resolved, before), chosen[-1] if chosen else Resolved(newest)]
    elif (base := chosen[0].entry).identity not in [entry.identity for entry in entries]:
        joins = not base.stored and base.is_usable and base.info.suite == period.suite
        entries = sorted([*entries, base], key=lambda entry: entry.order) if joins else entries
    if len({entry.info.name for entry in entries}) < len(entries):
        entries = [replace(each, info=replace(each.info, name=each.location)) for each in entries]
    return chosen, period._replace(entries=entries)
