from pathlib import Path
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.files import write_files
from bench_history.cli.output import notice
from bench_history.model.errors import BenchError
from bench_history.model.options import ReportOptions


def report(
    context: typer.Context,
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[BASE NEW]", help="Default: the newest run and its base.")
    ] = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The page to write. Default: report.html."),
    ] = None,
    *,
    options: ReportOptions,
    db: shared.DbOption = None,
) -> None:
    """Write the diff and the history as one offline HTML page.

    \b
    Example:
      bench report previous latest --output report.html
    """
    from bench_history.cli.overwriting import is_own_page
    from bench_history.judge import report as workflow
    from bench_history.show.web import html

    if output_path is None:
        output_path = Path("report.html")
        if output_path.is_file() and not is_own_page(output_path):
            raise BenchError(f"{output_path} is not bench's page, and was not overwritten. Give --output")
    content = workflow.report(shared.open_project(context, db, output_path), runs or [], options)
    write_files({output_path: html.report(content)}, is_own=is_own_page)
    notice(f"Wrote {output_path}")
