"""Take what a failure reason quotes of a question or an answer out of it."""

import re
from collections.abc import Iterable

LEFT_OUT = "[text]"

# A shorter match is as likely to be chance as a quotation.
_SHORTEST_PIECE = 16
_SHORTEST_OPENING = 5
_OPENING = r"""(?:(?<!\w)['`]|["“«])"""
_CLOSING = r"""(?:['`](?!\w)|["”»])"""
_EACH_QUOTATION = re.compile(f"{_OPENING}(.+?){_CLOSING}")
# From the first mark to the last, since a quotation may hold marks. A reason that was cut has no last.
_ALL_QUOTATIONS = re.compile(rf"{_OPENING}(?:.*\.\.\.\Z|.*{_CLOSING})", re.S)


def without_quotes(reason: str, texts: Iterable[str | None], *, is_error: bool) -> str:
    """A failure quotes answers. An error mostly quotes its provider, so only what `texts` have is cut."""
    known = [folded for text in texts if (folded := _lowered(" ".join((text or "").split())))]
    reason = " ".join(reason.split())
    spans = [span for text in known for span in _shared_spans(_lowered(reason), text)]
    if is_error:
        quotations = _EACH_QUOTATION.finditer(reason)
        spans += [each.span() for each in quotations if any(_lowered(each[1]) in text for text in known)]
    else:
        spans += [each.span() for each in _ALL_QUOTATIONS.finditer(reason)]
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [reason[position:start], LEFT_OUT]
        position = max(position, end)
    return "".join([*pieces, reason[position:]])


def is_explanation(reason: str, explanation: str | None) -> bool:
    """Whether the reason is a line of what a grader said about an answer, which retells that answer."""
    start = " ".join(reason.split()).removesuffix("...")
    return any(" ".join(line.split()).startswith(start) for line in (explanation or "").splitlines())


def holds_text(name: str, text: str | None) -> bool:
    """Whether a key or title is made of the text: all of a short one, or the start of a long one."""
    folded = " ".join((text or "").split())
    name = " ".join(name.split())
    return bool(folded) and (folded[:40] in name if len(folded) > 40 else any(_whole_words(name, folded)))


def _lowered(text: str) -> str:
    """Graders often compare in lower case. Each character keeps its place."""
    lower = text.lower()
    return lower if len(lower) == len(text) else "".join(each.lower()[0] for each in text)


def _shared_spans(reason: str, text: str) -> Iterable[tuple[int, int]]:
    if len(text) < _SHORTEST_PIECE:
        return _whole_words(reason, text)
    # A reason often gives only the first words.
    openings = [text[: each.start()] for each in re.finditer(r"\W", text[:_SHORTEST_PIECE])]
    starts = range(len(reason) - _SHORTEST_PIECE + 1)
    return [
        *(span for each in openings if len(each) >= _SHORTEST_OPENING for span in _whole_words(reason, each)),
        *((at, at + _SHORTEST_PIECE) for at in starts if reason[at : at + _SHORTEST_PIECE] in text),
    ]


def _whole_words(within: str, text: str) -> Iterable[tuple[int, int]]:
    # Word boundaries are ASCII ones, because Chinese and Japanese have no spaces between words.
    found = re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", within, re.ASCII) if text in within else ()
    return [each.span() for each in found]
