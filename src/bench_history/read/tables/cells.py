"""Numbers, flags and statuses as people and spreadsheets write them. ValueError names the fault."""

import re
from typing import Any

from bench_history.model.records import Status
from bench_history.read.secrets import redact_text
from bench_history.read.values import as_number

_MISSING = {"", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "<na>", "null", "none", "nan", "\\n"}
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "1,0", "x", "wahr", "vrai", "verdadero", "pass", "passed"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso", "fail", "failed"}
_TICKS, _CROSSES = ("✅", "✓", "✔"), ("❌", "✗", "✘")
RIGHT_OR_WRONG = {
    **dict.fromkeys(_TICKS, 1.0),
    **dict.fromkeys(_CROSSES, 0.0),
    **dict.fromkeys(("true", "yes", "c", "correct", "pass", "passed"), 1.0),
    **dict.fromkeys(("false", "no", "i", "incorrect", "fail", "failed"), 0.0),
}
_MARKS = RIGHT_OR_WRONG | {"y": 1.0, "n": 0.0}

STATUS_WORDS: dict[str, Status | None] = {
    **dict.fromkeys(_TICKS, "pass"),
    **dict.fromkeys(_CROSSES, "fail"),
    **dict.fromkeys(("pass", "passed", "passing", "ok", "success", "succeeded", "correct", "true"), "pass"),
    **dict.fromkeys(("fail", "failed", "failing", "failure", "incorrect", "wrong", "false"), "fail"),
    **dict.fromkeys(
        ("error", "errored", "err", "timeout", "timedout", "exception", "crash", "crashed"), "error"
    ),
    **dict.fromkeys(("skipped", "skip", "notrun"), "skipped"),
    **dict.fromkeys(("completed", "complete", "done", "finished", "", "na", "none", "null", "nan"), None),
}

VERDICTS = {"pass", "passed", "passing", "correct", "fail", "failed", "failing", "incorrect", "wrong"}
# These may say no more than that the call returned.
RETURNED = {"ok", "success", "succeeded", "completed", "complete", "done", "finished"}
_NO_ERROR = (
    _MISSING | _FALSE - {"fail", "failed"} | {"ok", "success", "nil", "no error", "no errors", "[]", "{}"}
)
# In brackets, a word is a remark in place of the score.
_NO_SCORE = re.compile(
    r"pending|tbd|todo|(un|not )(graded|scored|rated)|[(\[<][a-z][a-z /_-]*[)\]>]|(error|exception)\b.*",
    re.DOTALL,
)

