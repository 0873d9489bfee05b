"""Wide tables and summary figures, as rows of one model and one scenario."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bench_history.model.doubts import Doubt
from bench_history.model.errors import InputError, listed
from bench_history.model.records import RunInfo
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.run_facts import words
from bench_history.read.tables import cells, nested, variants
from bench_history.read.tables.columns import mapping, normal
from bench_history.read.tables.own_figures import counts_failures, stated_count
from bench_history.read.tables.score_column import is_bookkeeping
from bench_history.read.tables.source import TableSource
from bench_history.read.tables.usual_names import Sample, command, is_known
from bench_history.read.values import as_dict, as_list, as_number, flatten, without

SUMMARY = "summary"
_MODEL_COLUMNS = {"model", "modelname", "modelid"}
_BASELINE = re.compile(r"\bbaseline\b|^(base|old|prev|previous|before)\b|\b(base|old|before)$")

Rows = Iterator[tuple[int, Any]]


def straighten(
    file: InputFile, source: TableSource, options: ReadOptions
) -> tuple[TableSource, ReadOptions, dict[str, str] | None]:
    """The table with a column for the model and one for the score, where its layout stands for those.

    Also the options to read it with, and its decimal marks if they are settled.
    """
    sample = source.sample()
    missing = sample.missing(options)
    is_wide = options.wide or (options.default_wide and "score" in missing)
    if "model" in sample.missing(replace(options, model_name=None)) and (is_wide or "score" in missing):
        found = variants.find(numeric := _errors_as_numbers(sample), options)
        # A lone column of scores keeps its whole name as the model's.
        if any(len(each) > 1 for each in found.values()) and (
            is_wide or ("model" in missing and variants.have_answers(found))
        ):
            return variants.stack(found, source, numeric, options)
        if _may_be_keyed_by_model(source, sample):
            if options.wide:
                keyed = [
                    (n, {"model": row["scenario_id"]} | without(row, ["scenario_id"]))
                    for n, row in source.rows()
                ]
                return source._replace(rows=keyed.__iter__), options, None
            if not sample.fitting("score", options) and "score" not in mapping(options):
                raise _ask_about_keys(file, sample, options)
    # Above a list of results, `passed` counts them, even where it is 0 or 1.
    is_unscored = "score" in missing and all(map(_may_be_count, sample.fitting("score", options)))
    if inner := (not source.place and options.rows in sample.columns and options.rows) or (
        is_unscored and _inner_rows(sample)
    ):
        return source._replace(rows=partial(_unfolded, source, sample, inner), is_guess=True), options, None
    if "score" in missing and _are_failures(source, sample, options):
        failed = [(n, row | {"score": 0, "status": "fail"}) for n, row in source.rows() if row]
        return source._replace(rows=failed.__iter__, is_guess=True), options, None
    return source, options, None


def _errors_as_numbers(sample: Sample) -> Sample:
    """A column of scores is still one where most cells say "error", unlike one of occasional remarks."""
    spoilt = {
        name
        for name, values in sample.columns.items()
        if not sample.holds_scores(name) and not re.search(r"\b(error|exception|status)", words(name))
        and (2 * len(values) > len(sample.rows) or any(as_number(each) is not None for each in values))
    }  # fmt: skip
    if not spoilt:
        return sample
    return Sample(
        {name: "nan" if name in spoilt and cells.is_no_score(cell) else cell for name, cell in row.items()}
        for row in map(flatten, sample.rows)
    )


def _may_be_count(column: str) -> bool:
    return normal(column) in ("passed", "pass", "correct", "resolved", "success")


def _inner_rows(sample: Sample) -> str | None:
    """The column in which a scenario lists its models' results, or a model its scenarios'."""
    for column, values in sample.columns.items():
        if rows := next((each for each in values if isinstance(each, list) and nested.is_scored(each)), None):
            inner = Sample(map(as_dict, rows[: nested.ROWS_SAMPLED])).columns
            for models, scenarios in ((inner, sample.columns), (sample.columns, inner)):
                is_one_run = scenarios is inner and len(sample.rows) == 1
                has_model = is_one_run or _MODEL_COLUMNS & set(map(normal, models))
                if has_model and any(map(nested.names_scenario, scenarios)):
                    return None if any(map(nested.names_scenario, models)) else column
    return None


def _unfolded(source: TableSource, sample: Sample, column: str) -> Rows:
    # A run's own figures are not those of each of its scenarios.
    is_run = not any(map(nested.names_scenario, sample.columns))
    own = [name for name in sample.measures() if _may_be_count(name) or (is_run and not is_bookkeeping(name))]
    for number, row in source.rows():
        flat = flatten(as_dict(row))
        # One without results still stands, and is then an error or unscored.
        for inner in as_list(flat.get(column)) or [{}]:
            yield (
                number,
                without(flat, [column, *own]) | inner if flat and isinstance(inner, dict) else inner or row,
            )


def _may_be_keyed_by_model(source: TableSource, sample: Sample) -> bool:
    """Rows under their names, whose columns are called what measures are, and so are no models."""
    measures = sample.measures()
    return source.is_keyed and 2 * sum(map(nested.names_measure, measures)) > len(measures)


def _ask_about_keys(file: InputFile, sample: Sample, options: ReadOptions) -> InputError:
    measures = list(filter(nested.names_measure, sample.measures()))
    choice, keys = ("--score", measures[0]), listed(sample.columns["scenario_id"], 3)
    return file.error(
        f"{listed(measures)} could be the score. If {keys} are scenarios, "
        f"use `{command(file, options, *choice)}`; if models, `{command(file, options, '--wide', *choice)}`"
    )


def _are_failures(source: TableSource, sample: Sample, options: ReadOptions) -> bool:
    """Rows without a score, as many as the file says have failed."""
    total = stated_count(source.header)
    if not total or sample.fitting("score", options) or options.score or "score" in options.columns:
        return False
    rows = [row for _, row in source.rows() if row]
    if not all(isinstance(row, dict) for row in rows) or not counts_failures(source.header, len(rows)):
        return False
    if total == len(rows) and source.place:
        return False  # a whole run that failed, which must be read by the same column as the others
    # Where half failed, the count would fit a list of the passes too.
    return total != 2 * len(rows) or all(
        row.get("error") or any(each is False for each in row.values()) for row in rows
    )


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
    measures = _errors_as_numbers(sample).measures()
    # A model's column with other words among its numbers is not passed over: reading it names the cell.
    measures += [
        name
        for name, values in sample.columns.items()
        if name not in measures and nested.are_models("", [name]) and not is_known(words(name).split()[-1])
        and any(as_number(each) is not None for each in values)
    ]  # fmt: skip
    models = [name for name in measures if normal(name) not in (*mapped, *variants.DERIVED)]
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
    flat = [flatten(row) for row in sample.rows]
    # Beside a total, `passed: 1` is a count. A baseline's figure is the score only for want of another.
    counts = list(filter(_may_be_count, figures)) if stated_count(sample.rows[0]) else []
    baselines = [name for name in figures if _BASELINE.search(words(name))]
    usual = (
        Sample(without(row, counts + baselines) for row in flat).fitting("score", options)
        or Sample(without(row, counts) for row in flat).fitting("score", options)
        or [name for name in figures if len(figures) == 1 and not is_bookkeeping(name)]
    )
    if len(sample.rows) > 1:  # models are there to be compared, and a gate tries the other figures too
        usual = (usual or [each for each in figures if nested.names_measure(each.rpartition(".")[2])])[:1]
    if "score" in sample.missing(options) and not options.score and len(usual) == 1:
        guessed["score"] = usual[0]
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
    sample = _errors_as_numbers(sample)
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
