"""What a format's module provides, and what it is given."""

import math
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct, field

from bench_history.errors import InputError, listed
from bench_history.readers.files import InputFile
from bench_history.records import Caveat, Headline, Result, Run, RunInfo

UNKNOWN_MODEL = "unknown"


class ReadOptions(Struct, frozen=True, kw_only=True):
    format: str | None = None
    encoding: str | None = None
    model_name: str | None = None
    score: str | None = None
    lower_is_better: bool | None = None
    columns: dict[str, str] = field(default_factory=dict)  # from --map: must be in the file
    default_columns: dict[str, str] = field(default_factory=dict)  # from bench.toml: used where present
    pass_threshold: float | None = None
    directions: dict[str, bool | None] = field(default_factory=dict)  # lower_is_better, by metric

    def flags(self) -> dict[str, Any]:
        """The choices, made on the command line, that change what a file's rows mean."""
        given = {
            "--model-name": self.model_name,
            "--score": self.score,
            "--lower-is-better": self.lower_is_better,
            "--map": self.columns,
        }
        return {flag: value for flag, value in given.items() if value}

    def is_lower_better(self, score_name: str, default: bool = False) -> bool:
        choices = (self.lower_is_better, self.directions.get(score_name), default)
        return next(choice for choice in choices if choice is not None)


class Format(NamedTuple):
    name: str
    title: str
    recognises: Callable[[InputFile], bool]
    read: Callable[[InputFile, ReadOptions], Run]
    # Entries whose name is fixed, so that their folder is the run.
    markers: tuple[str, ...] = ()
    # The other files that `read` opens. Found by name, so that a stored run is recognised unread.
    companions: Callable[[Path], list[Path]] = lambda path: []


def give_verdicts(results: list[Result], options: ReadOptions, info: RunInfo) -> bool:
    """Settle the rows that have no status yet. Returns whether any row could have failed."""
    recorded = any(row.status in ("pass", "fail") for row in results)
    pending = [row for row in results if row.status is None]
    threshold = options.pass_threshold
    if not recorded and all(row.score in (0, 1, None) for row in pending):
        info.verdicts_inferred |= threshold is None
        threshold = 0.5
    sign = -1 if info.lower_is_better else 1
    for row in pending:
        wrong = threshold is not None and row.score is not None and sign * row.score < sign * threshold
        row.status = "fail" if wrong else "pass"
    return recorded or threshold is not None


def note_difference(info: RunInfo, results: list[Result], headline: Headline, cause: str) -> None:
    """Say so when the harness's own figure is not the average of these rows."""
    trials: dict[str, list[float]] = {}
    for row in results:
        if row.score is not None and row.status != "skipped":
            trials.setdefault(row.scenario, []).append(row.score)
    if not trials:
        return
    average = fmean(map(fmean, trials.values()))
    if headline.value is None or not math.isclose(average, headline.value, rel_tol=1e-6, abs_tol=1e-9):
        theirs = "not a finite number" if headline.value is None else f"{headline.value:.6g}"
        message = f"the harness's own {headline.name} is {theirs} and the average here {average:.6g}: {cause}"
        info.notes.append(Caveat("headline_differs", message))


def unknown_score(file: InputFile, wanted: str, available: set[str]) -> InputError:
    return file.error(f"has no score named {wanted!r}. --score takes {listed(sorted(available), 20)}")


def score_from_metric(file: InputFile, results: list[Result], name: str) -> None:
    """Let a sub-score stand as the score."""
    available = {metric for row in results for metric in row.metrics}
    if name not in available:
        raise unknown_score(file, name, available)
    for row in results:
        row.score = row.metrics.get(name)


def existing(*paths: Path) -> list[Path]:
    return [path for path in paths if path.is_file()]
