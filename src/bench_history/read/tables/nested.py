"""Where a JSON object keeps its rows: in a list, keyed by ID, or column by column as pandas writes them."""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import Any

from bench_history.read.run_facts import words
from bench_history.read.tables.cells import is_error, is_no_score
from bench_history.read.tables.columns import normal
from bench_history.read.tables.usual_names import is_known, is_usual
from bench_history.read.values import as_dict, flatten

WHOLE = "."
DEEPEST = 5
ROW_KEYS = ("results", "rows", "data", "records")
ROWS_SAMPLED = 200

# What people call a collection of things that they compare, and how such things' own names begin.
_VARIANTS = re.compile(
    r"(?P<each>.*(by|per))?(model|mode|variant|arm|system|method|approache?|agent|retriever|pipeline|baseline"
    r"|ablation|config(uration)?|experiment|strateg(y|ie))(?(each)|(s|s?results))"
)
_MODEL = re.compile(r"(.*/)?(gpt|claude|gemini|gemma|llama|mistral|qwen|deepseek|baseline)(?![a-z])", re.I)
_MEASURE = re.compile(r"(hit(rate)?|mrr|ndcg|map|recall|precision|bleu|rouge.?|auc|loss|wer)(at)?\d*")
_FAILURES = re.compile(
    r"\b(fail(s|ed|ing|ures)|errors|wrong|incorrect|miss(es|ed)|mistakes|mismatches|worst)\b"
)

Rows = list[Any]


class Keyed(Rows):
    """Rows that stood under their names, which are now their `scenario_id`."""


def candidates(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Rows]]:
    """Each place that holds rows, by its dotted path."""
    if rows := as_rows(value, path[-1] if path else ""):
        yield ".".join(path) or WHOLE, rows
    elif isinstance(value, dict) and len(path) < DEEPEST:
        for key, child in value.items():
            yield from candidates(child, (*path, key))


def at(document: dict[str, Any], path: str) -> Rows:
    """A key may have dots in it, as a model's name does."""
    if path == WHOLE:
        return as_rows(document)
    for key, child in document.items():
        if path == key:
            return as_rows(child, key)
        if (
            path.startswith(f"{key}.")
            and isinstance(child, dict)
            and (rows := at(child, path[len(key) + 1 :]))
        ):
            return rows
    return []


def as_rows(value: Any, name: str = "") -> Rows:
    if isinstance(value, list):
        return value if isinstance(next((each for each in value if not is_lost(each)), None), dict) else []
    if not isinstance(value, dict) or not value:
        return []
    children = list(value.values())
    names, lines = value.get("columns"), value.get("data")
    if isinstance(lines, list) and _are_as_long([names, *lines]):
        return [dict(zip(map(str, names or ()), each, strict=True)) for each in lines]
    if len(children) > 1 and _are_as_long(children) and not all(map(as_rows, children)):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*children, strict=True)]
    is_numbered = len({re.sub(r"\d+", "", key) for key in value}) == 1
    lost = [
        k for k, each in value.items() if (is_lost(each) or (is_numbered and each == {})) and not is_known(k)
    ]
    if len(lost) == len(value) or not all(
        isinstance(value[key], dict) and value[key] for key in value.keys() - lost
    ):
        return []
    value = value | {key: {"error": value[key] or None} for key in lost}
    children = list(value.values())
    # Rows that crashed have other fields, and must not change how the file is read.
    whole = [row for row in children if row not in ({"error": None}, {"error": ""}) and not _has_crashed(row)]
    inner = list(dict.fromkeys(key for each in children for key in each))
    if all(key.isdecimal() for key in inner) or (has_score(value) and not has_score(inner)):
        return _keyed({key: {name: each.get(key) for name, each in value.items()} for key in inner})
    if whole and len(value) > 1 and are_models(name, value) and not {"model", "model_id"} & set(inner):
        if all(map(_holds_scored_rows, whole)):
            return []  # each model has rows of its own
        if any(type(each) in (int, float) for each in flatten(whole[0]).values()):
            return [{"model": key} | row for key, row in value.items()]
    if len(whole) < 2 <= len(value):  # too few to compare, so a score or keys such as q1 and q2 must show it
        is_alike = (has_score(inner) and not lost) or is_numbered
    else:
        is_alike = _are_alike(whole)
    return _keyed(value) if is_alike or (not lost and _are_alike(children)) else []


def is_lost(value: Any) -> bool:
    """Whether it is what stands in place of a result: null, or a word such as "timeout"."""
    return value is None or is_no_score(value)


def has_score(names: Any) -> bool:
    return any(is_usual(name, "score") or normal(name) in ("score", "overallscore") for name in names)


def is_scored(rows: Rows) -> bool:
    names = {name for row in rows[:ROWS_SAMPLED] for name in flatten(as_dict(row))}
    return has_score(name.rpartition(".")[2] for name in names)


def names_scenario(column: str) -> bool:
    return is_usual(column, "scenario") or normal(column) in ("scenario", "scenarioid")


def names_measure(column: str) -> bool:
    return bool(_MEASURE.fullmatch(normal(column))) or (
        has_score([column]) and "_score" not in column.lower()
    )


def names_failures(path: str) -> bool:
    return bool(_FAILURES.search(words(path.rpartition(".")[2])))


def are_models(collection: str, names: Collection[str]) -> bool:
    """Whether a collection's name, or most of the names in it, say that it holds models."""
    if _VARIANTS.fullmatch(normal(collection)):
        return True
    return 2 * sum(bool(_MODEL.match(each)) for each in names) > len(names)


def own_names(paths: list[str]) -> list[str]:
    """Dotted paths without the start and end that they share. The dot of gpt-4.1 is part of a name."""
    split = [re.split(r"(?<!\d)\.|\.(?!\d)", path) for path in paths]
    for _ in ("start", "end"):
        levels = zip(*(each[:-1] for each in split), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        split = [each[shared:][::-1] for each in split]
    return [".".join(each) for each in split]


def _holds_scored_rows(value: dict[str, Any]) -> bool:
    lists = (each for name, each in value.items() if isinstance(each, list) and not names_failures(name))
    return any(map(is_scored, (as_rows(value), *lists)))


def _has_crashed(row: dict[str, Any]) -> bool:
    return any(re.fullmatch("error(message|msg)?|exception", normal(k)) and is_error(row[k]) for k in row)


def _are_alike(rows: list[dict[str, Any]]) -> bool:
    """Rows have a plain field in common, while the sections of a report do not."""
    plain = [{key for key, cell in each.items() if not isinstance(cell, dict | list)} for each in rows]
    return len(plain) > 1 and 2 * sum(bool(each & plain[0]) for each in plain[1:]) >= len(plain) - 1


def _are_as_long(lists: list[Any]) -> bool:
    return all(isinstance(each, list) and len(each) == len(lists[0]) for each in lists)


def _keyed(by_id: dict[str, dict[str, Any]]) -> Rows:
    """Row numbers are no IDs, so they give way to any column that names the scenario."""
    names = {name for row in by_id.values() for name in row}
    has_own = any(map(names_scenario, names))
    if all(key.isdecimal() for key in by_id) and (
        has_own or list(by_id) == [str(n) for n in range(len(by_id))]
    ):
        return [{"index": key} | row for key, row in by_id.items()]
    return Keyed({"scenario_id": key} | row for key, row in by_id.items())
