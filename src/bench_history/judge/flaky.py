"""Scenarios that flicker."""

from collections.abc import Sequence

from bench_history.model.doubts import Doubt
from bench_history.model.options import FlakyOptions
from bench_history.model.reports.history import FlakyReport
from bench_history.select.project import Project
from bench_history.select.run_set import RunSet
from bench_history.select.selecting import choose_models
from bench_history.select.timeline import Timeline, timeline
from bench_history.select.workspace import Workspace
from bench_history.stats.flaky import assess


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
        for key, history in runs.outcomes(model, runs.failing(model)).items()
        if (each := assess(model, key, history, branches))
    ]
    found.sort(key=lambda each: (-each.flips, each.pass_rate, each.model, each.scenario))
    warnings = list(period.warnings)
    if not any(info.has_verdicts for info in runs.infos):
        message = (
            "these runs have no pass or fail verdicts, so nothing can flip; "
            "pass_threshold in bench.toml gives them some"
        )
        warnings.append(Doubt("no_verdicts", message))
    infos = [entry.info for entry in period.entries]
    return FlakyReport(
        period.suite, [each.name for each in infos], found, warnings, [each.started_at for each in infos]
    )
