from functools import partial
from typing import Annotated

import typer
from typer import Argument

from bench_history.cli import options as shared
from bench_history.cli.output import TABLE_FORMATS, Output, exit_for_gate
from bench_history.model.options import DiffOptions


def diff(
    context: typer.Context,
    base: Annotated[str, Argument(metavar="BASE", help="The run to compare against.")],
    new: Annotated[str, Argument(metavar="NEW", help="The run to judge.")],
    options: DiffOptions,
    format: shared.GateFormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Say whether NEW is worse than BASE beyond noise, and why.

    Verdict judges NEW against BASE and the runs before it, on the scenarios that both scored. Regressed
    only says that the average fell or hard failures rose. Neither run has to be stored. Without --fail-on
    the exit code is 0 whatever is found.

    \b
    Example:
      bench diff previous latest --fail-on unusual
    """
    output = Output(format, output_path, (*TABLE_FORMATS, "junit"))
    from bench_history.judge import diff as workflow
    from bench_history.show import diff as render
    from bench_history.show import junit, markdown, sentences

    project = shared.open_project(context, db, output_path)
    result = workflow.diff(project, base, new, options)
    data = workflow.limited(result, options.limit)
    lines = project.config.diff.limit if options.limit is None else options.limit
    document = partial(
        render.document, result, lines, shared.why_command(base, new, options, db or context.obj)
    )
    others = {
        "markdown": lambda: markdown.markdown(document(), markdown.GITHUB_COMMENT_LIMIT),
        "csv": lambda: render.csv(data),
        "junit": lambda: junit.junit(
            f"bench diff {data.base.run} {data.new.run}", data.checks, data.warnings, [data]
        ),
    }
    output.emit(data, document, others, result.warnings)
    if result.gate and result.gate.outcome != "passed":
        exit_for_gate(sentences.gate_line(result), result.gate.outcome, result.warnings)
