"""promptfoo: a scenario is a prompt with its variables, and the score is pass or fail."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec import UNSET

from bench_history.model.doubts import Doubt
from bench_history.model.hashing import hashed
from bench_history.model.records import Headline, Part, Result, RunInfo, Texts, storable_name, to_json
from bench_history.read.base import UNKNOWN_MODEL, Format, ReadOptions, score_from_metric
from bench_history.read.files import InputFile
from bench_history.read.formats.promptfoo_output import (
    Body,
    Config,
    Grade,
    Output,
    Prompt,
    Provider,
    Response,
    Row,
    Runtime,
    TestCase,
    Usage,
)
from bench_history.read.headlines import check_headline, mean
from bench_history.read.keys import keep_apart, short_hash, variant_names
from bench_history.read.metadata import MAPS, label_from_metadata
from bench_history.read.quotes import holds_text
from bench_history.read.secrets import REDACTED, reason, redact_named, redact_settings
from bench_history.read.texts import hit_limit, readable
from bench_history.read.times import parse_time
from bench_history.read.values import as_count, as_name, as_number, numbers_in, pick, shaped

_ERROR = 2
_KEPT = ("success", "score", "namedScores", "failureReason", "promptId", "testIdx", "latencyMs", "cost")
_RUNTIME_VARIABLES = ("_conversation", "sessionId", "__evalId", "__evalStepId", "__repeatIndex")
# A prompt from a file is labelled "LABEL: PATH: TEXT", or "PATH: TEXT" if the user gave no label.
_FILE_LABEL = r"(?:(?P<label>[^\n|]{1,200}?): )??(?P<path>[^\s|]{1,300}\.(?:txt|md|j2|json|ya?ml)): .*"


def recognises(file: InputFile) -> bool:
    body = _body(file)
    rows = body.get("results")
    if not isinstance(rows, list):
        return "promptIdx" in file.first_row
    has_prompt = bool(rows) and isinstance(rows[0], dict) and isinstance(rows[0].get("prompt"), dict)
    return body is not file.document or ("stats" in body and has_prompt)


def read(file: InputFile, options: ReadOptions) -> Part:
    raw = _body(file)
    output, body = shaped(file.document, Output, file), shaped(raw, Body, file, "results")
    wrapped = isinstance(raw.get("results"), list)
    numbered = list(enumerate(raw["results"], 1) if wrapped else file.rows())
    word = "row" if wrapped else file.row_word
    rows = [shaped(row, Row, file, f"{word} {number}") for number, row in numbered]
    varying = _varying(map(_variables, rows))
    labels = _without_texts({_prompt_label(row) for row in rows})
    results = [
        _result(row, source, labels, varying, options)
        for row, (_, source) in zip(rows, numbered, strict=True)
    ]
    config = output.config or Config()
    listed = config.providers if isinstance(config.providers, list) else []
    providers = shaped([each for each in listed if isinstance(each, dict)], list[Provider], file, "providers")
    prompts = {
        labels.get(str(each.label), str(each.label)): each.raw
        for each in body.prompts or ()
        if each.raw != each.label
    }
    info = RunInfo(
        format="promptfoo",
        name=as_name(output.eval_id) or "",
        started_at=parse_time(body.timestamp),
        config={
            "providers": {_provider_name(each) or "": each.config for each in providers},
            "prompts": prompts,
            "repeat": (output.runtime_options or Runtime()).repeat,
            **pick(output.metadata, ["promptfooVersion"]),
            **pick(file.document.get("config"), ("defaultTest", "env")),
        },
        score_name=options.score or "pass rate",
        datasets=list(filter(None, [as_name(config.description)])),
        metadata=pick(raw, ["stats"]) | pick(file.document, ["metadata"]),
    )
    info.lower_is_better = options.is_lower_better(info.score_name)
    _tell_apart(info, results, rows, providers)
    _hide_expected_answers(info, results, rows)
    _add_headlines(info, results, body, checked=not options.score)
    if options.score not in (None, "pass rate"):
        score_from_metric(file, results, info.score_name)
    run = Part(info, results)
    metadata = [(row.metadata or {}) | (_test(row).metadata or {}) for row in rows]
    label_from_metadata(run, metadata, options, has_one_task=len({row.category for row in results}) == 1)
    return run


def _body(file: InputFile) -> dict[str, Any]:
    inner = file.document.get("results")
    return inner if isinstance(inner, dict) and inner else file.document


def _test(row: Row) -> TestCase:
    return row.test_case or TestCase()


def _grade(row: Row) -> Grade:
    return row.grading_result or Grade()


def _provider_name(provider: Provider | str | None) -> str | None:
    return (
        as_name(provider.label) or as_name(provider.id)
        if isinstance(provider, Provider)
        else as_name(provider)
    )


def _result(
    row: Row, source: dict[str, Any], labels: dict[str, str], varying: set[str], options: ReadOptions
) -> Result:
    response, grade, test = row.response or Response(), _grade(row), _test(row)
    prompt = labels.get(_prompt_label(row), _prompt_label(row))
    description = as_name(test.description or row.description)
    variables = {name: _shown(name, value, name in varying) for name, value in _variables(row).items()}
    failures = [check.reason for check in grade.failed_checks]
    latency, cost = as_number(row.latency_ms), as_number(row.cost)
    return Result(
        _provider_name(row.provider) or options.model_name or UNKNOWN_MODEL,
        _key(description, variables, prompt),
        float(row.success),
        "pass" if row.success else "error" if _is_error(row) else "fail",
        title=description,
        category=prompt,
        # What the cache took says nothing of the model.
        cost=(cost or None) if response.cached else cost,
        duration=None if latency is None or response.cached else latency / 1000,
        tokens=as_count((response.token_usage or Usage()).total),
        metrics=numbers_in((row.named_scores or {}) | pick(source, ["score"])),
        reasons=() if row.success else _reasons(row),
        fields=to_json(pick(source, _KEPT) | {"vars": variables, "cached": response.cached}),
        content_hash=short_hash(test.assertions) if test.assertions else None,
        cut_off=hit_limit(response.finish_reason),
        raw_texts=_texts(row, failures or [grade.reason]),
    )


def _key(description: str | None, variables: dict[str, Any], prompt: str) -> str:
    spelled = ", ".join(
        f"{name}={json.dumps(v, ensure_ascii=False, sort_keys=True)}" for name, v in variables.items()
    )
    return " | ".join(filter(None, (description, spelled, prompt)))


def _reasons(row: Row) -> tuple[str, ...]:
    """An assertion's own words quote or retell the answer, so they are kept as the explanation instead."""
    named = [
        f"{check.assertion.type} failed" if check.assertion and not check.is_grader_error else check.reason
        for check in _grade(row).failed_checks
    ]
    return tuple(dict.fromkeys(text for each in named or [row.error] for text in reason(each)))


