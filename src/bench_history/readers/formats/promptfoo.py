"""promptfoo: a scenario is a prompt with its variables, and the score is pass or fail."""

import hashlib
import json
import re
from collections import Counter
from typing import Any

from msgspec import Struct

from bench_history.readers.base import UNKNOWN_MODEL, Format, ReadOptions, note_difference, score_from_metric
from bench_history.readers.files import InputFile
from bench_history.readers.metadata import MAPS, label_from_metadata
from bench_history.readers.secrets import REDACTED, reason, redact
from bench_history.readers.texts import hit_limit, readable
from bench_history.readers.times import parse_time
from bench_history.readers.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    dig,
    numbers_in,
    pick,
    shaped,
)
from bench_history.records import Caveat, Headline, Result, Run, RunInfo, Texts, to_json

_ERROR = 2
_KEPT = ("success", "score", "namedScores", "failureReason", "promptId", "testIdx", "latencyMs", "cost")
_RUNTIME_VARIABLES = ("_conversation", "sessionId", "__evalId", "__evalStepId", "__repeatIndex")


class _Verdict(Struct, rename="camel"):
    success: bool
    failure_reason: int | None = None
    prompt_idx: int | None = None


def recognises(file: InputFile) -> bool:
    body = _body(file)
    rows = body.get("results")
    if not isinstance(rows, list):
        return "promptIdx" in file.first_row
    first = as_dict(rows[0]) if rows else {}
    return body is not file.document or ("stats" in body and isinstance(first.get("prompt"), dict))


def read(file: InputFile, options: ReadOptions) -> Run:
    body = _body(file)
    wrapped = isinstance(body.get("results"), list)
    rows = list(enumerate(body["results"], 1) if wrapped else file.rows())
    word = "row" if wrapped else file.row_word
    verdicts = [shaped(row, _Verdict, file, f"{word} {number}") for number, row in rows]
    varying = _varying([_variables(row) for _, row in rows])
    results = [
        _result(row, verdict, varying, options) for (_, row), verdict in zip(rows, verdicts, strict=True)
    ]
    config = as_dict(file.document.get("config"))
    info = RunInfo(
        format="promptfoo",
        name=as_name(file.document.get("evalId")) or "",
        started_at=parse_time(body.get("timestamp")),
        config=_setup(file.document, body),
        score_name=options.score or "pass rate",
        datasets=list(filter(None, [as_name(config.get("description"))])),
        metadata=pick(body, ["stats"]) | pick(file.document, ["metadata"]),
    )
    info.lower_is_better = options.is_lower_better(info.score_name)
    _note_merged_columns(info, results, verdicts)
    if options.score:
        score_from_metric(file, results, options.score)
    for model, count in Counter(row.model for row in results).items():
        own = [row for row in results if row.model == model]
        info.headlines.append(Headline(model, "pass rate", sum(row.status == "pass" for row in own) / count))
        if not options.score:
            note_difference(info, own, info.headlines[-1], "it counts a repeated test once for each row")
    run = Run(info, results)
    metadata = [as_dict(row.get("metadata")) | as_dict(dig(row, "testCase", "metadata")) for _, row in rows]
    label_from_metadata(run, metadata, options, has_one_task=len({row.category for row in results}) == 1)
    return run


def _body(file: InputFile) -> dict[str, Any]:
    return as_dict(file.document.get("results")) or file.document


def _result(row: dict[str, Any], verdict: _Verdict, varying: set[str], options: ReadOptions) -> Result:
    provider = row.get("provider")
    model = as_name(dig(provider, "label")) or as_name(dig(provider, "id")) or as_name(provider)
    if verdict.failure_reason is not None:
        errored = verdict.failure_reason == _ERROR
    else:
        # A failed assertion fills in `error` too, but only a real error leaves the row ungraded.
        ungraded = "gradingResult" in row or "score" in row or not dig(row, "response", "output")
        errored = bool(
            dig(row, "response", "error") or (row.get("error") and ungraded and not row.get("gradingResult"))
        )
    prompt = _prompt_label(row)
    description = as_name(dig(row, "testCase", "description") or row.get("description"))
    variables = {name: _shown(name, value, name in varying) for name, value in _variables(row).items()}
    spelled = ", ".join(
        f"{name}={json.dumps(v, ensure_ascii=False, sort_keys=True)}" for name, v in variables.items()
    )
    checks = [
        each for each in as_list(dig(row, "gradingResult", "componentResults")) if dig(each, "pass") is False
    ]
    failures = [dig(check, "reason") for check in checks] or [row.get("error")]
    return Result(
        model or options.model_name or UNKNOWN_MODEL,
        " | ".join(filter(None, (description, spelled, prompt))),
        float(verdict.success),
        "pass" if verdict.success else "error" if errored else "fail",
        title=description,
        category=prompt,
        cost=as_number(row.get("cost")),
        duration=latency / 1000 if (latency := as_number(row.get("latencyMs"))) is not None else None,
        tokens=as_count(dig(row, "response", "tokenUsage", "total")),
        metrics=numbers_in(as_dict(row.get("namedScores")) | pick(row, ["score"])),
        reasons=() if verdict.success else tuple(dict.fromkeys(t for each in failures for t in reason(each))),
        fields=to_json(pick(row, _KEPT) | {"vars": variables, "cached": dig(row, "response", "cached")}),
        cut_off=hit_limit(dig(row, "response", "finishReason")),
        raw_texts=_texts(row, failures if checks else [dig(row, "gradingResult", "reason")]),
    )


