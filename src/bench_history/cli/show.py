import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import ShowOptions


def show(
    context: typer.Context,
    run: shared.RunArgument,
    options: ShowOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Show a run's totals, set-up and harness's own figures.

    \b
    Example:
      bench show latest
    """
    output = Output(format, output_path)
    from bench_history.keep import runs as workflow
    from bench_history.show import runs as render

    details = workflow.show(shared.open_project(context, db, output_path), run, options)
    output.emit(
        details,
        lambda: render.details(details),
        {"csv": lambda: render.details_csv(details)},
        details.warnings,
    )
