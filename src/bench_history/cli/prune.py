from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output, confirm, notice
from bench_history.model.options import PruneOptions


def prune(
    context: typer.Context,
    options: PruneOptions,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    yes: shared.YesOption = False,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Remove old runs, or only their texts, and free the space.

    Give --keep-last or --older-than. It says what it will remove, and asks.
    A tagged run stays, as do the newest of each suite, branch and model, and those that a verdict needs.

    \b
    Example:
      bench prune --keep-last 5 --dry-run
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import prune as workflow
    from bench_history.show import runs as render
    from bench_history.show import text

    project = shared.open_project(context, db)
    report, runs = workflow.plan(project, options)
    if runs and not dry_run:
        notice(text.plain(render.pruned(report)).rstrip(), multiline=True)
        if not yes:
            confirm(f"Go ahead in {project.database.label}?")
        report = workflow.carry_out(project, report, runs)
    output.emit(report, lambda: render.pruned(report))
