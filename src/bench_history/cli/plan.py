from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import PlanOptions


def plan(
    context: typer.Context,
    run: Annotated[str, typer.Argument(metavar="[RUN]", help="The run to plan from.")] = "latest",
    *,
    options: PlanOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Say how large a run must be to show a change.

    Gives the number of scenarios, or of trials of the present ones, that would show it four times in five,
    and what that would cost. The noise is taken from the run and those before it.

    \b
    Example:
      bench plan --detect 0.02
    """
    output = Output(format, output_path)
    from bench_history.judge import plan as workflow
    from bench_history.show import plan as render

    result = workflow.plan(shared.open_project(context, db, output_path), run, options)
    output.emit(result, lambda: render.document(result), {"csv": lambda: render.csv(result)}, result.warnings)
