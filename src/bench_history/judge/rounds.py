"""Where each model has a run of its own, only a commit's runs together show that one is missing."""

from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from bench_history.model.config import Accepted
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry
from bench_history.select.lines import MOST_REORDERED


class Absences(NamedTuple):
    missing: dict[str, Entry]  # by model, its last run
    accepted: dict[str, str]  # by model, the reason why it leaves at this commit
    used: list[Accepted]  # those that have excused a model, or are older than the runs that were read


def absences(catalog: Catalog, judged: Sequence[Entry], line: Iterable[Entry], *, allowed: bool) -> Absences:
    """The models that earlier commits of the `line`, newest first, had and the `judged` runs lack.

    Runs without a commit make no round, since a team may well run another model each night.
    """
    own = {each.identity for each in judged}
    recent = [each for each in islice(line, MOST_REORDERED) if each.identity not in own][::-1]
    earlier = [each for each in recent if each.is_usable and each.info.commit]
    rounds = [list(runs) for _, runs in groupby(earlier, lambda each: (each.info.commit or "")[:7].lower())]
    runs = [*earlier, *judged]
    models = {each.identity: found for each, found in zip(runs, catalog.rows_by_model(runs), strict=True)}
    waiting = [
        replace(each, model=catalog.config.aliases.model(each.model))
        for each in catalog.config.accepted
        if each.model_removed and each.suite == judged[0].info.suite
    ]
    start = min(each.started_at for each in runs)
    used = [each for each in waiting if each.started_at < start]
    missing: dict[str, Entry] = {}
    present: dict[str, Entry] = {}
    accepted: dict[str, str] = {}
    for round_ in (*rounds, judged):
        expected = present if allowed else missing | present
        present = {model: each for each in round_ for model in models[each.identity]}
        missing, accepted = {model: run for model, run in expected.items() if model not in present}, {}
        end = max(each.started_at for each in round_)
        for each in waiting:
            if each.model in missing and each.started_at <= end and each not in used:
                del missing[each.model]
                accepted[each.model] = each.reason
                used.append(each)
    return Absences(missing, accepted, used)
