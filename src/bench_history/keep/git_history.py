"""`ingest --git-history`: each committed version of a file or folder becomes a run."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from bench_history.keep.storing import Request
from bench_history.model.errors import BenchError
from bench_history.model.records import Part, storable_name
from bench_history.read import discovery, spooling
from bench_history.read.discovery import Found
from bench_history.select import committed, identity
from bench_history.select.git import Checkout
from bench_history.select.project import Project
from bench_history.store import runs as stored_runs


class GitHistory:
    def __init__(self, project: Project, paths: Sequence[Path]) -> None:
        self._project, self._checkout = project, Checkout(project.root)
        self._paths = [committed.within(self._checkout, path) for path in paths]
        self.commits = self._checkout.changes_to(self._paths)
        if not self.commits:
            raise BenchError(f"no commit of the checked-out branch has {', '.join(map(str, paths))}")
        if self._checkout.is_shallow:
            raise BenchError(f"--git-history would miss the older versions{self._checkout.shallow_advice}")
        default = self._checkout.default_revision
        self._on_default = set(self._checkout.ancestry(self._checkout.resolve(default)) if default else ())
        self._last_start: dict[str, datetime] = {}

    def versions(self) -> Iterator[list[Found]]:
        """For each commit, oldest first, the runs' files that it added or changed."""
        for commit, changed in self.commits:
            places = {self._place_of(each) for each in changed}
            with committed.written_out(self._checkout, commit, sorted(places)) as top:
                touched = {top / each for each in changed}
                found = (
                    each
                    for place in sorted(places)
                    if (top / place).exists()
                    for each in discovery.find_sources(top / place)
                )
                own = [each for each in found if touched & {each.path, *discovery.companions(each.path)}]
                yield discovery.without_links(own)

    def request_for(self, parts: Sequence[Part], name: str, request: Request, path: Path) -> Request:
        """The version goes by its name and commit, unless it was stored from the working tree."""
        commit = spooling.commit_of(path)
        assert commit
        # Versions keep the commits' order, even where their dates are equal.
        start = min(part.info.started_at or commit.date for part in parts)
        if name in self._last_start and start <= self._last_start[name]:
            start = max(commit.date, self._last_start[name] + timedelta(microseconds=1))
        self._last_start[name] = start
        if self._is_stored_from_working_tree(parts):
            return replace(request, replace=False)
        branch = self._checkout.default_branch if commit.sha in self._on_default else self._checkout.branch
        labels = request.labels._replace(
            date=start, branch=request.labels.branch or parts[0].info.branch or branch
        )
        return replace(request, name=storable_name(f"{name}@{commit.sha[:7]}"), labels=labels)

    def _place_of(self, changed: PurePosixPath) -> PurePosixPath:
        """What to look for runs in: the file that was named, else the folder around the change."""
        if changed in self._paths:
            return changed
        given = next(each for each in self._paths if changed.is_relative_to(each))
        below = changed.relative_to(given).parts
        return given / below[0] if below[1:] and given.name in discovery.HOME_NAMES else given

    def _is_stored_from_working_tree(self, parts: Sequence[Part]) -> bool:
        with self._project.database.reading() as connection:
            runs = stored_runs.runs_that_may_hold(connection, parts) if connection else {}
        stored = [old for own in runs.values() for old in own if Path(old.path).is_absolute()]
        return all(
            any(identity.is_related(new, old) and new.has_content_of(old) for old in stored) for new in parts
        )
