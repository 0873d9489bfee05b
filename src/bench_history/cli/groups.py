"""A command that has commands, whose help lists them by task."""

from itertools import groupby
from typing import Any

import typer
from typer.core import TyperGroup


class _ByTask(TyperGroup):
    """Typer groups commands only in its Rich help, which takes longer to import than all the rest."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, own in groupby(
            self.commands.items(), lambda each: getattr(each[1], "rich_help_panel", None)
        ):
            with formatter.section(task if isinstance(task, str) else "Commands"):
                room = formatter.width - width - 6
                formatter.write_dl([(name.ljust(width), each.get_short_help_str(room)) for name, each in own])


def command_group() -> typer.Typer:
    # Markup is off because help text and users' names have square brackets in them.
    return typer.Typer(
        cls=_ByTask,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
