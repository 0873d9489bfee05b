"""A Harbor trial's instruction, last answer and test output. All are optional files."""

from pathlib import Path
from typing import Any

from bench_history.model.errors import InputError
from bench_history.model.records import Texts
from bench_history.read.files import InputFile, check_size
from bench_history.read.formats.harbor_files import Trajectory, Trial, Turn
from bench_history.read.texts import readable
from bench_history.read.values import shaped

_EXPLANATIONS = ("test-stdout.txt", "reward-details.json", "ctrf.json")


def texts_of(folder: Path, trial: Trial) -> Texts[Any]:
    """A trial of several steps has a folder for each: the first has the question, the last the outcome."""
    folders = [folder / "steps" / step.step_name for step in trial.step_results or () if step.step_name]
    folders = folders or [folder]
    turns = [turn for each in folders for turn in _trajectory(each / "agent" / "trajectory.json")]
    asked, answered = (
        [turn.message for turn in turns if turn.source == source] for source in ("user", "agent")
    )
    task = trial.config.task.path if trial.config and trial.config.task else None
    explanations = (_text(folders[-1] / "verifier" / name) for name in _EXPLANATIONS)
    return Texts(
        next(iter(asked), None) or (_text(Path(task) / "instruction.md") if task else None),
        None,
        next(filter(None, map(readable, reversed(answered))), None),
        next(filter(None, explanations), None),
    )


def _trajectory(path: Path) -> list[Turn]:
    try:
        file = InputFile(path)
        return shaped(file.document, Trajectory, file).steps if path.is_file() else []
    except (InputError, OSError, ValueError):
        return []


def _text(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        check_size(path)
        return path.read_text("utf-8", "replace")
    except (InputError, OSError, ValueError):
        return None
