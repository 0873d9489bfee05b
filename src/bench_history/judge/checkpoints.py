"""Where walks have got to, kept in the user's cache so that a check need not start from the first run.

A checkpoint holds a digest of all the runs before it, so any change to those makes it unusable. The cache may
be deleted at any time, and nothing fails where it cannot be written.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

_MOST_FILES = 200
_MOST_CHECKPOINTS = 8


class Checkpoint(Struct):
    position: int  # how many runs were walked
    digest: int
    state: bytes


def load(key: str) -> dict[str, Checkpoint]:
    """By the name of the last run that was walked."""
    try:
        return msgspec.msgpack.decode(_path(key).read_bytes(), type=dict[str, Checkpoint])
    except (OSError, RuntimeError, msgspec.DecodeError):
        return {}


def save(key: str, checkpoints: dict[str, Checkpoint]) -> None:
    newest = sorted(checkpoints.items(), key=lambda each: each[1].position)[-_MOST_CHECKPOINTS:]
    with suppress(OSError, RuntimeError):
        path = _path(key)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(msgspec.msgpack.encode(dict(newest)))
        os.replace(file.name, path)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()


def digest(labels: object) -> int:
    """Of one run. Those of several are added up, so that a run's can be taken out again."""
    return int.from_bytes(hashlib.blake2b(repr(labels).encode(errors="replace"), digest_size=5).digest())


def _path(key: str) -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("bench") / "references" / hashlib.sha256(key.encode(errors="replace")).hexdigest()
