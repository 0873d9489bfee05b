"""Results as they are pasted from a chat or a README: in a code fence, or as a Markdown table."""

import re
from collections.abc import Callable

_FENCE_WITHIN = 5000
# A quote before the fence could open a cell, and a tag an XML file, whose text holds the fence.
_OPENING = re.compile(r'(?!\s*<)((?:[^"\n]*\n)*?) {0,3}(`{3,}|~{3,})[\w .+-]*\r?(?=\n)')
_STARTS_A_ROW = re.compile(r"^\s*[|{\[]", re.M)
_RULE = re.compile(r":?-+:?")
_BAR = re.compile(r"(?<!\\)\|")
_EMPHASIS = re.compile(r"(\*\*|`)((?:(?!\1).)+)\1")
_LINE_END = re.compile(r"\r\n|\r|\n")


def unfenced(text: str, is_json: Callable[[str], object]) -> str:
    """Without a code fence and the prose after it, or before it too for JSON. Lines keep their numbers."""
    opening = _OPENING.match(text[:_FENCE_WITHIN])
    if not opening or _STARTS_A_ROW.search(before := opening[1]):
        return text
    inside, closing, after = text[opening.end() :].rpartition(f"\n{opening[2]}")
    if not closing:
        raise ValueError("its code fence is not closed. Is the file cut off?")
    if not re.search(r"[,;\t|{]", inside):
        return text  # such as the command that made the table below it
    if _STARTS_A_ROW.search(after):
        raise ValueError("has rows both in its code fence and after it. Keep only one table")
    return ("\n" * before.count("\n") if is_json(inside) else before) + inside + "\n"


def is_rule(line: str) -> bool:
    """The `|---|--:|` under a table's header."""
    return "|" in line and all(map(_RULE.fullmatch, cells_of(line)))


def cells_of(line: str) -> list[str]:
    cells = _BAR.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
    return [_plain(cell.strip().replace("\\|", "|")) for cell in cells]


def lines_of(text: str) -> list[str]:
    return _LINE_END.split(text)


def _plain(cell: str) -> str:
    """The best score is often in bold."""
    return found[2] if (found := _EMPHASIS.fullmatch(cell)) else cell
