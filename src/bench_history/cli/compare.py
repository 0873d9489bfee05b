from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bench_history.cli import options as shared
from bench_history.cli.files import write_files
from bench_history.cli.output import Output, notice
from bench_history.model.errors import BenchError
from bench_history.model.options import CompareOptions

if TYPE_CHECKING:
    from bench_history.model.reports.compare import CompareReport


def compare(
    context: typer.Context,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN RUN [RUN]...", help="The baseline, then the runs to compare with it."),
    ] = None,
    *,
    options: CompareOptions,
    no_save: Annotated[
        bool, Option("--no-save", help="Do not save an ARC-AGI comparison under .arc-agi-benchmarks/.")
    ] = False,
    format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="markdown (default; rendered on a terminal), text, json or csv.",
        ),
    ] = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Compare two or more runs, scenario by scenario.

    \b
    Example:
      bench compare previous latest --tolerance 2
    """
    if len(runs or ()) < 2:
        context.fail("give two runs or more. Example: bench compare previous latest")
    output = Output(format, output_path, piped="markdown")
    from bench_history.judge import compare as workflow
    from bench_history.show import compare as render

    report = workflow.compare(shared.open_project(context, db, output_path), runs or [], options)
    output.emit(report, lambda: render.document(report), {"csv": lambda: render.csv(report)}, report.warnings)
    if not no_save and not options.metric:
        _save(report)


def _save(report: "CompareReport") -> None:
    import uuid

    from bench_history.judge.compare_arc import comparisons_folder
    from bench_history.show.arc_comparison import saved_comparison
    from bench_history.show.data import as_json

    if folder := comparisons_folder(report):
        comparison_id = str(uuid.uuid4())
        path = folder / f"{comparison_id}.json"
        try:
            write_files({path: as_json(saved_comparison(report, comparison_id, datetime.now(UTC)))})
            notice(f"Saved {path}")
        except BenchError as error:
            notice(f"Warning: the comparison was not saved: {error}")
