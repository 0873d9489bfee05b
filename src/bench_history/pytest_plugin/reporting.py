"""Puts on each report what only the test's own process knows. Under xdist that is a worker."""

import json
from collections.abc import Generator

import pytest

from bench_history.pytest_plugin import LOG

_FAILURES = (AssertionError, pytest.fail.Exception)  # any other exception is an error


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    log = item.stash.get(LOG, None)
    model = getattr(getattr(item, "callspec", None), "params", {}).get("model")
    # Not in user_properties, which --junitxml would write without redaction.
    report.__dict__["bench"] = json.dumps(
        {
            "rows": log.rows if log else [],
            "model": model if isinstance(model, str) else None,
            "may_score": bool(log) or "bench" in getattr(item, "fixturenames", ()),
            "crashed": call.excinfo is not None and not call.excinfo.errisinstance(_FAILURES),
        }
    )
    if log and call.when == "teardown":
        del item.stash[LOG]  # a rerun uses the same item
    return report
