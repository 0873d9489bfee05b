"""Where results and notices go, and in which format."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

import typer

from bench_history.cli.files import write_files
from bench_history.model.errors import BenchError, UsageError, without_secrets

if TYPE_CHECKING:
    from bench_history.model.doubts import Doubt
    from bench_history.show.document import Block

TABLE_FORMATS = ("text", "json", "markdown", "csv")
REGRESSION_FOUND = 3

_EXTENSIONS = {
    "": "text",
    ".txt": "text",
    ".log": "text",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "csv",
    ".xml": "junit",
}


class Output:
    """Made before the work starts, so that a wrong --format costs nothing."""

    def __init__(
        self,
        format: str | None,
        path: Path | None = None,
        formats: Sequence[str] = TABLE_FORMATS,
        *,
        piped: str = "text",
    ) -> None:
        self._path = path
        self._default = "text" if sys.stdout.isatty() else piped
        named = format and format.lower()
        self.format = {"md": "markdown"}.get(named or "", named) or (
            _EXTENSIONS.get(path.suffix.lower()) if path else self._default
        )
        if self.format not in formats:
            cause = f"--format {format}" if format else f"--output {path} names no format by its extension"
            raise UsageError(f"{cause}: choose a --format from {', '.join(formats)}")

    def emit(
        self,
        report: object,
        document: Callable[[], Sequence["Block"]],
        others: Mapping[str, Callable[[], str]] | None = None,
        warnings: Iterable["Doubt"] = (),
        columns: Sequence[str] = (),
    ) -> None:
        """`warnings` go to stderr when what is printed has no place for them. A list gives `columns`."""
        from bench_history.show import data, markdown, text

        writers = {
            "text": lambda: text.plain(document()),
            "markdown": lambda: markdown.markdown(document()),
            "json": lambda: data.as_json(report),
            **(others or {}),
        }
        if self._path:
            write_files({self._path: writers[self.format or ""]()}, columns)
        shown = self._default if self._path else self.format or ""
        write_stdout(
            text.for_terminal(document()) if shown == "text" and sys.stdout.isatty() else writers[shown]()
        )
        if shown == "csv" or (shown == "json" and isinstance(report, list)):
            warn(warnings)

    def confirm(self, facts: Mapping[str, object], sentence: str) -> None:
        """For a command that changes one thing."""
        from bench_history.show import data

        if self.format == "json":
            write_stdout(without_secrets(data.as_json(facts)))
        else:
            say(sentence)


def exit_for_gate(headline: str, outcome: str, warnings: Iterable["Doubt"]) -> NoReturn:
    """For a gate that did not pass. A CI log may show only stderr."""
    notice(headline)
    for each in warnings if outcome == "undecided" and not sys.stdout.isatty() else ():
        if each.blocks:
            notice(f"Undecided ({each.code}): {each.message}")
    raise typer.Exit(REGRESSION_FOUND if outcome == "failed" else 1)


def write_stdout(content: str) -> None:
    _write(sys.stdout, content)


def say(result: str) -> None:
    from bench_history.show.document import inert, printable

    write_stdout(f"{inert(printable(without_secrets(result)))}\n")


def notice(message: str, *, multiline: bool = False) -> None:
    from bench_history.show.document import inert, printable

    message = without_secrets(message)
    _write(
        sys.stderr,
        "".join(f"{inert(printable(line))}\n" for line in (message.split("\n") if multiline else [message])),
    )


def confirm(question: str) -> None:
    notice(f"{question} [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BenchError("nothing was removed. --yes removes without asking")


def notice_nothing_stored(database: str) -> None:
    notice(f"Nothing is stored in {database}, so these are the runs on disk. `bench ingest` stores them.")


def warn(doubts: Iterable["Doubt"]) -> None:
    from bench_history.show import words

    for doubt in doubts:
        notice(words.warning(doubt))


def _write(stream: TextIO, content: str) -> None:
    try:
        stream.write(content)
        stream.flush()
    except OSError as error:
        # What is still buffered must not fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has seen enough, such as `head`, must not change a gate's exit code.
        if not isinstance(error, BrokenPipeError):
            raise
