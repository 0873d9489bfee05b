import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output, notice, warn
from bench_history.model.options import IngestOptions

_PATIENCE_SECONDS = 0.5


def ingest(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files, run folders, or folders of runs.")
    ] = None,
    *,
    options: IngestOptions,
    format: shared.PlainFormatOption = None,
    db: shared.DbOption = None,
) -> None:
    """Store runs in the history.

    Without a path, stores the project's run folders. A bad file is reported, the rest are stored, and the
    exit code is 1.

    Labels go to the runs being stored. A run that is already stored gains those that it lacks if it is the
    one run given, and changes one only under --name.

    \b
    Example:
      bench ingest results/run_20260301_020000 --tag baseline
    """
    output = Output(format, formats=("text", "json"))
    from bench_history.keep import ingest as workflow
    from bench_history.show import runs as render

    with _progress_bar() as progress:
        report = workflow.ingest(shared.open_project(context, db), paths or [], options, progress)
    output.emit(report, lambda: render.ingested(report))
    warn(report.warnings)
    for error in report.errors:
        notice(f"Error: {error}")
    if report.errors:
        raise typer.Exit(1)


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    """On a terminal only, and only once the work has proved long."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    from bench_history.show.document import printable

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, began = bar.add_task("", total=1), time.monotonic()

    def advance(doing: str, fraction: float) -> None:
        bar.update(task, description=printable(doing), completed=fraction)
        if not bar.live.is_started and time.monotonic() - began > _PATIENCE_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
