"""Keep credentials and transcripts out of a history that will be shared."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
_MAX_REASON = 300

_SECRET_KEY = re.compile(
    r"(api|access|secret|private|subscription|account|license|signing|auth|openai|anthropic)_?keys?(_id)?$"
    r"|secrets?$|passw(or)?d$|passphrase$|authorization$|credentials?$|(^|_)(cookies?|auth|bearer)$"
)
_TOKEN_KEY = re.compile(r"(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!end_)(?<!stop_)token$")
_CREDENTIAL_TOKEN = re.compile(r"(api|access|auth|bearer|refresh|session|hf|github)_?token$")
_SETTING_WORD = re.compile(r"(^|[^a-z])(key|token|secret|password|bearer)([^a-z]|$)")
_SECRET_IN_TEXT = re.compile(
    r"(?P<lead>://[^/\s:@]{0,200}:)[^/\s]{1,500}(?=@)"
    r"|(?P<scheme>\b(?:Bearer|Basic)\s+)(?=[A-Za-z]*[\d._~+/=-])[\w.~+/=-]{8,}"
    r"|(?P<name>(?i:api[_-]?key|secret|password|(?<!eos_)(?<!pad_)(?<!end_)token|[?&]key|[?&]sig)=)[^\s,&\"']+"
    r"|\b(?:sk-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,})"
)
_QUOTED_PAIR = re.compile(r'("([\w-]{3,40})"\s{0,9}:\s{0,9}")([^"\n]{1,2000})"')


def redact(value: Any) -> Any:
    """A copy without the values of secret-looking keys, or secrets inside other strings."""
    if isinstance(value, dict):
        return {key: REDACTED if _is_secret(key, item) else redact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact(item) for item in value]
    return redact_text(value) if isinstance(value, str) else value


def redact_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Providers name their keys in every way, so in a flat set-up a long value needs only such a word."""
    return {
        key: REDACTED
        if _SETTING_WORD.search(key.lower().rpartition(".")[2]) and _looks_generated(value)
        else value
        for key, value in settings.items()
    }


def _looks_generated(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.~+/=:-]{12,}|(?=.*\d)[\w.~+/=:-]{6,}", value))


def redact_fields(row: dict[str, Any], keys: Iterable[str]) -> None:
    """Redact in place, by key only: the text of a user's own row is their data."""
    for key in keys:
        value = row[key]
        if value and _secret_words(key) and _is_secret(key, value):
            row[key] = REDACTED
        elif type(value) is dict:
            redact_fields(value, value)
        elif type(value) is list:
            _redact_items(value)


def _redact_items(items: list[Any]) -> None:
    for item in items:
        if type(item) is dict:
            redact_fields(item, item)
        elif type(item) is list:
            _redact_items(item)


def redact_text(text: str) -> str:
    return _SECRET_IN_TEXT.sub(_hidden, text)


def _hidden(found: re.Match[str]) -> str:
    return (found["lead"] or found["scheme"] or found["name"] or "") + REDACTED


def redact_prose(text: str) -> str:
    """For questions and answers, which may quote JSON, and in which "Basic arithmetic." is no credential."""

    def hide(found: re.Match[str]) -> str:
        is_words = found["scheme"] and re.fullmatch(r"\w+\s+[A-Z]?[a-z]+([-/][a-z]+)*\.*", found[0])
        return found[0] if is_words else _hidden(found)

    quoted = _QUOTED_PAIR.sub(lambda m: f'{m[1]}{REDACTED}"' if _is_secret(m[2], m[3]) else m[0], text)
    return _SECRET_IN_TEXT.sub(hide, quoted)


def reason(message: Any) -> tuple[str, ...]:
    """A harness's failure message, short enough that it is not a transcript."""
    if not isinstance(message, str) or not message.strip():
        return ()
    text = " ".join(redact_text(message[:5000]).split())
    return (text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}...",)


def _is_secret(key: str, value: Any) -> bool:
    words = _secret_words(key)
    if not words or not value or isinstance(value, int | float):
        return False
    if words.endswith("token"):
        # In this field a short "token" is a piece of a word.
        return isinstance(value, str) and (len(value) >= 8 or bool(_CREDENTIAL_TOKEN.search(words)))
    return not isinstance(value, dict) or words.endswith(("credentials", "secrets", "keys"))


@lru_cache(maxsize=4096)
def _secret_words(key: str) -> str | None:
    """The key in a plain spelling, if it may name a secret."""
    words = re.sub(r"[^a-z0-9]+", "_", key.lower())
    return words if _SECRET_KEY.search(words) or _TOKEN_KEY.search(words) else None
