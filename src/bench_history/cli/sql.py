import json
import re
import sys
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output, notice, notice_nothing_stored

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?|-?\.\d+")


def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, or - to read it from stdin.")],
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            metavar="NAME=VALUE",
            help='Bind :NAME. A plain decimal is a number; "7" in double quotes is text. Repeatable.',
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="Stop the query after this long.")
    ] = 30.0,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Query the history with read-only SQL. `bench schema` lists the tables and views.

    \b
    Example:
      bench sql "SELECT run, avg_score FROM model_scores WHERE model = :m" --param m=aster-large
    """
    output = Output(format, output_path)
    from bench_history.keep import sql as workflow
    from bench_history.show import data
    from bench_history.show import runs as render

    parameters = {
        name.lstrip(":"): _value(name, text) for name, text in shared.assignments("--param", param).items()
    }
    if query == "-":
        raw = sys.stdin.buffer.read()
        query = raw.decode(json.detect_encoding(raw), "replace")
    project = shared.open_project(context, db, output_path)
    result = workflow.sql(project, query, parameters, timeout)
    objects = result.as_objects() if output.format == "json" else []
    output.emit(
        objects,
        lambda: render.query_result(result.columns, result.rows),
        {"csv": lambda: data.as_csv(result.columns, result.rows)},
        columns=result.columns,
    )
    if not result.is_stored:
        notice_nothing_stored(project.database.label)


def _value(name: str, text: str) -> str | float:
    """SQLite finds every number smaller than any text, so a threshold must not be bound as text."""
    if not _PLAIN_NUMBER.fullmatch(text):
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
    number = float(text) if "." in text else int(text)
    if str(number) != text:
        notice(f"""{name} is bound as the number {number}. For text, write --param '{name}="{text}"'""")
    return number
