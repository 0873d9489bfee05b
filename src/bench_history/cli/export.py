import os
from pathlib import Path
from typing import Annotated

import typer

from bench_history.cli import options as shared
from bench_history.cli.files import write_files
from bench_history.cli.output import notice, warn, write_stdout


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
    from bench_history.keep import export as workflow
    from bench_history.show import data

    manifest_path = None
    if output_path and (
        output_path.is_dir() or not (output_path.suffix.lower() == ".json" or output_path.exists())
    ):
        output_path /= workflow.FILE_NAME
        manifest_path = output_path.with_name(workflow.MANIFEST)
    elif output_path and output_path.name == workflow.FILE_NAME:
        beside = output_path.with_name(workflow.MANIFEST)
        manifest_path = beside if not beside.exists() or workflow.is_own_manifest(beside) else None
    project = shared.open_project(context, db, output_path, manifest_path)
    exported = workflow.export(project, run, suite)
    warn(exported.warnings)
    rows = data.as_json_list(exported.rows)
    if output_path is None:
        write_stdout(rows)
        return
    manifest = {manifest_path: data.as_json(exported.manifest)} if manifest_path else {}
    write_files(
        manifest | {output_path: rows},
        is_own=lambda path: (
            workflow.is_own_manifest(path) if path == manifest_path else workflow.is_spare_copy(project, path)
        ),
    )
    if output_path.is_file():
        # This dates a run that has no manifest, and tells the next export which run it replaces.
        os.utime(output_path, (exported.started_at.timestamp(),) * 2)
    notice(f"Wrote {output_path.parent if manifest_path else output_path}")
