"""Find each model's earlier runs, and judge the new run against them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bench_history.judge import comparability
from bench_history.judge.comparing import Compared
from bench_history.model.options import RECENT_RUNS
from bench_history.model.reports.baseline import (
    NOT_JUDGED,
    RUNS_TO_BE_FIRM,
    Baseline,
    Dropped,
    DropReason,
    Record,
)
from bench_history.model.reports.diff import Change, ModelDiff
from bench_history.select.catalog import Catalog
from bench_history.select.commits import clean_where_possible
from bench_history.select.entries import Entry
from bench_history.select.lines import runs_before
from bench_history.select.run_set import RunSet
from bench_history.select.workspace import Workspace
from bench_history.stats import baseline
from bench_history.stats.matrix import Matrix

# The default window holds no more rows than this, the base's included.
ROW_BUDGET = 1_000_000
# Where runs take turns with models, the search for one model's runs goes this many windows back.
_WINDOWS_SEARCHED = 10


class Earlier(NamedTuple):
    entries: list[Entry]  # oldest first
    indexes: dict[str, list[int]]  # of each model's own
    shortened: bool


class _Loaded(NamedTuple):
    assessment: baseline.Assessment
    names: list[str]  # of the window's runs
    unfit: list[Dropped]
    records: dict[str, Record]
    clusters: int | None
    missing_in_base: int


def with_baselines(
    workspace: Workspace, pair: RunSet, compared: Compared, alpha: float, size: int | None
) -> Compared:
    """Gives each model its baseline, and each broken scenario its record."""
    judged = [model for model in compared.models if model.shared and model.shared.scenarios]
    base, new = pair.entries
    earlier = earlier_runs(pair.catalog, base, new, {model.base_model or "" for model in judged}, size)
    sides = list({each.identity: each for each in (base, new)}.values())
    history = (
        pair
        if not earlier.entries and len(sides) == 2
        else RunSet(workspace, [*earlier.entries, *sides], pair)
    )
    broken: dict[str, list[str]] = {}
    for each in (change for change in compared.changes if change.change == "broke"):
        broken.setdefault(each.model, []).append(each.scenario)
    loaded = {
        m.model: _assess(history, earlier, m, broken.get(m.model, []), compared.same_verdicts) for m in judged
    }
    verdicts = baseline.decide([each.assessment for each in loaded.values()], alpha)
    found = {
        model.model: _finished(model, loaded[model.model], verdict, earlier.shortened)
        for model, verdict in zip(judged, verdicts, strict=True)
    }

    def with_record(each: Change) -> Change:
        record = loaded[each.model].records.get(each.scenario) if each.model in loaded else None
        return replace(each, record=record) if record else each

    return compared._replace(
        models=[replace(model, baseline=found.get(model.model, NOT_JUDGED)) for model in compared.models],
        changes=list(map(with_record, compared.changes)),
    )


def earlier_runs(
    catalog: Catalog, base: Entry, new: Entry, models: Collection[str], size: int | None
) -> Earlier:
    """The runs before the base on its line, until each model has `size` of them with the base."""
    wanted = (size or RECENT_RUNS) - 1
    entries: list[Entry] = []
    newest_first: dict[str, list[int]] = {model: [] for model in models}
    rows, shortened = sum(catalog.rows_by_model([base])[0].values()), False
    line = islice(_before_both(catalog, base, new), min(_WINDOWS_SEARCHED * wanted, 2**31) if models else 0)
    while (
        not shortened
        and any(len(each) < wanted for each in newest_first.values())
        and (page := list(islice(line, RECENT_RUNS - 1)))
    ):
        for entry, own in zip(page, catalog.rows_by_model(page), strict=True):
            if needed_by := [
                each for model, each in newest_first.items() if model in own and len(each) < wanted
            ]:
                rows += sum(own.values())
                if shortened := not size and rows > ROW_BUDGET:
                    break
                for each in needed_by:
                    each.append(len(entries))
                entries.append(entry)
    indexes = {
        model: [len(entries) - 1 - index for index in reversed(own)] for model, own in newest_first.items()
    }
    return Earlier(entries[::-1], indexes, shortened)


def unfit_because(history: RunSet, index: int, base: int) -> DropReason | None:
    """Why an earlier run cannot be set beside the base."""
    own, other = history.infos[index], history.infos[base]
    if history.measure.kind != "score":
        return None
    if not comparability.same_measure(own, other):
        return "other_measure"
    if "scores" in comparability.read_differently(own, other):
        return "read_differently"
    return None if comparability.same_verdicts(own, other) else "other_verdicts"


def _before_both(catalog: Catalog, base: Entry, new: Entry) -> Iterator[Entry]:
    """Neither side counts a second time, as a copy or under another name, and nothing later than NEW does."""
    sides = {(each.content_hash, each.started_at, each.info.name) for each in (base, new)}
    for entry in clean_where_possible(
        each for each in chain([base], runs_before(catalog, base)) if each.is_usable
    ):
        is_a_side = (
            entry.identity == new.identity or (entry.content_hash, entry.started_at, entry.info.name) in sides
        )
        if not is_a_side and (new.order >= base.order or entry.order < new.order):
            yield entry


def _assess(
    history: RunSet, earlier: Earlier, model: ModelDiff, broken: Sequence[str], same_verdicts: bool
) -> _Loaded:
    base, name = len(earlier.entries), model.base_model or ""
    every = history.matrix(name)
    new = (every if model.model == name else history.matrix(model.model)).of_runs([-1])
    reasons = {index: unfit_because(history, index, base) for index in earlier.indexes[name]}
    # A run may have the model, and yet no score on this measure or on these scenarios.
    in_base = ~np.isnan(every.scores[base])
    rows = [
        index
        for index, reason in reasons.items()
        if not reason and not np.isnan(every.scores[index, in_base]).all()
    ]
    window = every.of_runs([*rows, base])
    measure = history.measure
    rules = baseline.Rules(
        measure.lower_is_better,
        model.min_delta,
        has_verdicts=same_verdicts and measure.kind == "score",
        trials_are_independent=not measure.is_quantity
        and (not measure.lower_is_better or history.infos[-1].verdicts_inferred),
    )
    matrix = Matrix(*(np.vstack(each) for each in zip(window, new, strict=True)))
    in_new = ~np.isnan(new.scores[0])
    clusters = np.count_nonzero(np.bincount(history.scenarios.clusters[in_base & in_new]))
    earlier_rows = [index for index, reason in reasons.items() if not reason]
    is_usual = 2 * (~np.isnan(every.scores[earlier_rows])).sum(axis=0) > len(earlier_rows)
    return _Loaded(
        baseline.assess(matrix, history.scenarios, rules),
        [history.infos[index].name for index in (*rows, base)],
        [Dropped(history.infos[index].name, reason) for index, reason in reasons.items() if reason],
        _records(window, history.column_of, broken),
        int(clusters) if clusters < (in_base & in_new).sum() else None,
        int((is_usual & in_new & ~in_base).sum()),
    )


def _records(window: Matrix, column_of: Mapping[str, int], broken: Sequence[str]) -> dict[str, Record]:
    keys = [key for key in broken if key in column_of]
    own = window.of_scenarios(np.array([column_of[key] for key in keys], np.int64))
    trials, failures = (each.sum(axis=0).astype(int) for each in (own.trials, own.failures))
    return dict(zip(keys, map(Record, (trials - failures).tolist(), trials.tolist()), strict=True))


def _finished(model: ModelDiff, loaded: _Loaded, verdict: baseline.Verdict, shortened: bool) -> Baseline:
    kept, dropped = loaded.assessment.window
    is_judged = verdict.could_fire or model.evidence == "unchanged"
    return Baseline(
        runs=len(kept),
        verdict="unusual" if verdict.signals else "usual" if is_judged else None,
        provisional=len(kept) < RUNS_TO_BE_FIRM,
        findings=verdict.signals,
        used=[loaded.names[index] for index in kept],
        dropped=[*loaded.unfit, *(Dropped(loaded.names[index], reason) for index, reason in dropped.items())],
        shortened=shortened,
        clusters=loaded.clusters,
        missing_in_base=loaded.missing_in_base,
    )
