"""Where a JSON object keeps its rows: in a list, keyed by ID, or column by column as pandas writes them."""

from collections.abc import Iterator
from typing import Any

from bench_history.read.tables.columns import normal
from bench_history.read.tables.usual_names import is_usual

WHOLE = "."
_DEEPEST = 5

Rows = list[Any]


def candidates(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Rows]]:
    """Each place that holds rows, by its dotted path."""
    if rows := as_rows(value):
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
            return as_rows(child)
        if (
            path.startswith(f"{key}.")
            and isinstance(child, dict)
            and (rows := at(child, path[len(key) + 1 :]))
        ):
            return rows
    return []


def as_rows(value: Any) -> Rows:
    if isinstance(value, list):
        return value if any(isinstance(each, dict) for each in value[:1]) else []
    if not isinstance(value, dict) or not value:
        return []
    children = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        lines = [
            each for each in value["data"] if isinstance(each, list) and len(each) == len(value["columns"])
        ]
        return (
            [dict(zip(map(str, value["columns"]), each, strict=True)) for each in lines]
            if len(lines) == len(value["data"])
            else []
        )
    if all(isinstance(each, list) and len(each) == len(children[0]) for each in children):
        is_columns = len(children) > 1 and not all(map(as_rows, children))
        return (
            [dict(zip(value, cells, strict=True)) for cells in zip(*children, strict=True)]
            if is_columns
            else []
        )
    if not all(isinstance(each, dict) and each for each in children):
        return []
    inner = list(dict.fromkeys(key for each in children for key in each))
    if all(key.isdecimal() for key in inner) or (has_score(value) and not has_score(inner)):
        return _keyed({key: {name: each.get(key) for name, each in value.items()} for key in inner})
    # Rows have a plain field in common, while the sections of a report do not.
    plain = [{key for key, cell in each.items() if not isinstance(cell, dict | list)} for each in children]
    is_alike = (
        2 * sum(bool(each & plain[0]) for each in plain[1:]) >= len(plain) - 1 if len(plain) > 1 else False
    )
    return _keyed(value) if is_alike else []


def has_score(names: Any) -> bool:
    return any(is_usual(name, "score") or normal(name) in ("score", "overallscore") for name in names)


def _keyed(by_id: dict[str, dict[str, Any]]) -> Rows:
    """Row numbers are no IDs, so they give way to any column that names the scenario."""
    names = {name for row in by_id.values() for name in row}
    has_own = any(is_usual(name, "scenario") or normal(name) in ("scenario", "scenarioid") for name in names)
    if all(key.isdecimal() for key in by_id) and (
        has_own or list(by_id) == [str(n) for n in range(len(by_id))]
    ):
        return [{"index": key} | row for key, row in by_id.items()]
    return [{"scenario_id": key} | row for key, row in by_id.items()]
