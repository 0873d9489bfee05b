from typing import Annotated

import typer
from typer import Option

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def trend(
    context: typer.Context,
    model: shared.ModelOption = None,
    scenario: Annotated[
        list[str] | None, Option("--scenario", metavar="KEY", help="Only this scenario. Repeatable.")
    ] = None,
    metric: shared.MetricOption = None,
    suite: shared.SuiteOption = None,
    branch: shared.BranchFilter = None,
    since: shared.SinceOption = None,
    last: shared.LastOption = None,
    min_delta: Annotated[
        float, Option("--min-delta", metavar="X", help="Leave out steps under X, in score units.")
    ] = 0.01,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Chart each model's score, and find when it stepped.

    \b
    Example:
      bench trend --last 30
    """
    output = Output(format, output_path)
    from bench_history.render import history as render
    from bench_history.workflows import trend as workflow
    from bench_history.workflows.timeline import Window

    window = Window(suite=suite, branch=branch, since=since, last=last, models=model or ())
    options = workflow.TrendOptions(
        window=window, scenarios=scenario or (), metric=metric, min_delta=min_delta
    )
    result = workflow.trend(shared.open_project(context, db), options)
    output.emit(
        result,
        lambda: render.trend_document(result),
        {"csv": lambda: render.trend_csv(result)},
        result.warnings,
    )
