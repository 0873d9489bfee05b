"""What `bench compare` adds for ARC-AGI scorecards: each game's play, and where the result is saved."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from bench_history.model.doubts import Doubt
from bench_history.model.reports.compare import CompareReport, Play
from bench_history.read.formats import arc_agi
from bench_history.select.catalog import Catalog
from bench_history.select.entries import Entry, short_path


def plays_in(catalog: Catalog, entry: Entry) -> dict[str, Play]:
    """By game; empty for any other format."""
    rows = catalog.rows(entry) if entry.info.format == arc_agi.NAME else ()
    return {row.scenario: msgspec.json.decode(row.fields, type=Play) for row in rows}


def about(plays: Mapping[str, Play], run: str) -> Iterator[Doubt]:
    if lacking := sum(not p.level_baseline_actions or -1 in p.level_baseline_actions for p in plays.values()):
        message = f"baseline actions are unavailable for {lacking} of {len(plays)} games in {run}"
        yield Doubt("baseline_actions_unavailable", message)


def comparisons_folder(report: CompareReport) -> Path | None:
    """Where ARC-AGI's tools look for a comparison, if all its runs lie in their folder."""
    homes = [
        next((p for p in Path(run.source).absolute().parents if p.name == arc_agi.HOME), None)
        for run in report.runs
    ]
    if not homes[0] or None in homes or any(run.format != arc_agi.NAME for run in report.runs):
        return None
    return Path(short_path(homes[0] / arc_agi.COMPARISONS)) if homes[0].is_dir() else None
