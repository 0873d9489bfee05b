"""Which runs a prune must leave, so that no present branch's verdict changes."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from bench_history.judge.checking import RunCheck
from bench_history.judge.rules import rules_in
from bench_history.model.config import CheckSettings
from bench_history.model.errors import NoMatchError
from bench_history.model.options import DiffOptions
from bench_history.select.bases import base_for
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry
from bench_history.select.references import Resolved
from bench_history.select.run_set import RunSet
from bench_history.select.workspace import Workspace


def needed_for_verdicts(
    workspace: Workspace, newest: Sequence[Entry], doomed: Set[int], *, texts_only: bool
) -> set[int]:
    """Those of the `doomed` run IDs that stay. `newest` has the last run of each suite, branch and model."""
    catalog = workspace.catalog
    if catalog.checkout.refusal and not texts_only:
        raise catalog.checkout.refusal
    present = {None, *(name for name, _ in catalog.checkout.branches())}
    tips = [each for each in newest if not catalog.checkout.exists or each.info.branch in present]
    if not doomed:
        return set()
    if texts_only:
        return _ids([each for tip in tips for each in _paired_by_input(workspace, tip)]) & doomed
    judged = [(tip, *_verdict(workspace, tip)) for tip in tips]
    needed = _ids(list(_at_merge_bases(catalog, newest))).union(*(each[2] for each in judged))
    # Keeping one branch's runs can change another's verdict, so the removal is tried until nothing moves.
    while True:
        catalog.ignored = gone = doomed - needed
        changed = next((each for each in judged if gone and _verdict(workspace, each[0])[0] != each[1]), None)
        catalog.ignored = ()
        if not changed:
            return needed & doomed
        tip, _, _, rests_on = changed
        needed |= (rests_on & gone) or _ids(list(catalog.stored(suite=tip.info.suite)))
        if not needed & gone:
            return needed & doomed


def _verdict(workspace: Workspace, run: Entry) -> tuple[object, set[int], set[int]]:
    """What `bench check` says of the run, the IDs of its bases, and those of all runs that it rests on."""
    catalog = workspace.catalog
    checker = RunCheck(workspace, Resolved(run), DiffOptions())
    said: set[object] = set(checker.verdicts.items())
    bases: list[Entry] = []
    rests_on: list[Entry] = []
    for rule in rules_in(catalog.config.check or CheckSettings()):
        with suppress(NoMatchError):
            said |= {(rule, each.model, each.outcome) for each in checker.apply(rule).checks}
            still_open = [each for each in checker.regressions(rule) if not each.closed_by]
            said |= {(rule, each.model, each.drops[0]) for each in still_open}
            bases += [each.base.entry for each in checker.comparisons(rule) if each.base]
            rests_on += checker.rests_on(rule)
            names = {mark.run for each in still_open for mark in (each.base, each.drops[0])}
            rests_on += (
                [each for each in catalog.stored(suite=run.info.suite) if each.info.name in names]
                if names
                else []
            )
    return said, _ids(bases), _ids(rests_on)


def _at_merge_bases(catalog: Catalog, newest: Sequence[Entry]) -> Iterator[Entry]:
    """The base that each branch's next run will have, for each suite and model."""
    lines = {
        (each.info.suite, model): each
        for each, models in zip(newest, catalog.rows_by_model(newest), strict=True)
        for model in models
    }
    for branch, commit in catalog.checkout.branches():
        for (_, model), like in lines.items() if branch != catalog.checkout.default_branch else ():
            coming = Entry(replace(like.info, branch=branch, commit=commit), [], has_scores=True)
            if isinstance(base := base_for(catalog, coming, {model}), Resolved):
                yield base.entry


def _paired_by_input(workspace: Workspace, run: Entry) -> Iterator[Entry]:
    """Where keys changed, only the base's questions say which scenario is which."""
    base = base_for(workspace.catalog, run)
    if isinstance(base, Resolved) and RunSet(workspace, [base.entry, run]).matches.by_input:
        yield base.entry


def _ids(entries: Sequence[Entry]) -> set[int]:
    return {each.stored.id for each in entries if each.stored}
