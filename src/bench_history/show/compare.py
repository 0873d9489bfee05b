"""`bench compare` as a document and as CSV."""

from collections.abc import Iterator

from bench_history.model.errors import counted, listed
from bench_history.model.records import setting_text
from bench_history.model.reports.compare import (
    CompareReport,
    ConfigChanges,
    ModelComparison,
    Play,
    RunByRun,
    ScenarioRow,
)
from bench_history.show import words
from bench_history.show.data import as_csv
from bench_history.show.document import Block, Bullets, Heading, Paragraph, Table, Toned

_DIGITS = {100: 1, 1: 3}  # by scale
_TONES = {"regressed": Toned("Regressed", "bad"), "improved": Toned("Improved", "good")}


def document(report: CompareReport) -> list[Block]:
    blocks: list[Block] = [Heading("Comparison", 1)]
    if report.warnings:
        blocks += [
            Heading("Warnings"),
            Bullets([Toned(f"{each.message} ({each.code})", "warning") for each in report.warnings]),
        ]
    measure = words.measure(report.measure, report.lower_is_better, report.unit)
    named = "" if measure == "score" else f" ({measure})"
    tolerance = f"{report.tolerance:g}{'% of the baseline' * report.tolerance_is_relative}"
    units = "on 0-100" if report.scale == 100 else "in their own units"
    blocks += [
        Heading("Runs"),
        _runs(report),
        Paragraph(f"Scores{named} are shown {units}. A change within {tolerance} is Unchanged."),
    ]
    for comparison in report.comparisons:
        blocks.append(Heading(f"{comparison.new.run} against {comparison.base.run}"))
        several = len(comparison.models) > 1
        for model in comparison.models:
            blocks += [Heading(model.label, 3)] if several else []
            blocks += _model(model, report.scale, level=4 if several else 3)
        blocks += [Heading("Configuration changes", 3), _config(comparison.config)]
    for trend in report.trend:
        blocks += _trend(report, trend)
    return blocks


def csv(report: CompareReport) -> str:
    rows = (
        [each.base.run, each.new.run, model.model, row.scenario, row.base, row.new, row.delta, row.status]
        for each in report.comparisons
        for model in each.models
        for row in model.rows
    )
    return as_csv(["base_run", "new_run", "model", "scenario", "base", "new", "delta", "status"], rows)


def _score(value: float | None, scale: int) -> str:
    return words.number(value and value * scale, _DIGITS[scale])


def _step(value: float | None, scale: int) -> str:
    return words.number(value and value * scale, _DIGITS[scale], signed=True)


def _runs(report: CompareReport) -> Table:
    rows = [
        [
            run.run,
            run.role.title(),
            words.when(run.started_at),
            run.harness,
            _score(next(iter(run.scores.values())), report.scale)
            if len(run.scores) == 1
            else counted(len(run.scores), "model"),
        ]
        for run in report.runs
    ]
    return Table(["Run", "Role", "Date", "Harness", "Score"], rows, "twwtn")


def _model(model: ModelComparison, scale: int, level: int) -> Iterator[Block]:
    percent = (
        words.MISSING
        if model.score_delta_percent is None
        else f"{words.change(model.score_delta_percent, 1)}%"
    )
    figures = [
        _score(model.base_score, scale),
        _score(model.new_score, scale),
        _step(model.score_delta, scale),
    ]
    yield Heading("Overall score", level)
    headers = [
        "Baseline",
        "Current",
        "Change (points)" if scale == 100 else "Change",
        "Change (%)",
        "Verdict",
    ]
    yield Table(headers, [[*figures, percent, words.verdict(model.verdict)]], "nnnnw")
    shared = model.shared
    if not shared:
        yield Paragraph("Not judged: the model is in one run only, or the scores are different measures.")
        return
    if shared.scenarios:
        limit = ""
        if shared.held_back_by == "too_few_pairs":
            limit = " That is too few for any outcome to be significant."
        elif model.verdict == "within_noise" and shared.detectable:
            limit = f" A change smaller than about {_score(shared.detectable, scale)} could go unseen."
        result = f"{_step(shared.delta, scale)} ({words.test_result(shared, scale, _DIGITS[scale])})"
        yield Paragraph(f"On the {counted(shared.scenarios, 'shared scenario')}: {result}.{limit}")
    yield Heading("Scenarios", level)
    yield _scenarios(model, scale)
    yield Paragraph(
        ", ".join(
            f"{status.title()}: {count:,}"
            for status, count in model.summary.items()
            if count or status != "unscored"
        )
    )
    if moved := [row for row in model.rows if row.sub_scores]:
        yield Heading("Levels" if moved[0].new_play else "Sub-scores", level)
        yield _sub_scores(moved)


