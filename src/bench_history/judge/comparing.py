"""Compare two runs model by model: the one path under `diff`, `compare` and `report`."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from bench_history.judge import comparability
from bench_history.judge.estimates import compare_models, list_changes
from bench_history.judge.explaining import with_findings
from bench_history.model.measures import USAGE
from bench_history.model.options import PairOptions
from bench_history.model.records import Caveat
from bench_history.model.reports.diff import LARGEST_FALLS, Change, ModelDiff
from bench_history.model.reports.figures import ModelFigures, PairedValues, ScenarioPair
from bench_history.select.run_set import RunSet
from bench_history.select.selecting import choose_models
from bench_history.stats import differences

# A base model's name and a new model's; None where that run lacks it.
ModelPair = tuple[str | None, str | None]


class Compared(NamedTuple):
    models: list[ModelDiff]
    changes: list[Change]
    same_measure: bool
    same_verdicts: bool


def pair_by_name(runs: RunSet, only: Collection[str]) -> list[ModelPair]:
    base, new = runs.models
    return [
        (name if name in base else None, name if name in new else None)
        for name in choose_models(only, base | new)
    ]


def model_pairs(runs: RunSet, options: PairOptions) -> list[ModelPair]:
    if options.base_model is None or options.new_model is None:
        return pair_by_name(runs, options.models)
    base = choose_models([options.base_model], runs.models[0], "--base-model")
    return [(base[0], choose_models([options.new_model], runs.models[1], "--new-model")[0])]


def compare_runs(
    runs: RunSet,
    pairs: Sequence[ModelPair],
    alpha: float,
    *,
    shared_only: bool = False,
    by: Collection[str] = (),
    phrases: bool = False,
    explained: bool = True,
) -> Compared:
    same_measure = (
        runs.measure.kind != "score" or not all(runs.has_scores) or comparability.same_measure(*runs.infos)
    )
    same_verdicts = comparability.same_verdicts(*runs.infos)
    pairing = runs.pairing()
    names = (
        dict.fromkeys([*sorted({*runs.sub_scores[0], *runs.sub_scores[1]}), *USAGE]) if "metric" in by else ()
    )
    others = [(runs.pairing(each), each.lower_is_better) for each in map(runs.resolve, names)]

    def figures(base: str | None, new: str | None) -> ModelFigures:
        both = (base, new) if base and new else None
        comparable = both if same_measure else None
        averages = [(other.shared_averages(both), lower) for other, lower in others if both]
        return ModelFigures(
            model=new or base or "",
            base_model=base,
            base=pairing.totals[0][base] if base else None,
            new=pairing.totals[1][new] if new else None,
            paired=comparable
            and _paired_values(runs, comparable, shared_only=shared_only, with_verdicts=same_verdicts),
            categories=pairing.by_category(comparable) if comparable and "category" in by else None,
            measures=[each for each in averages if (each[0].base, each[0].new) != (None, None)],
        )

    every = [figures(*pair) for pair in pairs]
    models = compare_models(every, runs.measure, alpha, same_verdicts=same_verdicts)
    tested = sum(bool(each.paired) for each in every)
    models = [
        with_findings(runs, model, each.paired, tested, phrases) if explained else model
        for model, each in zip(models, every, strict=True)
    ]
    return Compared(models, list_changes(every), same_measure, same_verdicts)


def _paired_values(
    runs: RunSet, models: tuple[str, str], *, shared_only: bool, with_verdicts: bool
) -> PairedValues:
    pairing, rows = runs.pairing(), runs.paired_rows(models)
    changes = pairing.changes(models, rows.present, with_verdicts=with_verdicts)
    flipped = [each.new_id for kind in ("broke", "fixed") for each in changes[kind] if each.new_id]
    falls = differences.largest_falls(rows, runs.measure, flipped)
    keys = pairing.keys(falls)
    by_size = sorted(falls, key=lambda id: (-abs(falls[id][1] - falls[id][0]), keys[id]))
    changes["fell"] = [ScenarioPair(keys[id], id, *falls[id]) for id in by_size[:LARGEST_FALLS]]
    return PairedValues(
        overlap=pairing.overlap(models, rows.present),
        sample=differences.observed(rows),
        score_range=differences.score_range(rows),
        at_worst=differences.at_worst(rows, runs.measure),
        changes=changes,
        reasons=pairing.new_reasons(models),
        shared_totals=pairing.shared_totals(models) if shared_only else None,
    )


def caveats(runs: RunSet, compared: Compared, labels: tuple[str, str]) -> Iterator[Caveat]:
    (base, new), measure, conventions = runs.infos, runs.measure, runs.entries[1].conventions
    config = runs.catalog.config
    if not compared.same_measure:
        yield comparability.score_changed(base, new)
    yield from comparability.about_inputs(runs.matches.by_input)
    if runs.matches.by_title:
        yield Caveat(
            "matched_by_title",
            f"{labels[base.has_ids]} has no scenario IDs, so scenarios are paired by title",
        )
    if measure.name not in config.metrics:
        unused = config.metrics.keys() - {*runs.sub_scores[0], *runs.sub_scores[1]}
        for name in get_close_matches(measure.name, unused, n=1, cutoff=0.85):
            yield Caveat(
                "setting_unused",
                f"bench.toml has [metrics.{name}], which neither run has. Is {measure.name} meant?",
            )
    yield from comparability.about_direction(measure)
    yield from comparability.about_models(compared.models)
    if not all(entry.conventions.has_levels for entry in runs.entries):
        yield from comparability.about_metrics(*runs.sub_scores)
    yield from comparability.about_content(runs.changed_content, conventions)
    if runs.catalog.options.columns:
        yield from _about_map(runs, labels)
    yield from comparability.about_runs(base, new, labels)


def _about_map(runs: RunSet, labels: tuple[str, str]) -> Iterator[Caveat]:
    for label, info in zip(labels, runs.infos, strict=True):
        yield from (
            Caveat(note.code, f"{label}: {note.message}") for note in info.notes if note.code == "map_unused"
        )
    if not any("--map" in info.read_with for info in runs.infos):
        message = "--map does nothing: both runs are stored, and their files are gone or lack those columns"
        yield Caveat("map_unused", message)
