"""What a page's address calls a run. It reaches the project's runs, and no other file."""

from collections import Counter
from functools import cached_property

from msgspec.structs import replace

from bench_history.model.errors import InputError, NoMatchError
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry, entry_for
from bench_history.select.references import Resolved, check_source, is_reserved, resolve
from bench_history.store import runs as stored_runs


class Addresses:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def id_of(self, entry: Entry) -> str:
        """Its name; but where files that are not stored share one, its place."""
        return (
            entry.location if not entry.stored and entry.info.name in self._shared_names else entry.info.name
        )

    def named_by_id(self, entry: Entry) -> Entry:
        return replace(entry, info=replace(entry.info, name=self.id_of(entry)))

    def find(self, id: str) -> Resolved:
        if is_reserved(id):
            return resolve(self._catalog, [id], judged=True)[0]
        entry = self._stored(id) or next(
            (each for each in self._on_disk if id in (self.id_of(each), each.location)), None
        )
        entry = entry or next((each for each in self._catalog.stored() if each.location == id), None)
        if not entry:
            raise NoMatchError(
                f"there is no run {id!r}. It may have been removed, or stored under another name"
            )
        if entry.problem:
            raise InputError(entry.problem)
        return check_source(self._catalog, Resolved(entry), set())

    def _stored(self, name: str) -> Entry | None:
        run = stored_runs.run_named(self._catalog.connection, name) if self._catalog.connection else None
        return entry_for(run) if run else None

    @cached_property
    def _on_disk(self) -> list[Entry]:
        return self._catalog.disk.entries()

    @cached_property
    def _shared_names(self) -> set[str]:
        uses = Counter(each.info.name for each in self._on_disk)
        return {name for name, count in uses.items() if count > 1 or is_reserved(name) or self._stored(name)}
