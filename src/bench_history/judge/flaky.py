"""Scenarios that flicker, and which of a diff's broken ones are known to."""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from bench_history.judge.comparing import Compared
from bench_history.model.options import RECENT_RUNS, FlakyOptions
from bench_history.model.records import Caveat
from bench_history.model.reports.baseline import NOT_JUDGED
from bench_history.model.reports.diff import Change
from bench_history.model.reports.history import FlakyReport
from bench_history.select.lines import runs_before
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
        warnings.append(Caveat("no_verdicts", message))
    infos = [entry.info for entry in period.entries]
    return FlakyReport(
        period.suite, [each.name for each in infos], found, warnings, [each.started_at for each in infos]
    )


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
    known: set[tuple[str, str]] = set()
    for model in (each for each in compared.models if each.model in broken):
        # Everything fails in an outage, which makes nothing flaky.
        outages = {each.run for each in (model.baseline or NOT_JUDGED).dropped if each.reason == "outage"}
        name = model.base_model or ""
        for key, history in runs.outcomes(name, broken[model.model] & runs.failing(name)).items():
            kept = [each for each, info in zip(history, runs.infos, strict=True) if info.name not in outages]
            known |= {(model.model, key)} if assess(name, key, kept, [None] * len(kept)) else set()
    return [
        replace(each, flaky=True) if each.change == "broke" and (each.model, each.scenario) in known else each
        for each in compared.changes
    ]
