"""Which of an Inspect log's values is the score, and what number each value stands for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bench_history.model.records import Headline
from bench_history.read.base import unknown_score
from bench_history.read.files import InputFile
from bench_history.read.formats.inspect_log import Log, MainFigure, Reduction, Results, Score
from bench_history.read.headlines import average, is_same_figure, mean
from bench_history.read.tables.cells import RIGHT_OR_WRONG
from bench_history.read.values import as_number

LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SPREADS = ("stderr", "std", "var", "bootstrap_stderr", "bootstrap_std")

# Each sample's ID with its values, by `scorer` or `scorer.key`.
Values = Sequence[tuple[object, dict[str, Any]]]


class OwnFigure(NamedTuple):
    about: str  # the score's name
    metric: str
    reducer: str | None
    params: Mapping[str, Any]
    headline: Headline


def values_of(scores: Mapping[str, Score] | None) -> dict[str, Any]:
    """Each scorer's value, with a dict's or list's entries as `scorer.key`."""
    values: dict[str, Any] = {}
    for scorer, score in (scores or {}).items():
        if isinstance(score.value, dict | list):
            entries = score.value.items() if isinstance(score.value, dict) else enumerate(score.value)
            values |= {f"{scorer}.{key}": each for key, each in entries if not isinstance(each, dict | list)}
        else:
            values[scorer] = score.value
    return values


def is_strange(value: Any) -> bool:
    """Whether Inspect, unless told otherwise, can make no number of it and counts it as 0."""
    if not isinstance(value, str) or value in LETTERS or value.lower() in _WORDS:
        return False
    try:
        float(value)
    except ValueError:
        return True
    return False


def as_inspect_counts(value: Any) -> float | None:
    if is_strange(value):
        return 0.0
    return (
        LETTERS.get(value, _WORDS.get(value.lower(), as_number(value)))
        if isinstance(value, str)
        else as_number(value)
    )


def own_values(values: Values, score: str, figure: OwnFigure | None) -> dict[Any, float]:
    """A metric can map any two values to right and wrong. The log keeps the figure, but not the mapping."""
    pairs = [(id, own[score]) for id, own in values if as_inspect_counts(own.get(score)) is not None]
    seen = {value for _, value in pairs}
    words = {
        each: RIGHT_OR_WRONG[each.lower()]
        for each in seen
        if is_strange(each) and each.lower() in RIGHT_OR_WRONG
    }
    wanted = figure.headline.value if figure and "to_float" in figure.params else None
    as_is = average((id, words.get(value, as_inspect_counts(value))) for id, value in pairs)
    if not wanted or len(seen) > 2 or is_same_figure(as_is, wanted):
        return words
    fitting = [
        right for right in seen if is_same_figure(average((id, v == right) for id, v in pairs), wanted)
    ]
    return {each: float(each == fitting[0]) for each in seen} if len(fitting) == 1 else words


def own_figures(log: Log) -> list[OwnFigure]:
    """Inspect's headline comes first."""
    spec, results = log.header.eval, log.header.results or Results()
    main = results.headline or MainFigure()
    figures: list[OwnFigure] = []
    for entry in results.scores or ():
        key = _score_key(entry.scorer, entry.name)
        for metric, figure in entry.metrics.items():
            if metric in _SPREADS:
                continue
            label = f"{spec.task}: {key}/{metric}" + (f" ({entry.reducer})" if entry.reducer else "")
            is_main = (key, metric) == (_score_key(main.scorer, main.score), main.metric)
            headline = Headline(spec.model, label, as_number(figure.value))
            figures.insert(
                0 if is_main and main.reducer in (None, entry.reducer) else len(figures),
                OwnFigure(key, metric, entry.reducer, figure.params or {}, headline),
            )
    return figures


def choose_score(
    file: InputFile, log: Log, values: Values, figures: Sequence[OwnFigure], wanted: str | None
) -> tuple[str | None, OwnFigure | None]:
    """The score, and Inspect's own figure for it."""
    available = list(dict.fromkeys(name for _, own in values for name in own))
    available = available or [each.about for each in figures]
    about = [(_entry_meant(each, available, values), each) for each in figures]
    if wanted:
        matches = [name for name in available if wanted in (name, name.partition(".")[2])]
        if wanted not in matches and len(set(matches)) != 1:
            raise unknown_score(file, wanted, set(available))
        score: str | None = wanted if wanted in matches else matches[0]
    else:
        declared = (
            name for scorer in log.header.eval.scorers or () for name in _entries(scorer.name, available)
        )
        score = next(filter(None, [*(name for name, _ in about), *declared]), min(available, default=None))
    return score, next((figure for name, figure in about if name and name == score), None)


def reduced_mean(reductions: Sequence[Reduction], score: str, reducer: str | None) -> float | None:
    """The mean of the values that Inspect itself folded each item's epochs into."""
    fitting = (each for each in reductions if each.reducer == reducer or len(reductions) == 1)
    rows = (values_of({each.scorer: row}) for each in fitting for row in each.samples)
    return mean(as_inspect_counts(row.get(score)) for row in rows)


def _entries(name: str, available: Sequence[str]) -> list[str]:
    return [each for each in available if name in (each, each.partition(".")[0])]


def _entry_meant(figure: OwnFigure, available: Sequence[str], values: Values) -> str | None:
    """A metric over a dict value is reported under the scorer's name alone."""
    entries = _entries(figure.about, available)
    if len(entries) < 2:
        return next(iter(entries), None)
    named = (f"{figure.about}.{key}" for key in (figure.params.get("key"), figure.metric))
    reproducing = (
        name
        for name in entries
        if is_same_figure(
            average((id, as_inspect_counts(own.get(name))) for id, own in values), figure.headline.value
        )
    )
    return next((each for each in named if each in entries), None) or next(reproducing, entries[0])


def _score_key(scorer: str | None, name: str | None) -> str:
    return str(name if scorer in (None, name) else f"{scorer}.{name}")
