"""JUnit XML. A diff has a suite per model, with a case for its average and one per changed scenario."""

from collections.abc import Iterable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from bench_history.model.records import Caveat
from bench_history.model.reports.diff import Change, Check, Diff, ModelDiff
from bench_history.show import answers, sentences, words
from bench_history.show.document import printable

_OUTCOMES = {"failed": "failure", "undecided": "error", "passed": None}


def junit(diff: Diff) -> str:
    """What fails here is what the gate fails on; without a gate, whatever regressed, is worse or broke."""
    root = Element("testsuites", name=printable(f"bench diff {diff.base.run} {diff.new.run}"))
    suites = {
        model.model: SubElement(root, "testsuite", name=printable(model.label)) for model in diff.models
    }
    for model in diff.models:
        _add_model(suites[model.model], model, diff)
    for change in diff.changes:
        if change.change in ("broke", "fixed"):
            _add_change(suites[change.model], change, diff)
    if diff.gate and diff.gate.outcome == "undecided":
        _case(SubElement(root, "testsuite", name="gate"), "gate", "error", sentences.gate_line(diff.gate))
    return _finished(root, diff.warnings)


def of_checks(name: str, checks: Sequence[Check], warnings: Sequence[Caveat]) -> str:
    """A suite for each rule, with a case for each model."""
    root = Element("testsuites", name=printable(name))
    suites = {
        rule: SubElement(root, "testsuite", name=printable(rule))
        for rule in dict.fromkeys(c.rule for c in checks)
    }
    for each in checks:
        outcome = (
            "skipped" if (each.outcome, each.code) == ("passed", "no_baseline") else _OUTCOMES[each.outcome]
        )
        _case(
            suites[each.rule],
            f"{each.model}: {each.code}" if each.model else each.code,
            outcome,
            each.message,
        )
    return _finished(root, warnings)


def _finished(root: Element, warnings: Sequence[Caveat]) -> str:
    if warnings:
        SubElement(root[0], "system-err").text = "\n".join(
            printable(words.warning(each)) for each in warnings
        )
    for element in (root, *root):
        for name, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_model(suite: Element, model: ModelDiff, diff: Diff) -> None:
    if model.regressed is None:
        _case(suite, "average", "skipped", f"{model.label} could not be compared")
        return
    if diff.gate:
        fails = any(
            (each.model, each.outcome) == (model.model, "failed") and each.rule != "broke"
            for each in diff.gate.checks
        )
    else:
        fails = model.regressed or model.evidence == "worse"
    _case(suite, "average", "failure" if fails else None, " ".join(sentences.explanation(model, diff)))


def _add_change(suite: Element, change: Change, diff: Diff) -> None:
    gate = diff.gate
    counts = not gate or ("broke" in gate.fail_on and not (gate.ignore_flaky and change.flaky))
    scores = (
        f"{change.change}{' (flaky)' * change.flaky}: "
        f"{words.number(change.base)} to {words.number(change.new)}"
    )
    outcome = None if change.change == "fixed" else "failure" if counts else "skipped"
    _case(
        suite,
        change.scenario,
        outcome,
        "; ".join((scores, *change.reasons)),
        answers.brief(change.texts) if change.texts else (),
    )


def _case(suite: Element, name: str, outcome: str | None, message: str, details: Iterable[str] = ()) -> None:
    case = SubElement(suite, "testcase", classname=suite.get("name", ""), name=printable(name))
    text = printable(message)
    SubElement(case, outcome or "system-out", {"message": text} if outcome else {}).text = "\n".join(
        [text, *map(printable, details)]
    )
