"""A document as plain text that is never cut, or fitted to a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.text import Text

_GAP = 2
_NARROWEST_TEXT = 12
_STYLES = {"bad": "bold red", "good": "green", "warning": "yellow", "quiet": "dim", "strong": "bold"}


def plain(blocks: Iterable[Block]) -> str:
    sections = []
    for title, block in _titled(blocks):
        match block:
            case Table():
                lines = [*_plain_table(block), *filter(None, [block.left_out])]
            case Paragraph(text) | Heading(text):
                lines = [printable(text)]
            case Bullets(items) | Verbatim(items):
                lines = [_indent(item) + printable(item) for item in items]
        sections.append("\n".join([printable(title), *lines] if title else lines))
    return inert("\n".join(f"{section}\n" for section in sections))


def for_terminal(blocks: Iterable[Block]) -> str:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for index, (title, block) in enumerate(_titled(blocks)):
            if index:
                console.print()
            if title:
                console.print(_styled(Toned(title, "strong")))
            for part in _fitted(block, console.width):
                console.print(part)
    return inert(captured.get())


def _titled(
    blocks: Iterable[Block],
) -> Iterator[tuple[str, Heading | Paragraph | Bullets | Table | Verbatim]]:
    """Folds are opened, and a title sits directly on the block under it."""
    title = ""
    for block in _unfolded(blocks):
        if isinstance(block, Heading):
            if title:
                yield "", Heading(title)
            title = block.text
        else:
            yield title, block
            title = ""
    if title:
        yield "", Heading(title)


def _unfolded(blocks: Iterable[Block]) -> Iterator[Heading | Paragraph | Bullets | Table | Verbatim]:
    for block in blocks:
        if isinstance(block, Fold):
            yield Heading(block.title)
            yield from _unfolded(block.blocks)
        else:
            yield block


def _plain_table(table: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in (table.headers, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (
            " " * (width - _width(cell)) + cell if kind == "n" else cell + " " * (width - _width(cell))
            for cell, width, kind in zip(row, widths, table.kinds, strict=True)
        )
        yield (" " * _GAP).join(padded).rstrip()


def _indent(item: str) -> str:
    return "  " if isinstance(item, Detail) else ""


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fitted(
    block: Heading | Paragraph | Bullets | Table | Verbatim, width: int
) -> Iterator["RenderableType"]:
    match block:
        case Table():
            yield from _fitted_table(block, width)
            if block.left_out:
                yield _styled(Toned(block.left_out, "quiet"))
        case Heading(text):
            yield _styled(Toned(text, "strong"))
        case Paragraph(text):
            yield _styled(text)
        case Verbatim(lines):
            yield from map(_styled, lines)
        case Bullets(items):
            for item in items:
                lines = textwrap.wrap(
                    printable(item),
                    max(width, 10),
                    initial_indent=_indent(item),
                    subsequent_indent="  ",
                    break_on_hyphens=False,
                )
                yield from (
                    _styled(Toned(line, item.tone) if isinstance(item, Toned) else line) for line in lines
                )


def _fitted_table(table: Table, width: int) -> Iterator["RenderableType"]:
    from rich.table import Table as RichTable

    natural = [
        max(_width(printable(cell)) for cell in column)
        for column in zip(table.headers, *table.rows, strict=True)
    ]
    widths = _share_width(table, natural, width - _GAP * (len(natural) - 1))
    if widths is None:
        yield from _stacked(table)
        return
    grid = RichTable(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="bold")
    for header, kind, column_width in zip(table.headers, table.kinds, widths, strict=True):
        grid.add_column(
            _styled(header), justify="right" if kind == "n" else "left", overflow="fold", width=column_width
        )
    for row in table.rows:
        grid.add_row(*map(_styled, row))
    yield grid


def _share_width(table: Table, natural: list[int], available: int) -> list[int] | None:
    """Headers wrap first and then names; None if the numbers would not stay whole."""
    widths = list(natural)
    for index, kind in enumerate(table.kinds):
        if kind != "t" and sum(widths) > available:
            pieces = [*table.headers[index].split(), *(row[index] for row in table.rows)]
            widths[index] = max(map(_width, pieces), default=0)
    wrapping = [index for index, kind in enumerate(table.kinds) if kind == "t"]
    for index in wrapping:
        widths[index] = min(widths[index], available)
    while sum(widths) > available:
        widest = max(wrapping, key=widths.__getitem__, default=None)
        if widest is None or widths[widest] <= _NARROWEST_TEXT:
            return None
        widths[widest] -= 1
    return widths


def _stacked(table: Table) -> Iterator["Text"]:
    for row in table.rows:
        yield _styled(Toned(row[0], "strong"))
        labelled: Sequence[tuple[str, str]] = list(zip(table.headers, row, strict=True))[1:]
        yield from (_styled(f"  {header}: ") + _styled(cell) for header, cell in labelled if cell)


def _styled(text: str) -> "Text":
    from rich.text import Text

    return Text(printable(text), style=_STYLES[text.tone] if isinstance(text, Toned) else "", overflow="fold")
