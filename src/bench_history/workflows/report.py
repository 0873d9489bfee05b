"""Everything on the HTML page, from one state of the store."""

from collections.abc import Sequence

import msgspec

from bench_history.errors import UsageError
from bench_history.references import Resolved, resolve
from bench_history.reports.history import Page
from bench_history.workflows.diff import DiffOptions, check_options, diff_resolved
from bench_history.workflows.flaky import RECENT_RUNS, flaky_in
from bench_history.workflows.project import Project
from bench_history.workflows.timeline import Window, timeline
from bench_history.workflows.trend import TrendOptions, trend_in

HEAT_MAP_ROWS = 25


def report(project: Project, references: Sequence[str], options: DiffOptions, window: Window) -> Page:
    if len(references) not in (0, 2):
        raise UsageError("give two runs, or none for `previous latest`")
    check_options(options)
    # A report informs; it is `bench diff` that gates.
    options = msgspec.structs.replace(options, fail_on=["none"])
    with project.catalog(options.suite, options.read) as catalog:
        chosen = resolve(catalog, references or ([] if window.branch else ["latest"]))
        runs = timeline(catalog, window, until=chosen[-1].entry if chosen else None)
        if not references:
            newest_two = timeline(
                catalog, Window(branch=window.branch, last=2), until=runs.entries[-1]
            ).entries
            chosen = [*map(Resolved, newest_two[:-1]), chosen[-1] if chosen else Resolved(newest_two[-1])]
        diff = (
            diff_resolved(project.config, catalog, chosen[0], chosen[1], options)
            if len(chosen) == 2
            else None
        )
        if references and not any(entry.identity == chosen[0].entry.identity for entry in runs.entries):
            base = chosen[0].entry
            if not base.stored and base.is_usable and base.info.suite == runs.suite:
                runs.entries.append(base)
                runs.entries.sort(key=lambda entry: entry.order)
        if len({entry.info.name for entry in runs.entries}) < len(runs.entries):
            runs.entries[:] = [
                msgspec.structs.replace(e, info=msgspec.structs.replace(e.info, name=e.location))
                for e in runs.entries
            ]
        trend_options = TrendOptions(window=window, metric=options.metric)
        trend, heat_maps = trend_in(project.config, catalog, runs, trend_options, HEAT_MAP_ROWS)
        recent = runs._replace(entries=runs.entries[-RECENT_RUNS:], warnings=[])
        flaky = flaky_in(catalog, recent, ())
        if window.models:
            flaky.scenarios = [each for each in flaky.scenarios if each.model in heat_maps]
        return Page(diff, trend, heat_maps, flaky, runs.has_older)
