"""A folder for each run: a table, perhaps with a summary and the parameters that it was run with."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Any

from bench_history.model.config import find_root
from bench_history.model.errors import InputError
from bench_history.model.records import Part, RunInfo, storable_name
from bench_history.model.redaction.text import redact_key
from bench_history.read.files import InputFile, stem_of
from bench_history.read.run_facts import setup_in, start_in
from bench_history.read.times import time_in_name
from bench_history.read.values import flatten, pick

_PARAMETERS = (
    "parameters",
    "params",
    "hyperparameters",
    "hparams",
    "run_config",
    "config",
    "args",
    "settings",
)
_BESIDE_ROWS = re.compile(rf"({'|'.join(_PARAMETERS)}|.*summary|metrics|meta(data)?)\.\w+", re.I)
_EXCERPT = re.compile(r"(fail(ures|ed)|errors|mistakes|wrong)([_-]\w+)?\.\w+", re.I)
_FOLDERS_LOOKED_AT = 50


def parameters_of(table: Path) -> Path | None:
    """A project's own config.json says nothing of the runs that lie beside it."""
    files = (
        table.with_name(f"{name}.json")
        for name in _PARAMETERS
        if table.name and table.stem not in _PARAMETERS
    )
    found = next(filter(Path.is_file, files), None)
    is_runs_own = found and _is_alone(table) and not Path.cwd().is_relative_to(os.path.abspath(table.parent))
    return found if is_runs_own else None


def parameters_beside(table: Path) -> dict[str, Any]:
    try:
        return InputFile(path).document if (path := parameters_of(table)) else {}
    except InputError:
        return {}  # they are only a bonus, and may be another program's


def add_parameters(info: RunInfo, parameters: dict[str, Any]) -> None:
    # The rows say which model they are of, so one that is named here is a setting like any other.
    model = pick(parameters, ("model", "model_name", "model_id"))
    info.config = flatten(model) | setup_in(parameters, all_are_settings=True) | info.config
    info.started_at = info.started_at or start_in(parameters)


def has_namesake(file: Path, top: Path) -> bool:
    """Whether a folder beside the file's has one of its name. None is looked for outside the project."""
    folder = Path(os.path.abspath(file.parent))
    if file.parent == top and not folder.parent.is_relative_to(find_root(Path.cwd())):
        return False
    try:
        with os.scandir(folder.parent) as entries:
            others = islice(
                (each for each in entries if each.is_dir() and each.name != folder.name), _FOLDERS_LOOKED_AT
            )
            return any(os.path.isfile(os.path.join(each, file.name)) for each in others)
    except OSError:
        return False


def name_after_folder(part: Part, file: Path) -> None:
    """For a table whose own name every run has."""
    if part.format == "table" and part.info.name == redact_key(stem_of(file)):
        folder = Path(os.path.abspath(file)).parent.name
        part.info.name = storable_name(redact_key(folder if _is_alone(file) else f"{folder}/{stem_of(file)}"))
        if part.info.dated_by_file and (start := time_in_name(folder)):
            part.info.started_at, part.info.dated_by_file = start, False


def is_about_the_rows(name: str) -> bool:
    return bool(_BESIDE_ROWS.fullmatch(name)) or is_excerpt(name)


def is_excerpt(name: str) -> bool:
    """Some of the rows again, and so with their columns."""
    return bool(_EXCERPT.fullmatch(name))


def _is_alone(table: Path) -> bool:
    """Whether it is the only file of its type that could hold the folder's rows."""
    # Asked for each of a folder's files, so it stops at the first other one.
    with os.scandir(table.parent) as entries:
        alike = (each.name for each in entries if each.name.endswith(table.suffix))
        return all(name == table.name or name.startswith(".") or is_about_the_rows(name) for name in alike)
