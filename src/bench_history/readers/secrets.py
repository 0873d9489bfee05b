"""Find credentials in values and in text, so that they stay out of a history that will be shared."""

import re
from functools import lru_cache
from typing import Any

from bench_history.readers.values import flatten

REDACTED = "[redacted]"

_MAX_REASON = 300
_SECRET_NAME = re.compile(
    r"(api|access|secret|private|subscription|account|license|signing|auth|openai|anthropic)_?keys?(_id)?$"
    r"|secrets?$|passw(or)?d$|passphrase$|authorization$|credentials?$|(^|_)(cookies?|auth|bearer)$"
    r"|(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!end_)(?<!stop_)token$"
)
_CREDENTIAL_TOKEN = re.compile(r"(api|access|auth|bearer|refresh|session|hf|github)_?token$")
_SETTING_WORD = re.compile(r"(^|[^a-z])(key|token|secret|password|bearer)([^a-z]|$)")
# A word also starts after an escape, as in quoted JSON, a URL or coloured output.
# (?a:) counts only ASCII letters as a word's, since Chinese and Japanese put no space around a key.
_WORD_START = r"(?a:\b|(?<=\\[nrt])|(?<=\\u\w{4})|(?<=%\w\w)|(?<=[\d\[]m))"
# After an underscore, a long unbroken run tells a key from a name such as mmlu_sk-high_school_biology.
_KEY_START = rf"(?a:{_WORD_START}|(?<=_)(?=[\w-]{{0,80}}?[A-Za-z0-9]{{16}}))"
_KNOWN_SHAPE = re.compile(
    r"(?P<lead>://[^/\s:@]{0,200}:)[^/\s]{1,500}(?=@)"
    r"|(?<=://)(?=[A-Za-z_]*\d)\w{20,500}(?=@)|(?<=://hooks\.slack\.com/services/)[\w/]+"
    rf"|(?P<login>(?=c){_WORD_START}curl "
    r"[^\n]{0,200}?(?<= )(?:-u|--user) ['\"]?[^\s:]{1,200}:)[^\s'\"]+"
    r"|(?<=PRIVATE KEY-----)(?:\s|\\+[rn])(?:[A-Za-z0-9+/=\s]|\\+[rn]){16,}"
    rf"|(?P<scheme>(?=B){_WORD_START}(?:(?:Bearer|Basic)\s+|Bearer%20))"
    r"(?=[A-Za-z]*[\d._~+/=-])[\w.~+/=-]{8,}"
    r"|(?P<name>(?i:api[_-]?key|secret|password|(?<!eos_)(?<!pad_)(?<!end_)token|[?&]key|[?&]sig)=)[^\s,&\"']+"
    rf"|(?=[shgA]){_KEY_START}"
    r"(?a:sk-(?![a-z]{2,12}(?:-[a-z]{1,15}){2,}\b)[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,})"
)
# The end of a name and its value, as in a flag, a header, or JSON that may itself be quoted.
_NAMED_VALUE = re.compile(
    r"(?P<end>(?i:keys?|key[_-]id|secrets?|passw(?:or)?d|passphrase|token|auth(?:orization)?|credentials?|cookie)|_PASS|_PWD)"
    r"""(?P<link>(?:\\*["'])?(?: {0,9}[:=] {0,9}| {1,9})|\\*["'], ?(?=\\*["']))"""
    r"""(?:(?P<quote>\\*["'])(?P<quoted>[^\n]{1,2000}?)(?=(?P=quote))"""
    r"""|(?:(?:Bearer|Basic|Token) +)?+(?P<bare>[^\s,;&"'\\<${}()\[\]-][^\s,;&"'\\{}()\[\]]{0,2000}))"""
)
_NAME_START = re.compile(r"(?!(?<=\\)[nrt])[\w-]*$", re.ASCII)
# Every pattern above needs one of these. Looking for them is far quicker than trying the patterns.
_HINTS = ["key", "secret", "passw", "passphrase", "_pass", "_pwd", "token", "auth", "credential", "cookie"]
_HINTS += ["bearer", "basic", "://", "curl ", "sig="]
_HINTS += ["sk-", "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "akia", "aiza"]


def may_hold_secret(text: str) -> bool:
    return any(map(text.lower().replace("tokens", "").__contains__, _HINTS))


def redact(value: Any, *, settings: bool = False) -> Any:
    """A copy without secrets. In `settings` a name needs less to count, as providers name keys freely."""
    if isinstance(value, dict):
        # Kubernetes and HAR files list variables as {"name": ..., "value": ...}.
        if isinstance(label := value.get("name"), str) and isinstance(held := value.get("value"), str):
            value = (
                value | {"value": REDACTED} if is_secret(label, held) and _looks_generated(held) else value
            )
        return {
            name: REDACTED
            if is_secret(name, item) or (settings and _is_secret_setting(name, item))
            else redact(item, settings=settings)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            REDACTED if _follows_its_name(before, item) else redact(item, settings=settings)
            for before, item in zip((None, *value), value, strict=False)
        ]
    return redact_text(value) if isinstance(value, str) else value


def redact_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A set-up with dotted keys. A name is judged before it is joined to its parents', and again after."""
    return dict(redact(flatten(redact(settings)), settings=True))


def redact_text(text: str) -> str:
    return _KNOWN_SHAPE.sub(_hidden, _without_named_values(text)) if may_hold_secret(text) else text


def reason(message: Any) -> tuple[str, ...]:
    """A harness's failure message, short enough that it is not a transcript."""
    if not isinstance(message, str) or not message.strip():
        return ()
    # Before the cut, which could leave half a secret in no known shape.
    text = " ".join(redact_text(message[:5000]).split())
    return (text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}...",)


def is_secret(name: str, value: Any) -> bool:
    words, is_named_so = _plain_name(name)
    if not is_named_so:
        # GEMINI_KEY may hold anything, while answer_key is suspect only if it holds gibberish.
        if not words.endswith(("_key", "_pass", "_pwd")) or not _looks_generated(value):
            return False
        return name.isupper() or _is_gibberish(value, 16)
    if not value or isinstance(value, bool | float):
        return False
    if isinstance(value, int):
        return value >= 1000 and not words.endswith("token")  # a small number is a count or a score
    if words.endswith("token"):
        # In this field a short "token" is a piece of a word.
        return isinstance(value, str) and (len(value) >= 8 or bool(_CREDENTIAL_TOKEN.search(words)))
    return not isinstance(value, dict) or words.endswith(("credentials", "secrets", "keys"))


def _is_secret_setting(name: str, value: Any) -> bool:
    return _looks_generated(value) and bool(_SETTING_WORD.search(name.lower().rpartition(".")[2]))


def _follows_its_name(before: Any, item: Any) -> bool:
    """As in ["--api-key", "X"] or ["X-Api-Key", "X"]."""
    is_name = isinstance(before, str) and re.fullmatch(r"(--?|[Xx]-)[\w-]{1,60}", before)
    return bool(is_name) and not str(item).startswith("--") and is_secret(before, item)


def _without_named_values(text: str) -> str:
    kept, done, position = [], 0, 0
    while found := _NAMED_VALUE.search(text, position):
        part, position = "quoted" if found["quote"] else "bare", found.end("end")
        start = _NAME_START.search(text, max(0, found.start() - 60), found.start())
        name = (start[0] if start else "") + found["end"]
        if _names_a_secret(name, found["link"], found[part], is_quoted=part == "quoted"):
            kept += [text[done : found.start(part)], REDACTED]
            done = position = found.end(part)
    return "".join([*kept, text[done:]])


def _names_a_secret(name: str, link: str, value: str, *, is_quoted: bool) -> bool:
    """Prose and code have such words too: "the secret: be kind", or `api_key: str`."""
    if ":" not in link and "=" not in link:
        return _follows_its_name(name, value)
    if link[0] in "\\\"'":
        return is_secret(name, value if is_quoted else value.isdecimal() and int(value[:18]))
    is_header = name.lower().startswith(("x-", "--", "api-", "authorization"))
    return is_secret(name, value) and (is_header or (is_quoted and "=" in link) or _is_gibberish(value, 6))


def _hidden(found: re.Match[str]) -> str:
    # "Basic arithmetic." is no credential.
    if found["scheme"] and re.fullmatch(r"\w+\s+[A-Z]?[a-z]+([-/][a-z]+)*\.*", found[0]):
        return found[0]
    return (found["lead"] or found["login"] or found["scheme"] or found["name"] or "") + REDACTED


def _looks_generated(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.~+/=:-]{12,}|(?=.*\d)[\w.~+/=:-]{6,}", value))


def _is_gibberish(value: str, shortest: int) -> bool:
    return len(value) >= shortest and " " not in value and any(map(str.isdigit, value))


@lru_cache(maxsize=4096)
def _plain_name(name: str) -> tuple[str, bool]:
    """The name in one spelling, and whether it says that its value is a secret."""
    words = re.sub(r"[^a-z0-9]+", "_", name.lower())
    return words, bool(_SECRET_NAME.search(words))
