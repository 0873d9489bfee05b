"""A document as GitHub's Markdown, in which users' text stays text."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import cache

from bench_history.show.document import (
    Block,
    Bullets,
    Detail,
    Fold,
    Heading,
    Paragraph,
    Table,
    Toned,
    Verbatim,
    inert,
    printable,
)

GITHUB_COMMENT_LIMIT = 65_536

_LONGEST_WHEN_CUT = 300
# An underscore inside a word is no emphasis, and names read better without the backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, issue numbers, links and emoji after unescaping, so only a character between
# the parts stops it. The word joiner is invisible.
_AUTOMATIC = re.compile(r"@(?=\w)|(?<!&)#(?=\d)|:(?=//|[a-z_+][\w+-]*:)|\bwww(?=\.)|\bGH-(?=\d)")
_BLOCK_START = re.compile(r"^(\d*)([#=]|[-+.)](?=\s|-|$))")


def markdown(blocks: Sequence[Block], most_bytes: int | None = None) -> str:
    """Within `most_bytes`, if given: long lists are halved, with a count of what went, until it fits."""
    text, most_rows = _Writer(None).write(blocks), 1024
    while most_bytes and len(inert(text).encode()) >= most_bytes and most_rows:
        most_rows //= 2
        text = _Writer(most_rows).write(blocks)
    return inert(text)


def escape(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))
    return _AUTOMATIC.sub(r"\g<0>&NoBreak;", escaped)


class _Writer:
    def __init__(self, most_rows: int | None) -> None:
        self._most_rows = most_rows
        # A long table repeats its cells. A toned word equals the same word in a name, so it is kept apart.
        self._plain, self._toned = cache(self._inline), cache(self._inline)

    def write(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(filter(None, ("\n".join(self._lines(block)) for block in blocks))) + "\n"

    def _lines(self, block: Block) -> Iterator[str]:
        match block:
            case Heading(text, level):
                yield f"{'#' * level} {self._inline(text, emphasis=False)}"
            case Paragraph(text):
                yield self._line(text)
            case Bullets(items):
                for item in items[: self._most_rows]:
                    yield f"{'  ' * isinstance(item, Detail)}- {self._line(item)}"
                yield from self._cut_note(len(items))
            case Table(headers, rows, kinds, left_out):
                yield self._row(headers)
                yield f"|{'|'.join(' ---: ' if kind == 'n' else ' --- ' for kind in kinds)}|"
                yield from map(self._row, rows[: self._most_rows])
                yield from self._cut_note(len(rows))
                yield from ("", self._line(left_out)) if left_out else ()
            case Verbatim(lines):
                fence = "`" * max(3, *(len(run) + 1 for line in lines for run in re.findall("`*", line)))
                yield from (fence, *map(printable, lines), fence)
            case Fold(title, blocks):
                yield f"<details><summary>{html.escape(title)}</summary>\n\n{self.write(blocks)}\n</details>"

    def _cut_note(self, count: int) -> Iterator[str]:
        if self._most_rows is not None and count > self._most_rows:
            yield f"\n{count - self._most_rows:,} more left out, to fit a comment."

    def _row(self, cells: Sequence[str]) -> str:
        escaped = [self._plain(cell) if type(cell) is str else self._toned(cell) for cell in cells]
        return f"| {' | '.join(escaped)} |"

    def _line(self, text: str) -> str:
        return _BLOCK_START.sub(r"\1\\\2", self._inline(text).strip())

    def _inline(self, text: str, *, emphasis: bool = True) -> str:
        is_cut = self._most_rows is not None and len(text) > _LONGEST_WHEN_CUT
        escaped = escape(f"{text[:_LONGEST_WHEN_CUT]}..." if is_cut else text)
        is_strong = emphasis and isinstance(text, Toned) and text.tone in ("bad", "strong")
        return f"**{escaped.strip()}**" if is_strong else escaped
