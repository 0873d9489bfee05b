"""Find the files that hold runs, and tell whether they have changed, without reading them as runs."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench_history.errors import InputError
from bench_history.readers.files import check_size
from bench_history.readers.formats import FORMATS, all_results, arc_agi, harbor
from bench_history.records import combined_hash

ARC_FOLDER = ".arc-agi-benchmarks"
RUN_PARENTS = ("results/archive", "results", f"{ARC_FOLDER}/runs")

_MARKERS = [marker for format in FORMATS for marker in format.markers]
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".eval")


class Found(NamedTuple):
    path: Path
    # A file that was named, or has a fixed name, must be a run. One that merely lies in a folder need not.
    expected: bool = True


def find_sources(path: Path) -> list[Found]:
    """The runs' files at a path: the file itself, a run folder's, or those of every run below a folder."""
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file or folder")
    if path.name == all_results.PER_MODEL_FOLDER or not path.is_dir():
        return [Found(path)]
    return list(_walk(path, loose=True))


def run_folders(root: Path, *, cross_harness: bool = True) -> list[str]:
    """The project's run folders. Strings, because there may be thousands and most are never opened."""
    parents = [root / parent for parent in RUN_PARENTS]
    if cross_harness:
        parents += sorted((root / ARC_FOLDER / "cross-harness").glob("*/runs"))
    archive = str(parents[0])
    return [
        entry.path
        for parent in parents
        for entry in _entries(parent)
        if entry.is_dir() and entry.path != archive
    ]


def run_location(path: Path) -> Path:
    """What a user would call the run: its folder where the file's name is fixed."""
    return path.parent if path.name in _MARKERS else path


def is_named_after_itself(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, all_results.FILE_NAME))


def files_of(path: Path) -> list[Path]:
    own = [] if path.is_dir() else [path]
    return own + [companion for format in FORMATS for companion in format.companions(path)]


def signature(path: Path) -> str:
    """The change time is included because tools that rewrite a file can restore its modification time."""
    stats = (file.stat() for file in files_of(path))
    facts = ";".join(f"{stat.st_size},{stat.st_mtime_ns},{stat.st_ctime_ns}" for stat in stats)
    return hashlib.sha256(facts.encode()).hexdigest()[:32]


def content_hash(path: Path) -> str:
    digests = []
    for file in files_of(path):
        check_size(file)
        with file.open("rb") as stream:
            digest = hashlib.sha256()
            # Large blocks, because a thread must wait for the interpreter after each one.
            while block := stream.read(4 * 1024**2):
                digest.update(block)
        digests.append(digest.hexdigest())
    return combined_hash(digests)


def _walk(folder: Path, *, loose: bool) -> Iterator[Found]:
    entries = _entries(folder)
    names = {entry.name for entry in entries}
    marker = next((marker for marker in _MARKERS if marker in names), None)
    if marker is None and arc_agi.METADATA in names:
        marker = arc_agi.SCORECARD
    has_trial_folders = any("__" in entry.name and entry.is_dir() for entry in entries)
    if marker == harbor.RESULT and harbor.CONFIG not in names and not has_trial_folders:
        marker = None
    if marker:
        yield Found(folder / marker)
        if marker == harbor.RESULT:
            return
    elif loose:
        files = [Path(e.path) for e in entries if e.name.lower().endswith(_SUFFIXES) and e.is_file()]
        companions = {companion for file in files for companion in files_of(file)[1:]}
        yield from (Found(file, expected=False) for file in files if file not in companions)
    for entry in entries:
        is_saved_comparison = folder.name == ARC_FOLDER and entry.name == "comparisons"
        if entry.is_dir() and entry.name not in _MARKERS and not is_saved_comparison and not _loops(entry):
            # Inside a run folder, loose files are its transcripts and reports.
            yield from _walk(Path(entry.path), loose=loose and not marker)


def _loops(entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return False
    target = Path(entry.path).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(entry.path).absolute().parents)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scan:
            visible = [entry for entry in scan if not entry.name.startswith(".") or entry.name == ARC_FOLDER]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    return sorted(visible, key=lambda entry: entry.name)
