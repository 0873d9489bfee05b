"""The Python API. Every result is the plain data that the same command prints with `--format json`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from bench_history.errors import BenchError
from bench_history.records import to_json
from bench_history.workflows import runs as listing
from bench_history.workflows.diff import DiffOptions, diff
from bench_history.workflows.ingest import IngestOptions, ingest
from bench_history.workflows.project import Project, ReadOptions
from bench_history.workflows.sql import DEFAULT_TIMEOUT, sql

StrPath = str | os.PathLike[str]


class History:
    """The history of the project around the working directory. Failures raise `BenchError`."""

    def __init__(self, db: StrPath | None = None) -> None:
        """`db` is a SQLite path or a PostgreSQL URL; without it, the one that `bench` would use."""
        self._project = Project(None if db is None else os.fspath(db))

    def ingest(
        self,
        *paths: StrPath,
        name: str | None = None,
        replace: bool = False,
        suite: str | None = None,
        tags: Sequence[str] = (),
        commit: str | None = None,
        branch: str | None = None,
        model_name: str | None = None,
        score: str | None = None,
        lower_is_better: bool | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """As `bench ingest`; `columns` is `--map`. A bad file raises after the others are stored."""
        read = ReadOptions(
            model_name=model_name, score=score, lower_is_better=lower_is_better, columns=dict(columns or {})
        )
        options = IngestOptions(
            name=name,
            replace=replace,
            suite=suite,
            tags=_several(tags),
            commit=commit,
            branch=branch,
            read=read,
        )
        report = ingest(self._project, [Path(path) for path in paths], options)
        if report.errors:
            raise BenchError("\n".join(report.errors))
        return dict(_plain(report))

    def runs(self, *, suite: str | None = None, last: int | None = None) -> list[dict[str, Any]]:
        """The stored runs, newest first."""
        return list(_plain(listing.list_runs(self._project, suite=suite, last=last)))

    def diff(
        self,
        base: StrPath,
        new: StrPath,
        *,
        models: Sequence[str] = (),
        base_model: str | None = None,
        new_model: str | None = None,
        metric: str | None = None,
        shared: bool | None = None,
        min_delta: float | None = None,
        alpha: float | None = None,
        fail_on: Sequence[str] | None = None,
        suite: str | None = None,
    ) -> dict[str, Any]:
        """As `bench diff`. A gate does not raise: its verdict is `result["gate"]["outcome"]`."""
        options = DiffOptions(
            models=_several(models),
            base_model=base_model,
            new_model=new_model,
            metric=metric,
            shared=shared,
            min_delta=min_delta,
            alpha=alpha,
            fail_on=None if fail_on is None else _several(fail_on),
            suite=suite,
        )
        return dict(_plain(diff(self._project, _reference(base), _reference(new), options)))

    def sql(
        self, query: str, params: Mapping[str, Any] | None = None, *, timeout: float = DEFAULT_TIMEOUT
    ) -> list[dict[str, Any]]:
        """One read-only query, with `:name` placeholders bound from `params`."""
        return sql(self._project, query, params or {}, timeout).as_objects()


def _plain(report: object) -> Any:
    return msgspec.json.decode(to_json(report))


def _several(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _reference(run: StrPath) -> str:
    """A Path is always a path, even one called `latest`."""
    return run if isinstance(run, str) else os.path.abspath(run)
