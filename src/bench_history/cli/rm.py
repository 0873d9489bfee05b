import sys
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import notice, say
from bench_history.errors import BenchError, listed


def rm(
    context: typer.Context,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="One or more stored runs.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    suite: shared.SuiteOption = None,
    db: shared.DbOption = None,
) -> None:
    """Remove runs from the history. Their files stay.

    \b
    Example:
      bench rm run_20260301_020000 --yes
    """
    from bench_history.workflows import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, runs, suite)
    names = listed((run.info.name for run in stored), len(stored))
    if not yes:
        notice(f"Remove {names} from {project.database.label}? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise BenchError("nothing was removed. --yes removes without asking")
    workflow.remove(project, stored)
    say(f"Removed {names}")
