from pathlib import Path
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import notice, write_file


def report(
    context: typer.Context,
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[BASE NEW]", help="Default: the suite's newest two runs.")
    ] = None,
    output_path: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    model: shared.ModelOption = None,
    metric: shared.MetricOption = None,
    suite: shared.SuiteOption = None,
    branch: shared.BranchFilter = None,
    since: shared.SinceOption = None,
    last: shared.LastOption = 50,
    from_format: shared.FromOption = None,
    columns: shared.MapOption = None,
    model_name: shared.ModelNameOption = None,
    score: shared.ScoreOption = None,
    lower_is_better: shared.LowerOption = False,
    encoding: shared.EncodingOption = None,
    db: shared.DbOption = None,
) -> None:
    """Write the diff and the history as one offline HTML page.

    \b
    Example:
      bench report previous latest --output report.html
    """
    from bench_history.render.page import page
    from bench_history.workflows import report as workflow
    from bench_history.workflows.diff import DiffOptions
    from bench_history.workflows.timeline import Window

    read = shared.reading(from_format, columns, model_name, score, lower_is_better, encoding)
    options = DiffOptions(models=model or (), metric=metric, suite=suite, read=read)
    window = Window(suite=suite, branch=branch, since=since, last=last, models=model or ())
    write_file(
        output_path, page(workflow.report(shared.open_project(context, db), runs or [], options, window))
    )
    notice(f"Wrote {output_path}")
