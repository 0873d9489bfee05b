"""Rows with a model, a scenario and a score, from all_results.json or any table."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from bench_history.errors import InputError, NotResultsError, counted, listed
from bench_history.readers.base import ReadOptions, give_verdicts, score_from_metric
from bench_history.readers.files import InputFile
from bench_history.readers.keys import keep_apart
from bench_history.readers.secrets import is_secret, redact
from bench_history.readers.tables import cells, unit_column
from bench_history.readers.tables.columns import (
    ROLES,
    Layout,
    find_layout,
    follow,
    missing_roles,
    normal,
    role_named,
)
from bench_history.readers.texts import hit_limit
from bench_history.readers.times import earliest, time_in_name
from bench_history.readers.values import MAX_MAGNITUDE, as_count, as_list, as_name
from bench_history.records import Caveat, Result, Run, RunInfo, Status, Texts, to_json
from bench_history.units import conversion, parse_unit

_ADVICE = {
    "model": "--map model=COLUMN or --model-name NAME",
    "scenario": "--map scenario=COLUMN",
    "score": "--map score=COLUMN",
}
_NO_METRICS: dict[str, float] = {}

_Parser = Callable[[Any, str | None], float | None]


class _Labels(dict[Any, str | None]):
    """One cleaned copy of each label, however many rows repeat it."""

    def __missing__(self, value: Any) -> str | None:
        self[value] = label = as_name(value)
        return label


class RowReader:
    """Gathers one run's rows. The loop runs once per row of a very large file, so it checks types first."""

    def __init__(self, options: ReadOptions, decimal_marks: dict[str, str] | None = None) -> None:
        self._options = options
        self._decimal_marks = decimal_marks or {}
        self._results: list[Result] = []
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._labels = _Labels()
        self._statuses: dict[Any, Status | None] = {}
        self._unknown_statuses: set[str] = set()
        self._setups: set[tuple[Any, ...]] = set()
        self._times: set[Any] = set()
        self._has_ids = False
        self._units: dict[int, str | None] = {}  # by row

    def add(self, file: InputFile, rows: Iterable[tuple[int, Any]], word: str = "row") -> None:
        layouts, append, read_row = self._layouts, self._results.append, self._read_row
        for number, row in rows:
            try:
                if type(row) is not dict or not row:
                    if row in ({}, None):
                        continue
                    raise ValueError(
                        f"expected an object with a model and a scenario, not {cells.shown(row)}"
                    )
                keys = tuple(row)
                layout = layouts.get(keys) or layouts.setdefault(keys, find_layout(keys, self._options))
                result = read_row(row, layout)
            except ValueError as error:
                self._require_columns(file)
                raise file.error(str(error), f"{word} {number}") from error
            if layout.texts:
                _add_texts(result, row, layout)
            result.fields = to_json(row)
            append(result)

    def finish(self, file: InputFile, info: RunInfo) -> Run:
        if not self._results:
            raise file.error("holds no rows, so there is nothing to store")
        self._require_columns(file)
        options = self._options
        columns = {layout.found["score"] for layout in self._layouts.values() if "score" in layout.found}
        if options.score and not columns:
            score_from_metric(file, self._results, options.score)
        name = options.score or min(columns)
        if "." in name and all(row.score is None for row in self._results):
            raise file.error(f"no row has a number at {name}. Check the path")
        if normal(name) not in map(normal, ROLES["score"]):
            info.score_name = name.strip()
        for keys, layout in [each for each in self._layouts.items() if "unit" in each[1].found][:1]:
            if "unit" in map(role_named, options.columns) or unit_column.describes(name, keys):
                self._convert_units(info)
            elif unit_column.describes(layout.found.get("duration", ""), keys):
                self._convert_durations()
        info.lower_is_better = options.is_lower_better(info.score_name)
        info.has_ids = self._has_ids
        info.has_verdicts = give_verdicts(self._results, options, info)
        info.config = self._setup() | info.config
        if self._unknown_statuses:
            words = listed(map(repr, sorted(self._unknown_statuses)))
            message = f"unknown status {words}: such rows pass unless hard_fail or success says otherwise"
            info.notes.append(Caveat("unknown_status", message))
        self._split_by_category(info)
        self._set_start(info)
        return Run(info, self._results)

    def _read_row(self, row: dict[str, Any], layout: Layout) -> Result:
        (model, key, title, category, score, word, hard_fail, success, cost, duration, tokens, metrics,
         reasons, time, unit, cluster) = layout.values(row)  # fmt: skip
        labels = self._labels
        try:
            model, key, title = labels[model] or self._options.model_name, labels[key], labels[title]
            status = self._statuses[word] if word in self._statuses else self._status(word)
        except TypeError as error:
            raise ValueError("the model, scenario and status must be text or numbers") from error
        if not model:
            raise ValueError(f"has no model. Fill it in, or use {_ADVICE['model']}")
        if key:
            self._has_ids = True
        elif not (key := title):
            raise ValueError("has no scenario. Fill in scenario_id or scenario")
        if type(score) is not float or not -MAX_MAGNITUDE <= score <= MAX_MAGNITUDE:
            score = self._number(score, layout.found.get("score", ""))
        if hard_fail is not False and hard_fail is not None:
            hard_fail = _flag(hard_fail, "hard_fail")
        if status is None and (hard_fail is not None or success is not None):
            success = _flag(success, "success")
            if hard_fail is not None or success is not None:
                status = "fail" if hard_fail or success is False else "pass"
        if status is None and score is None and reasons and any(row[k] for k in row if normal(k) == "error"):
            status = "error"
        if cost is not None and (type(cost) is not float or not 0 <= cost <= MAX_MAGNITUDE):
            cost = self._optional(cost, layout.found["cost"])
        if duration is not None:
            duration = self._optional(duration, layout.found["duration"])
        if tokens is not None and (type(tokens) is not int or not 0 <= tokens < 2**31):
            tokens = as_count(self._optional(tokens, layout.found["tokens"]))
        if time and not isinstance(time, dict | list):
            self._times.add(time)
        if unit and isinstance(unit, str):
            self._units[len(self._results)] = labels[unit]
        if layout.setup[0]:
            self._note_setup(layout.setup[0], tuple(map(row.get, layout.setup[1])))
        result = Result(
            model,
            key,
            score,
            status,
            bool(hard_fail),
            title,
            None if isinstance(category, dict | list) else labels[category],
            cost,
            duration,
            tokens,
            self._metrics(metrics, row, layout) if metrics or layout.metrics else _NO_METRICS,
            _reasons(reasons) if reasons else (),
        )
        if cluster is not None:
            result.cluster = as_name(cluster)
        return result

    def _split_by_category(self, info: RunInfo) -> None:
        """Question 1 of algebra and question 1 of poetry are not trials of each other."""
        results = self._results
        described = {(row.scenario, row.category) for row in results if row.category}
        if len(described) > len({key for key, _ in described}) and (
            split := keep_apart(results, [row.category for row in results], "{1}/{0}".format)
        ):
            info.mended_in["scores"] = 4
            message = f"{counted(split, 'key')} stand in several categories, so each is taken as CATEGORY/KEY"
            info.notes.append(Caveat("keys_split", message))

    def _convert_units(self, info: RunInfo) -> None:
        info.unit, factors, is_mixed = unit_column.one_unit(list(self._units.values()))
        if set(factors.values()) - {1.0}:
            info.mended_in["scores"] = 2
        for index, unit in self._units.items():
            row = self._results[index]
            if unit and row.score is not None:
                row.score *= factors[unit]
                row.content_hash = parse_unit(unit).base if is_mixed else None

    def _convert_durations(self) -> None:
        for index, unit in self._units.items():
            row = self._results[index]
            row.duration = row.duration and row.duration * (conversion(unit, "s") or 1)

    def _metrics(self, group: Any, row: dict[str, Any], layout: Layout) -> dict[str, float]:
        if type(group) is not dict:
            group = _embedded(group, dict)
        labels, metrics = self._labels, {}
        for name, value in group.items():
            if type(value) is not float or not -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
                is_secret_text = isinstance(value, str) and is_secret(name, value)
                if is_secret_text or (value := self._optional(value, name)) is None:
                    continue
            metrics[labels[name] or name] = value
        for name, path in layout.metrics:
            if (value := self._optional(follow(row, path), path[0])) is not None:
                metrics[name] = value
        return metrics

    def _number(self, value: Any, column: str, parse: _Parser = cells.parse_number) -> float | None:
        try:
            return parse(value, self._decimal_marks.get(column))
        except ValueError as error:
            raise ValueError(f"{column.strip()} {error}") from error

    def _optional(self, value: Any, column: str) -> float | None:
        return self._number(value, column, cells.parse_optional_number)

    def _status(self, value: Any) -> Status | None:
        word = cells.status_word(value)
        if word not in cells.STATUS_WORDS:
            self._unknown_statuses.add(str(value).strip())
        return self._statuses.setdefault(value, cells.STATUS_WORDS.get(word))

    def _note_setup(self, names: tuple[str, ...], values: tuple[Any, ...]) -> None:
        try:
            self._setups.add((names, values))
        except TypeError:
            self._setups.add((names, tuple(to_json(v) if isinstance(v, dict | list) else v for v in values)))

    def _setup(self) -> dict[str, Any]:
        seen: dict[str, set[str]] = {}
        for names, values in self._setups:
            for name, value in zip(names, values, strict=True):
                if label := _setup_label(name, value):
                    seen.setdefault(name, set()).add(label)
        return {
            name: min(values) if len(values) == 1 else sorted(values) for name, values in sorted(seen.items())
        }

    def _set_start(self, info: RunInfo) -> None:
        info.started_at = info.started_at or time_in_name(info.name)
        if not info.started_at and self._times:
            try:
                info.started_at = earliest(self._times)
            except ValueError as error:
                message = f"the run is dated by its file's modification time, because {error}"
                info.notes.append(Caveat("unclear_date", message))

    def _require_columns(self, file: InputFile) -> None:
        """Blame the columns, not a row, when no row so far has what is needed."""
        if not self._layouts:
            return
        layouts = self._layouts.values()
        columns = listed((key.strip() for key in next(iter(self._layouts))), 15)
        missing = [r for r in _ADVICE if all(r in missing_roles(each, self._options) for each in layouts)]
        for name, column in self._options.columns.items():
            role = role_named(name)
            metric = role.partition(".")[2]
            if not any(
                role in (*each.found, *each.text_roles) or metric in dict(each.metrics) for each in layouts
            ):
                raise file.error(f"--map {name}={column}: there is no such column among {columns}")
        if missing:
            problem = (
                f"no {' or '.join(missing)} column among {columns}. "
                f"Use {'; '.join(_ADVICE[role] for role in missing)}"
            )
            kind = NotResultsError if len(missing) > 1 else InputError
            raise file.error(problem, "row 1", kind)


