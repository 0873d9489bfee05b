"""A leaderboard on like scenarios, and which models can be told from the best."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import stdtrit

from bench_history.model.measures import Measure
from bench_history.model.reports.rank import RankedModel, Ranking
from bench_history.stats.differences import sample_of
from bench_history.stats.matrix import Scores
from bench_history.stats.paired import INTERVAL_ALPHA, detectable, paired_test
from bench_history.stats.rounding import rose

# Of the scenarios that most models scored. A model with fewer is listed without a rank.
_LEAST_SHARE_SCORED = 0.8


class Entrant(NamedTuple):
    """Each array has a place for every scenario, with NaN where the model has no value."""

    model: str
    run: str
    scores: Scores
    costs: Scores  # of one trial
    durations: Scores
    trials: Scores


def rank(entrants: Sequence[Entrant], among: NDArray[np.bool_], measure: Measure, alpha: float) -> Ranking:
    has_score = np.array([~np.isnan(each.scores) & among for each in entrants])
    # One model that ran few scenarios must not shrink everyone's ground, so it is left unranked.
    usual = 2 * has_score.sum(axis=0) > has_score.any(axis=1).sum()
    is_ranked = has_score[:, usual].sum(axis=1) >= max(1, _LEAST_SHARE_SCORED * usual.sum() - 1e-9)
    shared = has_score[is_ranked].all(axis=0) & usual
    is_ranked &= shared.any()
    unranked = [
        RankedModel(model=each.model, run=each.run, scored=int(own.sum()))
        for each, own, ranked in zip(entrants, has_score, is_ranked, strict=True)
        if not ranked
    ]
    sign = -1 if measure.lower_is_better else 1
    ranked = [each for each, chosen in zip(entrants, is_ranked, strict=True) if chosen]
    ranked.sort(key=lambda each: -sign * round(math.fsum(each.scores[shared]), 10))
    models = _judged(ranked, shared, among, measure, alpha) if ranked else []
    priced = [
        (each.cost_per_scenario, sign * (each.avg_score or 0), each.model)
        for each in models
        if each.cost_per_scenario is not None
    ]
    beaten = {
        model for cost, score, model in priced if any(_beats(other[:2], (cost, score)) for other in priced)
    }
    models = [
        each if each.cost_per_scenario is None else replace(each, on_frontier=each.model not in beaten)
        for each in models
    ]
    tied = [each for each in models if each.tied_with_best and each.cost_per_scenario is not None]
    cheapest = min(tied, key=lambda each: each.cost_per_scenario or 0, default=None)
    return Ranking(
        scenarios=int(shared.sum()),
        models=models + unranked,
        cheapest_tied=cheapest.model if cheapest else None,
    )


def _judged(
    ranked: Sequence[Entrant],
    shared: NDArray[np.bool_],
    among: NDArray[np.bool_],
    measure: Measure,
    alpha: float,
) -> list[RankedModel]:
    table = np.array([each.scores[shared] for each in ranked])
    top = measure.top_of_scale(float(table.min()), float(table.max()))
    averages = [math.fsum(row) / len(row) for row in table]
    # The best was picked after the scores were seen, so the correction is for every pair of models.
    pairs = max(1, math.comb(len(ranked), 2))
    models = []
    for index, (each, row, average) in enumerate(zip(ranked, table, averages, strict=True)):
        sample = sample_of(table[0], row)
        test = paired_test(sample)
        p = min(1.0, pairs * (test.p or 0.0))
        costs = each.costs[shared]
        models.append(
            RankedModel(
                model=each.model,
                run=each.run,
                rank=1 + sum(rose(average, other) or rose(other, average) for other in averages[:index]),
                avg_score=average,
                ci=_interval(row, top),
                tied_with_best=p >= alpha,
                gap=test.delta,
                p_adjusted=p if index else None,
                detectable=detectable(sample, alpha / pairs, top or math.inf) if index else None,
                cost=None if _mean(costs) is None else float(np.nansum(costs * each.trials[shared])),
                cost_per_scenario=_mean(costs),
                duration=_mean(each.durations[shared]),
                scored=int((~np.isnan(each.scores) & among).sum()),
            )
        )
    return models


def _interval(scores: Scores, top: float | None) -> tuple[float, float] | None:
    """Wilson's for right-or-wrong scores, and otherwise Student's, within the scale."""
    count, centre = len(scores), float(scores.mean())
    if count < 2:
        return None
    if np.isin(scores, (0, 1)).all():
        z = NormalDist().inv_cdf(1 - INTERVAL_ALPHA / 2)
        margin = z * math.sqrt(count * centre * (1 - centre) + z * z / 4) / (count + z * z)
        centre = (count * centre + z * z / 2) / (count + z * z)
    else:
        margin = float(stdtrit(count - 1, 1 - INTERVAL_ALPHA / 2) * scores.std(ddof=1)) / math.sqrt(count)
    return (
        (max(0.0, centre - margin), min(top, centre + margin)) if top else (centre - margin, centre + margin)
    )


def _beats(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Each is a cost and a score that is better when higher."""
    is_no_worse = not rose(other[0], one[0]) and not rose(one[1], other[1])
    return is_no_worse and (rose(one[0], other[0]) or rose(other[1], one[1]))


def _mean(values: Scores) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None
