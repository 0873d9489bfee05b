"""Which scenario each run's keys stand for: by alias, by title, or by input."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from bench_history.model.config import Aliases
from bench_history.model.records import RunInfo
from bench_history.model.redaction.text import redact_key
from bench_history.select.keys import (
    Described,
    KeyMap,
    match_hashes,
    match_inputs,
    match_keys,
    require_distinct,
)
from bench_history.select.workspace import Placed
from bench_history.store import descriptions


class Matches(NamedTuple):
    maps: list[KeyMap]  # one for each run, since a key can pass from one scenario to another
    by_title: KeyMap
    by_input: KeyMap


def match_scenarios(runs: Sequence[Placed], aliases: Aliases, known: Mapping[int, KeyMap]) -> Matches:
    """`runs` come oldest first, and a scenario goes by its newest key. The `known` maps are kept."""
    titles = cache(lambda index: descriptions.titles(runs[index].connection, runs[index].run.id))
    questions = cache(lambda index: descriptions.questions(runs[index].connection, runs[index].run.id))
    signature = cache(
        lambda index: (
            runs[index].connection,
            descriptions.signature(runs[index].connection, runs[index].run.id),
        )
    )
    by_title: KeyMap = {}
    if len({each.run.info.has_ids for each in runs}) > 1:
        by_title = match_keys(
            [Described(titles(i), each.run.info.has_ids, each.run.has_trials) for i, each in enumerate(runs)]
        )

    by_hash: KeyMap = {}
    if any(_may_hide_keys(each.run.info) for each in runs):
        # Keys that are settled count as the newest.
        order = sorted(range(len(runs)), key=known.__contains__)
        by_hash = match_hashes(
            [[known.get(i, {}).get(key, key) for key in titles(i)] for i in order], redact_key
        )

    def by_name(index: int) -> KeyMap:
        if not (by_title or by_hash or aliases.scenarios):
            return {}
        renamed = {**by_hash, **by_title}
        names = {key: aliases.scenario(renamed.get(key, key)) for key in titles(index)}
        require_distinct(names, "scenarios", runs[index].run.info.name)
        return {key: name for key, name in names.items() if key != name}

    maps = [known[index] if index in known else by_name(index) for index in range(len(runs))]
    by_input: dict[str, str] = {}
    with_inputs = [index for index, each in enumerate(runs) if "input" in each.run.info.texts]
    # Each run is matched with the next, or with the newest whose keys are settled.
    settled = max(
        (index for index in with_inputs if index in known), default=with_inputs[-1] if with_inputs else 0
    )
    for index, later in zip(with_inputs[::-1], [settled, *with_inputs[::-1]], strict=False):
        other = later if index < settled else settled
        if index in known or index == other:
            continue
        if signature(index) == signature(other):
            maps[index] = maps[other]
            continue
        own, theirs = (
            {maps[each].get(key, key): asked for key, asked in questions(each).items()}
            for each in (index, other)
        )
        if moved := match_inputs(own, theirs):
            by_input |= moved
            names = {key: maps[index].get(key, key) for key in titles(index)}
            taken = set(moved.values())
            names = {
                key: moved.get(name, f"{name} (formerly)" if name in taken else name)
                for key, name in names.items()
            }
            maps[index] = {key: name for key, name in names.items() if key != name}
    return Matches(maps, by_title, by_input)


def _may_hide_keys(info: RunInfo) -> bool:
    return info.has_hashed_keys or any(note.code == "secrets_redacted" for note in info.notes)
