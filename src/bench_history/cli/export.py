from pathlib import Path
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.output import notice, warn, write_file, write_stdout


def export(
    context: typer.Context,
    run: shared.RunArgument,
    output_path: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .json file, or a folder, which also gets run_manifest.json.",
        ),
    ] = None,
    suite: shared.SuiteOption = None,
    db: shared.DbOption = None,
) -> None:
    """Write a run back out as all_results.json.

    \b
    Example:
      bench export latest --output exported/latest
    """
    from bench_history.render import data
    from bench_history.workflows import export as workflow

    exported = workflow.export(shared.open_project(context, db), run, suite)
    warn(exported.warnings)
    rows = data.as_json_list(exported.rows)
    if output_path is None:
        write_stdout(rows)
        return
    is_folder = output_path.is_dir() or not (output_path.suffix.lower() == ".json" or output_path.exists())
    write_file(output_path / workflow.FILE_NAME if is_folder else output_path, rows)
    if is_folder:
        write_file(output_path / workflow.MANIFEST, data.as_json(exported.manifest))
    notice(f"Wrote {output_path}")
