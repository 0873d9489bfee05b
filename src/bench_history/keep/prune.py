"""Remove old runs, or their texts, and give the space back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from bench_history.judge.needed_runs import needed_for_verdicts
from bench_history.keep.runs import still_there
from bench_history.model.errors import BenchError, listed, short_suite
from bench_history.model.options import PruneOptions
from bench_history.model.reports.runs import PruneReport
from bench_history.read.textless import drop_stored_texts
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry, in_order
from bench_history.select.lines import in_commit_order
from bench_history.select.project import Project
from bench_history.select.timeline import parse_since
from bench_history.select.workspace import Workspace
from bench_history.store import cache, pruning, writing
from bench_history.store import runs as stored_runs
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun


def plan(project: Project, options: PruneOptions) -> tuple[PruneReport, list[StoredRun]]:
    return project.answer(options, lambda workspace: _plan(workspace, options))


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
                store_without_texts(project, connection, run)
            else:
                writing.remove_run(connection, run)
        pruning.remove_unused(connection)
    try:
        if planned.texts_only:
            cache.clear()
            project.database.erase_unused()
        else:
            project.database.compact()
    except BenchError as error:
        message = f"the runs were pruned, but what they held may still be in unused space: {error}"
        raise BenchError(f"{message}. `bench db redact` clears it") from error
    return replace(planned, done=True, freed_bytes=max(0, before - project.database.size()))


def store_without_texts(project: Project, connection: Connection, stored: StoredRun) -> None:
    """The run is written anew, since its keys may change. Call `pruning.remove_unused` afterwards."""
    run, tags = load_run(connection, stored), stored_runs.tags_of(connection, [stored.id]).get(stored.id, [])
    drop_stored_texts(run, project.config.map)
    writing.delete_run(connection, stored.id)
    writing.write_run(connection, run, tags=tags, ingested_at=stored.ingested_at)


def _plan(workspace: Workspace, options: PruneOptions) -> tuple[PruneReport, list[StoredRun]]:
    catalog = workspace.catalog
    cutoff = parse_since(options.older_than, "--older-than") if options.older_than is not None else None
    entries = list(in_order(catalog.stored(suite=options.suite)))
    if options.suite and not entries:
        raise BenchError(
            f"--suite {options.suite}: no run of it is stored. The suites are "
            f"{listed(map(short_suite, sorted({each.info.suite for each in catalog.stored()})))}"
        )
    ids = [entry.stored.id for entry in entries if entry.stored]
    tagged = stored_runs.tags_of(catalog.connection, ids) if catalog.connection else {}
    newest, recent = (_newest(catalog, entries, count) for count in (1, options.keep_last or 0))
    chosen, kept = [], {}
    for entry in entries:
        info, run = entry.info, entry.stored
        is_old = entry.started_at < cutoff if cutoff else info.name not in recent
        if not run or not is_old or (options.texts_only and info.is_textless):
            continue
        if run.id in tagged:
            kept[info.name] = "tagged"
        elif info.name in newest:
            kept[info.name] = "the newest of a suite, branch or model"
        else:
            chosen.append(run)
    tips = [each for each in entries if each.info.name in newest and _counts(each)]
    needed = needed_for_verdicts(workspace, tips, {run.id for run in chosen}, texts_only=options.texts_only)
    kept |= {run.info.name: "needed for a branch's verdict" for run in chosen if run.id in needed}
    chosen = [run for run in chosen if run.id not in needed]
    report = PruneReport(
        runs=[run.info.name for run in chosen],
        kept=kept,
        texts_only=options.texts_only,
    )
    return report, chosen


def _newest(catalog: Catalog, entries: Sequence[Entry], count: int) -> set[str]:
    """The runs back to the `count`th usable one of each suite, branch and model, by time and by commit."""
    models = dict(zip((each.identity for each in entries), catalog.rows_by_model(entries), strict=True))

    def within_count(newest_first: Iterable[Entry]) -> Iterator[str]:
        seen: Counter[tuple[str, str | None, str]] = Counter()
        for entry in newest_first:
            lines = [(entry.info.suite, entry.info.branch, model) for model in models[entry.identity]]
            if any(seen[line] < count for line in lines):
                yield entry.info.name
            seen.update(lines if _counts(entry) else ())

    return {*within_count(entries), *within_count(in_commit_order(catalog.checkout, entries))}


def _counts(entry: Entry) -> bool:
    return entry.is_usable and not entry.info.excluded
