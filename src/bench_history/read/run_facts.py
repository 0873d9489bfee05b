"""A run's date and set-up, from whatever its author wrote beside the rows."""

import re
from datetime import datetime
from typing import Any

from bench_history.model.doubts import Doubt
from bench_history.read.times import earliest, parse_time, time_in_name
from bench_history.read.values import as_number, flatten

_MOST_SETTINGS = 200

# Each pattern is matched against a name's words, joined by spaces.
_SETTINGS_SECTION = re.compile(r"\b(config\w*|cfg|settings|(hyper)?param\w*|args|arguments|options|set ?up)$")
_RUN_SECTION = re.compile(r"((run|eval\w*|experiment) ?)?(meta ?(data)?|info|summary|header|config)?")
_NUMERIC_SETTING = re.compile(
    r"\b(temp(erature)?|seed|version|threshold|top [kpn]|k|\w*shots?|size|overlap|limit|penalty|epochs|lr"
    r"|learning rate|max (\w+ )?(tokens|steps|turns|retries|length))$"
)
# These differ from run to run whatever was set, or have a field of their own in bench.
_BOOKKEEPING = re.compile(
    r"^(model( name| id)?|name|id|branch|status|state|exported from|pass threshold)$"
    r"|\b(run|job|eval\w*|experiment|session|trace|request|batch|build) (id|name|url|number)$"
    r"|\b(git|commit|uuid|pid|host(name)?|timestamp|elapsed|duration|latency|runtime)\b"
    r"|\b(out(put)?|log|save|results?|report|run) (dir|path|file|folder)$"
)
_OUTCOME = re.compile(
    r"\b(summary|results?|metrics|stats|statistics|aggregates?|totals?|overall|scores?|accuracy|usage|best|worst"
    r"|winner|pass(ed)?|fail(ed|ures?)?|errors?|warnings?|success|ok|verdict|grade|conclusion)\b"
)
# As 85%, 17/20, $0.12, 3m 20s and a bare date are.
_QUANTITY = re.compile(r"[-+$€£]?\d([-\d.,:/ %()]|ms|[smh]\b|sec[a-z]*|min[a-z]*|hours?|usd|of|e)*", re.I)
_GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-|\d{4}-?\d\d-?\d\d[T_ -]\d\d[-:]?\d\d", re.I)
_RUN_TIME = re.compile(
    r"((run|ran|test(ed)?|eval\w*|experiment|benchmark|report|start\w*|creat\w+|generat\w+|execut\w+|finish\w*"
    r"|complet\w+|end(ed)?|exported|saved|at|on|date|time|datetime|timestamp|ts|utc|iso|unix)( |$))+"
)


def setup_in(values: dict[str, Any], *, all_are_settings: bool = False) -> dict[str, Any]:
    """What was chosen for the run, by dotted names, without what it measured and without its bookkeeping.

    Text is a setting, and a number is a figure unless its name or its section says otherwise.
    `all_are_settings` is for a file of parameters, which is such a section as a whole.
    """
    settings = {
        name: value for name, value in flatten(values).items() if _is_setting(name, value, all_are_settings)
    }
    return dict(list(settings.items())[:_MOST_SETTINGS])


def start_in(values: dict[str, Any], notes: list[Doubt] | None = None) -> datetime | None:
    """The earliest time whose name speaks only of the run, as `run_at` does and `release_date` does not."""
    times, problems = [], []
    for value in (value for name, value in flatten(values).items() if _is_run_time(name)):
        try:
            times.append(_as_time(value))
        except ValueError as error:
            problems.append(Doubt("unclear_date", f"the date beside the rows is not used, because {error}"))
    if notes is not None and not any(times):
        notes += problems[:1]
    # A bare day would otherwise always come before that day's hour.
    return min(filter(None, times), key=lambda at: (not (at.hour or at.minute), at), default=None)


def words(name: str) -> str:
    """`runAt`, `Run at` and `run_at` are all `run at`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _is_under_settings(name: str) -> bool:
    return any(_SETTINGS_SECTION.search(words(section)) for section in name.split(".")[:-1])


def _is_setting(name: str, value: Any, all_are_settings: bool) -> bool:
    last = words(name.rpartition(".")[2])
    if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        return False
    if _BOOKKEEPING.search(words(name)) or (_is_run_time(name) and re.search(r"\d{4}", str(value))):
        return False
    if isinstance(value, str) and _GENERATED.search(value):
        return False
    if all_are_settings or _is_under_settings(name):
        return True
    if isinstance(value, list) or _OUTCOME.search(words(name)):
        return last.endswith("threshold")
    is_figure = _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) else not isinstance(value, bool)
    return not is_figure or bool(_NUMERIC_SETTING.search(last) and not re.search(r"\b(at|avg|mean)\b", last))


def _is_run_time(name: str) -> bool:
    section, _, last = name.rpartition(".")
    return bool(_RUN_SECTION.fullmatch(words(section)) and _RUN_TIME.fullmatch(words(last)))


def _as_time(value: Any) -> datetime | None:
    if re.fullmatch(r"\d{8}(_?\d{4}(\d\d)?)?", str(value)):
        return time_in_name(str(value))
    if (number := as_number(value)) is not None:
        # A smaller number is a duration, as in `run_time`.
        return parse_time(value) if number > 1e9 else None
    if not isinstance(value, str) or len(value) > 50 or not re.search(r"(19|20)\d\d", value):
        return None
    return parse_time(value) or time_in_name(value) or earliest([value])
