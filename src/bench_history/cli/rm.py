import shlex
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import confirm, notice, say
from bench_history.model.errors import listed


def rm(
    context: typer.Context,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="One or more stored runs.")],
    yes: shared.YesOption = False,
    suite: shared.SuiteOption = None,
    db: shared.DbOption = None,
) -> None:
    """Remove runs from the history. Their files stay.

    \b
    Example:
      bench rm run_20260301_020000 --yes
    """
    from bench_history.keep import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, runs, suite)
    names = listed((run.info.name for run in stored), len(stored))
    if returning := workflow.coming_back(project, stored):
        notice(
            f"The project's folders still hold the files of {listed(returning)}. Once removed, "
            "such a run is seen "
            "there again, without its note or exclusion. To keep one out for good, have it stored and use "
            f"`bench exclude {shlex.quote(returning[0])}` instead."
        )
    if not yes:
        confirm(f"Remove {names} from {project.database.label}?")
    workflow.remove(project, stored)
    say(f"Removed {names}")
