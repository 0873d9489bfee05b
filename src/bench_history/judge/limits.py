"""The rules of `bench check` that set a limit: on a level, on a change, or on failures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench_history.judge.gate import LEAST_SHARE_PAIRED
from bench_history.model.errors import counted, listed
from bench_history.model.measures import Measure
from bench_history.model.options import Amount
from bench_history.model.reports.diff import GateOutcome, ModelDiff
from bench_history.model.reports.figures import Totals
from bench_history.stats.matrix import Matrix
from bench_history.stats.rounding import residue, rose


class Judgement(NamedTuple):
    outcome: GateOutcome
    code: str
    message: str


def level(
    totals: Totals, measure: Measure, limit: float, top: float | None, *, is_min: bool, expected: int | None
) -> Judgement:
    """`top` is the top of the scale, if the scores have one.

    `expected` is how many scenarios the base scored, or None where missing scores are accepted.
    """
    code, average = "min" if is_min else "max", totals.avg_score
    if average is None:
        return Judgement("undecided", "no_match", f"has no value of {measure.name}")
    wanted = f"at {'least' if is_min else 'most'} {_shown(limit, measure)}"
    figure = f"the average {measure.name} is {_shown(average, measure, limit)}"
    if rose(average, limit) if is_min else rose(limit, average):
        return Judgement("failed", code, f"{figure}, and must be {wanted}")
    if top and (limit <= 0 if is_min else limit >= top):
        return Judgement(
            "undecided", "cannot_fire", f"{figure}, but every score from 0 to {top:g} is {wanted}"
        )
    share, wanted_scenarios = totals.scored / totals.scenarios, max(totals.scenarios, expected or 0)
    # With the missing scores at their worst, the average might be on the other side.
    could_miss = top and (
        rose(average * share, limit) if is_min else rose(limit, average * share + top * (1 - share))
    )
    if expected is not None and (could_miss or totals.scored < LEAST_SHARE_PAIRED * wanted_scenarios - 1e-9):
        scored = f"only {totals.scored:,} of {wanted_scenarios:,} scenarios have a value"
        return Judgement("undecided", "scores_lost", f"{figure}, but {scored}; --allow-missing accepts that")
    return Judgement("passed", code, f"{figure}, {wanted}")


def change(
    model: ModelDiff,
    measure: Measure,
    limit: Amount,
    top: float | None,
    *,
    is_rise: bool,
    allow_missing: bool,
) -> Judgement:
    """For a model whose averages are over shared scenarios."""
    assert model.base and model.new and model.shared and model.delta is not None
    base, new, sign = model.base.avg_score or 0.0, model.new.avg_score or 0.0, 1 if is_rise else -1
    code, verb = ("max_rise", "rise") if is_rise else ("max_fall", "fall")
    allowed = limit.of(base) + residue(base, new)
    moved = f"{model.delta / abs(base):+.1%}" if limit.is_share and base else f"{model.delta:+.3g}"
    figure = (
        f"the average {measure.name} went from {_shown(base, measure)} to {_shown(new, measure)} "
        f"({moved}) on "
        f"{counted(model.shared.scenarios, 'shared scenario')}"
    )
    wanted = f"may {verb} by {f'{100 * limit.size:g}%' if limit.is_share else _shown(limit.size, measure)}"
    if sign * model.delta > allowed:
        from_zero = ", which from 0 is nothing" * (limit.is_share and not base)
        return Judgement("failed", code, f"{figure}, and {wanted} at most{from_zero}")
    if top and (limit.size >= 1 and not is_rise if limit.is_share else limit.size >= top):
        return Judgement(
            "undecided", "cannot_fire", f"{figure}, but no score from 0 to {top:g} can {verb} so far"
        )
    if not allow_missing and measure.kind == "score" and sign * (model.shared.delta_at_worst or 0) > allowed:
        lost = f"{counted(model.shared.lost, 'scenario')} lost scores, which could hide more"
        return Judgement("undecided", "scores_lost", f"{figure}, but {lost}; --allow-missing accepts that")
    return Judgement("passed", code, f"{figure}; it {wanted}")


def all_pass(
    run: Matrix, keys: Sequence[str], expected: Sequence[int], *, has_verdicts: bool, allow_missing: bool
) -> Judgement:
    """Every trial must pass. `expected` are the columns that the model should have run."""
    trials, failures, scores = (each[-1, expected] for each in (run.trials, run.failures, run.scores))
    if failing := [keys[expected[each]] for each in np.flatnonzero(failures).tolist()]:
        message = f"{len(failing):,} of {counted(len(expected), 'scenario')} failed: {listed(failing, 5)}"
        return Judgement("failed", "must_pass", message)
    if not trials.any():
        return Judgement("undecided", "no_match", "ran none of these scenarios")
    if not has_verdicts:
        message = (
            "has no pass or fail verdicts, so nothing could have failed; add a status column, "
            "or set pass_threshold"
        )
        return Judgement("undecided", "no_verdicts", message)
    absent = (trials == 0) | (np.isnan(scores) & ~np.isnan(scores).all())
    if absent.any() and not allow_missing:
        names = listed((keys[expected[each]] for each in np.flatnonzero(absent).tolist()), 5)
        return Judgement(
            "undecided", "scenarios_missing", f"has no result for {names}; --allow-missing accepts that"
        )
    return Judgement(
        "passed", "must_pass", f"{int((~absent).sum()):,} of {counted(len(expected), 'scenario')} passed"
    )


def _shown(value: float, measure: Measure, beside: float | None = None) -> str:
    """With as many digits as it takes to tell it from the limit beside it."""
    texts = (f"{value:.{digits}g}" for digits in range(max(3, len(f"{abs(value):.0f}")), 13))
    text = next((each for each in texts if float(each) != beside), f"{value:g}")
    return f"${text}" if measure.unit == "USD" else f"{text} {measure.unit}" if measure.unit else text
