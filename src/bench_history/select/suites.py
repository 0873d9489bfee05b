"""Which run of each suite `bench check` judges when none is named."""

import shlex
from collections.abc import Iterator, Sequence, Set
from itertools import islice

from bench_history.model.doubts import Doubt
from bench_history.model.errors import BenchError, short_suite
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry
from bench_history.select.git import GitError, same_commit
from bench_history.select.references import Resolved, check_source, latest_of, resolve

_MOST_RUNS_IN_A_ROUND = 200


def runs_to_check(
    catalog: Catalog, declared: Sequence[str], allowed: Set[str]
) -> dict[str, list[Resolved] | Doubt]:
    """By suite, the runs or why there is none. A declared suite must have one; without any, all are meant."""
    suites = list(dict.fromkeys(declared)) or [
        each for each in sorted(catalog.suites()) if _has_runs(catalog, each)
    ]
    if not suites or (len(suites) == 1 and not declared):
        resolve(catalog, ["latest"], judged=True)  # its error says why there is nothing to judge
    head = None if "not_the_checkout" in allowed else _head(catalog)
    found = {suite: _run_of(catalog, suite, head) for suite in suites}
    stale = {
        suite: each
        for suite, each in found.items()
        if isinstance(each, Doubt) and each.code == "not_the_checkout"
    }
    if not declared and len(stale) < len(found):
        # A job often runs only the suites that its change touches.
        return found | {
            suite: Doubt("suite_not_run", each.message.partition(";")[0]) for suite, each in stale.items()
        }
    return found | {suite: _foreign_run(catalog, suite, doubt) or doubt for suite, doubt in stale.items()}


def _has_runs(catalog: Catalog, suite: str) -> bool:
    return any(not each.problem for each in catalog.newest_first(suite))


def _head(catalog: Catalog) -> str | None:
    if catalog.checkout.refusal and any(each.info.commit for each in catalog.stored()):
        raise catalog.checkout.refusal
    try:
        return catalog.checkout.resolve("HEAD") if catalog.checkout.exists else None
    except GitError:
        return None  # there is no commit yet


def _run_of(catalog: Catalog, suite: str, head: str | None) -> list[Resolved] | Doubt:
    """Files that name no commit are taken to come from the checkout."""
    newest = next((each for each in catalog.newest_first(suite) if not each.problem), None)
    commit = head if newest and newest.info.commit else None
    if commit and newest and not same_commit(commit, newest.info.commit or ""):
        at_head = (e for e in catalog.newest_first(suite) if same_commit(commit, e.info.commit or "?"))
        if not next(at_head, None):
            naming = ["bench", "check", newest.info.name]
            message = (
                f"the suite {short_suite(suite)} has no run of the checkout's commit {commit[:7]}; "
                "store one with `bench ingest --git`, or judge an older one by name, as in "
                f"`{shlex.join(naming)}`"
            )
            return Doubt("not_the_checkout", message)
    try:
        latest = latest_of(catalog, suite, commit)
    except BenchError as error:
        return Doubt("suite_missing", str(error).removeprefix("latest: ").rstrip("."))
    return [latest, *_same_round(catalog, latest.entry)]


def hidden_by(catalog: Catalog, run: Entry) -> list[Resolved]:
    """The other runs of a subset's commit, which would be judged if it were not there."""
    return list(_same_round(catalog, run)) if run.info.subset and run.info.commit else []


def _same_round(catalog: Catalog, latest: Entry) -> Iterator[Resolved]:
    """Each other model's newest run of the commit, or of the latest round without one.

    A subset does not stand for a model's full run of the commit, nor for another subset that has more.
    """
    commit, branch, judged = latest.info.commit, latest.info.branch, [latest]
    seen = set(catalog.rows_by_model([latest])[0])
    in_full = set() if latest.info.subset else set(seen)
    scenarios: dict[object, dict[str, set[str]]] = {}

    def scenarios_in(run: Entry) -> dict[str, set[str]]:
        if run.identity not in scenarios:
            scenarios[run.identity] = _scenarios_by_model(catalog, run)
        return scenarios[run.identity]

    def is_covered(subset: Entry) -> bool:
        return all(
            any(own <= scenarios_in(later).get(model, set()) for later in judged)
            for model, own in scenarios_in(subset).items()
        )

    for entry in islice(catalog.newest_first(latest.info.suite), _MOST_RUNS_IN_A_ROUND):
        info = entry.info
        if entry.order >= latest.order or entry.problem or not same_commit(info.commit or "?", commit or "?"):
            continue
        if commit and not in_full and not info.subset:
            branch = info.branch
        if info.branch != branch and not catalog.checkout.is_default_head(commit):
            continue
        models = set(catalog.rows_by_model([entry])[0])
        is_superseded = bool(models & (in_full if commit and not info.subset else seen))
        if not is_superseded or (commit and info.subset and not is_covered(entry)):
            seen |= models
            in_full |= set() if info.subset else models
            judged.append(entry)
            yield check_source(catalog, Resolved(entry, is_alias=True), set())
        elif not commit and (latest.info.subset or not info.subset):
            return


def _scenarios_by_model(catalog: Catalog, run: Entry) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for row in catalog.rows(run):
        if row.status != "skipped":
            found.setdefault(catalog.config.aliases.model(row.model), set()).add(row.scenario)
    return found


def _foreign_run(catalog: Catalog, suite: str, doubt: Doubt) -> list[Resolved] | None:
    """A latest run whose commit git does not know may be the one meant. It can fail, but not pass."""
    try:
        run = latest_of(catalog, suite, None)
    except BenchError:
        return None
    is_foreign = catalog.checkout.age(run.entry.info.commit) is None
    return [run._replace(doubts=(*run.doubts, doubt)), *hidden_by(catalog, run.entry)] if is_foreign else None
