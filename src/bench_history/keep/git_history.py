"""Committed versions of a file or folder as runs: all of them for `--git-history`, or one for REV:PATH."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from bench_history.keep.storing import Request
from bench_history.model.errors import BenchError, listed
from bench_history.model.records import Part, RunInfo, storable_name
from bench_history.read import discovery
from bench_history.read.discovery import Found
from bench_history.read.spooling import Committed
from bench_history.select import committed, identity
from bench_history.select.git import Checkout, same_commit
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs


class GitHistory:
    def __init__(self, project: Project) -> None:
        self._project, self._checkout = project, Checkout(project.root)
        self._commits_of: dict[PurePosixPath, list[Committed]] = {}  # by file, oldest first
        self._last_start: dict[str, datetime] = {}

    def versions(self, given: Sequence[Path]) -> Iterator[tuple[list[Found], float]]:
        """For each commit, oldest first, the runs' files that it changed, and how far along it is."""
        checkout = self._checkout
        paths = [committed.within(checkout, path) for path in given]
        if not (commits := checkout.changes_to(paths)):
            raise BenchError(f"no commit of the checked-out branch has {listed(given)}")
        if checkout.is_shallow:
            raise BenchError(f"--git-history would miss the older versions{checkout.shallow_advice}")
        for commit, changed in commits:
            for file in changed:
                self._commits_of.setdefault(file, []).append(commit)
        for number, (commit, changed) in enumerate(commits, 1):
            places = sorted({_place_of(each, paths) for each in changed})
            with committed.written_out(checkout, commit, places) as top:
                touched = {top / each for each in changed}
                found = (
                    each for at in places if (top / at).exists() for each in discovery.find_sources(top / at)
                )
                own = [each for each in found if touched & {each.path, *discovery.companions(each.path)}]
                yield discovery.without_links(own), number / len(commits)

    def request_for(self, parts: Sequence[Part], name: str, request: Request, commit: Committed) -> Request:
        """The version goes by its name and commit, unless it was stored from the working tree."""
        # Versions keep the commits' order, even where their dates are equal.
        start = min(part.info.started_at or commit.date for part in parts)
        if name in self._last_start and start <= self._last_start[name]:
            start = max(commit.date, self._last_start[name] + timedelta(microseconds=1))
        self._last_start[name] = start
        if stored_as := self._stored_from_working_tree(parts, commit):
            return replace(request, name=stored_as, replace=False, append=True, names_one_run=False)
        branch = self._checkout.default_branch if commit.sha in self._on_default else self._checkout.branch
        branch = request.labels.branch or parts[0].info.branch or branch
        labels = request.labels._replace(date=request.labels.date or start, branch=branch)
        return replace(request, name=storable_name(f"{name}@{commit.sha[:7]}"), labels=labels)

    @cached_property
    def _on_default(self) -> set[str]:
        default = self._checkout.default_revision
        return set(self._checkout.ancestry(self._checkout.resolve(default)) if default else ())

    def _stored_from_working_tree(self, parts: Sequence[Part], commit: Committed) -> str | None:
        def holds(stored: Sequence[Part], new: Part) -> bool:
            own = (old for old in stored if Path(old.path).is_absolute())
            return any(identity.is_related(new, old) and new.has_content_of(old) for old in own)

        with self._project.database.reading() as connection:
            for name, stored in (
                stored_runs.runs_that_may_hold(connection, parts).items() if connection else ()
            ):
                run = connection and stored_runs.run_named(connection, name)
                if (
                    run
                    and all(holds(stored, new) for new in parts)
                    and self._is_of(run.info, parts[0], commit)
                ):
                    return name
        return None

    def _is_of(self, run: RunInfo, part: Part, commit: Committed) -> bool:
        """After a revert, two versions have the run's bytes. It is the one that was there when it ran."""
        commits = self._commits_of.get(PurePosixPath(part.path.partition(":")[2]), [])
        if commit not in commits or not run.dated_by_file or not run.started_at:
            return True
        # Results are made before or after their own commit, but between its neighbours.
        place = commits.index(commit)
        at = next(
            (index for index, each in enumerate(commits) if same_commit(run.commit or "?", each.sha)), None
        )
        if at is None:
            at = sum(each.date <= run.started_at for each in commits) - 1
        return at in (place - 1, place)


def _place_of(changed: PurePosixPath, paths: Sequence[PurePosixPath]) -> PurePosixPath:
    """What to look for runs in: the file that was named, else the folder around the change."""
    if changed in paths:
        return changed
    given = next(each for each in paths if changed.is_relative_to(each))
    below = changed.relative_to(given).parts
    return given / below[0] if below[1:] and given.name in discovery.HOME_NAMES else given
