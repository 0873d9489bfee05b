"""What new parts do to the stored run that they are for, and when even --replace may not do it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from bench_history.keep.labels import Labels
from bench_history.model.errors import counted, listed, short_suite
from bench_history.model.records import Part, Run
from bench_history.read.merging import join
from bench_history.select import identity
from bench_history.select.entries import short_path
from bench_history.select.git import same_commit
from bench_history.store import runs as stored_runs
from bench_history.store import texts, writing
from bench_history.store.database import Connection
from bench_history.store.loading import load_run
from bench_history.store.runs import StoredRun


@dataclass
class Change:
    connection: Connection
    old: StoredRun
    new: list[Part]
    by_name: bool = False  # the run was named, and not recognised by its files
    appends: bool = False
    replaces: bool = False  # with leave to overwrite

    @cached_property
    def stored(self) -> list[Part]:
        return stored_runs.parts_of(self.connection, self.old.id)

    @cached_property
    def counterparts(self) -> list[Part | None]:
        """For each new part. A file that is appended again with other content is a further part."""
        among = [each for each in self.stored if self._shard in (None, each.info.shard)]
        return [
            identity.counterpart(new, among, by_path=self.replaces or not self.appends) for new in self.new
        ]

    @cached_property
    def scope(self) -> list[Part]:
        """The stored parts that the new ones stand for: a shard, the whole run, or their counterparts."""
        if self._shard:
            return [each for each in self.stored if each.info.shard == self._shard]
        return self.stored if self.is_whole else [each for each in self.counterparts if each]

    @cached_property
    def is_whole(self) -> bool:
        are_its_logs = all(
            new.key and any(old.key and identity.is_related(new, old) for old in self.stored)
            for new in self.new
        )
        is_recognised = not self.by_name and any(self.counterparts)
        return not (self._shard or self.appends or are_its_logs or is_recognised)

    @cached_property
    def to_write(self) -> list[tuple[Part, Part | None]]:
        """Each with the part whose place it takes."""
        return [
            (new, old)
            for new, old in zip(self.new, self.counterparts, strict=True)
            if not old or not identity.adds_nothing(new, old) or (self.replaces and new.has_content_of(old))
        ]

    @cached_property
    def dropped(self) -> list[Part]:
        """The stored parts that go with no later state of themselves."""
        return [each for each in self.scope if not any(each is old for old in self.counterparts)]

    @property
    def has_other_content(self) -> bool:
        """Whether it would overwrite rows. An unfinished log may be, and a part may be added."""
        is_closed = bool(self.scope) and bool(self.is_whole or self._shard)
        return bool(self.dropped) or any(
            not new.has_content_of(old) and not identity.gives_way(old, new) if old else is_closed
            for new, old in self.to_write
        )

    @property
    def has_other_flags(self) -> bool:
        pairs = zip(self.new, self.counterparts, strict=True)
        return any(old and not old.info.was_read_with(new.info.read_with) for new, old in pairs)

    @property
    def only_gains_scores(self) -> bool:
        """The same files, which gave none before, as when a warning has asked for --score."""
        pairs = zip(self.new, self.counterparts, strict=True)
        return not self.old.has_scores and all(
            old and new.has_content_of(old) and new.has_scores for new, old in pairs
        )

    @property
    def only_adds(self) -> bool:
        return not self.dropped and not any(old for _, old in self.to_write)

    @property
    def has_same_content(self) -> bool:
        return not self.dropped and all(old and new.has_content_of(old) for new, old in self.to_write)

    def carry_out(self, labels: Labels, progress: writing.Progress = None) -> StoredRun:
        connection, name = self.connection, self.old.info.name
        run = join(self._arranged(self.stored), name)
        if self.only_adds and all(one is other for one, other in zip(self.stored, run.parts, strict=False)):
            self._label(run, labels)
            writing.add_tags(connection, self.old.id, labels.tags)
            return writing.add_parts(connection, self.old, run, len(self.stored), progress=progress)
        if self._kept:
            run = join(self._arranged(self._loaded), name)
        self._label(run, labels)
        tags = stored_runs.tags_of(connection, [self.old.id]).get(self.old.id, [])
        former_texts = writing.delete_run(connection, self.old.id)
        writing.remember_removed(connection, self.dropped)
        written = writing.write_run(connection, run, tags=[*labels.tags, *tags], progress=progress)
        texts.remove_unused(connection, former_texts)
        return written

    def obstacle(self, labels: Labels, project_suite: str | None) -> str | None:
        """Why the new parts cannot go into the stored run at all."""
        old = self.old.info
        remove = (
            f"`bench rm` the run first, which drops its {counted(_rows(self.stored), 'row')} and its labels"
        )
        if other := self._other_suite(labels.suite, project_suite):
            return (
                f"the run {old.name} belongs to the suite {short_suite(old.suite)}, not "
                f"{short_suite(other)}, and is kept. Store this one under another --name"
            )
        if problem := self._not_its_part(labels):
            return f"{problem}. Store this under another --name, or {remove}"
        if lost := self._lost_files():
            return (
                f"this lacks the scenarios that the run {old.name} has from {_paths(lost)}, so replacing "
                f"would drop {counted(_rows(lost), 'row')}. Add it with --append, give all of the run's "
                f"files together, store it under another --name, or {remove}"
            )
        flags = dict.fromkeys(flag for each in self.scope for flag in each.info.read_with)
        if flags and not any(each.info.read_with for each in self.new):
            return (
                f"{old.name} was read with {', '.join(flags)}, and its rows would mean something "
                f"else without. Give the same again, or {remove}"
            )
        return None

    def conflict(self, was_just_stored: bool) -> str:
        """What to say where only --replace is missing."""
        name = self.old.info.name
        effect = f"drops {counted(_rows(self.scope), 'stored row')} and stores these {_rows(self.new):,}"
        if was_just_stored:
            return (
                f"{short_path(Path(self.old.source))} is also called {name}, and has other content. "
                f"Ingest this one with --name to keep both; by itself with --replace, it {effect}"
            )
        difference = "with other content" if self.has_other_content else "read with other options"
        if self._shard:
            return (
                f"part {_spelled(self._shard)} of {name} is already stored, {difference}. --replace {effect}"
            )
        adding = ", and --append adds to it" if self.by_name and self.has_other_content else ""
        choices = f"Another --name keeps both{adding}; --replace {effect}"
        return f"the run {name} is already stored, {difference}. {choices}"

    @property
    def _shard(self) -> tuple[int, int] | None:
        return self.new[0].info.shard

    @cached_property
    def _kept(self) -> list[Part]:
        gone = [*self.dropped, *(old for _, old in self.to_write)]
        return [each for each in self.stored if not any(each is other for other in gone)]

    @cached_property
    def _loaded(self) -> list[Part]:
        return load_run(self.connection, self.old).parts

    def _arranged(self, stored: Sequence[Part]) -> list[Part]:
        """The run's parts as they are to be. Retries come last, even after a shard that is late."""
        if self.is_whole:
            return self.new
        places = {id(header): own for header, own in zip(self.stored, stored, strict=True)}
        for each in self.dropped:
            del places[id(each)]
        for new, old in self.to_write:
            role = {"shard": old.info.shard, "is_retry": old.info.is_retry} if old else {}
            places[id(old or new)] = replace(new, info=replace(new.info, **role))
        return sorted(places.values(), key=lambda part: part.info.is_retry)

    def _label(self, run: Run, labels: Labels) -> None:
        info, old = run.info, self.old.info
        is_later = bool(old.started_at and info.started_at and info.started_at > old.started_at)
        if self.has_same_content or (self._kept and not self.is_whole and is_later):
            info.started_at, info.dated_by_file = old.started_at, old.dated_by_file
        if self.has_same_content or (self._kept and not self.is_whole):
            labels.put_on_same_run(info, old, overwrite=self.by_name and not self._shard and not self.appends)
        else:
            labels.put_on_new_rows(info, old)

    def _not_its_part(self, labels: Labels) -> str | None:
        """A name that is used again, such as `nightly`, must not gather the parts of several runs."""
        old, shard = self.old.info, self._shard
        if not (shard or self.appends) or not self._kept:
            return None
        counts = {each.info.shard and each.info.shard[1] for each in self._kept if not each.info.is_retry}
        if shard and counts - {shard[1]}:
            stored_as = f"in {count} parts" if (count := counts.pop()) else "without --part"
            return f"the run {old.name} was stored {stored_as}, so this is not its part {_spelled(shard)}"
        for each in self._kept if shard else ():
            if each.info.shard and any(new.has_content_of(each) for new in self.new):
                return f"the run {old.name} has this file already, as part {_spelled(each.info.shard)}"
        labels.put_on_new(own := replace(self.new[0].info))
        if own.commit and old.commit and not same_commit(own.commit, old.commit):
            return (
                f"the run {old.name} measured the commit {old.commit[:12]}, and these rows {own.commit[:12]}"
            )
        return None

    def _other_suite(self, suite: str | None, project_suite: str | None) -> str | None:
        """The suite that the new files belong to, if it is not the stored run's. `suite` is --suite."""
        old, new = self.old.info, join(self.new, "").info
        if not self.by_name and (self._kept or (self.has_same_content and not self.has_other_flags)):
            return None
        # bench.toml may have changed since the run's own files were stored, or --suite overrode it.
        if stated := suite or (None if any(self.counterparts) else project_suite):
            return stated if stated != old.suite else None
        # Shards may be of different tasks.
        is_further_part = bool(self._kept) and old.format == new.format
        is_same_benchmark = self.has_same_content or is_further_part or set(old.datasets) & set(new.datasets)
        if old.suite == old.default_suite != new.default_suite and not is_same_benchmark:
            return new.default_suite
        return None

    def _lost_files(self) -> list[Part]:
        """The stored files that would go with little in their place, as when one shard comes late."""
        if not self.is_whole or not self.dropped:
            return []
        pairs = {(row.model, row.scenario) for part in self.new for row in part.results}

        def is_lost(part: Part) -> bool:
            own = {(row.model, row.scenario) for row in part.results}
            return 2 * len(own & pairs) < len(own) if self.stored[1:] else own.isdisjoint(pairs)

        gone = set(map(id, self.dropped))
        return [
            own
            for header, own in zip(self.stored, self._loaded, strict=True)
            if id(header) in gone and is_lost(own)
        ]


def _rows(parts: Sequence[Part]) -> int:
    return sum(each.rows for each in parts)


def _paths(parts: Sequence[Part]) -> str:
    return listed((short_path(Path(each.path)) for each in parts), 3)


def _spelled(shard: tuple[int, int]) -> str:
    return f"{shard[0]}/{shard[1]}"
