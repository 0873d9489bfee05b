"""What `bench trend`, `bench flaky` and `bench replay` answer."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from bench_history.model.doubts import Doubt
from bench_history.model.reports import FORMAT_VERSION
from bench_history.model.reports.baseline import Regression
from bench_history.model.reports.compare import SettingChange
from bench_history.model.reports.diff import Finding, GateOutcome, Verdict

# One scenario in one run. `mixed` has trials that passed and trials that failed.
Outcome = Literal["pass", "fail", "mixed", "error"]


class Point(Struct):
    run: str
    started_at: datetime | None
    commit: str | None
    avg_score: float
    scenarios: int
    added: int  # scenarios, against the point before
    removed: int
    note: str | None = None


class Mover(Struct):
    scenario: str
    before: float
    after: float
    delta: float


class ChangePoint(Struct, kw_only=True):
    run: str  # the first run after the step
    previous_run: str
    started_at: datetime | None
    commit: str | None
    delta: float  # on the scenarios scored both before and after
    direction: Literal["worse", "better"]
    scenarios: int
    p: float
    provisional: bool
    scenario_set_changed: bool
    movers: list[Mover]
    config_changes: list[SettingChange]
    metrics_added: list[str]
    metrics_removed: list[str]
    runs_before: int  # how many runs each of the two means covers
    runs_after: int
    finding: (
        Finding | None
    )  # the first that `why` gives for the two runs at the step and that could explain it
    missed_by_check: bool = False  # a drop that its first run alone did not show
    other_models: int = 0  # those measured on both sides of the step
    other_models_moved: list[str] = field(default_factory=list)


class ModelTrend(Struct):
    model: str
    points: list[Point]
    change_points: list[ChangePoint]
    regressions: list[Regression] = field(default_factory=list)  # those that are open or were accepted


class Trend(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    suite: str
    measure: str
    unit: str | None
    lower_is_better: bool
    runs: list[str]
    models: list[ModelTrend]
    warnings: list[Doubt]


class Flaky(Struct):
    model: str
    scenario: str
    flips: int
    pass_rate: float  # of the trials that passed or failed
    errors: int
    outcomes: list[Outcome | None]  # oldest run first
    noise: float  # the variance of its pass rate from run to run


class FlakyReport(Struct):
    suite: str
    runs: list[str]
    scenarios: list[Flaky]
    warnings: list[Doubt]
    times: list[datetime | None]  # of the runs

    @property
    def noisiest_first(self) -> list[Flaky]:
        return sorted(self.scenarios, key=lambda each: -each.noise)

    def listed(self, limit: int | None) -> list[Flaky]:
        return self.noisiest_first[:limit] if limit else self.scenarios


class Replayed(Struct):
    run: str
    base: str
    started_at: datetime | None
    commit: str | None
    branch: str | None
    outcome: GateOutcome
    stays_open: bool  # it fails only by drops that earlier runs brought
    was_worse: bool  # the same for the verdict alone
    verdicts: dict[str, Verdict | None]  # by model
    reasons: list[str]  # why it did not pass
    finding: Finding | None  # the first of a model that failed
    conditions: dict[str, GateOutcome]  # each condition as the only one


class Alarms(Struct):
    condition: str
    alarms: int
    undecided: int
    alarms_per_run: float


class Replay(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    suite: str
    fail_on: list[str]  # empty where the rules under [check] were replayed
    runs: list[Replayed]  # oldest first
    without_base: list[str]  # the first of each line, which nothing came before
    regressions: list[Regression]  # each drop once, with the runs that it stayed open for
    conditions: list[Alarms]
    warnings: list[Doubt]
