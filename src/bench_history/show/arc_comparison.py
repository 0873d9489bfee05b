"""A comparison in the layout that ARC-AGI's own tools read from `.arc-agi-benchmarks/comparisons/`."""

from datetime import datetime
from typing import Any

from bench_history.model.reports.compare import CompareReport, ConfigChanges, ScenarioRow


def saved_comparison(report: CompareReport, comparison_id: str, timestamp: datetime) -> dict[str, Any]:
    """Its deltas cover the first two runs. Level figures are on 0-100, and all other scores on 0-1."""
    first = report.comparisons[0]
    model = first.models[0]
    # The layout has null only for a rise from zero; from zero to zero is no change.
    percent = 0.0 if model.score_delta == 0 else model.score_delta_percent
    return {
        "comparison_id": comparison_id,
        "timestamp": timestamp,
        "runs": [
            {
                "run_id": run.name,
                "harness": run.harness,
                "timestamp": run.started_at,
                "overall_score": next(iter(run.scores.values())),
                "config_hash": run.config_hash,
            }
            for run in report.runs
        ],
        "overall_delta": {
            "baseline_run_id": first.base.name,
            "current_run_id": first.new.name,
            "score_delta": model.score_delta,
            "score_delta_percent": percent,
        },
        "environment_deltas": [_environment(row) for row in model.rows],
        "config_diff": _config(ConfigChanges() if first.config.hashes_differ is False else first.config),
        "summary": {
            f"total_{status}": model.summary[status]
            for status in ("improved", "regressed", "unchanged", "new", "missing")
        },
    }


def _environment(row: ScenarioRow) -> dict[str, Any]:
    return {
        "game_id": row.scenario,
        "status": row.status,
        "baseline_score": row.base or 0.0,
        "current_score": row.new or 0.0,
        "score_delta": (row.new or 0.0) - (row.base or 0.0) if row.delta is None else row.delta,
        "baseline_levels_completed": row.base_play.levels_completed if row.base_play else 0,
        "current_levels_completed": row.new_play.levels_completed if row.new_play else 0,
        "level_deltas": [
            {
                "level_index": index,
                "baseline_score": _percent(level.base),
                "current_score": _percent(level.new),
                "delta": _percent(level.delta),
            }
            for index, level in enumerate(row.sub_scores, 1)
        ],
    }


def _percent(value: float | None) -> float:
    # Rounded, so that a card's 57 does not come back from 0.57 as 56.99999999999999.
    return round(100 * (value or 0.0), 10)


def _config(config: ConfigChanges) -> dict[str, Any]:
    return {
        "model_changed": config.model is not None,
        "old_model": config.model and config.model.base,
        "new_model": config.model and config.model.new,
        **{
            name: getattr(config, name)
            for name in ("plugins_added", "plugins_removed", "skills_added", "skills_removed")
        },
    }
