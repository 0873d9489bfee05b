"""Judge a nightly's lines, in order, by a set of rules. No field's name is known here."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from bench_history.model.config import CostRatio, FirstFailure, MustNotFall, MustNotRise, Rule, RuleSet
from bench_history.model.errors import InputError
from bench_history.model.records import Measurement, to_json
from bench_history.model.reports.regress import Finding, Verdict

_ABSENT = "none"


class _Past:
    """What the lines so far leave to compare with."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self.commits: set[str] = set()
        self.latest: Measurement | None = None
        self.baselines: dict[int, Measurement] = {}  # by rule: the latest line that says something about it

    def add(self, line: Measurement) -> None:
        if not line.error:
            self.commits.add(line.commit)
            self.latest = line
            for index, rule in enumerate(self._rules):
                _number(
                    line, rule.field
                )  # a malformed line is an error even where nothing is compared with it
                if _speaks(line, rule):
                    self.baselines[index] = line


def judge_lines(
    history: Sequence[Measurement], new: Sequence[Measurement], rule_set: RuleSet
) -> list[Verdict]:
    rules = rule_set.rules or []
    past = _Past(rules)
    for line in history:
        past.add(line)
    verdicts = []
    for parent, line in zip([None, *new], new, strict=False):
        if line.error:
            verdict = Verdict(commit=line.commit, status="error", error=line.error)
        elif line.commit in past.commits:
            verdict = Verdict(commit=line.commit, status="already_recorded")
        elif past.latest is None:
            verdict = Verdict(commit=line.commit, status="first")
        else:
            verdict = Verdict(commit=line.commit, status="judged", against=past.latest.commit)
            for index, rule in enumerate(rules):
                if not isinstance(rule, CostRatio) and _speaks(line, rule) and index in past.baselines:
                    _judge_correctness(verdict, rule, past.baselines[index], line)
            _judge_costs(verdict, rule_set, parent, line)
        verdicts.append(verdict)
        past.add(line)
    return verdicts


def any_rule_applies(lines: Sequence[Measurement], rules: Sequence[Rule]) -> bool:
    """A null position counts, because it says that nothing failed. A null cost or value says nothing."""
    return any(
        (rule.field in line.fields or rule.guard in line.fields)
        if isinstance(rule, FirstFailure)
        else _speaks(line, rule)
        for line in lines
        if not line.error
        for rule in rules
    )


def _speaks(line: Measurement, rule: Rule) -> bool:
    needed = rule.guard if isinstance(rule, FirstFailure) else rule.field
    return needed is None or line.fields.get(needed) is not None


def _judge_correctness(
    verdict: Verdict, rule: FirstFailure | MustNotFall | MustNotRise, baseline: Measurement, line: Measurement
) -> None:
    def found(metric: str, before: str, after: str) -> None:
        verdict.findings.append(Finding("correctness", line.commit, baseline.commit, metric, before, after))

    was, now = _number(baseline, rule.field), _number(line, rule.field)
    if not isinstance(rule, FirstFailure):
        assert was is not None and now is not None
        if (was - now if isinstance(rule, MustNotFall) else now - was) > Decimal(str(rule.margin)):
            found(rule.field, _text(baseline, rule.field), _text(line, rule.field))
    elif now is not None and (was is None or now < was):
        found(rule.field, _position(baseline, rule), _position(line, rule))
    elif now != was:
        verdict.progress.append(f"{rule.field} {_position(line, rule)} against {_position(baseline, rule)}")
    elif (
        now is not None and rule.signature and _text(baseline, rule.signature) != _text(line, rule.signature)
    ):
        found(rule.signature, _text(baseline, rule.signature), _text(line, rule.signature))


def _judge_costs(verdict: Verdict, rule_set: RuleSet, parent: Measurement | None, line: Measurement) -> None:
    rules = [rule for rule in rule_set.rules or [] if isinstance(rule, CostRatio)]
    if not rules:
        return
    verdict.cost_not_judged = _why_not_same_machine(rule_set, parent, line)
    if verdict.cost_not_judged or parent is None:
        return
    unjudged = []
    for rule in rules:
        was, now = _number(parent, rule.field), _number(line, rule.field)
        if was is None or was <= 0 or now is None:
            unjudged.append(f"{rule.field} is missing{'' if now is None else ' or zero in the line before'}")
            if was is not None or now is not None:
                verdict.costs_left_out.append(unjudged[-1])
        elif now > was * Decimal(str(rule.max_ratio)):
            after = f"{now:.3f} ({now / was:.2f}x)"
            verdict.findings.append(
                Finding("cost", line.commit, parent.commit, rule.field, f"{was:.3f}", after)
            )
    if len(unjudged) < len(rules):
        verdict.cost_against = parent.commit
    else:
        verdict.cost_not_judged, verdict.costs_left_out = "; ".join(unjudged), []


def _why_not_same_machine(rule_set: RuleSet, parent: Measurement | None, line: Measurement) -> str | None:
    if parent is None:
        return "no line before it in this job"
    if parent.error:
        return "the line before it has an error"
    machine = rule_set.machine or []
    for name in (*machine, *(rule_set.environment or [])):
        if name in machine and None in (parent.fields.get(name), line.fields.get(name)):
            return f"{name} is not recorded"
        if _text(parent, name) != _text(line, name):
            return f"{name} differs: {_text(line, name)} against {_text(parent, name)}"
    return None


def _number(line: Measurement, name: str) -> Decimal | None:
    """Decimal, so that a value exactly on a limit is on it: in floats 1.3 * 3 is not 3.9."""
    value = line.fields.get(name)
    if value is None:
        return None
    try:
        number = Decimal(str(value))
        if number.is_finite() and abs(number.adjusted()) <= 300:
            return number
    except InvalidOperation:
        pass
    raise InputError(f"{line.origin}: {name} is {value!r}, which is not a finite number")


def _position(line: Measurement, rule: FirstFailure) -> str:
    labelled = rule.label and None not in (line.fields.get(rule.label), line.fields.get(rule.field))
    return _text(line, rule.field) + (f" ({_text(line, rule.label)})" if labelled and rule.label else "")


def _text(line: Measurement, name: str) -> str:
    value = line.fields.get(name)
    return _ABSENT if value is None else value if isinstance(value, str) else to_json(value)
