import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import TrendOptions


def trend(
    context: typer.Context,
    options: TrendOptions,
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
    from bench_history.judge import trend as workflow
    from bench_history.show import history as render

    result = workflow.trend(shared.open_project(context, db, output_path), options)
    output.emit(
        result,
        lambda: render.trend_document(result),
        {"csv": lambda: render.trend_csv(result)},
        result.warnings,
    )
