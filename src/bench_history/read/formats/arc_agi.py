"""ARC-AGI-3 scorecards: a game is a scenario, its levels are sub-scores, and all is stored on 0-1."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from bench_history.model.doubts import Doubt
from bench_history.model.records import (
    COMPLETED,
    Conventions,
    Headline,
    Part,
    Result,
    RunInfo,
    Status,
    to_json,
)
from bench_history.read.base import (
    UNKNOWN_MODEL,
    Folders,
    Format,
    Listing,
    ReadOptions,
    existing,
    score_from_metric,
)
from bench_history.read.files import InputFile
from bench_history.read.headlines import check_headline
from bench_history.read.secrets import reason
from bench_history.read.times import parse_time
from bench_history.read.values import (
    as_commit,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    pick,
    shaped,
    without,
)

NAME = "arc-agi"
SCORECARD, METADATA = "scorecard.json", "run-meta.json"
HOME, COMPARISONS = ".arc-agi-benchmarks", "comparisons"

_OTHER_HARNESSES = f"{HOME}/cross-harness/*/runs"

# A level can score 115%, so only a larger value shows that a card is on 0-100.
_MOST_ON_UNIT_SCALE = 1.15 + 1e-9
_NOT_SETUP = ("run_id", "timestamp", "status", "duration_seconds", "harness_config", "game_ids")


class _Play(Struct):
    score: float | None = None
    level_scores: list[float | None] | None = None
    levels_completed: Any = None
    number_of_levels: Any = None
    actions: Any = None
    state: Any = None
    level_actions: Any = None
    level_baseline_actions: Any = None
    message: Any = None

    @property
    def is_win(self) -> bool:
        return str(self.state).upper().endswith("WIN")


class _Harness(Struct):
    model: Any = None


class _Metadata(Struct):
    harness_config: _Harness | None = None


class _Game(Struct):
    id: str | int
    score: float | None = None
    runs: list[_Play] | None = None
    level_count: Any = None

    @property
    def best_play(self) -> _Play:
        plays = self.runs or [_Play()]
        return max(
            plays, key=lambda play: (as_number(play.score) or 0, as_number(play.levels_completed) or 0)
        )

    @property
    def was_won(self) -> bool:
        """A win that took many actions can score less than a play that stopped early."""
        return any(play.is_win for play in self.runs or ())

    @property
    def points(self) -> float:
        own = as_number(self.score)
        return own if own is not None else as_number(self.best_play.score) or 0.0

    @property
    def levels(self) -> list[float]:
        return [as_number(level) or 0.0 for level in self.best_play.level_scores or []]


def recognises(file: InputFile) -> bool:
    card = file.document
    if "cards" in card or "environments" in card:
        return "card_id" in card or file.path.name == SCORECARD or "score" in card
    return isinstance(card.get("games"), list) and ("score" in card or file.path.name == SCORECARD or any(
        "runs" in as_dict(game) for game in card["games"]))  # fmt: skip


def read(file: InputFile, options: ReadOptions) -> Part:
    card = file.require_document()
    key = "environments" if "environments" in card else "games"
    if key not in card:
        raise file.error(
            "this scorecard holds no scores, only plays. Save the one that get_scorecard() returns"
        )
    metadata = file.beside(METADATA) if _companions(file.path) else {}
    games = shaped(card[key] or [], list[_Game], file, key)
    overall = as_number(card.get("score"))
    game_scale, level_scale, card_scale = (
        100 if key == "environments" or max(values, default=0) > _MOST_ON_UNIT_SCALE else 1
        for values in (
            [game.points for game in games],
            [v for game in games for v in game.levels],
            [overall or 0],
        )
    )
    named = as_name((shaped(metadata, _Metadata, file, METADATA).harness_config or _Harness()).model)
    model = (None if named == UNKNOWN_MODEL else named) or options.model_name or UNKNOWN_MODEL
    results = [_result(game, model, game_scale, level_scale) for game in games]
    info = RunInfo(
        format=NAME,
        name=as_name(metadata.get("run_id")) or as_name(card.get("card_id")) or "",
        started_at=parse_time(metadata.get("timestamp")),
        status=(as_name(metadata.get("status")) or COMPLETED).lower(),
        commit=as_commit(metadata.get("git_sha") or metadata.get("commit")),
        config=without(metadata, _NOT_SETUP) | pick(metadata, ["harness_config"]),
        score_name=options.score or "score",
        metadata=pick(card, ("card_id", "tags", "source_url", "total_actions"))
        | pick(metadata, ["timestamp", "duration_seconds"]),
    )
    if "harness" not in info.config and file.path.absolute().match(f"{_OTHER_HARNESSES}/*/*"):
        info.config["harness"] = file.path.absolute().parents[2].name
    info.lower_is_better = options.is_lower_better(info.score_name)
    if info.score_name != "score":
        score_from_metric(file, results, info.score_name)
    elif overall is not None:
        info.headlines = [Headline(model, "score", overall / max(card_scale, game_scale))]
        # The plugin computes its own overall score, by no fixed rule.
        rule = {"the card does not take the plain mean of its games": info.headlines[0].value}
        check_headline(info, results, info.headlines[0], rule)
    if key == "games" and max(game_scale, card_scale) > 1:
        info.notes.append(Doubt("rescaled", "the card's scores are above 1, so they were read as 0-100"))
    return Part(info, results)


def _result(game: _Game, model: str, game_scale: int, level_scale: int) -> Result:
    name, _, version = str(game.id).partition("-")
    play = game.best_play
    facts = {
        "game_id": game.id,
        "state": as_name(play.state),
        "levels_completed": as_count(play.levels_completed) or 0,
        "number_of_levels": as_count(game.level_count) or as_count(play.number_of_levels) or 0,
        "actions": as_count(play.actions) or 0,
        "level_actions": as_list(play.level_actions),
        "level_baseline_actions": as_list(play.level_baseline_actions),
        "plays": len(game.runs or []),
    }
    status: Status = "error" if play.message else "pass" if _won(game, facts) else "fail"
    progress = (
        f"{facts['state'] or 'not won'} after {facts['levels_completed']} "
        f"of {facts['number_of_levels']} levels"
    )
    return Result(
        model,
        name or str(game.id),
        game.points / game_scale,
        status,
        metrics={f"level_{number}": level / level_scale for number, level in enumerate(game.levels, 1)},
        reasons=() if status == "pass" else reason(play.message or progress),
        fields=to_json(facts),
        content_hash=version or None,
    )


def _won(game: _Game, facts: dict[str, Any]) -> bool:
    if facts["state"] or game.was_won:
        return game.was_won
    if facts["number_of_levels"]:
        return bool(facts["levels_completed"] >= facts["number_of_levels"])
    return game.points > 0


def _companions(path: Path) -> list[Path]:
    return existing(path.with_name(METADATA)) if path.name == SCORECARD else []


def _find_marker(listing: Listing) -> str | None:
    """A folder that has only the metadata is a run that lacks its scorecard."""
    return SCORECARD if any(entry.name in (SCORECARD, METADATA) for entry in listing) else None


FORMAT = Format(
    NAME,
    "ARC-AGI-3 scorecard",
    recognises,
    read,
    version=2,
    companions=_companions,
    folders=Folders(
        markers=(SCORECARD,),
        find_marker=_find_marker,
        homes=(f"{HOME}/runs",),
        side_homes=(_OTHER_HARNESSES,),
        is_passed_over=lambda folder: folder.match(f"{HOME}/{COMPARISONS}"),
        start_beside=lambda path: parse_time(InputFile(path).beside(METADATA).get("timestamp")),
    ),
    conventions=Conventions(
        has_levels=True,
        has_own_overall=True,
        in_points=True,
        unnamed_harness="unknown",
        content_warning=(
            "game_versions_changed",
            "the version differs for {count}, paired all the same: {keys}",
            "game",
        ),
        setting_warnings={
            "game_set": ("game_set_changed", "game sets"),
            "seed": ("seed_changed", "seeds"),
            "arc_agi_version": ("version_changed", "arc-agi package versions"),
        },
    ),
)
