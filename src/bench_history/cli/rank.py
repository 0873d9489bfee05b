from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import RankOptions


def rank(
    context: typer.Context,
    run: Annotated[str, typer.Argument(metavar="[RUN]", help="The run whose models to rank.")] = "latest",
    *,
    options: RankOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Rank the models, and say which can be told from the best.

    They are ranked on the scenarios that all of them scored, with their cost and duration.

    \b
    Example:
      bench rank --by category
    """
    output = Output(format, output_path)
    from bench_history.judge import rank as workflow
    from bench_history.show import rank as render

    result = workflow.rank(shared.open_project(context, db, output_path), run, options)
    output.emit(result, lambda: render.document(result), {"csv": lambda: render.csv(result)}, result.warnings)