def _scenarios(model: ModelComparison, scale: int) -> Table:
    has_plays = any(row.base_play or row.new_play for row in model.rows)
    rows = [
        [
            row.scenario,
            _score(row.base, scale),
            _score(row.new, scale),
            _step(row.delta, scale),
            _TONES.get(row.status, row.status.title()),
            *([f"{_levels(row.base_play)} to {_levels(row.new_play)}"] if has_plays else []),
        ]
        for row in model.rows
    ]
    headers = [
        "Scenario",
        "Baseline",
        "Current",
        "Delta",
        "Status",
        *(["Levels completed"] if has_plays else []),
    ]
    return Table(headers, rows, "tnnnww"[: len(headers)])


def _levels(play: Play | None) -> str:
    return f"{play.levels_completed}/{play.number_of_levels}" if play else words.MISSING


def _sub_scores(moved: list[ScenarioRow]) -> Table:
    rows = [
        (
            row.scenario,
            part.name,
            _score(part.base, part.scale),
            _score(part.new, part.scale),
            _step(part.delta, part.scale),
        )
        for row in moved
        for part in row.sub_scores
    ]
    if not (moved[0].base_play and moved[0].new_play):
        return Table(["Scenario", "Sub-score", "Baseline", "Current", "Delta"], rows, "ttnnn")
    actions = (_actions(row, index) for row in moved for index in range(len(row.sub_scores)))
    levels = [
        (key, name.removeprefix("level_"), *figures, *own)
        for (key, name, *figures), own in zip(rows, actions, strict=True)
    ]
    headers = ["Scenario", "Level", "Baseline", "Current", "Delta", "Actions", "Human actions"]
    return Table(headers, levels, "tnnnnnn")


def _actions(row: ScenarioRow, level: int) -> list[str]:
    def at(play: Play | None, name: str) -> str:
        counts = getattr(play, name, [])
        return (
            str(counts[level]) if level < len(counts) and counts[level] not in (-1, None) else words.MISSING
        )

    pairs = (
        (at(row.base_play, name), at(row.new_play, name))
        for name in ("level_actions", "level_baseline_actions")
    )
    return [was if was == now else f"{was} to {now}" for was, now in pairs]


def _config(config: ConfigChanges) -> Block:
    lists = {
        "Plugins added": config.plugins_added,
        "Plugins removed": config.plugins_removed,
        "Skills added": config.skills_added,
        "Skills removed": config.skills_removed,
    }
    items = [
        *([f"Model: {config.model.base} to {config.model.new}"] if config.model else []),
        *(f"{title}: {listed(names, len(names))}" for title, names in lists.items() if names),
        *(f"{each.key}: {setting_text(each.base)} to {setting_text(each.new)}" for each in config.other),
    ]
    if items:
        return Bullets(items)
    if config.hashes_differ:
        return Paragraph("The configuration hashes differ, but no visible setting does.")
    return Paragraph("None recorded.")


def _trend(report: CompareReport, trend: RunByRun) -> Iterator[Block]:
    names = [run.run for run in report.runs]
    yield Heading("Trend" if trend.model is None else f"Trend: {trend.model}")
    rows = [
        [name, _score(score, report.scale), _step(step, report.scale) if index else ""]
        for index, (name, score, step) in enumerate(zip(names, trend.scores, trend.steps, strict=True))
    ]
    yield Table(["Run", "Score", "Step"], rows, "tnn")
    if trend.scenarios:
        by_run = [
            [key, *(_score(score, report.scale) for score in scores)]
            for key, scores in trend.scenarios.items()
        ]
        yield Table(["Scenario", *names], by_run, "t" + "n" * len(names))
    else:
        yield Paragraph("No scenario is scored in every run.")
