"""The HTML report: one file, with its styles, its data and Plotly inside."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from bench_history.errors import counted
from bench_history.render import history, sentences, words
from bench_history.render.document import printable
from bench_history.reports.diff import CHANGE_KINDS, Change, Diff
from bench_history.reports.history import ModelTrend, Page

MOST_TABLE_ROWS = 500
MOST_CHARTS = 24


def page(report: Page) -> str:
    environment = Environment(
        loader=PackageLoader("bench_history.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    environment.globals.update(words=words, sentences=sentences, history=history, counted=counted)
    diff = report.diff
    trends = sorted(report.trend.models, key=lambda model: _worst_first(model, report.trend.runs[-1]))[
        :MOST_CHARTS
    ]
    changes = sorted(diff.changes, key=_most_serious_first) if diff else []
    assets = files("bench_history.render") / "templates"
    return environment.get_template("report.html").render(
        report=report,
        diff=diff,
        explanations=[
            sentences.explanation(model, diff) for model in diff.models if sentences.needs_attention(model)
        ]
        if diff
        else [],
        trends=trends,
        changes=changes[:MOST_TABLE_ROWS],
        changes_left_out=max(0, len(changes) - MOST_TABLE_ROWS),
        flaky=report.flaky.noisiest_first[:MOST_TABLE_ROWS],
        warnings=list(dict.fromkeys([*(diff.warnings if diff else ()), *report.trend.warnings])),
        charts={
            "measure": report.trend.measure,
            "lowerIsBetter": report.trend.lower_is_better,
            "deltas": _deltas(diff) if diff else [],
            "trends": [_trend(report, model) for model in trends],
        },
        style=Markup((assets / "report.css").read_text("utf-8")),
        script=Markup((assets / "report.js").read_text("utf-8")),
        plotly=Markup(get_plotlyjs()),
    )


def _worst_first(model: ModelTrend, newest_run: str) -> tuple[bool, float, str]:
    """Models that are no longer measured come last."""
    fall = max((abs(step.delta) for step in model.change_points if step.direction == "worse"), default=0)
    return model.points[-1].run != newest_run, -fall, model.model.lower()


def _most_serious_first(change: Change) -> tuple[int, float, str]:
    return CHANGE_KINDS.index(change.change), -abs((change.new or 0) - (change.base or 0)), change.scenario


def _deltas(diff: Diff) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        {
            "model": printable(model.label),
            "delta": shared.delta,
            "interval": shared.ci or (shared.delta, shared.delta),
            "evidence": model.evidence,
            "tip": [
                f"{words.change(shared.delta)} on {counted(shared.scenarios, 'shared scenario')}",
                words.test_result(shared),
                model.evidence,
            ],
        }
        for model in diff.models
        if (shared := model.shared) and shared.scenarios
    ]
    return sorted(rows, key=lambda row: row["delta"], reverse=diff.lower_is_better)


def _trend(report: Page, model: ModelTrend) -> dict[str, Any]:
    heat = report.heat_maps[model.model]
    return {
        "runs": [printable(point.run) for point in model.points],
        "dates": [words.when(point.started_at) for point in model.points],
        "scores": [point.avg_score for point in model.points],
        "setChanges": [
            f"{p.removed:,} scenarios removed, {p.added:,} added" if p.added or p.removed else None
            for p in model.points
        ],
        "steps": [
            {
                "at": [point.run for point in model.points].index(step.run),
                "delta": words.change(step.delta),
                "direction": step.direction,
                "up": step.delta > 0,
            }
            for step in model.change_points
        ],
        "heat": {
            "scenarios": [printable(key) for key in heat.scenarios],
            "scores": [
                [None if score is None else float(f"{score:.4g}") for score in row]
                for row in heat.scenarios.values()
            ],
            "range": [heat.low, heat.high],
            "leftOut": heat.left_out,
        },
    }
