from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import AcceptOptions


def accept(
    context: typer.Context,
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="The run whose drop to accept. Default: as for check."),
    ] = None,
    *,
    options: AcceptOptions,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Accept the drop that check fails on, as the new level.

    It adds [[accepted]] to bench.toml, to be committed with the change. That excuses this drop once: a deeper
    one still fails, and so do min, max and must_pass.

    \b
    Example:
      bench accept --reason "A cheaper model"
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import accepting
    from bench_history.show import check as render

    report = accepting.accept(shared.open_project(context, db), run, options)
    output.emit(report, lambda: render.accepted(report))
