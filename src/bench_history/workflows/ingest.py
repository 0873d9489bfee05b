"""Store runs: each in one transaction, once, and whatever happens to the other files."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct, field

from bench_history import git
from bench_history.catalog import is_unchanged, short_path
from bench_history.errors import BenchError, InputError, NotResultsError, UsageError, counted, listed
from bench_history.readers import discovery
from bench_history.readers.base import ReadOptions
from bench_history.readers.discovery import Found
from bench_history.readers.reading import read_run
from bench_history.records import Caveat, Run, storable_name
from bench_history.references import is_reserved
from bench_history.reports.runs import Ingested, IngestReport
from bench_history.store import runs as stored_runs
from bench_history.store.runs import SourceRecord
from bench_history.workflows.project import Project
from bench_history.workflows.storing import Labels, Request, confirm_unchanged, store

# What is being done, and how far along it is from 0 to 1.
Progress = Callable[[str, float], None]


class IngestOptions(Struct, kw_only=True):
    name: str | None = None
    replace: bool = False
    suite: str | None = None
    tags: Sequence[str] = ()
    commit: str | None = None
    branch: str | None = None
    git: bool = False
    read: ReadOptions = field(default_factory=ReadOptions)


def ingest(
    project: Project, paths: Sequence[Path], options: IngestOptions, progress: Progress = lambda *_: None
) -> IngestReport:
    request = _request(project, options)
    report = IngestReport()
    found = _find(project, paths, report)
    if not options.name and not options.replace and not request.read.flags():
        found = _set_aside_stored(project, found, request, report)
    if len(found) + len(report.runs) > 1 and not options.name:
        request.checkout_labels_stored = False
    waiting: dict[str, list[Run]] = {}
    others: list[InputError] = []

    def keep(parts: list[Run], on_progress: Callable[[float], None] | None = None) -> None:
        try:
            outcome, notes = store(project, parts, request, on_progress)
        except InputError as error:
            report.errors.append(str(error))
            return
        report.runs.append(outcome)
        report.warnings += [Caveat(note.code, f"{outcome.run}: {note.message}") for note in notes]

    for index, (path, expected) in enumerate(found):

        def advance(verb: str, start: float, fraction: float, index: int = index, path: Path = path) -> None:
            progress(
                f"{verb} {discovery.run_location(path).name}", (index + start + fraction / 2) / len(found)
            )

        advance("Reading", 0, 0)
        try:
            run = read_run(path, request.read, partial(advance, "Reading", 0))
        except InputError as error:
            if expected or not isinstance(error, NotResultsError):
                report.errors.append(str(error))
            else:
                others.append(error)
            continue
        if options.name or run.part:
            waiting.setdefault(options.name or run.info.name, []).append(run)
        else:
            keep([run], partial(advance, "Storing", 0.5))
        del run
    if options.name and report.errors:
        waiting.clear()  # a run that lacks one of its files would pass for whole
    for name, parts in waiting.items():
        keep(parts, partial(progress, f"Storing {name}"))
    _report_other_files(others, report)
    return report


def _request(project: Project, options: IngestOptions) -> Request:
    given = {
        "--name": options.name,
        "--suite": options.suite,
        "--commit": options.commit,
        "--branch": options.branch,
    }
    for flag, value in (*given.items(), *(("--tag", tag) for tag in options.tags)):
        if value is not None and not value.strip():
            raise UsageError(f"{flag} is empty. Is a variable unset?")
    if options.name and is_reserved(options.name):
        raise UsageError(f"--name {options.name}: that is how runs are referred to, so it cannot be a name")
    return Request(
        name=options.name and storable_name(options.name),
        replace=options.replace,
        labels=Labels(
            options.suite and storable_name(options.suite), options.tags, options.commit, options.branch
        ),
        checkout=git.head(project.root) if options.git else None,
        read=project.read_options(options.read),
    )


def _find(project: Project, paths: Sequence[Path], report: IngestReport) -> list[Found]:
    found: dict[str, Found] = {}
    for path in paths or [Path(short_path(Path(folder))) for folder in discovery.run_folders(project.root)]:
        try:
            within = discovery.find_sources(path)
            if paths and not within:
                raise InputError(f"{path}: holds no results file")
        except InputError as error:
            report.errors.append(str(error))
        else:
            found |= {os.path.abspath(each.path): each for each in within}
    if not found and not report.errors:
        raise BenchError(
            f"there are no run folders in {project.root / 'results'}. Give a path: bench ingest PATH"
        )
    # A shell's * names a run's samples and manifest along with its results.
    named = {each.path for each in found.values()}.intersection(paths)
    companions = {
        os.path.abspath(file) for path in named for file in discovery.files_of(path) if file != path
    }
    return [each for path, each in found.items() if path not in companions]


def _set_aside_stored(
    project: Project, found: list[Found], request: Request, report: IngestReport
) -> list[Found]:
    """Deal with the files that are stored as they are, without parsing them, and return the rest."""
    with project.database.reading() as connection:
        paths = [os.path.abspath(each.path) for each in found]
        records = (
            {r.path: r for r in stored_runs.source_records(connection, "path", paths)} if connection else {}
        )
    unchanged: list[SourceRecord] = []
    touched: list[SourceRecord] = []
    rest = []
    for each, path in zip(found, paths, strict=True):
        record = records.get(path)
        signature = discovery.signature(each.path) if record and each.path.exists() else None
        if record and signature and (signature == record.signature or is_unchanged(each.path, record)):
            unchanged.append(record)
            touched += [record._replace(signature=signature)] if signature != record.signature else []
        else:
            rest.append(each)
    sources = {record.run: record.path for record in reversed(unchanged)}
    request.checkout_labels_stored = len(sources) + len(rest) == 1
    confirm_unchanged(project, list(sources), touched, request)
    report.runs += [
        Ingested(name, "unchanged", short_path(Path(sources[name]))) for name in reversed(sources)
    ]
    return rest


def _report_other_files(others: list[InputError], report: IngestReport) -> None:
    """A folder of runs may hold other files too, but a folder of nothing else is a mistake."""
    if others and not report.runs and not report.errors:
        report.errors += map(str, others[:5])
    elif others:
        names = listed((str(error).partition(": ")[0] for error in others), 5)
        message = f"left out {counted(len(others), 'file')} in no known format: {names}"
        report.warnings.append(Caveat("files_left_out", message))
