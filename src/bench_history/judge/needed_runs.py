"""Which runs a prune must leave, so that no present branch's verdict changes."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from bench_history.judge.checking import RunCheck
from bench_history.judge.rules import rules_in
from bench_history.model.config import CheckSettings
from bench_history.model.errors import NoMatchError
from bench_history.model.options import DiffOptions
from bench_history.select.bases import base_for, further_bases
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
    needed = _ids(
        [*_at_merge_bases(catalog, newest), *(each for tip in tips for each in _bases(catalog, tip))]
    )
    judged = [(tip, *_verdict(workspace, tip)) for tip in tips]
    # Keeping one branch's window can change another's, so the removal is tried until nothing moves.
    while True:
        catalog.ignored = gone = doomed - needed
        changed = (used for tip, was, used in judged if used & gone and _verdict(workspace, tip)[0] != was)
        more = next(changed, None)
        catalog.ignored = ()
        if not more:
            return needed & doomed
        needed |= more


def _verdict(workspace: Workspace, run: Entry) -> tuple[object, set[int]]:
    """What `bench check` says of the run, and the IDs of the runs that it rests on."""
    catalog = workspace.catalog
    catalog.used.clear()
    checker, said = RunCheck(workspace, Resolved(run), DiffOptions()), set()
    for rule in rules_in(catalog.config.check or CheckSettings()):
        with suppress(NoMatchError):
            said |= {(rule, each.model, each.outcome) for each in checker.apply(rule).checks}
    return (said, checker.comparison.verdicts), _ids(list(catalog.used.values()))


def _bases(catalog: Catalog, run: Entry) -> list[Entry]:
    base = base_for(catalog, run)
    if not isinstance(base, Resolved):
        return []
    return [base.entry, *(each.entry for each in further_bases(catalog, run, base.entry).values())]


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
