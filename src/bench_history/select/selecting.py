"""Check what the user asked for against what the runs have, and name the runs for an answer."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from bench_history.model.errors import BenchError, NoMatchError, listed
from bench_history.model.records import RunInfo
from bench_history.model.reports.runs import RunSummary
from bench_history.select.entries import Entry
from bench_history.select.run_set import RunSet


def choose_models(wanted: Collection[str], available: Collection[str], flag: str = "--model") -> list[str]:
    """All of them if none is asked for. A name that matches nothing must not pass for an empty answer."""
    chosen = set()
    for name in wanted:
        matches = (
            [name] if name in available else [each for each in available if each.lower() == name.lower()]
        )
        if len(matches) != 1:
            close = get_close_matches(name, available, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise NoMatchError(
                f"{flag} {name}: no such model.{hint} The models are {listed(sorted(available), 20)}"
            )
        chosen.add(matches[0])
    return sorted(chosen or available, key=lambda name: (name.lower(), name))


def require_score(runs: RunSet, score: str | None) -> None:
    """A stored run whose files are gone keeps its score, and --score must not seem to have changed it."""
    for info in runs.infos:
        if score and score not in (info.score_name, info.read_with.get("--score")):
            raise BenchError(
                f"--score applies when a file is read, and {info.name} is stored with the score "
                f"{info.score_name}. Use --metric {score} for a stored sub-score"
            )


def summarise(entries: Sequence[Entry], infos: Sequence[RunInfo]) -> list[RunSummary]:
    """Different runs that have one name go by their paths."""
    summaries = []
    for entry, info in zip(entries, infos, strict=True):
        label = info.name
        if namesakes := [e for e in entries if e.info.name == info.name and e.identity != entry.identity]:
            same_place = entry.stored and any(each.location == entry.location for each in namesakes)
            label = f"{info.name} (stored)" if same_place else entry.location
        summaries.append(
            RunSummary(
                run=label,
                name=info.name,
                started_at=info.started_at,
                suite=info.suite,
                status=info.status,
                format=info.format,
                score=info.score_name,
                lower_is_better=info.lower_is_better,
                has_verdicts=info.has_verdicts,
                commit=info.commit,
                branch=info.branch,
                source=entry.location,
                dirty=info.dirty,
                note=info.note,
                excluded=info.excluded,
                subset=entry.info.subset,
                stored=entry.stored is not None,
            )
        )
    return summaries
