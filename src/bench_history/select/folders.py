"""Where a project keeps its runs."""

import os
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from bench_history.model.config import CONFIG_NAME, Config
from bench_history.model.errors import BenchError
from bench_history.read import discovery
from bench_history.read.formats import all_results


def project_folders(
    root: Path, config: Config, stored_paths: Collection[str], *, side_homes: bool = True
) -> list[str]:
    """Each is a run, or a folder in which a harness leaves many."""
    folders = discovery.run_folders(root, side_homes=side_homes)
    for name in config.run_folders:
        folder = root / Path(name).expanduser()
        if folder.exists() and not folder.is_dir():
            raise BenchError(f"{root / CONFIG_NAME}: run_folders names {name}, which is not a folder")
        folders += [os.path.abspath(folder)] if folder.is_dir() else []
    # Many programs write to logs/ or jobs/, so these count only where there is a sign that they hold runs.
    has_no_other_runs = not folders and not stored_paths
    outputs = [root / name for name in discovery.DEFAULT_OUTPUTS if (root / name).is_dir()]
    folders += [str(each) for each in outputs if has_no_other_runs or _gave_a_run(each, stored_paths)]
    return list(dict.fromkeys(folders))


def known_starts(folders: Sequence[str]) -> dict[str, datetime]:
    """For the folders that hold one run, and whose name or manifest says when it started."""
    found = {each: discovery.find_sources(Path(each)) for each in folders}
    files = [os.stat(each.path) for own in found.values() for each in own if os.path.exists(each.path)]
    if len({(each.st_dev, each.st_ino) for each in files}) < len(files):
        return {}  # a file that several folders lead to is one run, which only reading them together shows
    starts = {folder: all_results.start_unread(own[0].path) for folder, own in found.items() if len(own) == 1}
    return {folder: start for folder, start in starts.items() if start}


def missing_folders(root: Path, config: Config) -> list[str]:
    return [name for name in config.run_folders if not (root / Path(name).expanduser()).exists()]


def _gave_a_run(folder: Path, stored_paths: Collection[str]) -> bool:
    """The project may have been elsewhere when the run was stored, as on another CI machine."""
    within = f"{os.sep}{folder.name}{os.sep}"
    return any(
        path.startswith(f"{folder}{os.sep}") or (folder / path.rpartition(within)[2]).exists()
        for path in stored_paths
        if within in path
    )
