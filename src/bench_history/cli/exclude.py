import shlex
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def exclude(
    context: typer.Context,
    run: shared.RunArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Let the run count again.")] = False,
    suite: shared.SuiteOption = None,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Keep a bad run, but leave it out of latest, baselines and trends.

    The exclusion outlasts later ingests. The run can still be named by its ID, path or tag.

    \b
    Example:
      bench exclude run_20260302_020000
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, [run], suite)[0]
    workflow.exclude(project, stored, excluded=not undo)
    name = stored.info.name
    undoing = f"`bench exclude {shlex.quote(name)} --undo` lets it count again"
    output.confirm(
        {"run": name, "excluded": not undo}, f"{name} counts again" if undo else f"Excluded {name}. {undoing}"
    )
