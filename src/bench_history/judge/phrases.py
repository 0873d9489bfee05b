"""Words that the newly failing answers share, and that passing and earlier answers lack."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from statistics import fmean, median
from typing import NamedTuple

from scipy.special import bdtr

from bench_history.judge.answers import Answered, examples
from bench_history.judge.findings import Bar
from bench_history.model.reports.diff import Finding

_SENTENCE = re.compile(r"(?:[^.!?:\n]|[.!?:](?!\s|$))+")
_WORD = re.compile(r"\w+(?:['\u2019.-]\w+)*")
_SEED_WORDS = 3
_MOST_WORDS = 14
_LEAST_SCENARIOS = 3
# A phrase may turn up in other answers at this share of its count among the failing ones.
_STRAY = 0.1

Words = tuple[str, ...]


class Answers(NamedTuple):
    """Text IDs, with how many trials gave each."""

    failing: dict[str, Counter[int]]  # newly, by scenario
    passing: Counter[int]
    earlier: Counter[int]
    recovered: int  # scenarios that clearly went the other way

    @property
    def ids(self) -> set[int]:
        return {id for each in (*self.failing.values(), self.passing, self.earlier) for id in each}


def sort_answers(scenarios: Sequence[Answered], *, lower_is_better: bool) -> Answers:
    """An answer fails if it scored clearly under the base's mean, or failed where no base trial did."""
    sign = -1 if lower_is_better else 1
    typical = median([each.delta for each in scenarios] or [0.0])
    # Three median deviations are about two standard deviations.
    noise = 3 * median([abs(each.delta - typical) for each in scenarios] or [0.0])
    answers = Answers({}, Counter(), Counter(), sum(sign * each.delta > noise for each in scenarios))
    for scenario in scenarios:
        before, was_sound = fmean(scenario.base_scores), all(each.status == "pass" for each in scenario.base)
        answers.earlier.update(each.texts.output for each in scenario.base if each.texts.output is not None)
        for _, score, status, cut_off, texts, _ in scenario.new:
            if texts.output is None or score is None or cut_off or status == "error":
                continue
            fell = sign * (before - score) > 1e-9 + (0 if status == "fail" else noise)
            if (fell or (was_sound and status == "fail")) and sign * scenario.delta <= 0:
                answers.failing.setdefault(scenario.key, Counter())[texts.output] += 1
            elif status == "pass" and sign * (score - before) >= -1e-9:
                answers.passing[texts.output] += 1
    return answers


def find_phrase(
    answers: Answers, texts: Mapping[int, str], deltas: Mapping[str, float], bar: Bar
) -> Finding | None:
    """`deltas` has each shared scenario's change."""
    seeds_of = {id: set(_seeds(texts[id])) for own in answers.failing.values() for id in own}
    where: dict[Words, dict[str, int]] = {}  # trials, by scenario
    for key, own in answers.failing.items():
        for id, count in own.items():
            for seed in seeds_of[id]:
                trials = where.setdefault(seed, {})
                trials[key] = trials.get(key, 0) + count
    where = {seed: trials for seed, trials in where.items() if len(trials) >= _LEAST_SCENARIOS}
    passing, earlier = (_count(where.keys(), side, texts) for side in (answers.passing, answers.earlier))

    def is_telling(seed: Words) -> bool:
        count = sum(where[seed].values())
        # A word that all answers gained makes new pairs with a failure's old words, and explains nothing.
        gained_by_all = any(passing[(word,)] > _STRAY * count >= earlier[(word,)] for word in seed)
        return passing[seed] + earlier[seed] <= _STRAY * count and not gained_by_all

    if not (telling := [seed for seed in where if is_telling(seed)]):
        return None
    seed = min(telling, key=lambda each: (-len(where[each]), -len(each), each))
    own_deltas = {key: deltas[key] for key in where[seed]}
    count, part, total = sum(where[seed].values()), sum(own_deltas.values()), sum(deltas.values())
    # Corrected for the number of phrases of this size that the failing answers have room for.
    p = float(bdtr(earlier[seed], count + earlier[seed], 0.5)) * len(answers.failing) / len(own_deltas)
    stands_out = bar.is_cleared(
        p, len(own_deltas), answers.recovered, sum(delta**2 for delta in own_deltas.values())
    )
    # Failures that were only reworded come with as many recoveries, and leave the average where it was.
    if not stands_out or total * part < part**2 / 4:
        return None
    having = [texts[id] for key in sorted(own_deltas) for id in answers.failing[key] if seed in seeds_of[id]]
    return Finding(
        "phrase",
        part / bar.pairs,
        len(own_deltas),
        phrase=_widen(seed, having),
        examples=examples(own_deltas),
    )


def _sentences(text: str) -> Iterator[tuple[Words, list[re.Match[str]]]]:
    for sentence in _SENTENCE.finditer(text):
        found = list(_WORD.finditer(text, sentence.start(), sentence.end()))
        yield tuple(each[0].lower() for each in found), found


def _seeds(text: str) -> Iterator[Words]:
    for sentence in _SENTENCE.findall(text.lower()):
        words = _WORD.findall(sentence)
        for length in range(_SEED_WORDS):
            yield from zip(*(words[start:] for start in range(length + 1)), strict=False)


def _count(seeds: Set[Words], answers: Counter[int], texts: Mapping[int, str]) -> Counter[Words]:
    counts: Counter[Words] = Counter()
    for id, trials in answers.items() if seeds else ():
        counts.update(dict.fromkeys(seeds & set(_seeds(texts[id])), trials))
    return counts


def _widen(seed: Words, texts: Sequence[str]) -> str:
    """The longest stretch around the seed that nearly all the texts have, as one of them spells it."""
    places = [place for text in texts[:200] if (place := _first_place(seed, text))]
    if not places:
        return " ".join(seed)
    start, end = 0, len(seed)
    for step in (1, -1):
        while end - start < _MOST_WORDS:
            offset = end if step > 0 else start - 1
            words = [own[at + offset] if 0 <= at + offset < len(own) else None for own, _, at in places]
            word, count = Counter(words).most_common(1)[0]
            if word is None or count < 0.8 * len(places):
                break
            places = [place for place, own in zip(places, words, strict=True) if own == word]
            start, end = min(start, offset), max(end, offset + 1)
    _, found, at = places[0]
    text, last = found[0].string, found[at + end - 1].end()
    phrase = text[found[at + start].start() : last]
    # A bracket that the phrase opens is closed too.
    return phrase + text[last : last + 1] * any(
        phrase.count(a) > phrase.count(b) and text.startswith(b, last) for a, b in ("[]", "()")
    )


def _first_place(seed: Words, text: str) -> tuple[Words, list[re.Match[str]], int] | None:
    places = ((words, found, at) for words, found in _sentences(text) for at in range(len(words)))
    return next(
        ((words, found, at) for words, found, at in places if words[at : at + len(seed)] == seed), None
    )
