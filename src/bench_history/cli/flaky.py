import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import FlakyOptions


def flaky(
    context: typer.Context,
    options: FlakyOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """List the scenarios that flip between pass and failure.

    A scenario is flaky if it flipped and flipped back, or if trials of one run disagree. One lasting break
    is not flaky, and errors are counted apart.

    \b
    Example:
      bench flaky --last 10
    """
    output = Output(format, output_path)
    from bench_history.judge import flaky as workflow
    from bench_history.model.reports.history import Flaky
    from bench_history.show import history as render
    from bench_history.show.diff import DEFAULT_LIMIT

    result = workflow.flaky(shared.open_project(context, db, output_path), options)
    listed = result.listed(options.limit)
    lines = DEFAULT_LIMIT if options.limit is None else options.limit
    output.emit(
        listed,
        lambda: render.flaky_document(result, lines),
        {"csv": lambda: render.flaky_csv(listed)},
        result.warnings,
        columns=Flaky.__struct_fields__,
    )