def _texts(row: dict[str, Any], explanations: list[Any]) -> Texts[Any]:
    """There is no expected answer, so the assertions stand in for one."""
    expected = [
        f"{dig(each, 'type')}: {readable(dig(each, 'value'))}"
        for each in as_list(dig(row, "testCase", "assert"))
        if dig(each, "value") is not None
    ]
    found = (
        _chat(dig(row, "prompt", "raw")),
        expected,
        dig(row, "response", "output"),
        list(filter(None, explanations)),
    )
    texts = [None if _is_stripped(each) else readable(each) for each in found]
    # A secret variable is filled into the prompt, where nothing else marks it as one.
    for name, value in _variables(row).items():
        if isinstance(value, str) and len(value) > 3 and redact({name: value})[name] == REDACTED:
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


def _is_stripped(text: Any) -> bool:
    return text in ("[prompt stripped]", "[output stripped]")


def _variables(row: dict[str, Any]) -> dict[str, Any]:
    variables = as_dict(row.get("vars") or dig(row, "testCase", "vars"))
    return {name: variables[name] for name in sorted(variables) if name not in _RUNTIME_VARIABLES}


def _varying(tests: list[dict[str, Any]]) -> set[str]:
    values = {(name, to_json(value)) for variables in tests for name, value in variables.items()}
    return {name for name, count in Counter(name for name, _ in values).items() if count > 1}


def _shown(name: str, value: Any, varies: bool) -> Any:
    """A redacted value that tells tests apart leaves a short hash; a key that all share leaves nothing."""
    redacted = redact({name: value})[name]
    if varies and to_json(redacted) != to_json(value):
        return f"{REDACTED} {hashlib.sha256(to_json(value).encode()).hexdigest()[:8]}"
    return redacted


def _prompt_label(row: dict[str, Any]) -> str:
    # Never `prompt.raw`, which has the variables filled in.
    labels = (dig(row, "prompt", "label"), dig(row, "prompt", "display"), row.get("promptId"))
    return next(filter(None, map(as_name, labels)), "prompt")


def _setup(document: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    config = as_dict(document.get("config"))
    providers = {
        as_name(dig(each, "label")) or as_name(dig(each, "id")) or "": dig(each, "config")
        for each in as_list(config.get("providers"))
    }
    prompts = {str(dig(each, "label")): dig(each, "raw") for each in as_list(body.get("prompts"))}
    return {
        "providers": providers,
        "prompts": {label: text for label, text in prompts.items() if text != label},
        "repeat": dig(document, "runtimeOptions", "repeat"),
        "promptfooVersion": dig(document, "metadata", "promptfooVersion"),
        **pick(config, ("defaultTest", "env")),
    }


def _note_merged_columns(info: RunInfo, results: list[Result], verdicts: list[_Verdict]) -> None:
    columns = {
        (row.model, row.category, each.prompt_idx) for row, each in zip(results, verdicts, strict=True)
    }
    if len(columns) > len({column[:2] for column in columns}):
        message = (
            "two providers or prompts have the same name, so their rows count as trials; give each a label"
        )
        info.notes.append(Caveat("rows_merged", message))
    bare = Counter((row.model, row.scenario) for row in results if row.scenario == row.category)
    if max(bare.values(), default=0) > (as_count(info.config["repeat"]) or 1):
        message = (
            "tests without variables or a description cannot be told apart, so they count as trials of one "
            "scenario; describe them, or unset PROMPTFOO_STRIP_TEST_VARS"
        )
        info.notes.append(Caveat("rows_merged", message))


FORMAT = Format("promptfoo", "promptfoo JSON or JSONL output", recognises, read, 2, maps=MAPS, texts_since=2)
