"""What `bench compare` answers. Scores are as stored; `scale` is what the report multiplies them by."""

from typing import Any, Literal

from msgspec import Struct, field

from bench_history.model.doubts import Doubt
from bench_history.model.reports import FORMAT_VERSION
from bench_history.model.reports.diff import ChangeKind, ModelDiff
from bench_history.model.reports.runs import RunSummary

Movement = Literal["regressed", "improved", "new", "unchanged", "missing", "unscored"]
MOVEMENTS: tuple[Movement, ...] = ("regressed", "improved", "new", "unchanged", "missing", "unscored")
# This report's word for each change beyond the tolerance.
MOVEMENT_OF: dict[ChangeKind, Movement] = {
    "fell": "regressed",
    "rose": "improved",
    "added": "new",
    "unchanged": "unchanged",
    "removed": "missing",
    "unscored": "unscored",
}


class ComparedRun(RunSummary, kw_only=True):
    role: Literal["baseline", "current"]
    harness: str
    config_hash: str | None
    scores: dict[str, float | None]  # by model


class SubScoreRow(Struct, gc=False):
    name: str
    base: float | None
    new: float | None
    delta: float | None
    scale: int


class Play(Struct):
    """A game's best play, in an ARC-AGI run."""

    state: str | None
    levels_completed: int
    number_of_levels: int
    actions: int
    level_actions: list[Any]
    level_baseline_actions: list[Any]


class ScenarioRow(Struct, frozen=True, gc=False):
    scenario: str
    base: float | None
    new: float | None
    delta: float | None
    status: Movement
    sub_scores: list[SubScoreRow] = field(default_factory=list)
    base_play: Play | None = None
    new_play: Play | None = None


class ModelComparison(ModelDiff, frozen=True, kw_only=True):
    base_score: float | None  # the average, or a scorecard's own overall score
    new_score: float | None
    score_delta: float | None
    score_delta_percent: float | None
    rows: list[ScenarioRow]
    summary: dict[Movement, int]


class SettingChange(Struct):
    key: str
    base: Any
    new: Any


class ConfigChanges(Struct, kw_only=True):
    model: SettingChange | None = None
    plugins_added: list[str] = field(default_factory=list)
    plugins_removed: list[str] = field(default_factory=list)
    skills_added: list[str] = field(default_factory=list)
    skills_removed: list[str] = field(default_factory=list)
    other: list[SettingChange] = field(default_factory=list)
    hashes_differ: bool | None = None  # null unless both runs have a hash


class AgainstBaseline(Struct):
    """The baseline against one later run."""

    base: RunSummary
    new: RunSummary
    models: list[ModelComparison]
    config: ConfigChanges


class RunByRun(Struct):
    model: str | None  # null where each run holds one model, whatever its name
    scores: list[float | None]
    steps: list[float | None]
    scenarios: dict[str, list[float]]


class CompareReport(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    measure: str
    unit: str | None
    lower_is_better: bool
    scale: int
    tolerance: float  # in the units shown, or in percent of each base score if `tolerance_is_relative`
    tolerance_is_relative: bool
    warnings: list[Doubt]
    runs: list[ComparedRun]
    comparisons: list[AgainstBaseline]
    trend: list[RunByRun]
