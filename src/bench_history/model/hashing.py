"""Hashes that stand in for private text, so that equal things still pair."""

import hashlib
import re
from typing import Any

from bench_history.model.records import to_json

_HASHED = re.compile(r"(?:^| )#([0-9a-f]{16})\Z")


def hashed(value: Any, label: str | None = None) -> str:
    """As in `label #0123456789abcdef`. Hashing twice changes at most the label."""
    digest = hash_in(value) or hashlib.sha256(to_json(value).encode()).hexdigest()[:16]
    return f"{label[:500]} #{digest}" if label else f"#{digest}"


def hash_in(value: Any) -> str | None:
    found = _HASHED.search(value) if isinstance(value, str) else None
    return found[1] if found else None
