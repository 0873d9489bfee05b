"""Rows that a JSON object sorts into lists by outcome, such as `passed`, `failed` and `errors`."""

import re
from typing import Any

from bench_history.read.tables.columns import normal
from bench_history.read.tables.nested import DEEPEST, ROW_KEYS, has_score, names_scenario
from bench_history.read.values import without

_OUTCOME = re.compile(
    "((?P<pass>pass(ed|es|ing)|correct)|(?P<fail>fail(ed|s|ing|ures)|incorrect|wrong)"
    "|(?P<error>error(s|ed)?|exceptions|timeouts)|(?P<skipped>skipped))"
    "(cases|tests|items|samples|examples|questions|tasks|rows|results)?"
)

Row = dict[str, Any]


def joined(value: Row, depth: int = 0) -> Row:
    """The object with such lists moved into its list of results, else into its list of passes."""
    if depth < DEEPEST:
        value = {k: joined(each, depth + 1) if isinstance(each, dict) else each for k, each in value.items()}
    lists = {name: each for name, each in value.items() if _are_named_rows(each)}
    outcomes = {name: outcome for name in lists if (outcome := _outcome(name))}
    homes = (
        [name for name in lists if name in ROW_KEYS]
        or [name for name in lists if name not in outcomes and lists[name]]
        or [name for name in outcomes if outcomes[name] == "pass"]
    )
    if not outcomes or len(homes) != 1:
        return value
    rows = [] if homes[0] in outcomes else lists[homes[0]]
    for name in sorted(outcomes, key=lambda name: outcomes[name] != "pass"):
        if lists[name] and (not rows or _key(lists[name], rows)):
            rows, value = rows + _further(lists[name], outcomes[name], rows), without(value, [name])
    return value | {homes[0]: rows}


def _outcome(name: str) -> str | None:
    found = _OUTCOME.fullmatch(normal(name))
    return found and next(outcome for outcome, word in found.groupdict().items() if word)


def _are_named_rows(value: Any) -> bool:
    return (
        isinstance(value, list)
        and all(isinstance(row, dict) for row in value)
        and all(any(map(names_scenario, row)) for row in value[:1])
    )


def _further(own: list[Row], outcome: str, rows: list[Row]) -> list[Row]:
    """Those that the rows lack: a list of failures may just repeat some of them."""
    if not rows:
        return [{"status": outcome} | row for row in own]
    keys = [_key(own, rows), *({"model"} & {*own[0]} & {*rows[0]})]
    listed = {tuple(str(row.get(key)) for key in keys) for row in rows}
    implied: Row = {"status": outcome}
    for name, first in rows[0].items():
        if name == "model" and all(row.get(name) == first for row in rows):
            implied[name] = first
        elif outcome == "fail" and has_score([name]) and all(row.get(name) in (0, 1, None) for row in rows):
            implied[name] = 0
    return [implied | row for row in own if tuple(str(row.get(key)) for key in keys) not in listed]


def _key(own: list[Row], rows: list[Row]) -> str:
    """The column that names a scenario in both lists."""
    shared = (name for name in own[0] if name in rows[0] and names_scenario(name))
    return min(shared, key=lambda name: not normal(name).endswith("id"), default="")
