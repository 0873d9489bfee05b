"""The prompt, target and answer in a line of lm-evaluation-harness's samples."""

from typing import Any

from bench_history.model.records import Texts
from bench_history.read.values import as_dict, as_list, as_number


def texts_of(line: dict[str, Any], metric: str) -> Texts[Any]:
    """`metric` decides which choice counts as the answer. The harness gives no explanation."""
    # Before 0.4.3 the requests are lists; since then they are objects with numbered keys.
    requests = [_items(each) for each in _items(line.get("arguments"))]
    prompt = requests[0][0] if requests and requests[0] else line.get("doc")
    responses = [_first(each) for each in as_list(line.get("resps"))]
    target = line.get("target")
    likelihoods = [as_number(each[0]) if isinstance(each, list) and each else None for each in responses]
    if len(requests) > 1 and len(requests) == len(likelihoods) and None not in likelihoods:
        choices = _choices(requests)
        lengths = [max(1, len(each.removeprefix(" "))) if metric == "acc_norm" else 1 for each in choices]
        best = max(range(len(choices)), key=lambda index: (likelihoods[index] or 0) / lengths[index])
        is_index = str(target).isdecimal() and len(str(target)) < 6 and int(str(target)) < len(choices)
        # A target such as "2" may be a choice's own text.
        expected = (
            choices[int(str(target))] if is_index and not _is_own_text(line, target, choices) else target
        )
        return Texts(prompt, expected, choices[best].strip())
    # A request that has no second argument asks for a likelihood, and its response is no answer.
    is_generated = (
        bool(responses) and isinstance(responses[0], str) and not (requests and len(requests[0]) < 2)
    )
    return Texts(prompt, target, responses[0] if is_generated else None)


def _choices(requests: list[list[Any]]) -> list[str]:
    """What differs between the requests: the continuation, or in tasks like WinoGrande the context."""
    contexts, continuations = (
        [str(each[index]) if len(each) > index else "" for each in requests] for index in (0, 1)
    )
    return continuations if len(set(continuations)) > 1 else contexts


def _is_own_text(line: dict[str, Any], target: Any, choices: list[str]) -> bool:
    """Only where the document holds that very string, and not the number, which would be an index."""
    return str(target) in map(str.strip, choices) and str(target) in as_dict(line.get("doc")).values()


def _items(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else as_list(value)


def _first(repeats: Any) -> Any:
    return repeats[0] if isinstance(repeats, list) and repeats else repeats
