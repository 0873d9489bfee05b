"""A Harbor trial's instruction, last answer and test output. All are optional files."""

from pathlib import Path
from typing import Any

from bench_history.errors import InputError
from bench_history.readers.files import InputFile, check_size
from bench_history.readers.texts import readable
from bench_history.readers.values import as_list, dig
from bench_history.records import Texts

_EXPLANATIONS = ("test-stdout.txt", "reward-details.json", "ctrf.json")


def texts_of(folder: Path, trial: dict[str, Any]) -> Texts[Any]:
    """A trial of several steps has a folder for each: the first has the question, the last the outcome."""
    names = [dig(step, "step_name") for step in as_list(trial.get("step_results"))]
    folders = [folder / "steps" / name for name in names if isinstance(name, str)] or [folder]
    turns = [turn for each in folders for turn in _trajectory(each / "agent" / "trajectory.json")]
    said = {
        source: [dig(turn, "message") for turn in turns if dig(turn, "source") == source]
        for source in ("user", "agent")
    }
    task = dig(trial, "config", "task", "path")
    explanations = (_text(folders[-1] / "verifier" / name) for name in _EXPLANATIONS)
    return Texts(
        next(iter(said["user"]), None)
        or (_text(Path(task) / "instruction.md") if isinstance(task, str) else None),
        None,
        next(filter(None, map(readable, reversed(said["agent"]))), None),
        next(filter(None, explanations), None),
    )


def _trajectory(path: Path) -> list[Any]:
    try:
        return as_list(InputFile(path).document.get("steps")) if path.is_file() else []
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
