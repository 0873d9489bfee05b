"""Fill in a table's model, scenario or score from the usual names, or say exactly what to type."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from bench_history.model.errors import InputError, NotResultsError, UnclearTableError, listed
from bench_history.model.measures import is_usually_lower
from bench_history.model.options import flag_words
from bench_history.read import spooling
from bench_history.read.base import ReadOptions
from bench_history.read.files import InputFile
from bench_history.read.tables import cells, score_column
from bench_history.read.tables.columns import (
    ROLES,
    TEXT_ROLES,
    find_layout,
    leaf,
    mapping,
    missing_roles,
    normal,
    parent,
)
from bench_history.read.values import as_name, flatten

# For each field, groups of names from the most telling down. Two columns of one group are ambiguous.
_THINGS = "question|test|testcase|case|sample|task|item|example|instance|problem|prompt|query|doc"
_USUAL = {
    "model": ("modelname|llm|engine", "system|agent|provider"),
    "scenario": (
        f"({_THINGS})id|qid",
        "id|uid|key",
        "(test|testcase|case)(name)?|(task|scenario)name|nodeid",
        "name",
        "question|input|userinput|prompt|query|problem",
        "task|item|sample|example",
    ),
    "score": (score_column.USUAL,),
}
# What pandas calls a column of row numbers, and what a spreadsheet's column without a name is called here.
_ROW_NUMBERS = re.compile(r"column \(1\)|Unnamed: \d+|index|__index_level_\d+__")
_NUMBERED = re.compile(r"(id|idx|index|no|num|number|row|line|seed|#)\.?$", re.IGNORECASE)
_TIME = re.compile(r"20\d\d-?\d\d-?\d\d[T _-]?\d\d[:-]?\d\d")
_VARIANTS = "phase|stage|variant|strategy|method|experiment|checkpoint"
_KNOWN = {normal(name) for names in (*ROLES.values(), *TEXT_ROLES.values()) for name in names}

_NO_KEYS = {normal(name) for role in ("model", "score", "status", "timestamp") for name in ROLES[role]}
_NO_KEYS |= set(map(normal, TEXT_ROLES["output"]))
_METRIC_GROUPS = set(map(normal, ROLES["metrics"]))
_REASONS = ("reason", "reasoning", "explanation", "rationale", "feedback")


def is_usual(column: str, role: str) -> bool:
    return any(re.fullmatch(group, normal(column)) for group in _USUAL[role])


def is_row_numbers(column: str) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(column))


def is_known(column: str) -> bool:
    return normal(column) in _KNOWN or any(is_usual(column, role) for role in _USUAL)


class Sample:
    """A table's first rows, by column. Nested values go by dotted paths."""

    def __init__(self, rows: Iterable[dict[str, Any]]) -> None:
        self.rows = list(rows)
        self._keys = list(dict.fromkeys(tuple(row) for row in self.rows))

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {key: [] for keys in self._keys for key in keys}
        for row in self.rows:
            for name, value in flatten(row).items():
                found.setdefault(name, []).append(value)
        parents = {name.rpartition(".")[0] for name in found}
        return {name: values for name, values in found.items() if values or name not in parents}

    def missing(self, options: ReadOptions) -> list[str]:
        """Of model, scenario and score, those that neither the native names nor the options give."""
        try:
            lacking = [missing_roles(find_layout(keys, options), options) for keys in self._keys]
        except ValueError:
            return []  # reading the row says what is wrong, and where
        return [role for role in _USUAL if lacking and all(role in each for each in lacking)]

    def roles(self, options: ReadOptions) -> dict[str, str]:
        """The roles that the native names and the options give, with their columns. A text has none."""
        found: dict[str, str] = {}
        for keys in self._keys:
            with suppress(ValueError):
                layout = find_layout(keys, options)
                found = dict.fromkeys(layout.text_roles, "") | layout.found | found
        return found

    def fitting(self, role: str, options: ReadOptions) -> list[str]:
        """The columns that fit equally well. Of scores there is one, and the others are its `rivals`."""
        free = self._free(options)
        if role == "score":
            while (best := score_column.ranked(free)[:1]) and self._is_for_failures(best[0]):
                del free[best[0]]
            return best
        for is_nested in (False, True):
            # A key that is nested in a few rows is part of some reply.
            least = len(self.rows) / 2 if is_nested else 0
            names = [name for name in free if is_nested == ("." in name) and len(free[name]) > least]
            for group in _USUAL[role]:
                if found := [name for name in names if re.fullmatch(group, leaf(name))]:
                    return found
        return []

    def rivals(self, score: str) -> list[str]:
        """The other columns that could be the score, or are parts of it."""
        verdict = score_column.verdict_beside(score, self.columns)
        return [name for name in score_column.rivals(score, self.columns, self.measures()) if name != verdict]

    def _is_for_failures(self, column: str) -> bool:
        """Whether only rows that failed have it, so that a run without failures would get another score."""
        if not (verdict := score_column.verdict_beside(column, self.columns)):
            return False
        passed = [row for row in map(flatten, self.rows) if cells.verdict_in(row.get(verdict)) == "pass"]
        return bool(passed) and all(cells.is_missing(row.get(column)) for row in passed)

    def _free(self, options: ReadOptions) -> dict[str, list[Any]]:
        taken = {normal(column) for role, column in mapping(options).items() if "." not in role}
        return {name: values for name, values in self.columns.items() if normal(name) not in taken}

    def holds_scores(self, column: str) -> bool:
        """A stray word does not rule a column out: reading its row then names the fault."""
        return 2 * sum(map(_is_number, self.columns[column])) >= len(self.columns[column])

    def measures(self) -> list[str]:
        """The columns of numbers that have no other use."""
        return [
            name
            for name, values in self.columns.items()
            if values and self.holds_scores(name) and not is_row_numbers(name)
            and not is_usual(name, "scenario") and not is_usual(name, "model")
            and (normal(name) not in _KNOWN or normal(name) in ("score", "overallscore", "success"))
        ]  # fmt: skip

    def labels(self) -> list[str]:
        """The columns that could name a scenario, the likeliest first. A measurement never does."""
        names = {name: list(map(as_name, values)) for name, values in self.columns.items()}
        whole = [
            name
            for name, values in names.items()
            if len(values) == len(self.rows) and all(values) and not self._is_measured(name)
        ]
        return sorted(
            whole, key=lambda name: (is_row_numbers(name), self.holds_scores(name), -len(set(names[name])))
        )

    def lasting_labels(self) -> list[str]:
        """For a message: the labels that would be the same in the next run."""

        def lasts(name: str) -> bool:
            values = self.columns[name]
            if not all(map(_is_number, values)):
                return not all(_TIME.search(str(each)) for each in values)
            numbers = Counter(cells.number_in(each) or 0 for each in values)
            is_series = max(numbers) - min(numbers) == len(numbers) - 1 and len(set(numbers.values())) == 1
            is_code = (is_series or min(numbers) > 100) and not score_column.is_bookkeeping(name)
            return is_code or is_row_numbers(name) or bool(_NUMBERED.search(name))

        return list(filter(lasts, self.labels()))

    def _is_measured(self, name: str) -> bool:
        if leaf(name) in _NO_KEYS or is_usual(leaf(name), "score") or is_usual(name, "model"):
            return True
        numbers = [cells.number_in(each) or 0 for each in self.columns[name]]
        is_constant = len(numbers) > 1 and len(set(numbers)) == 1
        is_amount = is_constant or is_usually_lower(name) or any(each % 1 for each in numbers)
        return is_amount and self.holds_scores(name)


