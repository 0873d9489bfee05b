"""Times as harnesses, file names and spreadsheets spell them. One without a zone is UTC."""

import re
import warnings
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from bench_history.read.values import as_number

_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"(?:[T_ -]?(\d\d)[-_:.]?(\d\d)(?:[-_:.]?(\d\d)(?:\.(\d{1,6}))?)?)?(?!\d)"
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def parse_time(value: Any) -> datetime | None:
    """An ISO 8601 time, Unix seconds or milliseconds, or a spreadsheet's day number."""
    try:
        if (number := as_number(value)) is None or 19_000_101 <= number <= 21_000_101:
            return _utc(datetime.fromisoformat(str(value).strip()))
        if 20_000 < number < 80_000:
            return _SPREADSHEET_EPOCH + timedelta(days=number)
        return (
            datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC) if number > 1e8 else None
        )
    except (ValueError, OverflowError, OSError):
        return None


def time_in_name(name: str) -> datetime | None:
    for found in _IN_NAME.finditer(name):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        try:
            return datetime(year, month, day, hour, minute, second, int((found[7] or "").ljust(6, "0")), UTC)
        except ValueError:
            continue
    return None


def earliest(values: Collection[Any]) -> datetime:
    """The first of a column of times. ValueError says why there is none to trust."""
    parsed = [(value, parse_time(value)) for value in values]
    known = [time for _, time in parsed if time]
    spelled = sorted(str(value) for value, time in parsed if not time)
    if not spelled:
        return min(known)
    readings = {min(known + times) for day_first in (False, True) if (times := _read(spelled, day_first))}
    if len(readings) > 1:
        raise ValueError(f"{spelled[0]!r} could have the day or the month first; write it as YYYY-MM-DD")
    if not readings and not known:
        raise ValueError(f"{spelled[0]!r} is not a date; write it as YYYY-MM-DD")
    return min(readings or known)


def _read(values: list[str], day_first: bool) -> list[datetime] | None:
    from dateutil import parser

    times = []
    for value in values:
        numeric = re.match(r"\s*(\d\d?)([./-])(\d\d?)\2\d", value)
        # dateutil quietly swaps day and month when the order asked for is impossible. Dots mean day first.
        if numeric and (int(numeric[3 if day_first else 1]) > 12 or (numeric[2] == "." and not day_first)):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                time = parser.parse(value, default=datetime(1, 1, 1), dayfirst=day_first and bool(numeric))
            if time.year > 1:
                times.append(_utc(time))
        except (ValueError, ArithmeticError):
            continue
    return times


def _utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
