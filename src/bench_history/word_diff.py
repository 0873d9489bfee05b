"""The words in which two texts differ."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from bench_history.records import setting_text, to_json

# Matching takes quadratic time, so beyond this many pairs of words the whole middle counts as changed.
_MOST_PAIRS = 2_000_000
_SHORT = 70


class Piece(NamedTuple):
    base: list[str]
    new: list[str]

    @property
    def is_same(self) -> bool:
        return self.base == self.new


def pieces(base: str, new: str) -> list[Piece]:
    """Stretches of words that both have, and stretches that differ, in order."""
    was, now = base.split(), new.split()
    start = _shared_start(was, now)
    end = _shared_start(was[start:][::-1], now[start:][::-1])
    old, young = was[start : len(was) - end], now[start : len(now) - end]
    middle = [Piece(old, young)]
    if len(old) * len(young) <= _MOST_PAIRS:
        matcher = SequenceMatcher(None, old, young, autojunk=False)
        # Texts that share only a word here and there read better as replaced whole.
        if matcher.ratio() >= 0.4:
            middle = [Piece(old[a:b], young[c:d]) for _, a, b, c, d in matcher.get_opcodes()]
    found = [Piece(was[:start], now[:start]), *middle, Piece(was[len(was) - end :], now[len(now) - end :])]
    return [piece for piece in found if piece.base or piece.new]


def changed_words(base: Any, new: Any) -> tuple[str, str]:
    """What only the first of two settings has, and what only the second has."""
    changed = [
        piece for piece in pieces(*(" ".join(_leaves(each)) for each in (base, new))) if not piece.is_same
    ]
    if not changed:  # only white space or nesting differs
        return to_json(base), to_json(new)
    removed, added = (
        " ... ".join(" ".join(piece[side]) for piece in changed if piece[side]) for side in (0, 1)
    )
    return removed, added


def describe_change(key: str, base: Any, new: Any) -> str:
    """Short values in full, and long ones by the words that differ."""
    was, now = setting_text(base), setting_text(new)
    if max(len(was), len(now)) <= _SHORT or None in (base, new):
        return f"{key} from {_cut(was)} to {_cut(now)}"
    parts = zip(("lost", "gained"), changed_words(base, new), strict=True)
    return f"{key} " + " and ".join(f'{verb} "{_cut(words)}"' for verb, words in parts if words)


def _shared_start(one: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _cut(text: str) -> str:
    return text if len(text) <= _SHORT else f"{text[: _SHORT - 3]}..."


def _leaves(value: Any) -> Iterator[str]:
    """A structure as words, so that a prompt inside it is compared as the text that it is."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{key}:"
            yield from _leaves(item)
    elif isinstance(value, list):
        yield from (leaf for item in value for leaf in _leaves(item))
    elif value is not None:
        yield setting_text(value)
