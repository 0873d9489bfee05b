"""Walk a line of runs, oldest first. A run joins the reference only by passing or by being accepted."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from bench_history.judge import acceptance
from bench_history.judge.stretch import Stretch
from bench_history.model.config import Accepted
from bench_history.model.measures import Measure
from bench_history.model.options import RECENT_RUNS
from bench_history.model.reports.baseline import RUNS_TO_BE_FIRM, Regression, Signal
from bench_history.stats import baseline, filling, reference
from bench_history.stats.matrix import Matrix, Scenarios
from bench_history.stats.reference import STRICT_ALPHA
from bench_history.stats.window import Window

_ANCHOR_RUNS = 10

# For a rule that looks only at the base and the new run, which are the matrix's last two rows.
PairTest = Callable[[Matrix, baseline.Rules], bool]


class Level(Struct):
    """One model's reference. Runs go by their names, oldest first."""

    good: list[str]
    anchor: list[str]  # the first good runs, which slow drift is measured from
    streak: list[str] = field(default_factory=list)  # the last that were held out, since the last good one
    since_drop: list[str] = field(default_factory=list)  # of those, the ones after the latest drop
    regression: Regression | None = None


class State(Struct):
    levels: dict[str, Level] = field(default_factory=dict)
    closed: list[Regression] = field(default_factory=list)  # those that lasted, or were accepted
    used: list[int] = field(default_factory=list)  # places among the acceptances
    is_started: bool = False

    @property
    def runs(self) -> set[str]:
        """Those that the next run is judged by."""
        return {
            name
            for each in self.levels.values()
            for name in (*each.good, *each.anchor, *each.streak, *each.since_drop)
        }

    @property
    def regressions(self) -> list[Regression]:
        return [*self.closed, *filter(None, (each.regression for each in self.levels.values()))]


class Standing(NamedTuple):
    """One model of one run, against its reference."""

    window: list[str]  # the last is the base
    signals: list[Signal]
    is_failing: bool
    is_undecided: bool  # something is missing that could hide a drop
    accepted: int | None  # the acceptance's place


class Settings(NamedTuple):
    alpha: float
    accepted: Sequence[Accepted] = ()  # of this suite, figure and scope
    size: int = RECENT_RUNS  # of the window
    test: PairTest | None = None  # in place of the verdict's tests
    suites: int = 1  # that are checked together
    allows_missing_models: bool = False
    allows_missing_scenarios: bool = False
    allows_lost_scores: bool = False