def _hide_expected_answers(info: RunInfo, results: Sequence[Result], rows: Sequence[Row]) -> None:
    """Keys are shown everywhere, and a variable that only the assertions use is the expected answer."""
    for result, row in zip(results, rows, strict=True):
        asserted = to_json([each.value for each in _test(row).assertions or ()])
        asked = readable((row.prompt or Prompt()).raw) or ""
        variables = json.loads(result.fields)["vars"]
        shown = {
            name: value
            for name, value in variables.items()
            if not re.search(rf"(\{{\{{\s*|vars\W{{1,3}}){re.escape(name)}\b", asserted)
            or holds_text(asked, readable(value))
        }
        if shown != variables:
            label = _key(result.title, shown, result.category or "")
            result.scenario, info.has_hashed_keys = hashed(storable_name(result.scenario), label), True


def _is_error(row: Row) -> bool:
    if row.failure_reason is not None or _grade(row).is_grader_error:
        return row.failure_reason == _ERROR or _grade(row).is_grader_error
    # A failed assertion fills in `error` too, but only a real error leaves the row ungraded.
    response = row.response or Response()
    ungraded = row.grading_result is not UNSET or row.score is not UNSET or not response.output
    return bool(response.error or (row.error and ungraded and not row.grading_result))


def _texts(row: Row, explanations: list[Any]) -> Texts[Any]:
    """There is no expected answer, so the assertions stand in for one."""
    expected = [
        f"{each.type}: {readable(each.value)}"
        for each in _test(row).assertions or ()
        if each.value is not None
    ]
    prompt, answer = _chat((row.prompt or Prompt()).raw), (row.response or Response()).output
    found = (prompt, expected, answer, list(filter(None, explanations)))
    texts = [None if each in ("[prompt stripped]", "[output stripped]") else readable(each) for each in found]
    # A secret variable is filled into the prompt, where nothing else marks it as one.
    for name, value in _variables(row).items():
        if isinstance(value, str) and len(value) > 3 and redact_named(name, value) == REDACTED:
            texts = [text and text.replace(value, REDACTED) for text in texts]
    return Texts(*texts)


