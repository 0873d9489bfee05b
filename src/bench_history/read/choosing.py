"""Which of a tool's metrics is the score, where the tool names none."""

import shlex
from collections.abc import Collection, Iterable, Sequence

from bench_history.model.doubts import CHOSEN_SCORE, Doubt
from bench_history.model.errors import listed
from bench_history.model.records import Result, RunInfo
from bench_history.read.base import ReadOptions, unknown_score
from bench_history.read.files import InputFile
from bench_history.read.tables.columns import normal
from bench_history.read.values import as_name

_PREFERRED = (
    *("score", "accuracy", "acc", "correct", "correctness", "answercorrectness", "answeraccuracy"),
    *("factualcorrectness", "exactmatch", "faithfulness"),
)


def first_choice(names: Collection[str]) -> str:
    """By name alone, so that it is the same in every run, whatever the values and their order."""

    def rank(name: str) -> tuple[int, str]:
        plain = normal(name.partition("(")[0].rpartition(":")[2])
        return _PREFERRED.index(plain) if plain in _PREFERRED else len(_PREFERRED), name

    return min(names, key=rank)


def choose_score(
    file: InputFile,
    results: Sequence[Result],
    names: Collection[str],
    options: ReadOptions,
    info: RunInfo,
    likeliest: Collection[str] = (),
) -> None:
    """Make one of the sub-scores `names` the rows' score: by default, one of the `likeliest`."""
    wanted = (
        options.score
        if options.score in names
        else next((each for each in names if options.score and normal(each) == normal(options.score)), None)
    )
    if options.score and not wanted:
        raise unknown_score(file, options.score, set(names))
    if not names:
        raise file.error("holds no metric that has numbers or verdicts, so there is nothing to store")
    info.score_name = wanted or first_choice(likeliest or names)
    info.lower_is_better = options.is_lower_better(
        info.score_name, info.score_name in info.lower_is_better_metrics
    )
    for row in results:
        row.score = row.metrics.get(info.score_name)
    if not options.score and len(names) > 1:
        others = listed(sorted(set(names) - {info.score_name}))
        message = (
            f"the tool names no main score, so {info.score_name} is taken; --score chooses among {others}"
        )
        info.notes.append(Doubt(CHOSEN_SCORE, message))


def note_ignored(names: Collection[str], options: ReadOptions, info: RunInfo) -> None:
    """Have the gate try the measures that are no part of the score, and so could fall unseen."""
    if names and not options.score:
        message = (
            f"the score, {info.score_name}, takes no account of {listed(sorted(names))}; "
            f"--score chooses one, and --score {shlex.quote(info.score_name)} keeps it"
        )
        info.notes.append(Doubt(CHOSEN_SCORE, message))


def graders(setting: str, named: Iterable[tuple[str, object]]) -> dict[str, str]:
    """For the set-up: by metric, the judges or versions that scored it."""
    found: dict[str, set[str]] = {}
    for metric, grader in named:
        if name := as_name(grader):
            found.setdefault(metric, set()).add(name)
    return {f"{setting}.{metric}": "+".join(sorted(names)) for metric, names in found.items()}
