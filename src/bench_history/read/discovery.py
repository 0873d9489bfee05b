"""Find the files that hold runs, without reading them."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bench_history.model.errors import InputError, NotResultsError
from bench_history.read import run_folder
from bench_history.read.base import Folders, Listing
from bench_history.read.formats import FORMATS, all_results
from bench_history.read.times import time_in_name

_FOLDERS = [format.folders for format in FORMATS]
_MARKERS = [marker for folders in _FOLDERS for marker in folders.markers]
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".eval")
# Files of these kinds are more often something else, so one that cannot be read is passed over.
_LAST_RESORTS = (".xml", ".xlsx", ".parquet", *(f"{suffix}.gz" for suffix in (*_SUFFIXES, ".xml")))
_BARE_NAMES = re.compile("|".join(folders.bare_names for folders in _FOLDERS if folders.bare_names))
_SIDE_HOMES = [home for folders in _FOLDERS for home in folders.side_homes]

_INSTALLED_CODE = ("node_modules", "site-packages", "__pycache__")
MOST_DEPTH = 20
HOMES = [home for folders in _FOLDERS for home in folders.homes]
HOME_NAMES = {home.rpartition("/")[2] for home in HOMES}
DEFAULT_OUTPUTS = [folders.default_output for folders in _FOLDERS if folders.default_output]

_HIDDEN_HOMES = {home.partition("/")[0] for home in HOMES if home.startswith(".")}


class Found(NamedTuple):
    path: Path
    # A file that was named, or has a fixed name, must be a run. One that merely lies in a folder need not.
    expected: bool = True
    has_namesake: bool = False  # in a folder beside its own, so that its name does not tell the runs apart


def find_sources(path: Path) -> list[Found]:
    """The runs' files at a path: the file itself, a run folder's, or those of every run below a folder."""
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file or folder")
    if path.name in _MARKERS or not path.is_dir():
        return [Found(path)]
    return without_links(_walk(path))


def without_links(found: Iterable[Found]) -> list[Found]:
    """A file that is also reached through a link is one run, under its own name."""
    by_target: dict[str, Found] = {}
    for each in found:
        target = os.path.realpath(each.path)
        if target not in by_target or _links_in(each.path) < _links_in(by_target[target].path):
            by_target[target] = each
    return list(by_target.values())


def run_folders(root: Path, *, side_homes: bool = True) -> list[str]:
    """The folders in the formats' homes. Strings, because most of the thousands are never opened."""
    homes = [home for pattern in HOMES + _SIDE_HOMES * side_homes for home in sorted(root.glob(pattern))]
    not_runs = set(map(str, homes))
    folders = [
        entry
        for home in homes
        for entry in _listing(home)
        if entry.is_dir() and entry.path not in not_runs and not _loops(entry)
    ]
    if any(entry.is_symlink() for entry in folders):
        return [str(each.path) for each in without_links(Found(Path(entry.path)) for entry in folders)]
    return [entry.path for entry in folders]


def is_in_side_home(path: str) -> bool:
    return any(Path(path).match(f"{home}/*/*") for home in _SIDE_HOMES)


def is_meant_as_run(folder: Path) -> bool:
    """A harness's hidden folder has only runs in it, while people keep all sorts under results/."""
    is_named_so = folder.name.startswith("run_") or time_in_name(folder.name)
    return bool(is_named_so or not _HIDDEN_HOMES.isdisjoint(folder.parts))


def run_location(path: Path) -> Path:
    """What a user would call the run: its folder where the file's name is fixed."""
    return path.parent if path.name in _MARKERS else path


def is_marker(path: Path) -> bool:
    """Whether the file is what makes its folder a run."""
    return path.name in _MARKERS and any(
        _marker(each, _listing(path.parent)) == path.name for each in _FOLDERS
    )


def is_named_after_itself(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, all_results.FILE_NAME))


