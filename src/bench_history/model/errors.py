"""The errors that reach a user. Each message says where, what, and what to do."""

import re
import zlib
from collections.abc import Iterable

# A URL that was taken for a path has lost one of its slashes. PASSWORD is the placeholder in advice.
_PASSWORD = re.compile(r"(\w:/+[^/\s:@]*:)(?!PASSWORD@)\S{1,500}(?=@)|(\b(?:ssl)?password=)[^\s&]+")


def without_secrets(message: str) -> str:
    """A message may quote a file or what was typed, such as a database's URL in the wrong place."""
    from bench_history.model.redaction.text import redact_text  # not at the top, so that help stays instant

    return redact_text(_PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", message))


class BenchError(Exception):
    """The job could not be done: a bad file, reference, setting or database."""

    def __init__(self, message: object = "", *rest: object) -> None:
        super().__init__(without_secrets(str(message)), *rest)


class UsageError(BenchError):
    """The options make no sense, alone or together."""


class NoMatchError(BenchError):
    """The runs have no such model, scenario, category or measure."""


class InputError(BenchError):
    """A file cannot be read as a run."""


class NotResultsError(InputError):
    """A file is sound, but holds something other than results."""


class UnclearTableError(NotResultsError):
    """A table may hold results, and the message gives the command that would say so."""


class SideFileError(NotResultsError):
    """A file is a harness's index or data set, or one of bench's own reports."""


def listed(names: Iterable[object], most: int = 10) -> str:
    """Join names for a message, counting those that do not fit."""
    every = [str(name) for name in names]
    shown = ", ".join(every[:most])
    return f"{shown} and {len(every) - most:,} more" if len(every) > most else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_suite(name: str) -> str:
    """A suite named after its tasks can run to hundreds of characters. --suite takes this form too."""
    return name if len(name) <= 60 else f"{name[:45]}...{zlib.crc32(name.encode(errors='replace')):08x}"


def p_value(p: float) -> str:
    """Near the usual level it gets a third digit, so that 0.0496 does not read as 0.05."""
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.3g}" if 0.045 < p < 0.07 else f"p = {p:.2g}"
