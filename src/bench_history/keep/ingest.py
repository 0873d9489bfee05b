"""Store runs: each in one transaction, once, and whatever happens to the other files."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from bench_history.keep.git_history import GitHistory
from bench_history.keep.labels import Labels
from bench_history.keep.rereading import read_again
from bench_history.keep.storing import Request, confirm_unchanged, store
from bench_history.model.doubts import Doubt
from bench_history.model.errors import (
    BenchError,
    InputError,
    SideFileError,
    UnclearTableError,
    UsageError,
    counted,
    listed,
)
from bench_history.model.options import IngestOptions
from bench_history.model.records import Part, SourceRecord, storable_name
from bench_history.model.redaction.text import redact_key
from bench_history.model.reports.runs import Ingested, IngestReport
from bench_history.read import discovery, fingerprints, run_folder, spooling
from bench_history.read.discovery import Found
from bench_history.read.merging import by_run
from bench_history.read.reading import UNCLEAR, read_parts
from bench_history.read.times import earliest
from bench_history.select import committed, git, identity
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
    if not paths and (options.part or options.append or options.git_history):
        raise UsageError("--part, --append and --git-history need a PATH")
    job = _Ingest(project, options, progress)
    report = job.store_history(paths) if options.git_history else job.store_paths(paths)
    if (date := job.request.labels.date) and date > datetime.now(UTC) + timedelta(days=1):
        message = f"--date {date:%Y-%m-%d} is in the future, so until then no later run will be `latest`"
        report.warnings.append(Doubt("future_date", message))
    report.warnings += _labels_unused(project, job.request.labels, report) + read_again(project)
    return report


class _Ingest:
    def __init__(self, project: Project, options: IngestOptions, progress: Progress) -> None:
        self._project, self._options, self._progress = project, options, progress
        self.request, self._report = _request(project, options), IngestReport()
        self._history = GitHistory(project)
        self._named: set[Path] = set()  # the files that were given, and not merely a folder that holds them
        self._others: list[InputError] = []
        self._removed: list[Path] = []
        self._noted: dict[Doubt, list[str]] = {}  # what is said of several runs is said once

    def store_paths(self, given: Sequence[Path]) -> IngestReport:
        options, request = self._options, self.request
        paths = list(map(self._on_disk, given))
        found = _find(self._project, paths, options, self._report)
        self._named = {
            each.path for each in found if {each.path, discovery.run_location(each.path)} & {*paths}
        }
        stored: dict[Path, SourceRecord] = {}
        removed: dict[Path, SourceRecord] = {}
        if not options.name and not options.replace and not request.read.flags():
            files = [each.path for each in found]
            stored, removed = self._project.answer(
                options,
                lambda each: [
                    each.catalog.disk.stored_unchanged(files, removed=kind) for kind in (False, True)
                ],
            )
        self._removed = [path for path in removed if path not in self._named and path not in stored]
        request.names_its_files = len(self._named) == len(found)
        found = [each for each in found if each.path not in stored and each.path not in self._removed]
        runs = len(found) + len({each.run for each in stored.values()})
        request.names_one_run = bool(options.name) or (request.names_its_files and runs == 1)
        _confirm_stored(self._project, stored, request, self._report)
        known = removed | stored
        others = (
            self._project.answer(options, lambda each: each.catalog.disk.guesswork_in(known))
            if known and found
            else {}
        )
        self._store_all(found, others, is_project=not paths)
        return self._finish(paths)

    def store_history(self, paths: Sequence[Path]) -> IngestReport:
        report, progress = self._report, self._progress
        self._progress = lambda *_: None
        for found, done in self._history.versions(paths):
            # Nobody can mend an old commit, so only the newest version's faults are errors.
            report.warnings += [Doubt("run_skipped", f"passed over {each}") for each in report.errors]
            report.errors.clear()
            self._store_all(found, {}, is_project=False)
            progress("Storing committed versions", done)
        return self._finish(paths)

    def _on_disk(self, given: Path) -> Path:
        checkout = git.Checkout(self._project.root)
        if not os.path.lexists(given) and committed.is_at_revision(checkout, str(given)):
            return committed.file_at(checkout, str(given))
        return spooling.path_for(given)

    def _store_all(self, found: Sequence[Found], guesswork: dict[Path, int], *, is_project: bool) -> None:
        """`guesswork` starts with that of the files near them. A sure run of one file is stored at once."""
        name, errors = self.request.name, len(self._report.errors)
        waiting: list[Part] = []
        guesses: list[Part] = []
        paths: dict[str, Path] = {}

        def keep(parts: list[Part], name: str, progress: Callable[[float], None] | None = None) -> None:
            self._store(parts, name, [paths[part.path] for part in parts], progress)

        for index, each in enumerate(found):

            def advance(verb: str, start: float, fraction: float, index: int = index) -> None:
                place = discovery.run_location(found[index].path).name
                self._progress(f"{verb} {place}", (index + start + fraction / 2) / len(found))

            advance("Reading", 0, 0)
            for part in self._read(each, guesswork, partial(advance, "Reading", 0)):
                paths[part.path] = each.path
                if part.info.guesswork and not each.expected:
                    guesses.append(part)
                elif name or part.key:
                    waiting.append(part)
                else:
                    keep([part], part.info.name, partial(advance, "Storing", 0.5))
                del part
        left_out, has_sure_runs = discovery.giving_way(guesswork), 0 in guesswork.values()
        for part in guesses:
            path = paths[part.path]
            if path in left_out or (
                is_project and has_sure_runs and not discovery.is_meant_as_run(path.parent)
            ):
                self._others.append(InputError(spooling.shown(path)))
            elif name:
                waiting.append(part)
            else:
                keep([part], part.info.name)
        if name and self._report.errors[errors:]:
            return  # a run that lacks one of its files would pass for whole
        for own_name, parts in ({name: waiting} if name and waiting else by_run(waiting)).items():
            keep(parts, own_name, partial(self._progress, f"Storing {own_name}"))

    def _read(
        self, found: Found, guesswork: dict[Path, int], progress: Callable[[float], None]
    ) -> list[Part]:
        try:
            parts = read_parts(found.path, self.request.read, progress)
            if parts[1:] and self.request.name:
                raise InputError(
                    f"{spooling.shown(found.path)}: is a log of {len(parts)} runs, so --name cannot name it"
                )
        except InputError as error:
            if not discovery.is_other_file(found, error):
                self._report.errors.append(str(error))
                guesswork[found.path] = 0
            elif isinstance(error, UnclearTableError):
                self._others.append(_for_the_folder(error, found))
                guesswork[found.path] = UNCLEAR
            elif not isinstance(error, SideFileError):
                self._others.append(error)
            return []
        guesswork[found.path] = parts[0].info.guesswork
        if parts[1:]:
            # Naming a log is like naming a folder: it says nothing of the old runs in it.
            self.request.names_one_run = False
            self._named -= set() if self.request.replace else {found.path}
        elif found.has_namesake:
            run_folder.name_after_folder(parts[0], found.path)
        return parts

    def _store(
        self, parts: list[Part], name: str, paths: list[Path], progress: Callable[[float], None] | None
    ) -> None:
        request, report = self.request, self._report
        commit = spooling.commit_of(paths[0])
        if commit and (self._options.git_history or not request.name):
            request = self._history.request_for(parts, name, request, commit)
        if self._options.git_history or (not self.request.name and self._named.isdisjoint(paths)):
            with self._project.database.reading() as connection:
                if connection and identity.was_removed(connection, parts, commit and request.name):
                    self._removed += paths
                    return
        try:
            outcome, notes = store(self._project, parts, request.name or name, request, progress)
        except InputError as error:
            report.errors.append(str(error))
            return
        report.runs.append(outcome)
        for note in notes:
            self._noted.setdefault(note, []).append(outcome.run)

    def _finish(self, given: Sequence[Path]) -> IngestReport:
        """A folder of runs may hold other files too, but a folder of nothing else is a mistake."""
        report, others = self._report, self._others
        report.warnings += [
            Doubt(note.code, f"{listed(runs, 3)}: {note.message}") for note, runs in self._noted.items()
        ]
        if self._removed:
            places = listed((short_path(discovery.run_location(path)) for path in self._removed), 3)
            message = f"passed over the files of runs that were removed or replaced: {places}"
            report.warnings.append(Doubt("runs_removed", f"{message}. To store one again, name it"))
        if not report.runs and not report.errors and not self._removed and not others:
            report.errors.append(f"{listed(given or [self._project.root])}: holds no results file")
        if others and not report.runs and not report.errors and not self._removed:
            report.errors += map(
                str, [each for each in others if isinstance(each, UnclearTableError)][:1] or others[:5]
            )
        elif others:
            names = listed(dict.fromkeys(str(error).partition(": ")[0] for error in others), 5)
            message = f"left out {counted(len(others), 'file')} that may be no results: {names}"
            report.warnings.append(Doubt("files_left_out", f"{message}. Name one to read it"))
        return report


def _for_the_folder(error: UnclearTableError, found: Found) -> InputError:
    """Where each run has a folder, the advice is for them all, and only so are they named after those."""
    own, every = (
        f"`{shlex.join(['bench', 'ingest', str(each)])} " for each in (found.path, found.path.parent.parent)
    )
    return UnclearTableError(str(error).replace(own, every)) if found.has_namesake else error


def _request(project: Project, options: IngestOptions) -> Request:
    if options.name and is_reserved(options.name):
        raise UsageError(f"--name {options.name}: that is how runs are referred to, so it cannot be a name")
    return Request(
        name=options.name and storable_name(redact_key(options.name)),
        replace=options.replace,
        append=options.append,
        shard=options.shard,
        labels=Labels(
            options.suite and storable_name(options.suite),
            options.tags,
            options.commit,
            options.branch,
            git.Checkout(project.root).head() if options.git else None,
            _date(str(options.date)) if options.date else None,
            options.subset,
        ),
        read=project.read_options(options),
    )


def _date(typed: str) -> datetime:
    try:
        if re.fullmatch(r"\d{1,7}", typed.strip()):
            raise ValueError(f"{typed} is no whole date; write it as in 2026-03-01")
        return earliest([typed])
    except ValueError as error:
        raise UsageError(f"--date {error}") from None


def _find(
    project: Project, paths: Sequence[Path], options: IngestOptions, report: IngestReport
) -> list[Found]:
    found: dict[str, Found] = {}
    folders = [] if paths else project.answer(options, lambda each: each.catalog.disk.folders())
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
        "To change a run's, give its files with --name RUN and --commit, --branch, --suite, --date or --tag"
    )
    return [Doubt("labels_kept", message)]
