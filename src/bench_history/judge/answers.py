"""A scenario's trials in two runs, side by side."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from bench_history.model.reports.figures import Trial
from bench_history.stats.rounding import change

MOST_EXAMPLES = 3


class Answered:
    """A scenario that both runs scored."""

    def __init__(self, key: str, base: Sequence[Trial], new: Sequence[Trial]) -> None:
        self.key, self.base, self.new = key, base, new
        self.base_scores, self.new_scores = scores_of(base), scores_of(new)
        self.delta = change(fmean(self.base_scores), fmean(self.new_scores)) or 0.0

    @property
    def question_changed(self) -> bool:
        """Its input or expected answer, where both runs have one."""
        for kind in ("input", "expected"):
            was, now = (
                {getattr(each.texts, kind) for each in side} - {None} for side in (self.base, self.new)
            )
            if was and now and was.isdisjoint(now):
                return True
        return False

    @property
    def cut_off_change(self) -> float:
        was, now = (sum(each.cut_off for each in side) / len(side) for side in (self.base, self.new))
        return now - was

    def repeated_answers(self) -> Iterator[tuple[list[float], list[float]]]:
        """Each side's scores for every answer that both runs gave to the same question."""
        if self.question_changed:
            return
        for output in dict.fromkeys(each.texts.output for each in self.new):
            was, now = (
                scores_of(each for each in side if each.texts.output == output and _is_whole(each))
                for side in (self.base, self.new)
            )
            if output is not None and was and now:
                yield was, now


def _is_whole(trial: Trial) -> bool:
    return trial.status != "error" and not trial.cut_off


def answered_scenarios(base: Iterable[Trial], new: Iterable[Trial]) -> list[Answered]:
    was, now = by_scenario(base), by_scenario(new)
    shared = sorted(was.keys() & now.keys())
    return [
        Answered(key, was[key], now[key]) for key in shared if scores_of(was[key]) and scores_of(now[key])
    ]


def by_scenario(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    found: dict[str, list[Trial]] = {}
    for trial in trials:
        found.setdefault(trial.scenario, []).append(trial)
    return found


def scores_of(trials: Iterable[Trial]) -> list[float]:
    return [each.score for each in trials if each.score is not None]


def examples(parts: Mapping[str, float]) -> tuple[str, ...]:
    """The keys that went furthest in the direction that all went together."""
    sign = 1 if sum(parts.values()) > 0 else -1
    return tuple(sorted(parts, key=lambda key: (-round(sign * parts[key], 9), key))[:MOST_EXAMPLES])