class Walk:
    def __init__(self, stretch: Stretch, settings: Settings, state: State) -> None:
        """The stretch has the state's runs, and those that are to be judged."""
        self.stretch, self._settings, self.state = stretch, settings, state

    def step(self, run: str) -> dict[str, Standing]:
        """Judge the next run of the line, and let it count."""
        if not self.state.is_started:
            # One that is older than the line was about a level that is no longer known.
            start = self.stretch.runs[run].started_at
            self.state.used = [n for n, each in enumerate(self._settings.accepted) if each.started_at < start]
            self.state.is_started = True
        standings = self.judge(run)
        lacks_a_model = False
        for model, own in standings.items():
            if model not in self.stretch.runs[run].models:
                lacks_a_model |= own.is_undecided and own.accepted is None
        for model, own in standings.items():
            if own.accepted is not None:
                self._accept(model, run, own.accepted)
            elif own.is_failing or self._is_suspect(model, own, run, len(standings)):
                self._clear_suspects(model, run)
                if own.is_failing:
                    self._fail(model, run, own.window[-1])
                self._hold(model, run)
            elif model not in self.stretch.runs[run].models and not own.is_undecided:
                del self.state.levels[model]
            elif not own.is_undecided and not lacks_a_model and self.stretch.can_be_reference(model, run):
                self._join(model, run)
        for model in self.stretch.runs[run].models - standings.keys():
            if self.stretch.can_be_reference(model, run):
                self.state.levels[model] = Level([run], [run])
        return standings

    def judge(self, run: str, *, is_branch: bool = False) -> dict[str, Standing]:
        """For each model that has a reference, and that the run has or ought to have.

        A run on a branch answers only for what it adds to a regression that is open.
        """
        stretch, levels, settings = self.stretch, self.state.levels, self._settings
        own = stretch.runs[run].models
        windows = {model: self._window(model, run, is_branch) for model in sorted(own & levels.keys())}
        paired = {
            model: window for model, window in windows.items() if stretch.overlap(model, window[-1], run)
        }
        signals = {} if settings.test else self._signals(run, paired, is_branch)
        standings = {}
        for model, window in windows.items():
            is_failing = bool(signals.get(model))
            if settings.test and model in paired:
                is_failing = settings.test(
                    stretch.matrix(model, [window[-1], run]), stretch.rules(model, window[-1])
                )
            is_undecided = not is_failing and self._could_hide_a_drop(model, window, run, len(windows))
            accepted = self._acceptance(model, window, run)
            standings[model] = Standing(window, signals.get(model, []), is_failing, is_undecided, accepted)
        for window in windows.values():
            for model in sorted(stretch.runs[window[-1]].models & levels.keys() - own):
                accepted = self._acceptance(model, window, run)
                standings[model] = Standing(
                    window[-1:], [], False, not settings.allows_missing_models, accepted
                )
        return standings

    def _window(self, model: str, run: str, is_branch: bool) -> list[str]:
        stretch, level = self.stretch, self.state.levels[model]
        candidates = level.since_drop if is_branch and level.since_drop else level.good
        window = (stretch.of_other_commits(candidates, run) or candidates)[-self._settings.size :]
        # A partial run that was let through must not narrow what the next whole one is judged on.
        if stretch.overlap(model, window[-1], run) < stretch.overlap(model, run, run):
            base = max(reversed(window), key=lambda each: stretch.overlap(model, each, run))
            window = [*(each for each in window if each != base), base]
        return window

    def _signals(
        self, run: str, windows: Mapping[str, list[str]], is_branch: bool
    ) -> dict[str, list[Signal]]:
        assessments = []
        for model, window in windows.items():
            level = self.state.levels[model]
            streak = [] if is_branch else level.streak
            assessments.append(self.stretch.assess(model, window, run, streak=streak))
        decisions = baseline.decide(assessments, self._settings.alpha)
        found = {model: each.signals for model, each in zip(windows, decisions, strict=True)}
        for model in (each for each in windows if not found[each]):
            more = self._beside_good_runs if is_branch else self._lasting_signals
            found[model] = more(model, run, STRICT_ALPHA / len(windows) / self._settings.suites)
        return found

    def _beside_good_runs(self, model: str, run: str, alpha: float) -> list[Signal]:
        """A short streak says little about which scenarios never fail. The good runs before it do."""
        level = self.state.levels[model]
        window = [*level.good[-self._settings.size :], *level.since_drop]
        if not level.since_drop or not self.stretch.overlap(model, window[-1], run):
            return []
        signals = baseline.decide([self.stretch.assess(model, window, run)], 10 * alpha)[0].signals
        return [replace(each, runs=len(window)) for each in signals]

    def _lasting_signals(self, model: str, run: str, alpha: float) -> list[Signal]:
        """What the usual tests miss: a run that stays at a streak's level, and slow drift."""
        stretch, level = self.stretch, self.state.levels[model]
        good, streak, own = (
            stretch.gains(model, each) for each in (level.good[-self._settings.size :], level.streak, [run])
        )
        if len(streak) > 1 and reference.is_nearer(own, streak, good):
            fall, p = reference.difference(good, own), reference.p_lower(good, streak)
            if p < alpha and -fall > stretch.rules(model, level.good[-1]).min_delta:
                return [Signal("open", p, [], delta=fall * stretch.sign)]
        if len(level.anchor) < RUNS_TO_BE_FIRM or level.anchor[-1] == level.good[-1]:
            return []
        return self._fall_from(model, level.anchor, run, alpha)

    def _fall_from(self, model: str, runs: Sequence[str], run: str, alpha: float) -> list[Signal]:
        stretch = self.stretch
        if not stretch.overlap(model, runs[-1], run):
            return []
        whole = Window(list(range(len(runs))), {})
        others = [each for each in self.state.levels[model].good[-self._settings.size :] if each not in runs]
        assessment = stretch.assess(model, runs, run, streak=others, window=whole)
        signals = baseline.decide([assessment], 2 * alpha)[0].signals
        return [replace(each, runs=len(runs), since=stretch.runs[runs[0]].mark.run) for each in signals]

    def _could_hide_a_drop(self, model: str, window: Sequence[str], run: str, models: int) -> bool:
        stretch, settings = self.stretch, self._settings
        matrix = stretch.matrix(model, [*window, run])
        lacking, was_run = ~np.isnan(matrix.scores[-2]) & np.isnan(matrix.scores[-1]), matrix.trials[-1] > 0
        allowed = np.where(was_run, settings.allows_lost_scores, settings.allows_missing_scenarios)
        if not (columns := np.flatnonzero(lacking & ~allowed)).size:
            return False
        if not stretch.overlap(model, window[-1], run):
            return True
        shares, rules = np.ones(len(columns)), stretch.rules(model, window[-1])
        failed = filling.with_failures(matrix, columns, shares, are_missing=True)
        low, high = stretch.ends(matrix)
        if settings.test:
            return any(
                settings.test(filling.with_scores(failed, columns, shares, end), rules) for end in (low, high)
            )
        at_worst = filling.with_scores(failed, columns, shares, low if stretch.sign > 0 else high)
        assessment = baseline.assess(at_worst, stretch.scenarios, rules)
        return bool(baseline.decide([assessment], settings.alpha / models)[0].signals)

    def _acceptance(self, model: str, window: Sequence[str], run: str) -> int | None:
        fitting = (
            place
            for place, each in enumerate(self._settings.accepted)
            if each.model == model and place not in self.state.used
            if acceptance.fits(each, self.stretch, window, run, self._settings.alpha)
        )
        return next(fitting, None)

    def _fail(self, model: str, run: str, base: str) -> None:
        stretch, level = self.stretch, self.state.levels[model]
        mark = stretch.runs[run].mark
        if not level.regression:
            first = stretch.runs[level.streak[0]].mark if level.streak else mark
            level.regression = Regression(model, stretch.runs[base].mark, [first], [])
        if self._is_further_drop(model, run):
            level.regression.drops.append(mark)
            level.since_drop = []
        level.regression.runs.append(mark.run)

    def _is_suspect(self, model: str, standing: Standing, run: str, models: int) -> bool:
        """Worse than the base, and excused only by a spread that too few runs show. Later runs will tell."""
        stretch, window = self.stretch, standing.window
        if self._settings.test or standing.is_undecided or model not in stretch.runs[run].models:
            return False
        if max(len(window), len(self.state.levels[model].streak)) >= RUNS_TO_BE_FIRM or len(window) == 1:
            return False
        if not stretch.overlap(model, window[-1], run):
            return False
        against_base = stretch.assess(model, window[-1:], run)
        return bool(baseline.decide([against_base], self._settings.alpha / models)[0].signals)

    def _clear_suspects(self, model: str, run: str) -> None:
        """Those that were no lower than a good run are not where this deeper drop began."""
        stretch, level = self.stretch, self.state.levels[model]
        if level.regression or not self._is_further_drop(model, run):
            return
        held = stretch.gains(model, level.streak)
        if any(reference.difference(stretch.gains(model, [each]), held) >= 0 for each in level.good):
            good = [*level.good, *level.streak]
            self.state.levels[model] = Level(good, good[:_ANCHOR_RUNS])

    def _hold(self, model: str, run: str) -> None:
        """Out of the reference. An outage says nothing about the level that the line is at."""
        level, size = self.state.levels[model], self._settings.size
        if self.stretch.can_be_reference(model, run):
            level.streak = [*level.streak, run][-size:]
            # The first stay, since a further drop is measured from them.
            kept = level.since_drop if len(level.since_drop) < size else _without_middle(level.since_drop)
            level.since_drop = [*kept, run]

    def _is_further_drop(self, model: str, run: str) -> bool:
        stretch, before, test = (
            self.stretch,
            self.state.levels[model].since_drop[:_ANCHOR_RUNS],
            self._settings.test,
        )
        if not before or not stretch.overlap(model, before[-1], run):
            return False
        if test:
            return test(stretch.matrix(model, [before[0], run]), stretch.rules(model, before[0]))
        assessment = stretch.assess(
            model, before, run, streak=[], window=Window(list(range(len(before))), {})
        )
        return bool(baseline.decide([assessment], 2 * STRICT_ALPHA)[0].signals)

    def _join(self, model: str, run: str) -> None:
        level, size = self.state.levels[model], self._settings.size
        was_noise = self._was_noise(model, run)
        if level.regression and not was_noise:
            self.state.closed.append(replace(level.regression, closed_by=self.stretch.runs[run].mark))
        joining = [*(level.streak if was_noise else ()), run]
        good = self.stretch.clean_where_possible([*level.good, *joining])
        # Beside the last ones, those that another run of this commit will be judged by.
        kept = {*good[-size:], *self.stretch.of_other_commits(good, run)[-size:]}
        anchor = self.stretch.clean_where_possible([*level.anchor, *joining])[: min(_ANCHOR_RUNS, size)]
        recent = good[-len(anchor) :]
        if len(anchor) >= RUNS_TO_BE_FIRM and not set(recent) & set(anchor):
            gains = (self.stretch.gains(model, each) for each in (recent, anchor))
            anchor = recent if reference.p_lower(*gains) < STRICT_ALPHA else anchor
        self.state.levels[model] = Level([each for each in good if each in kept], anchor)

    def _was_noise(self, model: str, run: str) -> bool:
        """Without the low runs, the good ones would seem too steady, and the next would fail."""
        level = self.state.levels[model]
        if (
            self._settings.test
            or not level.streak
            or (len(level.streak) > 1 and len(level.good) >= RUNS_TO_BE_FIRM)
        ):
            return False
        good, streak = (self.stretch.gains(model, each) for each in ([*level.good, run], level.streak))
        return not reference.is_far_below(good, streak)

    def _accept(self, model: str, run: str, place: int) -> None:
        level, mark = self.state.levels.pop(model), self.stretch.runs[run].mark
        regression = level.regression or Regression(model, self.stretch.runs[level.good[-1]].mark, [mark], [])
        reason = self._settings.accepted[place].reason
        self.state.closed.append(replace(regression, closed_by=mark, accepted=reason))
        self.state.used.append(place)
        if self.stretch.can_be_reference(model, run):
            self.state.levels[model] = level
            is_same_level = level.since_drop and not self._is_further_drop(model, run)
            good = [*(level.since_drop if is_same_level else ()), run][-self._settings.size :]
            self.state.levels[model] = Level(good, good[:_ANCHOR_RUNS])


def failed_rows(
    matrix: Matrix, scenarios: Scenarios, measure: Measure, rules: baseline.Rules, model: str, alpha: float
) -> list[int]:
    """Of one model's runs, those in a regression that was over by the last."""
    stretch = Stretch.of_one_model(model, matrix, scenarios, measure, rules)
    walk = Walk(stretch, Settings(alpha, allows_missing_scenarios=True, allows_lost_scores=True), State())
    for run in stretch.runs:
        walk.step(run)
    return [int(run) for each in walk.state.closed if len(each.runs) > 1 for run in each.runs]


def _without_middle(runs: list[str]) -> list[str]:
    middle = len(runs) // 2
    return [*runs[:middle], *runs[middle + 1 :]]