def with_usual_names(
    file: InputFile, sample: Sample, options: ReadOptions
) -> tuple[ReadOptions, dict[str, str]]:
    """The options with what was guessed, and the guesses. A table may go without a model."""
    missing, asked = sample.missing(options), mapping(replace(options, default_columns={}))
    if any(role in asked for role in missing):
        return options, {}  # reading the rows says that there is no such column
    fitting = {role: sample.fitting(role, options) for role in missing}
    guessed = {role: found[0] for role, found in fitting.items() if len(found) == 1}
    if unsettled := [role for role in missing if role not in guessed and (role != "model" or fitting[role])]:
        raise _advice(file, sample, options, {role: fitting[role] for role in unsettled}, len(missing))
    options = replace(options, default_columns={**options.default_columns, **guessed})
    found = sample.roles(options)
    score = found.get("score", "")
    is_open = "score" in guessed or (normal(score) == "score" and "score" not in mapping(options))
    rivals = sample.rivals(score) if is_open and score in sample.columns else []
    unsaid = {f"metrics.{name}": name for name in rivals if parent(name) not in _METRIC_GROUPS}
    if score:
        beside = {
            "verdict": score_column.verdict_beside(score, sample.columns),
            "max_score": score_column.ceiling_of(score, sample.columns),
        }
        guessed |= {role: name for role, name in beside.items() if name and role not in found}
    unsaid |= {role: name for role, name in _nested_texts(sample, score) if role not in found}
    options = replace(options, default_columns={**options.default_columns, **unsaid, **guessed})
    return options, guessed | ({"score": score} if rivals else {})


