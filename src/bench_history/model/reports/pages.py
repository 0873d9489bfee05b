"""What the pages of `bench view` and `bench report` show."""

from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from bench_history.model.reports.baseline import Regression
from bench_history.model.reports.diff import Change, Diff, Exchange, Verdict
from bench_history.model.reports.figures import Totals
from bench_history.model.reports.history import FlakyReport, Point, Trend
from bench_history.model.reports.rank import Rank
from bench_history.model.reports.runs import RunSummary
from bench_history.model.reports.why import Commit, Scenario, SetupChange

T = TypeVar("T")


class Paged(NamedTuple, Generic[T]):
    items: list[T]
    page: int  # from 1
    pages: int
    first: int  # the place of the first item among all, from 1
    total: int

    @classmethod
    def of(cls, every: list[T], page: int, size: int) -> "Paged[T]":
        pages = max(1, -(-len(every) // size))
        page = min(max(page, 1), pages)
        return cls(every[(page - 1) * size : page * size], page, pages, (page - 1) * size + 1, len(every))


class Filters(NamedTuple):
    model: str = ""
    category: str = ""
    change: str = ""  # one of CHANGE_KINDS, or `all`. Without it, a search covers all and a list what changed
    search: str = ""


class Row(Change, frozen=True, gc=False):
    """A scenario's change, with what a page filters it by."""

    title: str | None = None
    category: str | None = None


class ComparisonPage(Struct, frozen=True):
    diff: Diff
    setup_changes: list[SetupChange]
    commits: list[Commit]
    rows: list[Row]  # the most surprising first


class HeatMap(Struct, frozen=True):
    """One model's scenarios that are worst off, in its last runs."""

    points: list[Point]
    scenarios: dict[str, list[float | None]]
    errors: set[tuple[str, int]]  # scenario and place, where it was run and has no score
    left_out: int
    low: float
    high: float


class Trends(Struct, frozen=True):
    trend: Trend
    heat_maps: dict[str, HeatMap]
    flaky: FlakyReport
    titles: dict[str, str]
    older_runs_left_out: bool


class RunRow(Struct, frozen=True):
    id: str  # what its addresses call it
    run: RunSummary
    problem: str | None  # why it cannot be read
    totals: dict[str, Totals]
    verdicts: dict[Verdict, int]  # how many models have each; empty where there is nothing to compare it with
    regressions: list[Regression]  # those that are open and that it is in, or that were accepted at it


class Runs(Struct, frozen=True):
    suite: str
    choices: dict[str, RunSummary]  # by ID, newest first
    rows: Paged[RunRow]


class ScenarioPage(Struct, frozen=True):
    base: RunSummary
    new: RunSummary
    lower_is_better: bool
    scenario: Scenario
    title: str | None
    has_older: bool  # than those in its history


class Report(Struct, frozen=True):
    comparison: ComparisonPage | None
    shown: list[Row]  # those of the changed rows that fit
    texts: dict[tuple[str, str], Exchange]  # with --outputs, by model and scenario
    trends: Trends
    rank: Rank | None
