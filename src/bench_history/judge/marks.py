"""The regressions that lists and charts mark runs with."""

from collections.abc import Sequence
from contextlib import suppress

from bench_history.judge.comparison import Comparison
from bench_history.judge.reference import Line, Subject
from bench_history.judge.rules import Scope
from bench_history.model.errors import BenchError
from bench_history.model.options import DiffOptions
from bench_history.model.reports.baseline import Regression
from bench_history.select.entries import Entry
from bench_history.select.references import Resolved
from bench_history.select.workspace import Workspace


def regressions_up_to(workspace: Workspace, run: Entry, options: DiffOptions) -> list[Regression]:
    """By the verdict, on the run's line, closed ones too."""
    alone = Comparison(workspace, None, Resolved(run), options)
    subject = Subject(Scope(), alone.settings, alone.allowed, repr(None))
    return Line(workspace, run, alone.runs, subject).regressions()


def on_default_branch(workspace: Workspace, newest_first: Sequence[Entry]) -> list[Regression]:
    """Of the suites that these runs are in. A regression on another branch is that branch's alone."""
    catalog, tips = workspace.catalog, dict[object, Entry]()
    for run in (each for each in newest_first if each.is_usable):
        default = run.info.branch and catalog.checkout.default_branch
        if not default or run.info.branch == default:
            tips.setdefault((run.info.suite, run.info.branch), run)
    found = []
    for tip in tips.values():
        # The list is where people look when something is wrong with their runs, so it must still come.
        with suppress(BenchError):
            found += regressions_up_to(workspace, tip, DiffOptions())
    return found
