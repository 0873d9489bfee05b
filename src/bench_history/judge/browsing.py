"""The answers behind `bench view`. Each is kept until the history changes."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from itertools import chain
from threading import Lock
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from bench_history.judge import pages, why
from bench_history.judge.checking import RunCheck
from bench_history.judge.explaining import exchanges
from bench_history.judge.rank import rank_in
from bench_history.judge.rules import DEFAULT_RULE
from bench_history.model.errors import NoMatchError
from bench_history.model.options import DiffOptions, Period, RankOptions, TrendOptions
from bench_history.model.reports.diff import Estimate
from bench_history.model.reports.pages import (
    ComparisonPage,
    Filters,
    Paged,
    Row,
    RunRow,
    Runs,
    ScenarioPage,
    Trends,
)
from bench_history.model.reports.rank import Rank
from bench_history.model.reports.why import Scenario
from bench_history.select.addresses import Addresses
from bench_history.select.bases import NoBase
from bench_history.select.entries import Entry
from bench_history.select.references import Resolved
from bench_history.select.run_set import RunSet
from bench_history.select.selecting import summarise
from bench_history.select.timeline import timeline
from bench_history.select.workspace import Workspace

RUNS_ON_A_PAGE = 25
MOST_PAST_OUTCOMES = 40
_ANSWERS_KEPT = 24

T = TypeVar("T")


class Memory:
    """The last few answers, shared by the server's threads."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def recall(self, key: Hashable, work: Callable[[], T]) -> T:
        with self._lock:
            answer: T | None = self._answers.pop(key, None)
        answer = work() if answer is None else answer
        with self._lock:
            self._answers[key] = answer
            if len(self._answers) > _ANSWERS_KEPT:
                self._answers.popitem(last=False)
        return answer


