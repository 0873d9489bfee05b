"""Scenarios that flicker, and which of a diff's broken ones are known to."""

from collections.abc import Iterable, Sequence
from itertools import islice

from bench_history.analysis.flaky import Trials, assess
from bench_history.catalog import Catalog, Entry
from bench_history.records import Caveat
from bench_history.reports.diff import Change, ModelDiff
from bench_history.reports.history import Flaky, FlakyReport
from bench_history.store import series
from bench_history.workflows.pairing import choose_models
from bench_history.workflows.project import Project
from bench_history.workflows.timeline import Shelf, Timeline, Window, models_on, shelve, timeline

RECENT_RUNS = 20


def flaky(project: Project, window: Window) -> FlakyReport:
    with project.catalog(window.suite) as catalog:
        return flaky_in(catalog, timeline(catalog, window), window.models)


def flaky_in(catalog: Catalog, runs: Timeline, models: Sequence[str]) -> FlakyReport:
    shelves = shelve(catalog, runs.entries)
    found = [
        each
        for model in choose_models(models, models_on(shelves))
        for each in _assess(shelves, model, _failing(shelves, model))
    ]
    found.sort(key=lambda each: (-each.flips, each.pass_rate, each.model, each.scenario))
    warnings = list(runs.warnings)
    if not any(entry.info.has_verdicts for entry in runs.entries):
        message = (
            "these runs have no pass or fail verdicts, so nothing can flip; "
            "pass_threshold in bench.toml gives them some"
        )
        warnings.append(Caveat("no_verdicts", message))
    return FlakyReport(runs.suite, [entry.info.name for entry in runs.entries], found, warnings)


def mark_flaky(catalog: Catalog, base: Entry, models: Sequence[ModelDiff], changes: Iterable[Change]) -> None:
    """By the history up to the base run: the break being judged is no evidence for its own excuse."""
    broken: dict[str, dict[str, Change]] = {}
    for change in changes:
        if change.change == "broke":
            broken.setdefault(change.model, {})[change.scenario] = change
    if not broken:
        return
    history = catalog.newest_first(base.info.suite, until=base.order)
    earlier = list(islice((e for e in history if e.is_usable and e.order < base.order), RECENT_RUNS - 1))
    if not earlier:
        return
    shelves = shelve(catalog, [*reversed(earlier), base])
    for model in models:
        if (own := broken.get(model.model)) and model.base_model:
            for known in _assess(shelves, model.base_model, own.keys() & _failing(shelves, model.base_model)):
                own[known.scenario].flaky = True


def _failing(shelves: Sequence[Shelf], model: str) -> set[str]:
    return {
        key for shelf in shelves for key in series.failing_scenarios(shelf.connection, shelf.places, model)
    }


def _assess(shelves: Sequence[Shelf], model: str, keys: set[str]) -> list[Flaky]:
    length = sum(len(shelf.places) for shelf in shelves)
    histories: dict[str, list[Trials | None]] = {key: [None] * length for key in keys}
    for connection, places in shelves:
        for run_id, key, *counts in series.outcomes(connection, list(places), model, keys):
            histories[key][places[run_id]] = Trials(*counts)
    return [found for key, history in histories.items() if (found := assess(model, key, history))]
