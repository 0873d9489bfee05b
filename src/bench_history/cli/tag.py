from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def tag(
    context: typer.Context,
    run: shared.RunArgument,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...", help="One or more tags.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take the tags off.")] = False,
    suite: shared.SuiteOption = None,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Tag a stored run. tag:T then means the newest run with the tag T.

    \b
    Example:
      bench tag latest baseline
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, [run], suite)[0]
    now = workflow.tag(project, stored, tags, remove=remove)
    output.confirm(
        {"run": stored.info.name, "tags": now}, f"Tags of {stored.info.name}: {', '.join(now) or 'none'}"
    )
