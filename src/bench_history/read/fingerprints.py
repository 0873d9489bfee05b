"""Tell whether a run's files have changed, without reading them as a run."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from bench_history.model.errors import InputError
from bench_history.model.records import SourceRecord, combined_hash
from bench_history.read.files import check_size
from bench_history.read.formats import BY_NAME

# Under schema 0002 a hash covered the companions of all these formats, whichever read the file.
_FORMERLY_HASHED = ("lm-eval", "terminal-bench", "all-results", "arc-agi", "harbor")


def files_of(path: Path, *formats: str) -> list[Path]:
    own = [] if path.is_dir() else [path]
    return own + [file for name in formats if name in BY_NAME for file in BY_NAME[name].companions(path)]


def former_files_of(path: Path) -> list[Path]:
    return files_of(path, *_FORMERLY_HASHED)


def signature(files: Sequence[Path]) -> str:
    """The change time is included because tools that rewrite a file can restore its modification time."""
    stats = (file.stat() for file in files)
    facts = ";".join(f"{stat.st_size},{stat.st_mtime_ns},{stat.st_ctime_ns}" for stat in stats)
    return hashlib.sha256(facts.encode()).hexdigest()[:32]


def content_hash(files: Sequence[Path]) -> str:
    digests = []
    for file in files:
        check_size(file)
        with file.open("rb") as stream:
            digest = hashlib.sha256()
            # Large blocks, because a thread must wait for the interpreter after each one.
            while block := stream.read(4 * 1024**2):
                digest.update(block)
        digests.append(digest.hexdigest())
    return combined_hash(digests)


def is_untouched(path: Path, record: SourceRecord) -> bool:
    """By sizes and times alone, which is instant."""
    try:
        return signature(files_of(path, record.format)) == record.signature
    except OSError:
        return False


def has_same_bytes(
    path: Path, record: SourceRecord, hash_of: Callable[[Sequence[Path]], str] = content_hash
) -> bool:
    try:
        candidates = dict.fromkeys(map(tuple, (files_of(path, record.format), former_files_of(path))))
        return any(hash_of(files) == record.content_hash for files in candidates)
    except (OSError, InputError):
        return False
