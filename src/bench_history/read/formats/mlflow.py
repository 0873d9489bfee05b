"""MLflow: the `result_df` of `mlflow.genai.evaluate`, with a row for each trace."""

from typing import Any

from msgspec import Struct, field

from bench_history.model.records import Part, Result, RunInfo, Texts, to_json
from bench_history.read.base import UNKNOWN_MODEL, Format, ReadOptions, give_verdicts
from bench_history.read.choosing import choose_score
from bench_history.read.files import InputFile
from bench_history.read.keys import keep_apart, key_from_input, short_hash
from bench_history.read.secrets import reason
from bench_history.read.tables.frames import columns_of, open_frame, plain_name, unpacked
from bench_history.read.times import parse_time
from bench_history.read.values import as_commit, as_count, as_name, as_number, numbers_in, pick, shaped

_VALUE = "/value"
# Where the assessments were not exported, these are the expectations that MLflow's own scorers use.
_USUAL_EXPECTATIONS = ("expected_response", "expected_facts", "expected_retrieved_context", "guidelines")


class _Assessment(Struct):
    assessment_name: str
    expectation: Any = None


class _Status(Struct):
    message: Any = None


class _Span(Struct):
    status: _Status = field(default_factory=_Status)


class _Trace(Struct):
    assessments: list[_Assessment] | None = None
    spans: list[_Span] | None = None
    trace_metadata: dict[str, Any] | None = None

    def metadata(self, key: str) -> Any:
        return unpacked((self.trace_metadata or {}).get(f"mlflow.{key}"))


def recognises(file: InputFile) -> bool:
    columns = columns_of(file) if file.may_have_column("(?i)trace.id") else set()
    return {"trace_id", "request"} <= columns and any(each.endswith(_VALUE) for each in columns)


def read(file: InputFile, options: ReadOptions) -> Part:
    frame = open_frame(file, options)
    traces = [_trace(file, place, row) for place, row in frame.rows]
    expectations = {
        plain_name(each.assessment_name)
        for trace in traces
        for each in trace.assessments or ()
        if each.expectation
    }
    columns = [name.removesuffix(_VALUE) for name in frame.sample.columns if name.endswith(_VALUE)]
    expected = [name for name in sorted(columns) if name in (*expectations, *_USUAL_EXPECTATIONS)]
    metrics = {
        name: frame.numbers(name + _VALUE)
        for name in columns
        if name not in expected and frame.sample.holds_scores(name + _VALUE)
    }
    results = []
    for index, ((place, row), trace) in enumerate(zip(frame.rows, traces, strict=True)):
        if not (key := key_from_input(unpacked(row.get("request")))):
            raise file.error("has no request", place)
        own = {name: value for name, values in metrics.items() if (value := values[index]) is not None}
        results.append(_result(row, trace, options.model_name or UNKNOWN_MODEL, key, own))
    answers = [[unpacked(row.get(name + _VALUE)) for name in expected] for _, row in frame.rows]
    keep_apart(results, [f"expects #{short_hash(each)}" for each in answers])
    first = next(iter(traces), _Trace())
    info = RunInfo(
        format="mlflow",
        started_at=min(
            filter(None, (parse_time(row.get("request_time")) for _, row in frame.rows)), default=None
        ),
        commit=as_commit(first.metadata("source.git.commit")),
        branch=as_name(first.metadata("source.git.branch")),
    )
    choose_score(file, results, metrics, options, info)
    for result, (_, row), answer in zip(results, frame.rows, answers, strict=True):
        if result.score is None and not result.status:
            result.status = "error"
            result.reasons = reason(
                row.get(f"{info.score_name}/error_message") or f"{info.score_name} has no value"
            )
        result.raw_texts = Texts(
            unpacked(row.get("request")),
            answer[0] if len(answer) == 1 else dict(zip(expected, answer, strict=True)) or None,
            unpacked(row.get("response")),
            row.get(f"{info.score_name}/rationale"),
        )
    info.has_verdicts = give_verdicts(results, options, info)
    return Part(info, results)


def _trace(file: InputFile, place: str, row: dict[str, Any]) -> _Trace:
    """A cell that Python printed in a way that cannot be read back is left out."""
    wanted = ("assessments", "trace_metadata", *(["spans"] if _has_crashed(row) else []))
    cells = {name: unpacked(cell) for name, cell in pick(row, wanted).items()}
    return shaped(
        {name: cell for name, cell in cells.items() if isinstance(cell, list | dict)}, _Trace, file, place
    )


def _has_crashed(row: dict[str, Any]) -> bool:
    return str(row.get("state")).endswith("ERROR")


def _result(row: dict[str, Any], trace: _Trace, model: str, key: str, metrics: dict[str, float]) -> Result:
    """MLflow scores a prediction that crashed, and counts it in its means."""
    message = next(filter(None, (span.status.message for span in trace.spans or ())), "the prediction raised")
    milliseconds = as_number(row.get("execution_duration"))
    return Result(
        model,
        key,
        status="error" if _has_crashed(row) else None,
        cost=numbers_in(trace.metadata("trace.cost")).get("total_cost"),
        duration=None if milliseconds is None else milliseconds / 1000,
        tokens=as_count(numbers_in(trace.metadata("trace.tokenUsage")).get("total_tokens")),
        metrics=metrics,
        reasons=reason(message) if _has_crashed(row) else (),
        fields=to_json(pick(row, ("trace_id", "state"))),
    )


FORMAT = Format(
    "mlflow",
    "MLflow evaluation table",
    recognises,
    read,
    has_texts=True,
    has_text_in_key=lambda row: True,
    named_by_content=True,
    yields_to_table=True,
)
