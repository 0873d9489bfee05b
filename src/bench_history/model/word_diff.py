"""The words in which two texts differ."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from bench_history.model.records import setting_text, to_json

# Enough to match two thousand words of prose that changed throughout.
_COMPARISONS_PER_WORD = 500
_SHORT = 70


class Piece(NamedTuple):
    base: list[str]
    new: list[str]

    @property
    def is_same(self) -> bool:
        return self.base == self.new


class _BoundedMatcher(SequenceMatcher[str]):
    """difflib takes cubic time on repeated words. This stops at a budget, and the rest counts as changed."""

    def __init__(self, base: list[str], new: list[str]) -> None:
        super().__init__(None, base, new, autojunk=False)
        counts = Counter(new)
        # A search compares each word of the base with every occurrence of it in the new text.
        self._cost_up_to = [0, *accumulate(1 + counts[word] for word in base)]
        self._budget = _COMPARISONS_PER_WORD * (len(base) + len(new))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        cost = self._cost_up_to[-1 if ahi is None else ahi] - self._cost_up_to[alo]
        if cost > self._budget:
            return Match(alo, blo, 0)
        self._budget -= cost
        return super().find_longest_match(alo, ahi, blo, bhi)


def pieces(base: str, new: str) -> list[Piece]:
    """Stretches of words that both have, and stretches that differ, in order."""
    was, now = base.split(), new.split()
    start = _shared_start(was, now)
    end = _shared_start(was[start:][::-1], now[start:][::-1])
    old, young = was[start : len(was) - end], now[start : len(now) - end]
    middle, matcher = [Piece(old, young)], _BoundedMatcher(old, young)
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
