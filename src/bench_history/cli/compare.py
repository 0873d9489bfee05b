from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bench_history.cli import options as shared
from bench_history.cli.output import Output, notice, write_file
from bench_history.errors import BenchError

if TYPE_CHECKING:
    from bench_history.reports.compare import CompareReport


def compare(
    context: typer.Context,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN RUN [RUN]...", help="The baseline, then the runs to compare with it."),
    ] = None,
    tolerance: Annotated[
        float,
        Option(
            "--tolerance",
            metavar="POINTS",
            help="A scenario within this is Unchanged: points from 0 to 100, or the measure's own units.",
        ),
    ] = 1.0,
    model: shared.ModelOption = None,
    metric: shared.MetricOption = None,
    no_save: Annotated[
        bool, Option("--no-save", help="Do not save an ARC-AGI comparison under .arc-agi-benchmarks/.")
    ] = False,
    suite: shared.SuiteOption = None,
    from_format: shared.FromOption = None,
    columns: shared.MapOption = None,
    model_name: shared.ModelNameOption = None,
    score: shared.ScoreOption = None,
    lower_is_better: shared.LowerOption = False,
    encoding: shared.EncodingOption = None,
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
    output = Output(format, output_path, piped="markdown", inputs=runs or ())
    from bench_history.render import compare as render
    from bench_history.workflows import compare as workflow

    read = shared.reading(from_format, columns, model_name, score, lower_is_better, encoding)
    options = workflow.CompareOptions(
        tolerance=tolerance, models=model or (), metric=metric, suite=suite, read=read
    )
    report = workflow.compare(shared.open_project(context, db), runs or [], options)
    output.emit(report, lambda: render.document(report), {"csv": lambda: render.csv(report)}, report.warnings)
    if not no_save and not metric:
        _save(report)


def _save(report: "CompareReport") -> None:
    import uuid

    from bench_history.render.arc_comparison import saved_comparison
    from bench_history.render.data import as_json
    from bench_history.workflows.compare import comparisons_folder

    if folder := comparisons_folder(report):
        comparison_id = str(uuid.uuid4())
        path = folder / f"{comparison_id}.json"
        try:
            write_file(path, as_json(saved_comparison(report, comparison_id, datetime.now(UTC))))
            notice(f"Saved {path}")
        except BenchError as error:
            notice(f"Warning: the comparison was not saved: {error}")
