"""OpenAI evals: a log of events. A scenario is a sample's prompt, since its ID is a line number."""

from typing import Any

from msgspec import Struct, field

from bench_history.model.doubts import Doubt
from bench_history.model.errors import listed
from bench_history.model.records import COMPLETED, Headline, Part, Result, RunInfo, Texts, to_json
from bench_history.read.base import UNKNOWN_MODEL, Format, ReadOptions, give_verdicts
from bench_history.read.choosing import choose_score
from bench_history.read.files import InputFile
from bench_history.read.headlines import check_headline, mean
from bench_history.read.keys import keep_apart, key_from_input, short_hash
from bench_history.read.secrets import reason
from bench_history.read.times import parse_time
from bench_history.read.values import as_count, as_name, numbers_in, pick, shaped

_ACCURACY = "accuracy"
_FACT_CHOICES = frozenset("ABCDE")


class _Spec(Struct):
    completion_fns: list[str]
    eval_name: str
    base_eval: str | None = None
    run_id: str | None = None
    created_at: Any = None
    run_config: dict[str, Any] = field(default_factory=dict)


class _Line(Struct):
    spec: _Spec | None = None
    final_report: dict[str, Any] | None = None
    sample_id: str | None = None
    event_id: int = 0
    type: str = ""
    data: dict[str, Any] = field(default_factory=dict)


def recognises(file: InputFile) -> bool:
    spec = file.first_row.get("spec")
    return isinstance(spec, dict) and "completion_fns" in spec


def read(file: InputFile, options: ReadOptions) -> Part:
    lines = [shaped(line, _Line, file, f"line {number}") for number, line in file.lines()]
    if not lines or not (spec := lines[0].spec):
        raise file.error("an OpenAI evals log starts with its `spec`, and this one does not")
    # With several completion functions, the last is the judge.
    model = as_name(next(iter(spec.completion_fns), None)) or options.model_name or UNKNOWN_MODEL
    samples: dict[str, list[_Line]] = {}
    for line in sorted(lines, key=lambda each: each.event_id):
        if line.sample_id:
            samples.setdefault(line.sample_id, []).append(line)
    results = [_result(id, events, model) for id, events in samples.items()]
    keep_apart(
        results, [f"expects #{short_hash(row.raw_texts and row.raw_texts.expected)}" for row in results]
    )
    report = next((line.final_report for line in lines if line.final_report is not None), None)
    info = RunInfo(
        format="openai-evals",
        name=as_name(spec.run_id) or "",
        started_at=parse_time(spec.created_at),
        status="incomplete" if report is None else COMPLETED,
        config={"eval_name": spec.eval_name, "judge": spec.completion_fns[1:]}
        | pick(spec.run_config, ("seed", "max_samples")),
        datasets=[spec.base_eval or spec.eval_name],
        score_name=_ACCURACY,
    )
    names = {name for row in results for name in row.metrics}
    choices = set() if names else _count_choices(results, list(samples.values()))
    if names or (choices and options.score):
        choose_score(file, results, names or choices, options, info)
    elif choices:
        message = (
            f"the grader gives its choices no scores. --score takes the share of one of "
            f"{listed(sorted(choices))}; add --lower-is-better for a bad one, such as `fact`'s D"
        )
        info.notes.append(Doubt("no_scores", message))
    info.has_verdicts = give_verdicts(results, options, info) and any(
        row.score is not None for row in results
    )
    figures = numbers_in(report)
    info.headlines = [
        Headline(model, name, value) for name, value in figures.items() if not name.startswith("usage_")
    ]
    if info.score_name in figures:
        matches = (float(bool(line.data.get("correct"))) for line in lines if line.type == "match")
        rules = {
            "it counts a repeated prompt once for each sample": mean(row.score for row in results),
            "it pools the samples' matches": mean(matches),
        }
        check_headline(info, results, Headline(model, info.score_name, figures[info.score_name]), rules)
    return Part(info, results)


def _result(id: str, events: list[_Line], model: str) -> Result:
    samplings, matches, graded, errors = (
        [each.data for each in events if each.type == kind]
        for kind in ("sampling", "match", "metrics", "error")
    )
    first = next(iter(samplings or matches), {})
    metrics = {name: value for each in graded for name, value in numbers_in(each).items() if name != "choice"}
    if (share := mean(float(bool(each.get("correct"))) for each in matches)) is not None:
        metrics[_ACCURACY] = share
    return Result(
        model,
        # A sample that raised before its prompt was logged cannot be told from any other.
        key_from_input(_question(first.get("prompt"))) or f"{id} (no prompt was logged)",
        status="error" if errors else None,
        tokens=as_count(numbers_in(first.get("usage")).get("total_tokens")),
        metrics=metrics,
        reasons=tuple(
            text for each in errors for text in reason(f"{each.get('type')}: {each.get('message')}")
        ),
        fields=to_json({"sample_id": id} | pick(next(iter(graded), None), ["choice"])),
        raw_texts=Texts(
            first.get("prompt"),
            next(iter(matches), {}).get("expected"),
            first.get("sampled"),
            samplings[-1].get("sampled") if graded and len(samplings) > 1 else None,
        ),
    )


def _count_choices(results: list[Result], samples: list[list[_Line]]) -> set[str]:
    """Give the rows a sub-score for each choice of a grader that has no `choice_scores`, and name them."""
    made = [
        next((as_name(each.data.get("choice")) for each in events if each.type == "metrics"), None)
        for events in samples
    ]
    # An answer that the grader could not place must not count as "not the bad choice".
    made = [None if each == "__invalid__" else each for each in made]
    choices = set(filter(None, made))
    # A good run never has the bad choice, and must still be scored on it.
    if choices and choices <= _FACT_CHOICES:
        choices |= _FACT_CHOICES
    for row, choice in zip(results, made, strict=True):
        row.metrics = {f"choice_{each}": float(each == choice) for each in sorted(choices) if choice}
    return {f"choice_{each}" for each in choices}


def _question(prompt: Any) -> Any:
    """The user's turns, so that a changed system prompt leaves the scenario as it was."""
    turns = prompt if isinstance(prompt, list) else []
    asked = [each.get("content") for each in turns if isinstance(each, dict) and each.get("role") == "user"]
    return asked or prompt


FORMAT = Format(
    "openai-evals",
    "OpenAI evals log",
    recognises,
    read,
    version=2,
    has_texts=True,
    has_text_in_key=lambda row: True,
)
