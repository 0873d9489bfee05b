from typing import Annotated

import typer
from typer import Argument, Option

from bench_history.cli import options as shared
from bench_history.cli.output import REGRESSION_FOUND, TABLE_FORMATS, Output, notice


def diff(
    context: typer.Context,
    base: Annotated[str, Argument(metavar="BASE", help="The run to compare against.")],
    new: Annotated[str, Argument(metavar="NEW", help="The run to judge.")],
    model: shared.ModelOption = None,
    base_model: shared.BaseModelOption = None,
    new_model: shared.NewModelOption = None,
    metric: shared.MetricOption = None,
    by: Annotated[
        list[str] | None,
        Option("--by", metavar="WHAT", help="Break the delta down by category or metric. Repeatable."),
    ] = None,
    shared_only: Annotated[
        bool | None,
        Option(
            "--shared/--no-shared", help="Count only scenarios that both runs scored.", show_default=False
        ),
    ] = None,
    min_delta: Annotated[
        float | None,
        Option("--min-delta", metavar="X", help="Ignore changes up to X, in score units. Default: 0."),
    ] = None,
    alpha: Annotated[
        float | None, Option("--alpha", metavar="P", help="The significance level. Default: 0.05.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        Option(
            "--fail-on",
            metavar="WHAT",
            help=(
                "Exit 3 on regressed, worse, broke or errors; separate several with commas. "
                "none lifts bench.toml's gate."
            ),
        ),
    ] = None,
    allow_missing: Annotated[
        bool | None,
        Option(
            "--allow-missing/--no-allow-missing",
            help="Let a gate pass with models or over 20% of scenarios missing.",
            show_default=False,
        ),
    ] = None,
    ignore_flaky: Annotated[
        bool | None,
        Option(
            "--ignore-flaky/--no-ignore-flaky",
            help="Let --fail-on broke pass over scenarios known to be flaky.",
            show_default=False,
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            "--limit",
            metavar="N",
            min=0,
            help="At most N lines a list; 0 for all. Default: 20 in text and Markdown, else all.",
        ),
    ] = None,
    suite: shared.SuiteOption = None,
    from_format: shared.FromOption = None,
    columns: shared.MapOption = None,
    model_name: shared.ModelNameOption = None,
    score: shared.ScoreOption = None,
    lower_is_better: shared.LowerOption = False,
    encoding: shared.EncodingOption = None,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="text (default), json, markdown, csv or junit.")
    ] = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """Say whether NEW is worse than BASE beyond noise, and why.

    Regressed is the plain rule: the average fell or hard failures rose. Evidence is a paired test on the
    scenarios that both runs scored. Neither run has to be stored. Without --fail-on the exit code is 0
    whatever is found.

    \b
    Example:
      bench diff previous latest --fail-on worse
    """
    output = Output(format, output_path, (*TABLE_FORMATS, "junit"), inputs=(base, new))
    from bench_history.render import diff as render
    from bench_history.render import junit, markdown, why
    from bench_history.workflows import diff as workflow

    project = shared.open_project(context, db)
    options = workflow.DiffOptions(
        models=model or (),
        base_model=base_model,
        new_model=new_model,
        metric=metric,
        by=[word.strip().lower() for each in by or () for word in each.split(",")],
        shared=shared_only,
        min_delta=min_delta,
        alpha=alpha,
        fail_on=fail_on or None,
        allow_missing=allow_missing,
        ignore_flaky=ignore_flaky,
        suite=suite,
        read=shared.reading(from_format, columns, model_name, score, lower_is_better, encoding),
    )
    result = workflow.diff(project, base, new, options)
    data = workflow.limited(result, limit)
    lines = project.config.diff.limit if limit is None else limit
    others = {
        "markdown": lambda: markdown.markdown(render.document(result, lines), markdown.GITHUB_COMMENT_LIMIT),
        "csv": lambda: render.csv(data),
        "junit": lambda: junit.junit(data),
    }
    output.emit(data, lambda: render.document(result, lines), others, result.warnings)
    if result.gate and result.gate.outcome != "passed":
        notice(why.gate_line(result.gate))
        raise typer.Exit(REGRESSION_FOUND if result.gate.outcome == "failed" else 1)
