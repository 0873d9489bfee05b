"""Keep credentials and transcripts out of a history that will be shared."""

import re
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
_MAX_REASON = 300

_SECRET_KEY = re.compile(
    r"(api|access|secret|private|subscription|account|license|signing|auth|openai|anthropic)_?keys?(_id)?$"
    r"|secrets?$|passw(or)?d$|passphrase$|authorization$|credentials?$|(^|_)(cookies?|auth|bearer)$"
)
_TOKEN_KEY = re.compile(r"(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!end_)(?<!stop_)token$")
_SECRET_IN_TEXT = re.compile(
    r"(?P<lead>://[^/\s:@]{0,200}:)[^/\s]{1,500}(?=@)"
    r"|(?P<scheme>\b(?:Bearer|Basic)\s+)(?=[A-Za-z]*[\d._~+/=-])[\w.~+/=-]{8,}"
    r"|(?P<name>(?i:api[_-]?key|secret|password|(?<!eos_)(?<!pad_)(?<!end_)token|[?&]key|[?&]sig)=)[^\s,&\"']+"
    r"|\b(?:sk-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,})"
)
_KEY_ENDINGS = ("key", "secret", "passw", "passphrase", "auth", "credential", "cookie", "bearer", 'token"')


def redact(value: Any, *, in_text: bool = True) -> Any:
    """Replace the values of secret-looking keys and, with `in_text`, secrets inside other strings."""
    if isinstance(value, dict):
        return {
            key: REDACTED if _is_secret(key, item) else redact(item, in_text=in_text)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact(item, in_text=in_text) for item in value]
    return redact_text(value) if in_text and isinstance(value, str) else value


def redact_text(text: str) -> str:
    return _SECRET_IN_TEXT.sub(lambda m: (m["lead"] or m["scheme"] or m["name"] or "") + REDACTED, text)


def reason(message: Any) -> tuple[str, ...]:
    """A harness's failure message, short enough that it is not a transcript."""
    if not isinstance(message, str) or not message.strip():
        return ()
    text = " ".join(redact_text(message[:5000]).split())
    return (text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}...",)


def may_name_secrets(text: str) -> bool:
    """A quick look at a whole JSON file, which spares most files a walk through every row."""
    step = 1 << 18
    chunks = (text[start : start + step + 16].lower() for start in range(0, len(text), step))
    return any(word in chunk for chunk in chunks for word in _KEY_ENDINGS)


def _is_secret(key: str, value: Any) -> bool:
    if not value or isinstance(value, int | float):
        return False
    key = _words(key)
    if _TOKEN_KEY.search(key):
        # In this field a short "token" is a piece of a word.
        return isinstance(value, str) and (key != "token" or len(value) >= 8)
    if isinstance(value, dict) and not key.endswith(("credentials", "secrets", "keys")):
        return False
    return bool(_SECRET_KEY.search(key))


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", key.lower())