def companions(path: Path) -> list[Path]:
    """The files that would belong to this one under any format."""
    own = [companion for format in FORMATS for companion in format.companions(path)]
    return own if path.is_dir() else [*own, *filter(None, [run_folder.parameters_of(path)])]


def is_other_file(found: Found, error: InputError) -> bool:
    """Whether a file that cannot be read merely lies among the runs, and is no run that went wrong."""
    is_unlikely = found.path.name.lower().endswith(_LAST_RESORTS)
    return not found.expected and (isinstance(error, NotResultsError) or is_unlikely)


def giving_way(guesswork: Mapping[Path, int]) -> set[Path]:
    """A file gives way to one with less guesswork in its own folder, or in one above or below it."""
    least: dict[Path, int] = {}  # in each folder
    below: dict[Path, int] = {}  # in each folder and all that it holds
    for path, own in guesswork.items():
        folder = path.absolute().parent
        least[folder] = min(own, least.get(folder, own))
        below |= {each: min(own, below.get(each, own)) for each in path.absolute().parents}
    return {
        path
        for path, own in guesswork.items()
        if min(below[path.absolute().parent], *(least.get(each, own) for each in path.absolute().parents))
        < own
    }


def may_be_results(name: str) -> bool:
    is_lock_file = name.startswith("~$")  # Excel's, while a workbook is open
    return (name.lower().endswith(_SUFFIXES + _LAST_RESORTS) and not is_lock_file) or bool(
        _BARE_NAMES.fullmatch(name)
    )


def _walk(top: Path) -> Iterator[Found]:
    """Each folder is entered once, and through a link only if there is no other way to it."""
    waiting, linked, seen = [(top, True, 0)], deque[tuple[Path, bool, int]](), set()
    while waiting or linked:
        folder, loose, depth = waiting.pop() if waiting else linked.popleft()
        if (target := os.path.realpath(folder)) in seen:
            continue
        seen.add(target)
        listing = _listing(folder)
        claims = ((_marker(folders, listing), folders.owns_subfolders) for folders in _FOLDERS)
        marker, owns_subfolders = next((claim for claim in claims if claim[0]), (None, False))
        if marker:
            yield Found(folder / marker)
        elif loose:
            files = [Path(e.path) for e in listing if may_be_results(e.name) and e.is_file()]
            belonging = {companion for file in files for companion in companions(file)}
            own = (file for file in files if file not in belonging)
            yield from (Found(file, False, run_folder.has_namesake(file, top)) for file in own)
        if not owns_subfolders and depth < MOST_DEPTH:
            # Inside a run folder, loose files are its transcripts and reports.
            below = [
                (Path(each.path), loose and not marker, depth + 1) for each in listing if _may_hold_runs(each)
            ]
            waiting += [each for each in reversed(below) if not each[0].is_symlink()]
            linked += [each for each in below if each[0].is_symlink()]


def _may_hold_runs(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir() or entry.name in _MARKERS:
        return False
    return not any(each.is_passed_over(Path(entry.path)) for each in _FOLDERS) and not _loops(entry)


def _marker(folders: Folders, listing: Listing) -> str | None:
    if folders.find_marker:
        return folders.find_marker(listing)
    return next((marker for marker in folders.markers for entry in listing if entry.name == marker), None)


def _links_in(path: Path) -> int:
    return sum(each.is_symlink() for each in (path, *path.parents))


def _loops(entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return False
    target = Path(entry.path).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(entry.path).absolute().parents)


def _listing(folder: Path) -> Listing:
    try:
        with os.scandir(folder) as scan:
            visible = list(filter(_is_worth_a_look, scan))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    return sorted(visible, key=lambda entry: entry.name)


def _is_worth_a_look(entry: os.DirEntry[str]) -> bool:
    if (entry.name.startswith(".") and entry.name not in _HIDDEN_HOMES) or entry.name in _INSTALLED_CODE:
        return False
    try:
        entry.is_dir()
    except OSError:
        return False  # a link that leads in a circle
    return True
