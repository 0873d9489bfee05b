"""Hold a harness's own figure against the average here. One that nothing explains stops a gate."""

import math
import shlex
from collections.abc import Iterable, Mapping
from statistics import fmean

from bench_history.model.doubts import UNEXPLAINED, Doubt
from bench_history.model.records import Headline, Result, RunInfo


def check_headline(
    info: RunInfo, results: Iterable[Result], headline: Headline, rules: Mapping[str, float | None]
) -> None:
    """`rules` are the harness's known ways to another figure: what each does, and what it gives."""
    ours = average((row.scenario, row.score) for row in results if row.status != "skipped")
    if ours is None or is_same_figure(ours, headline.value):
        return
    theirs = "not a finite number" if headline.value is None else f"{headline.value:.6g}"
    figures = f"the harness's own {headline.name} is {theirs} and the average here {ours:.6g}"
    cause = next((cause for cause, value in rules.items() if _gives(value, headline.value)), None)
    if cause or _is_rounded(ours, headline.value):
        info.notes.append(Doubt("headline_differs", f"{figures}: {cause or 'it is rounded'}"))
    else:
        message = (
            f"{figures}, and no known rule of the harness explains that, so the scores may be misread; "
            f"--score {shlex.quote(info.score_name)} vouches for them, or names a better measure"
        )
        info.notes.append(Doubt(UNEXPLAINED, message))


def average(scores: Iterable[tuple[object, float | None]]) -> float | None:
    """The mean over scenarios of the mean over trials."""
    trials: dict[object, list[float]] = {}
    for scenario, score in scores:
        if score is not None:
            trials.setdefault(scenario, []).append(score)
    return mean(map(fmean, trials.values()))


def mean(values: Iterable[float | None]) -> float | None:
    present = [each for each in values if each is not None]
    return fmean(present) if present else None


def is_same_figure(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)


def _gives(value: float | None, headline: float | None) -> bool:
    if value is None or headline is None:
        return value is not None and not math.isfinite(value)
    return is_same_figure(value, headline) or _is_rounded(value, headline)


def _is_rounded(value: float, headline: float | None) -> bool:
    return any(round(value, digits) == headline for digits in range(2, 7))
