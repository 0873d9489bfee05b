"""DeepEval: a scenario is a test case's input, and the score is whether it passed."""

import re
from typing import Any

from msgspec import Struct, field

from bench_history.model.records import Headline, Part, Result, RunInfo, Texts, to_json
from bench_history.read.base import UNKNOWN_MODEL, Folders, Format, ReadOptions
from bench_history.read.choosing import choose_score
from bench_history.read.files import InputFile
from bench_history.read.headlines import check_headline, mean
from bench_history.read.keys import keep_apart, key_from_input, short_hash
from bench_history.read.metadata import MAPS, label_from_metadata
from bench_history.read.secrets import reason
from bench_history.read.values import as_count, as_name, as_number, shaped, total, without


class _Metric(Struct):
    name: str
    score: float | None = None
    threshold: float | None = None
    success: bool | None = None
    flaky: bool | None = None  # then it never decides the case
    reason: Any = None
    error: Any = None

    @property
    def is_lower_better(self) -> bool:
        """The files name no direction, and some metrics have changed theirs between versions."""
        if (
            self.score is None
            or self.threshold is None
            or self.success is None
            or self.score == self.threshold
        ):
            return False
        return self.success == (self.score < self.threshold)


class _Turn(Struct):
    role: str
    content: Any = None


class _Case(Struct, rename="camel"):
    success: bool | None = None
    name: Any = None
    input: Any = None
    turns: list[_Turn] | None = None
    expected_output: Any = None
    expected_outcome: Any = None
    actual_output: Any = None
    metrics_data: list[_Metric] | None = None
    token_cost: Any = None
    input_token_count: Any = None
    output_token_count: Any = None
    completion_time: Any = None
    tags: list[Any] | None = None
    metadata: Any = None
    additional_metadata: Any = None


class _TestRun(Struct, rename="camel"):
    test_cases: list[_Case] = field(default_factory=list)
    conversational_test_cases: list[_Case] = field(default_factory=list)
    hyperparameters: dict[str, Any] | None = None
    identifier: Any = None
    test_passed: int | None = None
    test_failed: int | None = None


def recognises(file: InputFile) -> bool:
    run = _unwrapped(file)
    cases = run.get("testCases")
    has_metrics = isinstance(cases, list) and any(
        isinstance(each, dict) and "metricsData" in each for each in cases
    )
    return has_metrics or {"testCases", "conversationalTestCases"} <= run.keys()


def read(file: InputFile, options: ReadOptions) -> Part:
    test_run = shaped(_unwrapped(file), _TestRun, file)
    cases, settings = test_run.test_cases + test_run.conversational_test_cases, test_run.hyperparameters or {}
    named = next((as_name(value) for key, value in settings.items() if key.lower() == "model"), None)
    model = named or options.model_name or UNKNOWN_MODEL
    results = [_result(file, case, model, options.score) for case in cases]
    keep_apart(results, [f"expects #{short_hash(case.expected_output)}" for case in cases])
    metrics = [metric for case in cases for metric in case.metrics_data or ()]
    info = RunInfo(
        format="deepeval",
        score_name="pass rate",
        config=without(settings, ["model"]) | {"thresholds": {each.name: each.threshold for each in metrics}},
        lower_is_better_metrics=[each.name for each in metrics if each.is_lower_better],
        metadata={"identifier": test_run.identifier} if test_run.identifier else {},
    )
    if options.score not in (None, info.score_name):
        choose_score(file, results, {each.name for each in metrics}, options, info)
    elif test_run.test_passed is not None and (counted := test_run.test_passed + (test_run.test_failed or 0)):
        info.headlines = [Headline(model, "pass rate", test_run.test_passed / counted)]
        rule = {"it counts a repeated input once for each case": mean(row.score for row in results)}
        check_headline(info, results, info.headlines[0], rule)
    run = Part(info, results)
    label_from_metadata(
        run, [case.metadata or case.additional_metadata for case in cases], options, has_one_task=True
    )
    return run


def _unwrapped(file: InputFile) -> dict[str, Any]:
    inner = file.document.get("testRunData")
    return inner if isinstance(inner, dict) else file.document


def _result(file: InputFile, case: _Case, model: str, score: str | None) -> Result:
    asked, answered = (
        [turn.content for turn in case.turns or () if turn.role == role] for role in ("user", "assistant")
    )
    name = as_name(case.name)
    title = None if re.fullmatch(r"(conversational_)?test_case_\d+", name or "") else name
    if not (key := key_from_input(asked or case.input) or title):
        raise file.error("a test case has neither an input nor a name")
    metrics = case.metrics_data or []
    chosen = [each for each in metrics if each.name == score]
    deciding = chosen or [each for each in metrics if not each.flaky]
    failed = [each for each in deciding if each.error or each.success is False]
    success = chosen[0].success if chosen else case.success
    errors = [f"{each.name}: {each.error}" for each in failed if each.error]
    return Result(
        model,
        key,
        None if case.success is None else float(case.success),
        "pass" if success else "error" if errors else "skipped" if success is None else "fail",
        title=title,
        category=as_name(next(iter(case.tags or ()), None)),
        cost=as_number(case.token_cost),
        duration=as_number(case.completion_time),
        tokens=as_count(total((case.input_token_count, case.output_token_count))),
        metrics={each.name: value for each in metrics if (value := as_number(each.score)) is not None},
        reasons=tuple(
            text for each in errors or [f"{m.name} failed" for m in failed] for text in reason(each)
        ),
        fields=to_json({"name": name, "success": case.success, "tags": case.tags}),
        raw_texts=Texts(
            asked or case.input,
            case.expected_output or case.expected_outcome,
            answered or case.actual_output,
            [f"{each.name}: {each.reason}" for each in failed or deciding if each.reason],
        ),
    )


FORMAT = Format(
    "deepeval",
    "DeepEval test run",
    recognises,
    read,
    maps=MAPS,
    has_texts=True,
    has_text_in_key=lambda row: row.scenario != row.title,
    named_by_content=True,
    yields_to_table=True,
    folders=Folders(bare_names=r"20\d{6}_\d{6}"),
)
