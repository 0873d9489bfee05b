"""Scenarios that flicker, and which of a diff's broken ones are known to."""

from collections.abc import Collection, Sequence
from itertools import islice

from msgspec.structs import replace

from bench_history.analysis.flaky import assess
from bench_history.catalog.lines import runs_before
from bench_history.catalog.run_set import RunSet
from bench_history.catalog.workspace import Workspace
from bench_history.options import RECENT_RUNS, FlakyOptions
from bench_history.records import Caveat
from bench_history.reports.diff import Change
from bench_history.reports.history import Flaky, FlakyReport
from bench_history.workflows.comparing import Compared
from bench_history.workflows.project import Project
from bench_history.workflows.selecting import choose_models
from bench_history.workflows.timeline import Timeline, timeline


def flaky(project: Project, options: FlakyOptions) -> FlakyReport:
    return project.answer(
        options, lambda each: flaky_in(each, timeline(each.catalog, options), options.models)
    )


def flaky_in(workspace: Workspace, period: Timeline, models: Sequence[str]) -> FlakyReport:
    runs = RunSet(workspace, period.entries)
    branches = [info.branch for info in runs.infos]
    found = [
        each
        for model in choose_models(models, set().union(*runs.models))
        for each in _assess(runs, model, runs.failing(model), branches)
    ]
    found.sort(key=lambda each: (-each.flips, each.pass_rate, each.model, each.scenario))
    warnings = list(period.warnings)
    if not any(info.has_verdicts for info in runs.infos):
        message = (
            "these runs have no pass or fail verdicts, so nothing can flip; "
            "pass_threshold in bench.toml gives them some"
        )
        warnings.append(Caveat("no_verdicts", message))
    return FlakyReport(period.suite, [entry.info.name for entry in period.entries], found, warnings)


def with_flaky_marked(workspace: Workspace, pair: RunSet, compared: Compared) -> list[Change]:
    """Use only the base's line up to the base, so that a new failure cannot mark itself as flaky."""
    base, new = pair.entries
    broken: dict[str, set[str]] = {}
    for change in compared.changes:
        if change.change == "broke":
            broken.setdefault(change.model, set()).add(change.scenario)
    line = runs_before(workspace.catalog, base) if broken else ()
    earlier = list(
        islice((each for each in line if each.is_usable and each.identity != new.identity), RECENT_RUNS - 1)
    )
    if not earlier:
        return compared.changes
    runs = RunSet(workspace, [*reversed(earlier), base], pair)
    known = {
        (model.model, each.scenario)
        for model in compared.models
        if (name := model.base_model) and model.model in broken
        for each in _assess(runs, name, broken[model.model] & runs.failing(name), [None] * len(runs.entries))
    }
    return [
        replace(each, flaky=True) if each.change == "broke" and (each.model, each.scenario) in known else each
        for each in compared.changes
    ]


def _assess(runs: RunSet, model: str, keys: Collection[str], lines: Sequence[object]) -> list[Flaky]:
    histories = runs.outcomes(model, keys)
    return [found for key, history in histories.items() if (found := assess(model, key, history, lines))]
