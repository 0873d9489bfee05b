from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import confirm, say
from bench_history.model.errors import listed


def rm(
    context: typer.Context,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="One or more stored runs.")],
    yes: shared.YesOption = False,
    suite: shared.SuiteOption = None,
    db: shared.DbOption = None,
) -> None:
    """Remove runs from the history. Their files stay, and are passed over until `bench ingest` names them.

    \b
    Example:
      bench rm run_20260301_020000 --yes
    """
    from bench_history.keep import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, runs, suite)
    names = listed((run.info.name for run in stored), len(stored))
    if not yes:
        confirm(f"Remove {names} from {project.database.label}?")
    workflow.remove(project, stored)
    say(f"Removed {names}")
