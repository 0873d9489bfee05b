import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output
from bench_history.model.options import ReplayOptions


def replay(
    context: typer.Context,
    options: ReplayOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Show what a gate would have said of each past run.

    Each run is judged against only what came before it, under --fail-on, else bench.toml's [check], else
    its [diff] gate, else the default rule. The other conditions are shown beside it. The exit code is 0
    whatever is found.

    \b
    Example:
      bench replay --last 30
    """
    output = Output(format, output_path)
    from bench_history.judge import replay as workflow
    from bench_history.show import replay as render

    result = workflow.replay(shared.open_project(context, db, output_path), options)
    output.emit(result, lambda: render.document(result), {"csv": lambda: render.csv(result)}, result.warnings)