def _chat(prompt: Any) -> Any:
    """A chat prompt is logged as a string of JSON."""
    try:
        return (
            json.loads(prompt) if isinstance(prompt, str) and re.match(r'\s*\[\s*\{\s*"', prompt) else prompt
        )
    except (ValueError, RecursionError):
        return prompt


def _variables(row: Row) -> dict[str, Any]:
    variables = row.vars or _test(row).vars or {}
    return {name: variables[name] for name in sorted(variables) if name not in _RUNTIME_VARIABLES}


def _varying(tests: Iterable[dict[str, Any]]) -> set[str]:
    values = {(name, to_json(value)) for variables in tests for name, value in variables.items()}
    return {name for name, count in Counter(name for name, _ in values).items() if count > 1}


def _shown(name: str, value: Any, varies: bool) -> Any:
    """A redacted value that tells tests apart leaves a short hash; a key that all share leaves nothing."""
    redacted = redact_named(name, value)
    return f"{REDACTED} {short_hash(value)}" if varies and to_json(redacted) != to_json(value) else redacted


def _prompt_label(row: Row) -> str:
    # Never `prompt.raw`, which has the variables filled in.
    prompt = row.prompt or Prompt()
    return next(filter(None, map(as_name, (prompt.label, prompt.display, row.prompt_id))), "prompt")


def _without_texts(names: Collection[str]) -> dict[str, str]:
    """Each label of a file's prompt, less that text. Several prompts of one file keep it."""
    found = filter(None, (re.fullmatch(_FILE_LABEL, name, re.S) for name in names))
    short = {each.string: each["label"] or each["path"] for each in found}
    uses = Counter([*short.values(), *names])
    return {name: each for name, each in short.items() if uses[each] == 1}


def _tell_apart(
    info: RunInfo, results: list[Result], rows: Sequence[Row], providers: Sequence[Provider]
) -> None:
    """Providers of one name but other settings, and tests of the same variables but other assertions."""
    columns: dict[tuple[str, str | None], set[int]] = {}
    for result, row in zip(results, rows, strict=True):
        columns.setdefault((result.model, result.category), set()).add(row.prompt_idx or 0)
    names: dict[tuple[str, str | None, int], str] = {}
    are_merged = False
    for (model, prompt), own in columns.items():
        if len(own) > 1:
            # promptfoo makes its columns in the order of the providers.
            configs = [each.config for each in providers if _provider_name(each) == model]
            variants = variant_names(
                [redact_settings(each) if isinstance(each, dict) else {} for each in configs]
            )
            are_merged |= len(set(variants)) != len(own)
            if len(variants) == len(own) and any(variants):
                names |= {
                    (model, prompt, i): f"{model} ({each})"
                    for i, each in zip(sorted(own), variants, strict=True)
                }
    for result, row in zip(results, rows, strict=True):
        result.model = names.get((result.model, result.category, row.prompt_idx or 0), result.model)
    keep_apart(results, [f"assertions #{row.content_hash}" if row.content_hash else None for row in results])
    if are_merged:
        message = (
            "two providers or prompts have the same name, so their rows count as trials; give each a label"
        )
        info.notes.append(Doubt("rows_merged", message))
    bare = Counter((row.model, row.scenario) for row in results if row.scenario == row.category)
    if max(bare.values(), default=0) > (as_count(info.config["repeat"]) or 1):
        message = (
            "tests without variables or a description cannot be told apart, so they count as trials of one "
            "scenario; describe them, or unset PROMPTFOO_STRIP_TEST_VARS"
        )
        info.notes.append(Doubt("rows_merged", message))


def _add_headlines(info: RunInfo, results: list[Result], body: Body, *, checked: bool) -> None:
    by_row = "it counts a repeated test once for each row"
    for model in dict.fromkeys(row.model for row in results):
        own = [row for row in results if row.model == model]
        info.headlines.append(Headline(model, "pass rate", mean(row.score for row in own)))
        if checked:
            check_headline(info, own, info.headlines[-1], {by_row: info.headlines[-1].value})
    stats = body.stats
    if (
        checked
        and results
        and stats
        and stats.successes is not None
        and stats.successes != sum(row.score or 0 for row in results)
    ):
        overall = stats.successes / max(stats.successes + stats.failures + stats.errors, 1)
        check_headline(info, results, Headline("", "overall pass rate", overall), {})


FORMAT = Format(
    "promptfoo",
    "promptfoo JSON or JSONL output",
    recognises,
    read,
    version=3,
    maps=MAPS,
    has_texts=True,
    has_text_in_key=lambda row: True,
)