class Browser:
    """For one request, and so for one state of the history."""

    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        self._workspace, self._catalog, self._memory = workspace, workspace.catalog, memory
        self._state = self._catalog.fingerprint()
        self.addresses = Addresses(self._catalog)

    def suites(self) -> list[str]:
        """The newest run's comes first."""
        newest = next((each.info.suite for each in self._catalog.newest_first() if each.is_usable), None)
        return sorted(self._catalog.suites(), key=lambda each: (each != newest, each))

    def runs(self, suite: str, page: int) -> Runs:
        def work() -> Runs:
            entries = list(self._catalog.newest_first(suite, side_homes=True, excluded=True))
            shown = Paged.of(entries, page, RUNS_ON_A_PAGE)
            choices = {
                self.addresses.id_of(each): summarise([each], [each.info])[0]
                for each in entries
                if not each.problem
            }
            # Oldest first, so that each run takes the walk of its line one step further.
            return Runs(
                suite, choices, Paged([self._run_row(each) for each in shown.items[::-1]][::-1], *shown[1:])
            )

        return self._recall(("runs", suite, page), work)

    def pair(self, base: str, new: str) -> tuple[Resolved | NoBase, Resolved]:
        """Without a base, the one that `bench check` would take."""
        judged = self.addresses.find(new)
        return self.addresses.find(base) if base else pages.base_in_check(self._workspace, judged), judged

    def comparison(self, base: Resolved, new: Resolved) -> ComparisonPage:
        def work() -> ComparisonPage:
            compared = pages.as_in_check(self._workspace, base, new, DiffOptions(by=["category"]))
            return pages.comparison_page(compared, reads_answers=True)

        return self._recall(("comparison", base.entry.identity, new.entry.identity, base[1:], new[1:]), work)

    def rows(self, base: Resolved, new: Resolved, filters: Filters) -> list[Row]:
        shows_all = filters.change == "all" or (filters.search and not filters.change)
        rows = [
            row
            for row in self.comparison(base, new).rows
            if filters.model in ("", row.model)
            and filters.category in ("", row.category)
            and (shows_all or (row.change == filters.change if filters.change else row.change != "unchanged"))
        ]
        if not filters.search or not rows:
            return rows
        key = ("search", base.entry.identity, new.entry.identity, filters)
        return self._recall(
            key,
            lambda: self._matching(RunSet(self._workspace, [base.entry, new.entry]), rows, filters.search),
        )

    def scenario(self, base: Resolved, new: Resolved, model: str, key: str) -> ScenarioPage:
        runs = RunSet(self._workspace, [base.entry, new.entry])
        was, now = (runs.totals(index).get(model) for index in (0, 1))
        sides = Estimate(model=model, base_model=model if was else None, base=was, new=now)
        key = runs.former_keys.get(key, key)
        if not (exchange := exchanges(runs, sides, [key]).get(key)):
            raise NoMatchError(f"neither run has the scenario {key!r} for the model {model!r}")
        history = why.history_of(self._workspace, runs, MOST_PAST_OUTCOMES)
        outcomes = zip(why.past_outcomes(history, model, key), history.entries, strict=True)
        listed = (
            row.change for row in self.comparison(base, new).rows if (row.model, row.scenario) == (model, key)
        )
        is_lower = runs.measure.lower_is_better
        scenario = Scenario(
            **asdict(exchange),
            model=model,
            scenario=key,
            change=next(listed, why.change_in(exchange, runs.measure.sign)),
            finding=None,
            history=[replace(each, run=self.addresses.id_of(entry)) for each, entry in outcomes],
        )
        older, newer = summarise(runs.entries, runs.infos)
        return ScenarioPage(
            older,
            newer,
            is_lower,
            scenario,
            runs.title_of.get(key),
            len(history.entries) >= MOST_PAST_OUTCOMES,
        )

    def trends(self, suite: str, branch: str) -> Trends:
        def work() -> Trends:
            period = timeline(self._catalog, Period(suite=suite, branch=branch or None))
            named = period._replace(entries=list(map(self.addresses.named_by_id, period.entries)))
            return pages.trends(self._workspace, named, TrendOptions())

        return self._recall(("trends", suite, branch), work)

    def branches(self, suite: str) -> list[str]:
        return sorted({each.info.branch for each in self._catalog.stored(suite=suite) if each.info.branch})

    def newest(self, suite: str) -> str:
        return self.addresses.id_of(timeline(self._catalog, Period(suite=suite, last=1)).entries[-1])

    def rank(self, run: Resolved, last: int | None) -> Rank:
        options = RankOptions(last=last)
        return self._recall(
            ("rank", run.entry.identity, last), lambda: rank_in(self._workspace, run, options)
        )

    def _recall(self, key: Hashable, work: Callable[[], T]) -> T:
        return self._memory.recall((self._state, key), work)

    def _run_row(self, entry: Entry) -> RunRow:
        id, summary = self.addresses.id_of(entry), summarise([entry], [entry.info])[0]
        if entry.problem:
            return RunRow(id, summary, entry.problem, {}, {}, [])
        totals = RunSet(self._workspace, [entry]).totals(0)
        checker = RunCheck(self._workspace, Resolved(entry), DiffOptions()) if entry.has_scores else None
        if not checker or not checker.has_base:
            return RunRow(id, summary, None, totals, {}, [])
        regressions = [each for each in checker.regressions(DEFAULT_RULE) if each.marks(entry.info.name)]
        return RunRow(
            id, summary, None, totals, Counter(filter(None, checker.verdicts.values())), regressions
        )

    def _matching(self, runs: RunSet, rows: list[Row], search: str) -> list[Row]:
        wanted = search.casefold()
        trials = [
            (model, trial)
            for side, present in enumerate(runs.models)
            for model in present & {row.model for row in rows}
            for trial in (runs.pairing().trials(side, model) if runs.infos[side].texts else ())
        ]
        texts = runs.texts(chain.from_iterable(trial.texts for _, trial in trials))
        hits = {id for id, text in texts.items() if wanted in text.casefold()}
        said = {(model, trial.scenario) for model, trial in trials if not hits.isdisjoint(trial.texts)}
        return [
            row
            for row in rows
            if (row.model, row.scenario) in said
            or any(wanted in each.casefold() for each in (row.scenario, row.title or "", *row.reasons))
        ]
