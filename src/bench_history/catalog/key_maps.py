"""Which scenario each of several runs' keys stands for: by alias, by title, or by its input."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from bench_history.analysis.keys import Described, KeyMap, match_inputs, match_keys, require_distinct
from bench_history.catalog.workspace import Placed
from bench_history.config import Aliases
from bench_history.readers.formats import BY_NAME
from bench_history.store import descriptions
from bench_history.store.database import Connection


class Matches(NamedTuple):
    every: KeyMap
    by_title: KeyMap
    by_input: KeyMap


def match_scenarios(runs: Sequence[Placed], aliases: Aliases, known: KeyMap) -> Matches:
    """`runs` come oldest first, and a scenario goes by its newest key. What is `known` stays as it is."""
    finder = _Finder(runs, aliases, known)
    by_title = finder.by_title()
    finder.add(by_title)
    by_input = finder.by_input()
    return Matches(finder.in_use(), by_title, by_input)


class _Finder:
    def __init__(self, runs: Sequence[Placed], aliases: Aliases, known: KeyMap) -> None:
        self._runs = runs
        self._map = dict(known)
        self._titles = cache(lambda index: descriptions.titles(runs[index].connection, runs[index].run.id))
        self._contents = cache(
            lambda index: descriptions.questions(runs[index].connection, runs[index].run.id)
        )
        self._signatures: dict[Connection, dict[int, object]] = {}
        for index, (_, run, *_) in enumerate(runs):
            format = BY_NAME.get(run.info.format)
            if format and format.renamed_keys and run.info.reader_version < format.version:
                self.add(format.renamed_keys(run.info, self._titles(index)))
        for index in self._distinct() if aliases.scenarios else ():
            names = {key: aliases.scenario(self._map.get(key, key)) for key in self._titles(index)}
            require_distinct(names, "scenarios", runs[index].run.info.name)
            self.add({key: name for key, name in names.items() if key != name})

    def add(self, more: KeyMap) -> None:
        joined = {old: self._map.get(new, new) for old, new in more.items() if old not in self._map}
        self._map = {old: joined.get(new, new) for old, new in self._map.items()} | joined

    def by_title(self) -> KeyMap:
        if len({each.run.info.has_ids for each in self._runs}) == 1:
            return {}
        return match_keys(
            [
                Described(self._titles(index), run.info.has_ids, run.has_trials)
                for index, (_, run, *_) in enumerate(self._runs)
            ]
        )

    def by_input(self) -> KeyMap:
        found: dict[str, str] = {}
        with_inputs = [index for index, each in enumerate(self._runs) if "input" in each.run.info.texts]
        for newer, older in pairwise(reversed(with_inputs)):
            if self._signature(newer) == self._signature(older):
                continue
            was, now = (self._keys(each) for each in (older, newer))
            if not (was - now and now - was):
                continue
            old, new = (
                {self._map.get(key, key): own for key, own in self._contents(each).items()}
                for each in (older, newer)
            )
            matched = match_inputs(
                {key: old[key] for key in old.keys() - now},
                {key: new[key] for key in new.keys() - was},
                (old.values(), new.values()),
            )
            # Two scenarios of one run must not become one.
            for keys in map(self._keys, self._distinct()) if matched else ():
                matched = {one: other for one, other in matched.items() if not {one, other} <= keys}
            self.add(matched)
            found |= matched
        return found

    def in_use(self) -> KeyMap:
        present = {key for index in self._distinct() for key in self._titles(index)} if self._map else set()
        return {old: new for old, new in self._map.items() if old in present and old != new}

    def _keys(self, index: int) -> set[str]:
        return {self._map.get(key, key) for key in self._titles(index)}

    def _distinct(self) -> list[int]:
        """One run for each set of scenarios, since most runs of a history have the same."""
        return list({self._signature(index): index for index in range(len(self._runs))}.values())

    def _signature(self, index: int) -> object:
        connection, run, *_ = self._runs[index]
        if connection not in self._signatures:
            ids = [each.run.id for each in self._runs if each.connection is connection]
            self._signatures[connection] = descriptions.scenario_signatures(connection, ids)
        return connection, self._signatures[connection][run.id]
