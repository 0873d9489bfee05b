"""A scenario's question and answers, with the differing words marked as in `git diff --word-diff`."""

import re
from collections.abc import Iterator
from itertools import islice, product, repeat, zip_longest

from bench_history.model.reports.diff import Answer, Exchange
from bench_history.model.word_diff import pieces
from bench_history.show import words

LEGEND = "[-words-] are only in the base, and {+words+} only in the new run."

_MARKS = (("[-", "-]"), ("{+", "+}"))
_DIGEST = re.compile(r"(?<=characters left out); SHA-256 \w+")
_LONGEST = 240
_CONTEXT_WORDS = 5


def brief(exchange: Exchange) -> Iterator[str]:
    """The question, and the two trials that show the change best."""
    yield from _question(exchange, whole=False)
    was, now = most_telling_trials(exchange)
    if was and now and was.output is not None and was.output == now.output and now.status != "error":
        yield f"Same answer: {shortened(was.output) or '(empty)'}"
        yield f"Scored {words.number(was.score)} before, and {words.number(now.score)} after"
    else:
        texts = marked(*(each.output if each else None for each in (was, now)), whole=False)
        for label, answer, text in zip(("Before", "After"), (was, now), texts, strict=True):
            yield from [_answer(label, answer, text)] if answer else ()
        yield from unseen_difference(was.output, now.output) if was and now else ()
    yield from (shortened(line) for line in _grading(now)) if now else ()


def in_full(exchange: Exchange) -> Iterator[str]:
    """Every trial. Each is marked against the other run's most telling one."""
    yield from _question(exchange, whole=True)
    was, now = (each.output if each else None for each in most_telling_trials(exchange))
    for side, (label, answers) in enumerate((("Before", exchange.base), ("After", exchange.new))):
        for number, answer in enumerate(answers, 1):
            pair = (was, answer.output) if side else (answer.output, now)
            trial = f", trial {number}" if len(answers) > 1 else ""
            yield from _answer(label + trial, answer, marked(*pair, whole=True)[side]).split("\n")
            yield from (line for each in _grading(answer) for line in f"  {each}".split("\n"))
    yield from unseen_difference(was, now)


def _grading(answer: Answer) -> Iterator[str]:
    if answer.explanation:
        yield f"Grader: {answer.explanation}"
    if answer.reasons and (answer.status == "error" or not answer.explanation):
        yield f"{'Error' if answer.status == 'error' else 'Reason'}: {'; '.join(answer.reasons)}"


def unseen_difference(base: str | None, new: str | None) -> Iterator[str]:
    """Where two answers differ in a way that marking words cannot show."""
    if base is None or new is None or base == new:
        return
    if base.split() == new.split():
        at = next(index for index, (a, b) in enumerate(zip_longest(base, new)) if a != b)
        was, now = (repr(each[max(0, at - 15) : at + 15]) for each in (base, new))
        yield f"Only white space differs: {was} became {now}"
    elif _DIGEST.sub("", base) == _DIGEST.sub("", new):
        yield "They differ in the part that was left out."


def marked(base: str | None, new: str | None, *, whole: bool) -> tuple[str, str]:
    base, new = (each and _DIGEST.sub("", each) for each in (base, new))
    if not base or not new or base.split() == new.split():
        return (base or "", new or "") if whole else (shortened(base or ""), shortened(new or ""))
    found = pieces(base, new)

    def side(index: int, text: str) -> str:
        # In full, the text keeps its own line breaks.
        gaps = iter(re.findall(r"\s+|$", text.lstrip()) if whole else repeat(" "))
        parts = []
        for place, piece in enumerate(found):
            own = piece[index]
            if own and not whole:
                own = (
                    _around_changes(own, place, len(found))
                    if piece.is_same
                    else shortened(" ".join(own)).split()
                )
            if own and not piece.is_same:
                own = [*own[:-1], own[-1] + _MARKS[index][1]]
                own[0] = _MARKS[index][0] + own[0]
            parts += [word + next(gaps, " ") for word in own]
        joined = "".join(parts).strip()
        return joined if whole else shortened(joined, 2 * _LONGEST)

    return side(0, base), side(1, new)


def stretches(base: str | None, new: str | None, side: int) -> Iterator[tuple[str, bool]]:
    """One of two texts to the letter, in parts, each with whether the other text lacks it."""
    base, new = (each and _DIGEST.sub("", each) for each in (base, new))
    text = (new if side else base) or ""
    spans, start = re.finditer(r"\S+", text), 0
    for piece in pieces(base, new) if base and new else ():
        if (own := list(islice(spans, len(piece[side])))) and not piece.is_same:
            yield from ((text[start : own[0].start()], False), (text[own[0].start() : own[-1].end()], True))
            start = own[-1].end()
    yield text[start:], False


def _around_changes(same: list[str], place: int, count: int) -> list[str]:
    """Of a long stretch that both have, only the words next to a change."""
    before, after = (_CONTEXT_WORDS * is_near for is_near in (place > 0, place < count - 1))
    return same if len(same) <= 3 * _CONTEXT_WORDS else [*same[:before], "...", *same[len(same) - after :]]


def _question(exchange: Exchange, *, whole: bool) -> Iterator[str]:
    for label, was, now in (
        ("Input", exchange.base_input, exchange.input),
        ("Expected", exchange.base_expected, exchange.expected),
    ):
        old, young = marked(was, now, whole=whole)
        yield from f"{label} before: {old}".split("\n") if was else ()
        yield from f"{label}{' after' if was else ''}: {young}".split("\n") if now else ()


def most_telling_trials(exchange: Exchange) -> tuple[Answer | None, Answer | None]:
    """The pair that went furthest in the scenario's own direction; of those, one with the same answer."""
    if not exchange.base or not exchange.new:
        worst = [
            min(side, key=lambda each: each.status == "pass", default=None)
            for side in (exchange.base, exchange.new)
        ]
        return worst[0], worst[1]
    was, now = (sum(each.score or 0 for each in side) / len(side) for side in (exchange.base, exchange.new))
    sign = 1 if now > was else -1

    had_errors = any(each.status == "error" for each in exchange.base)

    def weight(pair: tuple[Answer, Answer]) -> tuple[bool, float, bool, bool]:
        base, new = pair
        return (
            new.status == "error" and not had_errors,
            sign * ((new.score or 0) - (base.score or 0)),
            base.status != new.status,
            base.output == new.output,
        )

    return max(product(dict.fromkeys(exchange.base), dict.fromkeys(exchange.new)), key=weight)


def _answer(label: str, answer: Answer, text: str) -> str:
    shown = text or ("" if answer.output is None else "(empty)")
    return f"{label} ({_outcome(answer)}){f': {shown}' if shown else ''}"


def _outcome(answer: Answer) -> str:
    score = "no score" if answer.score is None else words.number(answer.score)
    notes = [answer.status] * (answer.status != "pass") + ["cut off"] * bool(answer.cut_off and answer.output)
    return ", ".join([score, *notes])


def shortened(text: str, longest: int = _LONGEST) -> str:
    """On one line, with its start and its end."""
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[: longest // 2]} ... {line[-longest // 2 :]}"
