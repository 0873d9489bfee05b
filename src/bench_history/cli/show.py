import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output


def show(
    context: typer.Context,
    run: shared.RunArgument,
    suite: shared.SuiteOption = None,
    from_format: shared.FromOption = None,
    columns: shared.MapOption = None,
    model_name: shared.ModelNameOption = None,
    score: shared.ScoreOption = None,
    lower_is_better: shared.LowerOption = False,
    encoding: shared.EncodingOption = None,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Show a run's totals, set-up and harness's own figures.

    \b
    Example:
      bench show latest
    """
    output = Output(format, output_path, inputs=[run])
    from bench_history.render import runs as render
    from bench_history.workflows import runs as workflow

    read = shared.reading(from_format, columns, model_name, score, lower_is_better, encoding)
    details = workflow.show(shared.open_project(context, db), run, suite, read)
    output.emit(
        details,
        lambda: render.details(details),
        {"csv": lambda: render.details_csv(details)},
        details.warnings,
    )
