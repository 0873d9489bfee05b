from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def flaky(
    context: typer.Context,
    model: shared.ModelOption = None,
    suite: shared.SuiteOption = None,
    branch: shared.BranchFilter = None,
    since: shared.SinceOption = None,
    last: shared.LastOption = 20,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            metavar="N",
            min=0,
            help="At most N lines; 0 for all. Default: 20 in text and Markdown, else all.",
        ),
    ] = None,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """List the scenarios that flip between pass and failure.

    A scenario is flaky if it flipped and flipped back, or if trials of one run disagree. One lasting break
    is not flaky, and errors are counted apart.

    \b
    Example:
      bench flaky --last 10
    """
    output = Output(format, output_path)
    from bench_history.render import history as render
    from bench_history.render.diff import DEFAULT_LIMIT
    from bench_history.workflows import flaky as workflow
    from bench_history.workflows.timeline import Window

    window = Window(suite=suite, branch=branch, since=since, last=last, models=model or ())
    result = workflow.flaky(shared.open_project(context, db), window)
    listed = result.scenarios[: limit or None]
    lines = DEFAULT_LIMIT if limit is None else limit
    output.emit(
        listed,
        lambda: render.flaky_document(result, lines),
        {"csv": lambda: render.flaky_csv(listed)},
        result.warnings,
    )
