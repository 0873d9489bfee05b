"""The options that several commands share, so that a flag means one thing everywhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bench_history.errors import UsageError

if TYPE_CHECKING:
    from bench_history.workflows.project import Project, ReadOptions

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A file, folder, run ID, latest, tag:T and so on.")
]

DbOption = Annotated[
    str | None,
    Option(
        "--db",
        metavar="DB",
        help="SQLite file or postgresql:// URL. Default: BENCH_DB, else bench.toml, else results/history.db.",
    ),
]
FormatOption = Annotated[
    str | None, Option("--format", metavar="FORMAT", help="text (default), json, markdown or csv.")
]
OutputOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write FILE, in --format or the format that its extension names.",
    ),
]
SuiteOption = Annotated[
    str | None, Option("--suite", metavar="NAME", help="The benchmark whose line of runs is meant.")
]
ModelOption = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help="Only this model. Repeatable.")
]
MetricOption = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="Use this sub-score, or cost, duration or tokens, in place of the score.",
    ),
]
BranchFilter = Annotated[str | None, Option("--branch", metavar="NAME", help="Only runs of this branch.")]
SinceOption = Annotated[
    str | None,
    Option("--since", metavar="DATE", help="Only runs from this date on (2026-03-01), or of this age (30d)."),
]
LastOption = Annotated[
    int | None, Option("--last", metavar="N", min=0, help="Only the newest N runs; 0 for all.")
]
BaseModelOption = Annotated[
    str | None, Option("--base-model", metavar="NAME", help="Compare this model of BASE with --new-model.")
]
NewModelOption = Annotated[
    str | None, Option("--new-model", metavar="NAME", help="Compare this model of NEW with --base-model.")
]

FromOption = Annotated[
    str | None,
    Option("--from", metavar="FORMAT", help="Read files as this format, instead of recognising it."),
]
MapOption = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="FIELD=COLUMN",
        help="Read a table's column as a field, as in score=accuracy. Repeatable.",
    ),
]
ModelNameOption = Annotated[
    str | None, Option("--model-name", metavar="NAME", help="The model of a file that names none.")
]
ScoreOption = Annotated[
    str | None, Option("--score", metavar="NAME", help="Which of a file's metrics to read as the score.")
]
LowerOption = Annotated[bool, Option("--lower-is-better", help="A lower score is the better one.")]
EncodingOption = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="For files that are not UTF-8 or UTF-16, as in cp1252."),
]


def command_group() -> typer.Typer:
    # Markup is off because help text and users' names have square brackets in them.
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def open_project(context: typer.Context, db: str | None) -> "Project":
    """`--db` may come before the command or after it."""
    from bench_history.workflows.project import Project

    return Project(db or context.obj)


def reading(
    format: str | None,
    columns: Sequence[str] | None,
    model_name: str | None,
    score: str | None,
    lower_is_better: bool,
    encoding: str | None,
) -> "ReadOptions":
    from bench_history.workflows.project import ReadOptions

    return ReadOptions(
        format=format,
        columns=assignments("--map", columns),
        model_name=model_name,
        score=score,
        lower_is_better=lower_is_better or None,
        encoding=encoding,
    )


def assignments(flag: str, items: Sequence[str] | None) -> dict[str, str]:
    parts = [item.partition("=") for item in items or ()]
    for name, equals, _ in parts:
        if not name or not equals:
            raise UsageError(f"{flag} {name}: write it as NAME=VALUE")
    return {name.strip(): value for name, _, value in parts}
