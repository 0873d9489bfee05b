"""What a format's module provides, and what it is given."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from bench_history.model.errors import InputError, listed
from bench_history.model.measures import USAGE
from bench_history.model.options import ReadFlags
from bench_history.model.records import Conventions, Part, Result, RunInfo, Status, VerdictFrom
from bench_history.read.files import InputFile

UNKNOWN_MODEL = "unknown"

# The flags that change what a file's rows mean, with their options.
ROW_FLAGS = {
    "--model-name": "model_name",
    "--score": "score",
    "--lower-is-better": "lower_is_better",
    "--map": "columns",
    "--rows": "rows",
    "--wide": "wide",
    "--keep": "keep",
}


@dataclass(kw_only=True)
class ReadOptions(ReadFlags):
    """The reading flags, with bench.toml behind them."""

    default_columns: Mapping[str, str] = field(default_factory=dict)  # unlike --map, used only where present
    default_rows: str | None = None  # these two likewise, for --rows and --wide
    default_wide: bool = False
    pass_threshold: float | None = None
    keep_text: bool = True
    directions: Mapping[str, bool | None] = field(default_factory=dict)  # lower_is_better, by metric

    def flags(self) -> dict[str, Any]:
        return {flag: value for flag, name in ROW_FLAGS.items() if (value := getattr(self, name))}

    def as_for(self, stored: Part) -> "ReadOptions":
        """To read a stored part's file again. Its own flags and pruning outrank today's."""
        own = {ROW_FLAGS[flag]: value for flag, value in stored.info.read_with.items()}
        return replace(
            self,
            from_format=stored.format,
            keep_text=self.keep_text and not stored.info.texts_left_out,
            pass_threshold=stored.info.pass_threshold if self.pass_threshold is None else self.pass_threshold,
            **own,
        )

    def is_lower_better(self, score_name: str, default: bool = False) -> bool:
        choices = (self.lower_is_better, self.directions.get(score_name), default or score_name in USAGE)
        return next(choice for choice in choices if choice is not None)


Listing = Sequence[os.DirEntry[str]]


class Folders(NamedTuple):
    """How a format's runs are found. Places are glob patterns below the project's root."""

    markers: tuple[str, ...] = ()  # entries whose name is fixed, so that their folder is the run
    # The entry that makes a folder a run, where having a marker is not the whole test.
    find_marker: Callable[[Listing], str | None] | None = None
    owns_subfolders: bool = False
    homes: tuple[str, ...] = ()  # places whose subfolders are the project's runs
    side_homes: tuple[str, ...] = ()  # the same, but their runs are reached by ID and never by `latest`
    default_output: str | None = None  # where the harness writes unless told otherwise
    is_passed_over: Callable[[Path], bool] = lambda folder: False  # a subfolder that holds no runs
    bare_names: str | None = None  # a regular expression for results files that have no extension
    start_beside: Callable[[Path], datetime | None] = lambda path: None  # for a run that cannot be read


class Format(NamedTuple):
    name: str
    title: str
    recognises: Callable[[InputFile], bool]
    read: Callable[[InputFile, ReadOptions], Part]
    # Raised whenever reading a file again would give more, or something else.
    version: int = 1
    # The other files that `read` opens. Found by name, so that a stored run is recognised unread.
    companions: Callable[[Path], list[Path]] = lambda path: []
    keeps_whole_rows: bool = False  # so that any of a row's columns can be compared later
    maps: tuple[str, ...] = ()  # the fields that --map can take from a harness's metadata
    has_texts: bool = False  # its files can hold questions and answers
    folders: Folders = Folders()
    conventions: Conventions = Conventions()
    # Whether a file is one that the harness leaves beside its results.
    is_side_file: Callable[[InputFile], bool] = lambda file: False
    # Its files could also be tables, and stay tables where the columns or flags give all that one needs.
    yields_to_table: bool = False
    # Its files have no run ID and are often overwritten, so the content is part of the run's name.
    named_by_content: bool = False
    has_text_in_key: Callable[[Result], bool] = lambda row: False  # as where a scenario goes by its input


def give_verdicts(
    results: list[Result],
    options: ReadOptions,
    info: RunInfo,
    *,
    keeps_unscored: bool = False,
    scores_decide: bool = False,
) -> bool:
    """Settle the rows that have no status yet. Returns whether any row could have failed.

    `keeps_unscored` is for a harness that writes NaN for what it ran but cannot score.
    With `scores_decide`, one row's status does not mean that the rows without one passed.
    """
    recorded = any(row.status in ("pass", "fail") for row in results)
    if not keeps_unscored:
        mark_missing_scores(results)
    pending = [row for row in results if row.status is None]
    threshold, origin = options.pass_threshold, VerdictFrom.THRESHOLD.value
    by_score = not recorded or (scores_decide and any(row.score is not None for row in pending))
    # A threshold is on the scale of the whole run, whichever rows have a status.
    scale = results if recorded and threshold is not None else pending
    if by_score and all(row.score in (0, 1, None) for row in scale):
        info.verdicts_inferred |= threshold is None
        threshold, origin = 0.5, VerdictFrom.RIGHT_OR_WRONG.value
    for row in pending:
        row.status, row.verdict_from = verdict_of(row.score, threshold, info.lower_is_better), origin
    return recorded or threshold is not None


def verdict_of(score: float | None, threshold: float | None, lower_is_better: bool) -> Status:
    if score is None or threshold is None:
        return "pass"
    return "fail" if (score > threshold if lower_is_better else score < threshold) else "pass"


def mark_missing_scores(results: list[Result]) -> None:
    """Among scored rows, one with neither a score nor a verdict was never graded, which is an error."""
    blank = [row for row in results if row.score is None and row.status is None]
    if blank and any(row.score is not None for row in results):
        for row in blank:
            row.status, row.reasons = "error", row.reasons or ("no score",)


def only_model(named: Iterable[str | None]) -> str:
    """For rows that name no model, as when a test fails before it says which: the only one, if there is."""
    models = set(filter(None, named))
    return models.pop() if len(models) == 1 else UNKNOWN_MODEL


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
