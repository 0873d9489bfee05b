"""Store runs: each in one transaction, once, and whatever happens to the other files."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench_history.keep.labels import Labels
from bench_history.keep.storing import Request, confirm_unchanged, store
from bench_history.model.doubts import Doubt
from bench_history.model.errors import BenchError, InputError, SideFileError, UsageError, counted, listed
from bench_history.model.options import IngestOptions
from bench_history.model.records import Run, SourceRecord, storable_name
from bench_history.model.redaction.text import redact_key
from bench_history.model.reports.runs import Ingested, IngestReport
from bench_history.read import discovery, fingerprints, spooling
from bench_history.read.discovery import Found
from bench_history.read.formats import FORMATS
from bench_history.read.merging import by_run
from bench_history.read.reading import read_run
from bench_history.select import git
from bench_history.select.entries import short_path
from bench_history.select.project import Project
from bench_history.select.references import is_reserved
from bench_history.store import runs as stored_runs
from bench_history.store.database import HALF_WRITTEN
from bench_history.store.integrity import is_half_written

# What is being done, and how far along it is from 0 to 1.
Progress = Callable[[str, float], None]


def ingest(
    project: Project, paths: Sequence[Path], options: IngestOptions, progress: Progress = lambda *_: None
) -> IngestReport:
    project.spell_out(options)
    request = _request(project, options)
    report = IngestReport()
    paths = list(map(spooling.path_for, paths))
    found = _find(project, paths, options, report)
    stored: dict[Path, SourceRecord] = {}
    if not options.name and not options.replace and not request.read.flags():
        stored = project.answer(
            options, lambda each: each.catalog.stored_unchanged([one.path for one in found])
        )
    are_named = bool(paths) and all(_is_named(each.path, paths) for each in found)
    found = [each for each in found if each.path not in stored]
    runs = len(found) + len({each.run for each in stored.values()})
    request.names_one_run = bool(options.name) or (are_named and runs == 1)
    request.names_its_files = are_named
    _confirm_stored(project, stored, request, report)
    waiting: list[Run] = []
    last_resorts: list[tuple[Path, Run]] = []
    firm = project.answer(options, lambda each: each.catalog.firm_paths(stored)) if stored and found else []
    others: list[InputError] = []

    def keep(parts: list[Run], on_progress: Callable[[float], None] | None = None) -> None:
        try:
            outcome, notes = store(project, parts, request, on_progress)
        except InputError as error:
            report.errors.append(str(error))
            return
        report.runs.append(outcome)
        report.warnings += [Doubt(note.code, f"{outcome.run}: {note.message}") for note in notes]

    for index, (path, expected) in enumerate(found):

        def advance(verb: str, start: float, fraction: float, index: int = index, path: Path = path) -> None:
            progress(
                f"{verb} {discovery.run_location(path).name}", (index + start + fraction / 2) / len(found)
            )

        advance("Reading", 0, 0)
        try:
            run = read_run(path, request.read, partial(advance, "Reading", 0))
        except InputError as error:
            if not discovery.is_other_file(found[index], error):
                report.errors.append(str(error))
                firm.append(path)
            elif not isinstance(error, SideFileError):
                others.append(error)
            continue
        if run.info.is_last_resort and not expected:
            last_resorts.append((path, run))
        elif options.name or run.part:
            waiting.append(run)
        else:
            keep([run], partial(advance, "Storing", 0.5))
        firm += [] if run.info.is_last_resort else [path]
        del run
    for path, run in last_resorts:
        if discovery.is_beside(path, firm) or (
            firm and not paths and not discovery.is_meant_as_run(path.parent)
        ):
            others.append(InputError(str(path)))
        elif options.name:
            waiting.append(run)
        else:
            keep([run])
    if options.name and report.errors:
        waiting.clear()  # a run that lacks one of its files would pass for whole
    for name, parts in ({options.name: waiting} if options.name and waiting else by_run(waiting)).items():
        keep(parts, partial(progress, f"Storing {name}"))
    _report_other_files(others, report)
    if not report.runs and not report.errors:
        report.errors.append(f"{listed(paths or [project.root])}: holds no results file")
    report.warnings += _labels_unused(project, request.labels, report) + _outdated(project)
    return report


def _request(project: Project, options: IngestOptions) -> Request:
    if options.name and is_reserved(options.name):
        raise UsageError(f"--name {options.name}: that is how runs are referred to, so it cannot be a name")
    return Request(
        name=options.name and storable_name(redact_key(options.name)),
        replace=options.replace,
        subset=options.subset,
        labels=Labels(
            options.suite and storable_name(options.suite),
            options.tags,
            options.commit,
            options.branch,
            git.Checkout(project.root).head() if options.git else None,
        ),
        read=project.read_options(options),
    )


def _find(
    project: Project, paths: Sequence[Path], options: IngestOptions, report: IngestReport
) -> list[Found]:
    found: dict[str, Found] = {}
    folders = [] if paths else project.answer(options, lambda each: each.catalog.folders())
    for path in paths or [Path(short_path(Path(folder))) for folder in folders]:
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
        os.path.abspath(file) for path in named for file in discovery.companions(path) if file != path
    }
    return discovery.without_links(each for path, each in found.items() if path not in companions)


def _is_named(source: Path, paths: Sequence[Path]) -> bool:
    """Whether the file or its run folder was given, and not merely a folder that holds it."""
    return source in paths or discovery.run_location(source) in paths


def _confirm_stored(
    project: Project, stored: dict[Path, SourceRecord], request: Request, report: IngestReport
) -> None:
    """Deal with the files that are stored as they are, without parsing them."""
    with project.database.reading() as connection:
        # Counting the rows of every run would take as long as the history is.
        newest = sorted({each.run_id for each in stored.values()})[-3:]
        if stored and connection and is_half_written(connection, newest):
            raise BenchError(f"{project.database.label} {HALF_WRITTEN}")
    touched = [
        record._replace(signature=fingerprints.signature(fingerprints.files_of(path, record.format)))
        for path, record in stored.items()
        if record.path == os.path.abspath(path) and not fingerprints.is_untouched(path, record)
    ]
    first_files = {record.run: record.path for record in reversed(stored.values())}
    confirm_unchanged(project, list(first_files), touched, request)
    report.runs += [
        Ingested(name, "unchanged", short_path(Path(path))) for name, path in reversed(first_files.items())
    ]


def _labels_unused(project: Project, labels: Labels, report: IngestReport) -> list[Doubt]:
    """A job whose run is missing, or the same as before, must not seem to have stored it."""
    if not any(labels) or not report.runs or any(each.outcome == "stored" for each in report.runs):
        return []
    with project.database.reading() as connection:
        for each in reversed(report.runs):
            run = connection and stored_runs.run_named(connection, each.run)
            if connection and run:
                tags = stored_runs.tags_of(connection, [run.id]).get(run.id, [])
                if labels.are_on(run.info, tags):
                    return []
    names = listed((each.run for each in report.runs), 3)
    message = (
        f"no run took the labels, because stored runs keep their own: {names}. "
        "To change a run's, give its files with --name RUN and --commit, --branch, --suite or --tag"
    )
    return [Doubt("labels_kept", message)]


def _outdated(project: Project) -> list[Doubt]:
    """Only runs whose files are still there are counted, since no other can be read again."""
    with project.database.reading() as connection:
        versions = {format.name: format.version for format in FORMATS}
        files = stored_runs.read_by_older(connection, versions) if connection else []
    names = list(dict.fromkeys(name for name, path in files if os.path.exists(path)))
    message = (
        f"{counted(len(names), 'stored run')} would gain from being read again, because an earlier release "
        f"stored them: {listed(names, 3)}. Ingesting their files with --replace overwrites their "
        "rows with what the files hold now"
    )
    return [Doubt("replace_advised", message)] if names else []


def _report_other_files(others: list[InputError], report: IngestReport) -> None:
    """A folder of runs may hold other files too, but a folder of nothing else is a mistake."""
    if others and not report.runs and not report.errors:
        report.errors += map(str, others[:5])
    elif others:
        names = listed((str(error).partition(": ")[0] for error in others), 5)
        message = (
            f"left out {counted(len(others), 'file')} that may be no results: {names}. Name one to read it"
        )
        report.warnings.append(Doubt("files_left_out", message))
