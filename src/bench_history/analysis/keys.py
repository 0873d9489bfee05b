"""Which scenario a run's key stands for, where runs know one scenario by different keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# From a key that some runs use to the key that all share. Keys that are not in it stay as they are.
KeyMap = Mapping[str, str]


class Described(NamedTuple):
    titles: Mapping[str, str | None]  # by key
    has_ids: bool
    has_trials: bool


def match_keys(runs: Sequence[Described]) -> KeyMap:
    """A run without IDs knows its scenarios by title, and takes their IDs from the runs that have both."""
    with_ids = [run for run in runs if run.has_ids and _has_unique_titles(run)]
    titled = {(title, key) for run in with_ids for key, title in run.titles.items() if title}
    uses = Counter(title for title, _ in titled)
    key_of = {title: key for title, key in titled if uses[title] == 1}
    ids = {key for run in with_ids for key in run.titles}
    # Without IDs, two scenarios of one title look like trials. Believe that only if the others have some.
    trials_are_real = any(run.has_trials for run in with_ids)
    matched: dict[str, str] = {}
    for run in runs:
        may_match = not run.has_ids and (trials_are_real or not run.has_trials)
        found = {key: key_of[key] for key in run.titles.keys() - ids if key in key_of}
        if may_match and len(found) > len(ids & run.titles.keys()):
            matched |= found
    # Two scenarios of one run must not become one.
    return {
        old: new for old, new in matched.items() if not any(old in r.titles and new in r.titles for r in runs)
    }


def _has_unique_titles(run: Described) -> bool:
    titles = [title for title in run.titles.values() if title]
    return len(set(titles)) == len(titles)
