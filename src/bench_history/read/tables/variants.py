"""Several models side by side in one row, as in `old_answer, old_score, new_answer, new_score`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from bench_history.read.base import ReadOptions
from bench_history.read.run_facts import words
from bench_history.read.tables import cells
from bench_history.read.tables.columns import TEXT_ROLES, normal
from bench_history.read.tables.nested import has_score, own_names
from bench_history.read.tables.source import TableSource
from bench_history.read.tables.usual_names import Sample, is_known
from bench_history.read.values import flatten

# These compare or sum up the models.
DERIVED = ("total", "average", "avg", "mean", "overall", "sum", "max", "min", "best", "delta", "diff")

_MOST_COLUMNS = 2000
_SEPARATOR = re.compile(r"[\s_.:/(-]+")
_ANSWERS = {*map(normal, TEXT_ROLES["output"]), "answers", "outputs", "responses", "predictions", "pred"}
_TIME = re.compile(r"(\w+ )?(time|latency|elapsed|duration)( (?P<unit>ms|s|sec|secs|seconds))?")

Variants = dict[str, dict[str, str]]  # by model and then by field, its column


class Stacked(NamedTuple):
    source: TableSource
    options: ReadOptions
    marks: dict[str, str]


def find(sample: Sample, options: ReadOptions) -> Variants:
    """The way to split the columns' names that gives most of them to two or more models."""
    if len(sample.columns) > _MOST_COLUMNS:
        return {}
    asked = {normal(each) for each in (options.score, options.columns.get("score")) if each}
    best: Variants = {}
    for is_prefix in (True, False):
        splits = {column: _splits(column, is_prefix) for column in sample.columns}
        owners: dict[str, list[str]] = {}
        for own in splits.values():
            for model, field in own.items():
                last = field.rpartition(".")[2]
                if has_score([last, last.removesuffix("s")]) or normal(last) in (*_ANSWERS, *asked):
                    owners.setdefault(field, []).append(model)
        for field in sorted(owners, key=len):
            found = _grouped(owners[field], splits, sample)
            if len(found) > 1 and _size(found) > _size(best):
                best = found
    return dict(zip(own_names(list(best)), best.values(), strict=True))


def have_answers(variants: Variants) -> bool:
    """Only then are they surely models: `style_score` and `facts_score` are two measures of one answer."""
    return bool(variants) and all("output" in fields for fields in variants.values())


def stack(variants: Variants, source: TableSource, sample: Sample, options: ReadOptions) -> Stacked:
    """A row for each model of each row, with its own columns under their fields' names."""
    taken = {column for fields in variants.values() for column in fields.values()}
    numeric = {
        column: field
        for fields in variants.values()
        for field, column in fields.items()
        if field != "output" and sample.holds_scores(column)
    }
    marks = source.sheet.decimal_marks(numeric) if source.sheet else {}
    times = {field: found["unit"] for field in numeric.values() if (found := _TIME.fullmatch(words(field)))}
    time = next(iter(times), None)
    sub_scores = [each for each in numeric.values() if _is_measure(each) and not has_score([each])]
    # Without a score by name, they must stay free to be offered as one.
    is_scored = has_score(numeric.values()) or options.score or "score" in options.columns

    def rows() -> Iterator[tuple[int, Any]]:
        for number, row in source.rows():
            if not isinstance(row, dict) or not row:
                yield number, row
                continue
            flat = flatten(row)
            shared = {name: value for name, value in flat.items() if name not in taken}
            for model, fields in variants.items():
                own = {field: flat.get(column) for field, column in fields.items()}
                if time in fields:
                    spent = cells.parse_optional_number(own[time], marks.get(fields[time], "."))
                    own["duration"] = spent and spent / (1000 if times[time] == "ms" else 1)
                yield number, shared | own | {"model": model}

    metrics = {f"metrics.{field}": field for field in sub_scores if is_scored}
    return Stacked(
        source._replace(rows=rows, sheet=None, is_guess=True),
        replace(options, default_columns={**metrics, **options.default_columns}),
        {numeric[column]: mark for column, mark in marks.items()},
    )


def _splits(column: str, is_prefix: bool) -> dict[str, str]:
    """Each part of the name that could be a model's, with the rest."""
    name = column.removesuffix(")")
    pairs = [(name[: each.start()], name[each.end() :]) for each in _SEPARATOR.finditer(name)]
    return {name: ""} | {
        (start if is_prefix else end): (end if is_prefix else start) for start, end in pairs if start and end
    }


def _grouped(models: list[str], splits: dict[str, dict[str, str]], sample: Sample) -> Variants:
    found: Variants = {each: {} for each in models if normal(each) not in DERIVED and not is_known(each)}
    for column, own in splits.items():
        # The longest, so that `gpt_4` does not take the columns of `gpt_4_mini`.
        if model := max((each for each in own if each in found), key=len, default=None):
            fields, field = found[model], own[model]
            last = field.rpartition(".")[2]
            if not field:
                names = ["score" if sample.holds_scores(column) and sample.columns[column] else "output"]
            elif normal(last) in _ANSWERS:
                names = ["output"]
            else:
                names = ["score" if normal(last) == "scores" else last, field]
            fields[next((each for each in names if each not in fields), column)] = column
    return {
        model: fields
        for model, fields in found.items()
        if any(
            field != "output" and _is_measure(field) and sample.holds_scores(column)
            for field, column in fields.items()
        )
    }


def _is_measure(field: str) -> bool:
    return has_score([field]) or not (is_known(field) or _TIME.fullmatch(words(field)))


def _size(variants: Variants) -> int:
    return sum(map(len, variants.values()))
