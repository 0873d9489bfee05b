"""Where a JSON object keeps its rows: in a list, keyed by ID, or column by column as pandas writes them."""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import Any

from bench_history.read.run_facts import words
from bench_history.read.tables.columns import normal
from bench_history.read.tables.usual_names import is_usual
from bench_history.read.values import as_dict, flatten

WHOLE = "."
_DEEPEST = 5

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
    elif isinstance(value, dict) and len(path) < _DEEPEST:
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
        return value if any(isinstance(each, dict) for each in value[:1]) else []
    if not isinstance(value, dict) or not value:
        return []
    children = list(value.values())
    names, lines = value.get("columns"), value.get("data")
    if isinstance(lines, list) and _are_as_long([names, *lines]):
        return [dict(zip(map(str, names or ()), each, strict=True)) for each in lines]
    if len(children) > 1 and _are_as_long(children) and not all(map(as_rows, children)):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*children, strict=True)]
    if not all(isinstance(each, dict) and each for each in children):
        return []
    inner = list(dict.fromkeys(key for each in children for key in each))
    if all(key.isdecimal() for key in inner) or (has_score(value) and not has_score(inner)):
        return _keyed({key: {name: each.get(key) for name, each in value.items()} for key in inner})
    if len(value) > 1 and are_models(name, value) and not {"model", "model_id"} & set(inner):
        if all(_holds_scored_rows(each) for each in children):
            return []  # each model has rows of its own
        if any(type(each) in (int, float) for each in flatten(children[0]).values()):
            return [{"model": key} | row for key, row in value.items()]
    # Rows have a plain field in common, while the sections of a report do not.
    plain = [{key for key, cell in each.items() if not isinstance(cell, dict | list)} for each in children]
    is_alike = len(plain) > 1 and 2 * sum(bool(each & plain[0]) for each in plain[1:]) >= len(plain) - 1
    return _keyed(value) if is_alike else []


def has_score(names: Any) -> bool:
    return any(is_usual(name, "score") or normal(name) in ("score", "overallscore") for name in names)


def is_scored(rows: Rows) -> bool:
    first = as_dict(rows[0] if rows else None)
    return has_score(name.rpartition(".")[2] for name in flatten(first))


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
