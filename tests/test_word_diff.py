"""The work of matching words is counted, and not timed."""

import random
from difflib import SequenceMatcher

import pytest

from bench_history.model.word_diff import pieces


@pytest.mark.parametrize("loops", [40, 400, 40_000])
def test_a_looping_answer_takes_work_in_step_with_its_length(monkeypatch, loops):
    base, new = "I am sorry. " * loops, "I am very sorry. " * loops
    search, work = SequenceMatcher.find_longest_match, []

    def counting(matcher, alo, ahi, blo, bhi):
        work.append(sum(1 + len(matcher.b2j.get(word, ())) for word in matcher.a[alo:ahi]))
        assert sum(work) <= 500 * 7 * loops
        return search(matcher, alo, ahi, blo, bhi)

    monkeypatch.setattr(SequenceMatcher, "find_longest_match", counting)
    found = pieces(base, new)
    assert [[word for piece in found for word in piece[side]] for side in (0, 1)] == [
        base.split(),
        new.split(),
    ]


def test_long_prose_is_still_matched_word_for_word():
    # Words are as frequent as in English, by Zipf's law.
    base = random.Random(0).choices([f"w{n}" for n in range(5000)], [1 / n for n in range(1, 5001)], k=2000)
    new = ["changed" if place % 97 == 0 else word for place, word in enumerate(base)]
    changed = [piece.new for piece in pieces(" ".join(base), " ".join(new)) if not piece.is_same]
    assert changed == [["changed"]] * 21
