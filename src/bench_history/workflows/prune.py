"""Remove old runs, or their texts, and give the space back."""

from collections import Counter

from msgspec.structs import replace

from bench_history.catalog.catalog import Catalog
from bench_history.catalog.entries import Entry, entry_for, in_order
from bench_history.catalog.lines import in_commit_order
from bench_history.errors import BenchError, listed, short_suite
from bench_history.options import PruneOptions
from bench_history.reports.runs import PruneReport
from bench_history.store import pruning, writing
from bench_history.store import runs as stored_runs
from bench_history.store.runs import StoredRun
from bench_history.workflows.project import Project
from bench_history.workflows.runs import still_there
from bench_history.workflows.timeline import parse_since


def plan(project: Project, options: PruneOptions) -> tuple[PruneReport, list[StoredRun]]:
    return project.answer(options, lambda workspace: _plan(workspace.catalog, options))


def carry_out(project: Project, planned: PruneReport, runs: list[StoredRun]) -> PruneReport:
    """All in one transaction, and only the runs that the user was shown."""
    before = project.database.size()
    with project.database.writing() as connection:
        current = [still_there(connection, run) for run in runs]
        if tagged := stored_runs.tags_of(connection, [run.id for run in current]):
            names = listed(run.info.name for run in current if run.id in tagged)
            raise BenchError(f"{names} got a tag in the meantime. Nothing was changed")
        for run in current:
            if planned.texts_only:
                pruning.drop_texts(connection, run.id)
                writing.relabel(connection, run.id, replace(run.info, texts=[], texts_left_out=True))
            else:
                writing.delete_run(connection, run.id)
        pruning.remove_unused(connection)
    try:
        project.database.compact()
    except BenchError as error:
        raise BenchError(f"the runs were pruned, but their space was not given back: {error}") from error
    return replace(planned, done=True, freed_bytes=max(0, before - project.database.size()))


def _plan(catalog: Catalog, options: PruneOptions) -> tuple[PruneReport, list[StoredRun]]:
    cutoff = parse_since(options.older_than, "--older-than") if options.older_than is not None else None
    entries = list(in_order(catalog.stored(suite=options.suite)))
    if options.suite and not entries:
        raise BenchError(
            f"--suite {options.suite}: no run of it is stored. "
            "The suites are "
            f"{listed(map(short_suite, sorted({each.info.suite for each in catalog.stored()})))}"
        )
    ids = [entry.stored.id for entry in entries if entry.stored]
    tagged = stored_runs.tags_of(catalog.connection, ids) if catalog.connection else {}
    newest = _newest(catalog, entries)
    seen: Counter[str] = Counter()
    chosen, kept = [], {}
    for entry in entries:
        info, run = entry.info, entry.stored
        seen[info.suite] += 1
        is_old = entry.started_at < cutoff if cutoff else seen[info.suite] > (options.keep_last or 0)
        if not run or not is_old or (options.texts_only and not info.texts):
            continue
        if run.id in tagged:
            kept[info.name] = "tagged"
        elif entry.identity in newest:
            kept[info.name] = "the newest of a suite or branch"
        elif info.excluded and not options.texts_only and catalog.would_come_back(entry):
            kept[info.name] = "excluded, since its files would bring it back"
        else:
            chosen.append(run)
    report = PruneReport(
        runs=[run.info.name for run in chosen],
        kept=kept,
        still_on_disk=[
            run.info.name
            for run in chosen
            if not options.texts_only and catalog.would_come_back(entry_for(run))
        ],
        texts_only=options.texts_only,
    )
    return report, chosen


def _newest(catalog: Catalog, entries: list[Entry]) -> set[object]:
    """Of each suite's branches: the last run, and the last that can be a base, by time and by commit."""
    usable = [each for each in entries if each.is_usable and not each.info.excluded]
    orders = (entries, usable, list(in_commit_order(catalog.checkout, usable)))
    return {
        identity
        for order in orders
        for identity in {
            (each.info.suite, each.info.branch): each.identity for each in reversed(order)
        }.values()
    }
