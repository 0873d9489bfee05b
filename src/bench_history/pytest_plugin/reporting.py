"""Puts on each report what only the test's own process knows. Under xdist that is a worker."""

import json
from collections.abc import Generator
from typing import Any

import pytest

from bench_history.pytest_plugin import LOG, Log

_FAILURES = (AssertionError, pytest.fail.Exception)  # any other exception is an error
# A rerun uses the same item. These say how many properties it had before its first attempt, and this one.
_BEFORE_FIRST, _BEFORE_THIS = pytest.StashKey[int](), pytest.StashKey[int]()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, object, object]:
    item.stash[_BEFORE_THIS] = len(item.user_properties)
    item.stash.setdefault(_BEFORE_FIRST, len(item.user_properties))
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    log = item.stash.get(LOG, None)
    model = getattr(getattr(item, "callspec", None), "params", {}).get("model")
    properties = _properties(item)
    named = [value for name, value in properties if name == "model"]
    model = named[-1] if named else model
    # Not in user_properties, which --junitxml would write without redaction.
    report.__dict__["bench"] = json.dumps(
        {
            "rows": _rows(log, properties),
            "model": model if isinstance(model, str) else None,
            "may_score": bool(log)
            or "bench" in getattr(item, "fixturenames", ())
            or "score" in dict(properties),
            "exception": call.excinfo.typename if call.excinfo else None,
            "crashed": call.excinfo is not None and not call.excinfo.errisinstance(_FAILURES),
        }
    )
    if log and call.when == "teardown":
        del item.stash[LOG]  # a rerun uses the same item
    return report


def _properties(item: pytest.Item) -> list[tuple[str, object]]:
    """What `record_property` was told in this attempt. In JUnit's, `Model` is the model too."""
    given = item.user_properties
    own = given[: item.stash.get(_BEFORE_FIRST, 0)] + given[item.stash.get(_BEFORE_THIS, 0) :]
    return [("model" if str(name).lower() == "model" else str(name), value) for name, value in own]


def _rows(log: Log | None, properties: list[tuple[str, object]]) -> list[dict[str, Any]]:
    """A test that tells both the log and JUnit a value has still made one trial."""
    both = Log(is_recording=True)
    both.rows = [dict(row) for row in log.rows] if log else []
    logged = {name for row in both.rows for name, value in row.items() if value is not None}
    for name, value in properties:
        if name not in logged:
            try:
                both.take({name: value})
            except (TypeError, ValueError, RecursionError):
                both.take({name: str(value)})  # as JUnit has it
    return both.rows
