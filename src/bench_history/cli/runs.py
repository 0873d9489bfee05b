import typer

from bench_history.cli import options as shared
from bench_history.cli.output import Output, notice, notice_nothing_stored
from bench_history.model.options import RunsOptions


def runs(
    context: typer.Context,
    options: RunsOptions,
    format: shared.FormatOption = None,
    output_path: shared.OutputOption = None,
    db: shared.DbOption = None,
) -> None:
    """List the stored runs, newest first; where none is stored, those in the project's folders.

    \b
    Example:
      bench runs --last 10
    """
    output = Output(format, output_path)
    from bench_history.keep.runs import list_runs
    from bench_history.model.reports.runs import ListedRun
    from bench_history.show import runs as render

    project = shared.open_project(context, db, output_path)
    found = list_runs(project, options)
    output.emit(
        found,
        lambda: render.run_list(found),
        {"csv": lambda: render.run_list_csv(found)},
        columns=ListedRun.__struct_fields__,
    )
    if found and not found[0].stored:
        notice_nothing_stored(project.database.label)
    elif not found:
        filtered = "No stored run matches." if options.suite or options.branch or options.tag else None
        notice(
            filtered
            or (
                f"No runs are stored in {project.database.label}. "
                "`bench ingest` stores the project's run folders."
            )
        )