# What Ragas writes where a metric's result was saved instead of its value.
_METRIC_RESULT = re.compile(r"MetricResult\(value='?([^,')]*)")
_RATIO = re.compile(r"\s*(\d{1,9}(?:\.\d+)?) ?/ ?([1-9]\d{0,8})\s*")
_DECORATION = re.compile(r"^(?:[$€£]|USD)|(?:[$€£]|USD)$|[\s'\u2019]")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_PLAIN = {mark: re.compile(rf"[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"}


class AmbiguousNumberError(ValueError):
    """The comma could be a decimal mark or a thousands separator."""


def status_word(value: Any) -> str:
    word = "" if value is None else str(value).strip().lower().removesuffix("\ufe0f")  # an emoji's colour
    return re.sub(r"[\W_]", "", word) or ("" if word in _MISSING else word)


def is_missing(value: Any) -> bool:
    return value is None or str(value).strip().lower() in _MISSING


def parse_flag(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = str(value).strip().lower()
    if word in _MISSING:
        return None
    if word in _TRUE or word in _FALSE:
        return word in _TRUE
    raise ValueError(f"{shown(value)} is neither true nor false")


def parse_number(value: Any, decimal_mark: str | None = None) -> float | None:
    """None stands for unscored: null, an empty cell, NaN or an infinity."""
    if isinstance(value, dict) and "score" in value:
        value = value["score"]
    if value is None or isinstance(value, int | float):
        return as_number(value)
    if isinstance(value, str):
        if wrapped := _METRIC_RESULT.match(value):
            value = wrapped[1]
        word = value.strip().lower()
        if word in _MISSING or word.lstrip("+-") in ("inf", "infinity"):
            return None
        if word in _MARKS:
            return _MARKS[word]
        readings = _readings(value)
        if decimal_mark in readings:
            return readings[decimal_mark]
        if len(set(readings.values())) == 1 or (readings and "," not in value):
            return next(iter(readings.values()))
        if readings:
            raise AmbiguousNumberError(
                f"{shown(value)} could be {readings[',']:g} or {readings['.']:g}. Save the file with "
                "decimal points and no thousands separators"
            )
    raise ValueError(f"{shown(value)} is not a number")


def parse_score(value: Any, decimal_mark: str | None = None) -> float | None:
    """In someone's own table, where a word may stand for a verdict or for the lack of a score."""
    try:
        return parse_number(value, decimal_mark)
    except AmbiguousNumberError:
        raise
    except ValueError as error:
        if is_no_score(value):
            return None
        if status := STATUS_WORDS.get(status_word(value)):
            return float(status == "pass")
        if status_word(value) == "notattempted":  # SimpleQA's third grade, which its accuracy counts
            return 0.0
        if (ratio := _RATIO.fullmatch(str(value))) and float(ratio[1]) <= float(ratio[2]):
            return float(ratio[1]) / float(ratio[2])
        advice = "Write a number, pass or fail in every row that has a score; an empty cell has none"
        raise ValueError(f"{error}. {advice}") from error


def is_no_score(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    is_status = STATUS_WORDS.get(status_word(value)) in ("error", "skipped")
    return is_status or bool(_NO_SCORE.fullmatch(value.strip().lower()))


def verdict_in(value: Any) -> Status | None:
    try:
        flag = parse_flag(value)
    except ValueError:
        return STATUS_WORDS.get(status_word(value))
    return None if flag is None else "pass" if flag else "fail"


def is_error(value: Any) -> bool:
    """Of a cell in an error column. A number there may be how far off the answer was."""
    if isinstance(value, str):
        return value.strip().lower() not in _NO_ERROR and not _readings(value)
    return any(value.values()) if isinstance(value, dict) else isinstance(value, bool | list) and bool(value)


def parse_optional_number(value: Any, decimal_mark: str | None) -> float | None:
    """Text where a cost or a sub-score should be counts as missing, and does not lose the run."""
    try:
        return parse_number(value, decimal_mark)
    except AmbiguousNumberError:
        raise
    except ValueError:
        return None


def number_in(value: Any) -> float | None:
    """For telling what a column holds, before its decimal mark is known."""
    return parse_optional_number(value, ".")


def decimal_mark_shown_by(text: str) -> str | None:
    """The decimal mark, where the cell can be read with only one of the two."""
    readings = _readings(text) if "," in text or "." in text else {}
    return next(iter(readings)) if len(readings) == 1 else None


def is_ambiguous(text: str) -> bool:
    """As 1,250 and 1.250 are."""
    return ("," in text or "." in text) and len(set(_readings(text).values())) > 1


def _readings(text: str) -> dict[str, float | None]:
    """The value with a point as the decimal mark, and with a comma, where each is possible."""
    bare = _DECORATION.sub("", text.strip().replace("\u2212", "-"))
    digits = bare.removesuffix("%")
    readings = {}
    for mark, other in (".,", ",."):
        if _PLAIN[mark].fullmatch(digits) or _GROUPED[mark].fullmatch(digits):
            plain = digits.replace(other, "").replace(mark, ".")
            readings[mark] = as_number(plain if digits == bare else f"{plain}e-2")
    return readings


def shown(value: Any) -> str:
    text = redact_text(repr(value))  # before the cut, which could leave half a key in no known shape
    return text if len(text) <= 60 else f"{text[:57]}..."
