"""A report laid out once, for the text and Markdown writers to print. Every string in it is plain text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

Tone = Literal["bad", "good", "warning", "quiet", "strong"]

# Control characters, and those that reorder or break a line on screen.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WORKFLOW_COMMAND = re.compile(r"^[^\S\n]*(?=::)|##(?=\[)", re.M)


class Toned(str):
    """Text that a terminal may colour. The words carry the meaning without it."""

    tone: Tone

    def __new__(cls, text: str, tone: Tone) -> "Toned":
        toned = super().__new__(cls, text)
        toned.tone = tone
        return toned


class Detail(str):
    """In a list, an item that belongs under the one before it."""


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str


class Bullets(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    # A letter a column: `t` is text that may wrap, `w` a word and `n` a number, which stay whole.
    kinds: str
    left_out: str = ""


class Verbatim(NamedTuple):
    lines: Sequence[str]


class Fold(NamedTuple):
    """Details, which Markdown shows folded."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Paragraph | Bullets | Table | Verbatim | Fold


def printable(text: str) -> str:
    """Spell out whatever could move the cursor or command a terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """GitHub Actions obeys a log line that starts with `::`, or that has `##[` anywhere."""
    return _WORKFLOW_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##[" in text else text


def filled_columns(columns: Mapping[tuple[str, str], Sequence[str]]) -> Table:
    """A table of the columns, by header and kind, that have anything in them."""
    used = {column: cells for column, cells in columns.items() if any(cells)}
    return Table(
        [name for name, _ in used], list(zip(*used.values(), strict=True)), "".join(kind for _, kind in used)
    )


def bounded(
    headers: Sequence[str], rows: Iterable[Sequence[str]], kinds: str, total: int, hint: str
) -> Table:
    shown = list(rows)
    return Table(
        headers, shown, kinds, f"... and {total - len(shown):,} more; {hint}" if total > len(shown) else ""
    )
