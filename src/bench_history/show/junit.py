"""JUnit XML for any gate: a suite for each rule, and a case for each model, with the screen's outcomes."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from bench_history.model.doubts import Doubt
from bench_history.model.reports.diff import Check, Diff
from bench_history.show import answers, words
from bench_history.show.document import printable

_TAGS = {"failed": "failure", "undecided": "error", "passed": "system-out"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(name: str, checks: Sequence[Check], warnings: Sequence[Doubt], diffs: Sequence[Diff]) -> str:
    """`diffs` give a failed case the scenarios that broke."""
    root, suites = Element("testsuites", name=printable(name)), dict[str, Element]()
    has_several = len({each.suite for each in checks}) > 1
    for check in checks:
        title = printable(f"{check.suite}: {check.rule}" if has_several else check.rule)
        suite = (
            suites[title]
            if title in suites
            else suites.setdefault(title, SubElement(root, "testsuite", name=title))
        )
        label = f"{check.model}: {check.code}" if check.model else check.code
        case = SubElement(suite, "testcase", classname=title, name=printable(label))
        tag = "skipped" if (check.outcome, check.code) == ("passed", "no_baseline") else _TAGS[check.outcome]
        outcome = SubElement(case, tag, {} if tag == "system-out" else {"message": printable(check.message)})
        outcome.text = "\n".join(map(printable, [check.message, *_details(check, warnings, diffs)]))
    if warnings and suites:
        SubElement(root[0], "system-err").text = "\n".join(
            printable(words.warning(each)) for each in warnings
        )
    for element in (root, *root):
        element.attrib |= {key: str(len(element.findall(f".//{tag}"))) for key, tag in _COUNTED.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _details(check: Check, warnings: Sequence[Doubt], diffs: Sequence[Diff]) -> Iterator[str]:
    if check.outcome == "undecided" and check.model:
        yield from (each.message for each in warnings if each.blocks and each.is_about(check.model))
    for diff in diffs if check.outcome == "failed" else ():
        for each in diff.changes if check.suite in (None, diff.new.suite) else ():
            if (each.model, each.change) == (check.model, "broke"):
                scores = f"{words.number(each.base)} to {words.number(each.new)}"
                yield "; ".join((f"{each.scenario} broke{' (flaky)' * each.flaky}: {scores}", *each.reasons))
                yield from answers.brief(each.texts) if each.texts else ()
