"""Judge a nightly's lines against a history file or the store."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from bench_history.judge.regress_rules import any_rule_applies, judge_lines
from bench_history.model.config import Config, CostRatio, RuleSet, built_in_rules
from bench_history.model.errors import BenchError, InputError, UsageError, listed
from bench_history.model.records import DEFAULT_SUITE, Measurement, storable_name
from bench_history.model.reports.regress import RegressReport
from bench_history.read.measurements import read_measurements
from bench_history.read.secrets import redact, redact_key, redact_text
from bench_history.select.project import Project
from bench_history.store.measurements import load_measurements, record_measurements


def regress(
    project: Project, new: Path, *, history: Path | None, suite: str | None, max_ratios: Mapping[str, float]
) -> tuple[RegressReport, list[Measurement]]:
    """Returns NEW's lines too, for `record`."""
    rule_set = _rule_set(project.config, max_ratios)
    lines = list(map(_without_secrets, read_measurements(new)))
    if not lines:
        raise InputError(f"{new} is empty: there is no line to judge")
    if history:
        earlier = read_measurements(history)
    else:
        with project.database.reading() as connection:
            earlier = load_measurements(connection, _suite(project, suite)) if connection else []
    verdicts = judge_lines(list(map(_without_secrets, earlier)), lines, rule_set)
    count = sum(len(verdict.findings) for verdict in verdicts)
    sound = [line for line in lines if not line.error]
    if sound and not any_rule_applies(sound, rule_set.rules or []):
        raise InputError(_no_rule_applies(new, sound))
    obstacle = None if sound else f"every line of {new} has an error, so nothing was judged"
    return RegressReport(regressed=count > 0, regressions=count, verdicts=verdicts, obstacle=obstacle), lines


def record(project: Project, lines: list[Measurement], suite: str | None) -> int:
    """Returns how many of the lines were new."""
    kept = [Measurement(line.commit, redact(line.fields), line.origin) for line in lines]
    with project.database.writing() as connection:
        return record_measurements(connection, _suite(project, suite), kept)


def _without_secrets(line: Measurement) -> Measurement:
    """A number stays whatever its name, or a rule on it would silently stop applying."""
    numbers = {redact_key(name): each for name, each in line.fields.items() if isinstance(each, int | float)}
    return Measurement(redact_key(line.commit), redact(line.fields) | numbers, redact_text(line.origin))


def _suite(project: Project, flag: str | None) -> str:
    return storable_name(redact_key(flag or project.config.suite or DEFAULT_SUITE))


def _rule_set(config: Config, max_ratios: Mapping[str, float]) -> RuleSet:
    """Each key that bench.toml sets replaces the built-in one, and its rules replace them all."""
    own = {key: value for key, value in msgspec.structs.asdict(config.regress).items() if value is not None}
    rule_set = msgspec.structs.replace(RuleSet() if "rules" in own else built_in_rules(), **own)
    costs = {rule.field for rule in rule_set.rules or [] if isinstance(rule, CostRatio)}
    if costs and rule_set.machine is None:
        raise BenchError(
            'bench.toml: a cost_ratio rule needs `machine = ["FIELD", ...]` under [regress], naming the '
            "fields that identify a machine, or `machine = []` if one job always runs on one"
        )
    for metric, ratio in max_ratios.items():
        if metric not in costs:
            raise UsageError(
                f"--max-ratio {metric}: no cost rule has that field. They have: "
                f"{listed(sorted(costs)) or 'none'}"
            )
        if not 0 < ratio < float("inf"):
            raise UsageError(f"--max-ratio {metric}: the ratio must be a number above 0")
    rule_set.rules = [
        CostRatio(field=rule.field, max_ratio=max_ratios[rule.field])
        if isinstance(rule, CostRatio) and rule.field in max_ratios
        else rule
        for rule in rule_set.rules or []
    ]
    return rule_set


def _no_rule_applies(new: Path, lines: list[Measurement]) -> str:
    fields = {name: value for line in lines for name, value in line.fields.items() if name != "commit"}
    example = next((name for name, value in fields.items() if isinstance(value, int | float)), "accuracy")
    return (
        f"no rule applies to any field of {new} (it has: {listed(fields) or 'only commit'}), so nothing was "
        f'judged. Write one in bench.toml:\n\n[[regress.rules]]\nkind = "must_not_fall"  '
        f'# or must_not_rise, cost_ratio, first_failure\nfield = "{example}"\nmargin = 0.01'
    )
