from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def note(
    context: typer.Context,
    run: shared.RunArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help='It replaces the last; "" removes it.')],
    suite: shared.SuiteOption = None,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Keep a note on a stored run, shown where the run is named.

    \b
    Example:
      bench note latest "Shortened the system prompt"
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import runs as workflow

    project = shared.open_project(context, db)
    stored = workflow.find_stored(project, [run], suite)[0]
    workflow.note(project, stored, text)
    was = f' (it was "{stored.info.note}")' if stored.info.note else ""
    output.confirm(
        {"run": stored.info.name, "note": text.strip() or None, "former_note": stored.info.note},
        f"Note on {stored.info.name}: {text.strip() or 'none'}{was}",
    )