def _nested_texts(sample: Sample, score: str) -> Iterator[tuple[str, str]]:
    """Roles and columns, the best last. A judge's prompt and response are not the model's."""
    nested = [name for name in reversed(sample.columns) if "." in name and name != score]
    nested = [name for name in nested if not re.search("usage|token|cost", parent(name))]
    judges = {name for name in nested if re.search("judge|grad|scorer", parent(name))}
    for name in sample.columns:
        is_its_own = normal(name).removeprefix(normal(score)) in _REASONS and leaf(name) not in _REASONS
        if is_its_own or (name in judges and leaf(name) in _REASONS):
            yield "explanation", name
    for role, names in (*TEXT_ROLES.items(), ("category", ("category",))):
        for usual in map(normal, reversed(names)):
            for name in (each for each in nested if leaf(each) == usual and each not in judges):
                is_given = re.search("input|case|example|item|expected|reference", parent(name))
                yield "expected" if role == "output" and is_given else role, name


def command(file: InputFile, options: ReadOptions, *more: str) -> str:
    """`bench ingest` for this file, with the flags that were given and some more."""
    if spooling.is_spooled(file.path) and spooling.shown(file.path) != spooling.STANDARD_INPUT:
        columns = dict(options.columns) | dict(each.split("=", 1) for each in more if "=" in each)
        return "wide=True" if "--wide" in more else f"columns={columns}"
    given = options.flags() | {"--encoding": options.encoding}
    path = spooling.shown(file.path)
    return shlex.join(
        [
            "bench",
            "ingest",
            f"./{path}" if path.startswith("-") and path != "-" else path,
            *flag_words(given),
            *more,
        ]
    )


def _advice(
    file: InputFile, sample: Sample, options: ReadOptions, unsettled: dict[str, list[str]], missing: int
) -> InputError:
    measures = score_column.offers(sample.columns, sample.measures())
    others = {
        "score": measures,
        "scenario": [name for name in sample.lasting_labels() if not is_known(name)]
        or sample.lasting_labels(),
    }
    chosen: dict[str, str] = {}
    for role in sorted(unsettled, key=lambda role: role != "score"):
        if free := [name for name in unsettled[role] or others[role] if name not in chosen.values()]:
            chosen[role] = free[0]
    problems = [
        f"{listed(found)} could each be the {role}" if found else f"no {role} column"
        for role, found in unsettled.items()
    ]
    message = f"{'; '.join(problems)}. The columns are {listed(sample.columns, 30)}"
    if is_settled := len(chosen) == len(unsettled):
        key = chosen.get("scenario", "")
        if re.fullmatch(_VARIANTS, leaf(key)) and len(set(sample.columns[key])) == len(sample.rows):
            chosen["model"] = chosen.pop("scenario")  # each row is a variant's summary
        if "score" in chosen and (total := score_column.total_beside(chosen["score"], sample.columns)):
            chosen["max_score"] = total
        flags = [word for role, column in chosen.items() for word in ("--map", f"{role}={column}")]
        settings = " and ".join(f"{role} = {json.dumps(column)}" for role, column in chosen.items())
        message += (
            f". Try `{command(file, options, *flags)}`; {settings} under [map] in bench.toml keeps that"
        )
    if "score" in unsettled and not measures:
        message += ". None looks like a score; to compare one all the same, give --map score=COLUMN"
    elif "score" in unsettled and measures[1:]:
        message += f". The score could also be {listed(measures[1:], 5)}"
    if "score" in unsettled and "model" in sample.missing(options) and len(measures) > 1:
        message += f". If {listed(measures, 3)} are models, use `{command(file, options, '--wide')}`"
    unread = UnclearTableError if is_settled else NotResultsError
    return file.error(message, kind=unread if missing > 1 else InputError)


def _is_number(value: Any) -> bool:
    try:
        cells.parse_number(value, ".")
    except ValueError:
        return False
    return True
