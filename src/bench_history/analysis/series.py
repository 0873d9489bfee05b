"""A model's matrix of scores as points, movers and a heat map."""

from collections.abc import Sequence

import numpy as np

from bench_history.analysis.matrix import Scores
from bench_history.analysis.steps import Step
from bench_history.records import RunInfo
from bench_history.reports.history import HeatMap, Mover, Point

MOVERS = 5


def points(scores: Scores, runs: Sequence[RunInfo]) -> list[Point]:
    seen = ~np.isnan(scores)
    before = np.vstack([seen[:1], seen[:-1]])
    columns = (
        np.nanmean(scores, axis=1),
        seen.sum(axis=1),
        (seen & ~before).sum(axis=1),
        (before & ~seen).sum(axis=1),
    )
    figures = zip(*(column.tolist() for column in columns), strict=True)
    return [
        Point(run.name, run.started_at, run.commit, average, count, added, removed, run.note)
        for run, (average, count, added, removed) in zip(runs, figures, strict=True)
    ]


def movers(step: Step, keys: Sequence[str]) -> list[Mover]:
    """The scenarios that went furthest in the step's direction."""
    pushes = np.nan_to_num((step.after - step.before) * np.sign(step.delta)).round(12)
    return [
        Mover(
            keys[column],
            float(step.before[column]),
            float(step.after[column]),
            float(step.after[column] - step.before[column]),
        )
        for column in np.argsort(-pushes, kind="stable")[:MOVERS]
        if pushes[column] > 0
    ]


def shared_count(step: Step) -> int:
    return int((~np.isnan(step.after - step.before)).sum())


def heat_map(scores: Scores, keys: Sequence[str], most: int, *, lower_is_better: bool) -> HeatMap:
    """Worst first, by a scenario's latest score plus how far that lies below its own best."""
    goodness = -scores if lower_is_better else scores
    last_seen = len(scores) - 1 - np.argmax(~np.isnan(scores[::-1]), axis=0)
    latest = goodness[last_seen, np.arange(scores.shape[1])]
    retired = last_seen < len(scores) - 1
    order = np.lexsort((2 * latest - np.nanmax(goodness, axis=0), retired))[:most]
    rows = {
        keys[column]: [None if np.isnan(v) else v for v in scores[:, column].tolist()] for column in order
    }
    return HeatMap(rows, scores.shape[1] - len(rows), float(np.nanmin(scores)), float(np.nanmax(scores)))
