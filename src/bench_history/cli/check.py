from functools import partial
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import REGRESSION_FOUND, TABLE_FORMATS, Output, notice
from bench_history.model.options import CheckOptions

# Left free in a comment, for a marker and a note above the summary.
_ROOM_ABOVE = 1000


def check(
    context: typer.Context,
    new: Annotated[str, typer.Argument(metavar="[NEW]", help="The run to judge.")] = "latest",
    *,
    options: CheckOptions,
    format: shared.GateFormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Apply the rules in bench.toml to a run, for CI.

    Without rules, it fails a run that is unusual for its history. The base is the run at the merge base if
    NEW is off the default branch, and otherwise the one before it. Exits 3 if a rule failed, and 1 if one
    could not be judged.

    \b
    Example:
      bench check previous --output summary.md
    """
    output = Output(format, output_path, (*TABLE_FORMATS, "junit"))
    from bench_history.judge import check as workflow
    from bench_history.show import check as render
    from bench_history.show import markdown

    report = workflow.check(shared.open_project(context, db, output_path), new, options)
    names = [run.name if run.stored else run.source for run in (report.base or report.new, report.new)]
    document = partial(
        render.document, report, shared.why_command(names[0], names[1], options, db or context.obj)
    )
    others = {
        "markdown": lambda: markdown.markdown(
            document(with_diff=True), markdown.GITHUB_COMMENT_LIMIT - _ROOM_ABOVE
        ),
        "csv": lambda: render.csv(report),
        "junit": lambda: render.as_junit(report),
    }
    output.emit(report, lambda: document(with_diff=options.outputs), others, report.warnings)
    if report.outcome != "passed":
        notice(render.headline(report))
        raise typer.Exit(REGRESSION_FOUND if report.outcome == "failed" else 1)
