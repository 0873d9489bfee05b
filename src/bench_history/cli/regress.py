from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench_history.cli import options as shared
from bench_history.cli.files import write_files
from bench_history.cli.output import REGRESSION_FOUND, Output, notice
from bench_history.model.errors import BenchError, UsageError, counted


def regress(
    context: typer.Context,
    new: Annotated[
        Path, typer.Argument(metavar="NEW", help="A JSON line for each commit that the job measured.")
    ],
    history: Annotated[
        Path | None,
        Option("--history", metavar="PATH", help="Earlier lines. Default: those stored for the suite."),
    ] = None,
    findings: Annotated[
        Path | None, Option("--findings", metavar="PATH", help="Write a JSON line for each regression here.")
    ] = None,
    max_ratio: Annotated[
        list[str] | None,
        Option("--max-ratio", metavar="METRIC=RATIO", help="Override a cost rule's limit. Repeatable."),
    ] = None,
    record: Annotated[bool, Option("--record", help="Store NEW's lines after judging them.")] = False,
    suite: shared.SuiteOption = None,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Judge a nightly's commits against the lines before them.

    The rules are those under [regress] in bench.toml, else the built-in ones. Exits 3 if anything regressed.

    \b
    Example:
      bench regress tonight.jsonl --record --findings findings.jsonl
    """
    output = Output(format, output_path)
    from bench_history.judge import regress as workflow
    from bench_history.model.reports.regress import Finding
    from bench_history.show import data, markdown
    from bench_history.show import regress as render

    try:
        ratios = {
            metric: float(ratio) for metric, ratio in shared.assignments("--max-ratio", max_ratio).items()
        }
    except ValueError:
        raise UsageError("--max-ratio takes a metric and a number, as in build_seconds=1.5") from None
    project = shared.open_project(context, db, output_path, findings)
    project.keep_inputs(filter(None, (new, history)))
    report, lines = workflow.regress(project, new, history=history, suite=suite, max_ratios=ratios)
    if findings:
        write_files({findings: data.as_json_lines(report.findings)}, Finding.__struct_fields__)
    others = {
        "markdown": lambda: markdown.markdown(render.issue_body(report), markdown.GITHUB_COMMENT_LIMIT),
        "csv": lambda: render.csv(report),
    }
    output.emit(report, lambda: render.log(report), others)
    notice(render.total(report))
    # Last, because a recorded commit is never judged again: its findings must be out first.
    if record:
        notice(f"Recorded {counted(workflow.record(project, lines, suite), 'new line')}")
    if report.obstacle:
        raise BenchError(report.obstacle)
    if report.regressed:
        raise typer.Exit(REGRESSION_FOUND)