def _add_texts(result: Result, row: dict[str, Any], layout: Layout) -> None:
    question, expected, output, explanation, stop_reason = (
        path and follow(row, path) for path in layout.texts
    )
    # A spreadsheet cannot tell an empty answer from none.
    if output is None and "output" in layout.text_roles and result.status not in ("error", "skipped"):
        output = ""
    result.raw_texts, result.cut_off = Texts(question, expected, output, explanation), hit_limit(stop_reason)


def _flag(value: Any, column: str) -> bool | None:
    try:
        return cells.parse_flag(value)
    except ValueError as error:
        raise ValueError(f"{column} {error}") from error


def _setup_label(name: str, value: Any) -> str | None:
    """A temperature of 0, 0.0 or "0,0" is one setting."""
    if name == "judge_temp":
        try:
            return as_name(cells.parse_number(value))
        except ValueError:
            pass
    return as_name(value)


def _embedded(value: Any, kind: type) -> Any:
    """A list or object that a spreadsheet holds as JSON in one cell."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else None
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, kind) else kind()


def _reasons(value: Any) -> tuple[str, ...]:
    items = as_list(value) or _embedded(value, list) or ([] if value == "[]" else [value])
    texts = (
        item.get("message") or to_json(redact(item)) if isinstance(item, dict) else item for item in items
    )
    return tuple(dict.fromkeys(filter(None, map(as_name, texts))))
