"""JUnit XML: a scenario is a test case, which scores 1 if it passed."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from bench_history.model.records import Part, Result, RunInfo, Status, Texts, to_json
from bench_history.read.base import UNKNOWN_MODEL, Format, ReadOptions
from bench_history.read.choosing import choose_score
from bench_history.read.files import InputFile
from bench_history.read.keys import keep_apart
from bench_history.read.secrets import reason
from bench_history.read.times import parse_time
from bench_history.read.values import as_count, as_name, as_number, numbers_in

_SCORE = "pass rate"
_OUTCOMES: dict[str, Status] = {"failure": "fail", "error": "error", "skipped": "skipped"}


def recognises(file: InputFile) -> bool:
    start = file.text[:10_000].lstrip()
    return start.startswith("<") and bool(re.search(r"<(!DOCTYPE\s+)?testsuites?\b|<!ENTITY", start))


def read(file: InputFile, options: ReadOptions) -> Part:
    root = _parse(file)
    results: list[Result] = []
    suites: list[str | None] = []
    for path, case in _cases(root, ()):
        row = _result(file, case, options.model_name or UNKNOWN_MODEL)
        # pytest writes a test twice if it fails and then errors in teardown.
        if (
            results
            and (results[-1].scenario, results[-1].status, row.status) == (row.scenario, "fail", "error")
            and suites[-1] == path
        ):
            results[-1].reasons += row.reasons
        else:
            results.append(row)
            suites.append(path)
    keep_apart(results, suites, "{1}::{0}".format)
    times = (parse_time(suite.get("timestamp")) for suite in root.iter() if suite.tag.startswith("testsuite"))
    info = RunInfo(
        format="junit",
        score_name=_SCORE,
        started_at=min(filter(None, times), default=None),
        is_last_resort=True,
    )
    if options.score not in (None, _SCORE):
        choose_score(file, results, {name for row in results for name in row.metrics}, options, info)
    return Part(info, results)


def _parse(file: InputFile) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root: Element = ElementTree.fromstring(file.text.lstrip())
    except DefusedXmlException as error:
        raise file.error("declares XML entities, which can expand without bound, and is refused") from error
    except (ParseError, ValueError) as error:
        raise file.error(f"not valid XML: {error}. Was it still being written?") from error
    return root


def _cases(element: Element, path: tuple[str, ...]) -> Iterator[tuple[str, Element]]:
    """Each with the names of the suites around it."""
    if element.tag == "testcase":
        yield "::".join(path) or "top level", element
    for child in element if element.tag.startswith("testsuite") else ():
        yield from _cases(child, (*path, element.get("name", "")) if element.tag == "testsuite" else path)


def _result(file: InputFile, case: Element, model: str) -> Result:
    group, name = as_name(case.get("classname")), as_name(case.get("name"))
    if not name and not group:
        raise file.error("a testcase has no name")
    outcome = next((found for tag in _OUTCOMES if (found := case.find(tag)) is not None), None)
    status = "pass" if outcome is None else _OUTCOMES[outcome.tag]
    details = None if outcome is None else outcome.text
    message = None if outcome is None else outcome.get("message") or details or outcome.tag
    properties = {each.get("name", ""): each.get("value") for each in case.iterfind("properties/property")}
    return Result(
        model,
        "::".join(filter(None, (group, name))),
        None if status == "skipped" else float(status == "pass"),
        status,
        category=group,
        cost=as_number(properties.get("cost")),
        duration=as_number(case.get("time")),
        tokens=as_count(properties.get("tokens")),
        metrics=numbers_in(properties),
        reasons=reason(message and message.strip().partition("\n")[0]),
        fields=to_json({"classname": group, "name": name}),
        raw_texts=Texts(explanation=details or message) if status in ("fail", "error") else None,
    )


def _is_own_report(file: InputFile) -> bool:
    return bool(re.match(r'<\?xml[^>]*>\s*<testsuites name="bench (diff|check) ', file.text[:200]))


FORMAT = Format("junit", "JUnit XML", recognises, read, named_by_content=True, is_side_file=_is_own_report)
