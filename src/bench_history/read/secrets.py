"""Take credentials out of parsed values, so that they stay out of a history that will be shared."""

import re
from functools import lru_cache
from typing import Any

from bench_history.model.redaction.text import (
    REDACTED,
    follows_its_name,
    is_secret,
    looks_generated,
    redact_key,
    redact_text,
)
from bench_history.read.values import flatten

__all__ = [
    "REDACTED",
    "is_secret",
    "reason",
    "redact",
    "redact_key",
    "redact_named",
    "redact_settings",
    "redact_text",
]

_MAX_REASON = 300
_SETTING_WORD = re.compile(r"(^|[^a-z])(key|token|secret|password|bearer)([^a-z]|$)")


def redact(value: Any, *, settings: bool = False) -> Any:
    """A copy without secrets. In `settings` a name needs less to count, as providers name keys freely."""
    if isinstance(value, dict):
        # Kubernetes and HAR files list variables as {"name": ..., "value": ...}.
        if isinstance(label := value.get("name"), str) and isinstance(held := value.get("value"), str):
            value = value | {"value": REDACTED} if is_secret(label, held) and looks_generated(held) else value
        return {
            _field_name(name): REDACTED
            if is_secret(name, item) or (settings and _is_secret_setting(name, item))
            else redact(item, settings=settings)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            REDACTED if follows_its_name(before, item) else redact(item, settings=settings)
            for before, item in zip((None, *value), value, strict=False)
        ]
    return redact_text(value) if isinstance(value, str) else value


def redact_named(name: str, value: Any) -> Any:
    """What `redact` makes of one field's value."""
    (clean,) = redact({name: value}).values()
    return clean


def redact_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A set-up with dotted keys. A name is judged before it is joined to its parents', and again after."""
    return dict(redact(flatten(redact(settings)), settings=True))


def reason(message: Any) -> tuple[str, ...]:
    """A harness's failure message, short enough that it is not a transcript."""
    if not isinstance(message, str) or not message.strip():
        return ()
    # Before the cut, which could leave half a secret in no known shape.
    text = " ".join(redact_text(message[:5000]).split())
    return (text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}...",)


@lru_cache(maxsize=4096)
def _field_name(name: str) -> str:
    return redact_key(name)


def _is_secret_setting(name: str, value: Any) -> bool:
    return looks_generated(value) and bool(_SETTING_WORD.search(name.lower().rpartition(".")[2]))
