"""Wide tables and summary figures, as rows of one model and one scenario."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bench_history.model.doubts import Doubt
from bench_history.model.errors import listed
from bench_history.model.records import RunInfo
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables.columns import mapping, normal
from bench_history.read.tables.source import TableSource
from bench_history.read.tables.usual_names import Sample
from bench_history.read.values import flatten

SUMMARY = "summary"
_TOTALS = ("total", "average", "avg", "mean", "overall", "sum")

Rows = Iterator[tuple[int, Any]]


def from_wide(
    file: InputFile, source: TableSource, sample: Sample, options: ReadOptions
) -> tuple[Rows, ReadOptions, dict[str, str]]:
    """A row for each cell of a model's column, with the options and decimal marks to read them by."""
    if "scenario" in sample.missing(options):
        keys = sample.fitting("scenario", options) or sample.labels()
        if not keys:
            raise file.error(f"--wide: no column names the scenario among {listed(sample.columns, 30)}")
        options = replace(options, default_columns={**options.default_columns, "scenario": keys[0]})
    mapped = {normal(column) for column in mapping(options).values()}
    models = [name for name in sample.measures() if normal(name) not in (*mapped, *_TOTALS)]
    if not models:
        raise file.error(
            f"--wide needs a column of scores for each model. The columns are {listed(sample.columns, 30)}"
        )
    marks = set(source.sheet.decimal_marks(models).values()) if source.sheet else set()

    def rows() -> Rows:
        for number, row in source.rows():
            flat = flatten(row) if isinstance(row, dict) else {}
            shared = {name: value for name, value in flat.items() if name not in models}
            yield from ((number, shared | {"model": name, "score": flat.get(name)}) for name in models)

    return rows(), replace(options, score=None), {"score": marks.pop()} if len(marks) == 1 else {}


def is_summary(source: TableSource, sample: Sample, options: ReadOptions) -> bool:
    """One row, or one for each model, that is mostly figures."""
    if not sample.rows or "scenario" in mapping(replace(options, default_columns={})):
        return False
    model = _model_column(sample, options)
    models = {str(each) for each in sample.columns[model]} if model else {""}
    others = [name for name in sample.columns if name != model]
    is_listed = not source.is_whole_file and sample.fitting("scenario", options)
    return (
        len(models) == len(sample.rows) and not is_listed and 2 * len(_figures(sample)) >= max(len(others), 1)
    )


def from_summary(
    sample: Sample, options: ReadOptions, info: RunInfo
) -> tuple[Rows, ReadOptions, dict[str, str]]:
    """Its figures are sub-scores. Also the options to read the rows with, and what was guessed."""
    figures, model = _figures(sample), _model_column(sample, options)
    guessed = {"model": model} if model and "model" in sample.missing(options) else {}
    usual = sample.fitting("score", options)
    if "score" in sample.missing(options) and not options.score and len(usual) == 1:
        guessed["score"] = usual[0]
    flat = [flatten(row) for row in sample.rows]
    rows = [
        row | {"scenario_id": SUMMARY, "dimensions": {name: row.get(name) for name in figures}}
        for row in flat
    ]
    if "score" in sample.missing(options) and "score" not in guessed and not options.score:
        rows = [row | {"score": None} for row in rows]
        info.notes.append(
            Doubt("no_scores", f"--score takes one of its figures: {listed(usual or figures, 20)}")
        )
    return (
        enumerate(rows, 1),
        replace(options, default_columns={**options.default_columns, **guessed}),
        guessed,
    )


def _figures(sample: Sample) -> list[str]:
    return [
        name
        for name, values in sample.columns.items()
        if values and sample.holds_scores(name) and not all(isinstance(each, bool) for each in values)
    ]


def _model_column(sample: Sample, options: ReadOptions) -> str | None:
    names = [
        *filter(None, [mapping(options).get("model")]),
        "model",
        "model_id",
        *sample.fitting("model", options)[:1],
    ]
    return next(
        (column for name in names for column in sample.columns if normal(column) == normal(name)), None
    )
