"""What `bench plan` answers."""

from typing import Literal

from msgspec import Struct

from bench_history.model.doubts import Doubt
from bench_history.model.reports import FORMAT_VERSION
from bench_history.model.reports.runs import RunSummary

# Why no number will do.
Limit = Literal["noise_unknown", "runs_wobble", "trials_agree", "scenarios_vary", "too_few_scenarios"]


class ModelPlan(Struct, frozen=True, kw_only=True):
    model: str
    runs: int  # that the noise was estimated from
    scenarios: int
    trials: int
    scenarios_needed: int | None = None  # with the present trials
    trials_needed: int | None = None  # of the present scenarios
    limited_by: Limit | None = None
    cost: float | None = None  # of one run: as it is, and at each of the two sizes
    cost_with_scenarios: float | None = None
    cost_with_trials: float | None = None


class Plan(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    run: RunSummary
    measure: str
    unit: str | None
    detect: float
    alpha: float
    power: float
    models: list[ModelPlan]
    warnings: list[Doubt]
