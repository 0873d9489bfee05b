"""For `bench compare`: the order of scenarios, their sub-scores, and the settings that came and went."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from bench_history.judge.comparability import setting_changes
from bench_history.model.records import RunInfo, to_json
from bench_history.model.reports.compare import (
    MOVEMENTS,
    ConfigChanges,
    ScenarioRow,
    SettingChange,
    SubScoreRow,
)
from bench_history.stats.matrix import Scores
from bench_history.stats.rounding import change

_MODEL, _PLUGINS, _SKILLS = (f"harness_config.{key}" for key in ("model", "plugins", "skills"))
_HASH = "config_hash"


def in_report_order(rows: Iterable[ScenarioRow]) -> list[ScenarioRow]:
    def place(row: ScenarioRow) -> tuple[int, float, str]:
        size = abs((row.new or 0) - (row.base or 0))
        return MOVEMENTS.index(row.status), -float(f"{size:.9e}") if row.delta != 0 else 0, row.scenario

    return sorted(rows, key=place)


def percent_change(base: float | None, delta: float | None) -> float | None:
    return 100 * delta / abs(base) if base and delta is not None else None


def sub_score_rows(
    name: str, scores: Scores, scale: int, *, levels: bool
) -> Iterator[tuple[int, SubScoreRow]]:
    """For each column that either run has. A level that a play never reached scored 0."""
    columns = np.flatnonzero(~np.isnan(scores).all(axis=0))
    own = scores[:, columns]
    base, new = np.where(np.isnan(own), np.array(0.0 if levels else None), own).tolist()
    rows = map(SubScoreRow, repeat(name), base, new, map(change, base, new), repeat(scale))
    return zip(columns.tolist(), rows, strict=True)


def config_changes(base: RunInfo, new: RunInfo, models: Sequence[str] | None) -> ConfigChanges:
    """`models` are the two runs' models, where each holds one."""
    changes = ConfigChanges(
        other=[c for c in setting_changes(base, new) if c.key not in (_MODEL, _PLUGINS, _SKILLS, _HASH)]
    )
    if models and models[0] != models[1]:
        changes.model = SettingChange("model", *models)
    changes.plugins_added, changes.plugins_removed = _added_and_removed(base, new, _PLUGINS)
    changes.skills_added, changes.skills_removed = _added_and_removed(base, new, _SKILLS)
    if base.config.get(_HASH) and new.config.get(_HASH):
        changes.hashes_differ = base.config[_HASH] != new.config[_HASH]
    return changes


def _added_and_removed(base: RunInfo, new: RunInfo, key: str) -> tuple[list[str], list[str]]:
    was, now = _names(base.config.get(key)), _names(new.config.get(key))
    return sorted(now - was), sorted(was - now)


def _names(value: Any) -> set[str]:
    items = value if isinstance(value, list) else [value] if value else []
    return {item if isinstance(item, str) else to_json(item) for item in items}
