"""Which of an lm-evaluation-harness task's metrics is its score, and which scores may be averaged."""

from collections import Counter
from typing import Any, NamedTuple

from bench_history.read.formats.lm_eval_results import Results
from bench_history.read.headlines import mean
from bench_history.read.values import as_number

FRACTION = "a share from 0 to 1"
# RULER has a metric for each context length, and writes -1 under those that a document does not have.
ALL_LENGTHS, NO_SUCH_LENGTH = "all_lengths", -1
# What --predict_only scores by; its figure is always 999.
BYPASS = "bypass"
_PERCENT = "a score from 0 to 100"

_NOT_METRICS = ("alias", "name", "sample_len", "sample_count", "samples")
_PREFERRED_METRICS = (
    *(
        ALL_LENGTHS,
        "acc",
        "exact_match",
        "acc_norm",
        "em",
        "mc1",
        "pass@1",
        "pass_at_1",
        "prompt_level_strict_acc",
    ),
    *("exact", "f1", "word_perplexity", "perplexity", "ppl", "bleu"),
)
PREFERRED_FILTERS = ("strict-match", "none")
_ALWAYS_FRACTIONS = ("acc", "acc_norm", "mc1", "mc2")
_OWN_SCALES = ("mcc", "chrf", "ter")
_LOWER_IS_BETTER = (
    "perplexity",
    "ppl",
    "bits_per_byte",
    "brier_score",
    "mae",
    "mse",
    "rmse",
    "ter",
    "wer",
    "cer",
)


class TaskMetric(NamedTuple):
    metric: str
    filter: str
    value: float | None
    lower_is_better: bool
    scale: str  # only metrics on one scale are averaged together

    @property
    def name(self) -> str:
        return self.metric if self.filter == "none" else f"{self.metric},{self.filter}"

    def answers_to(self, wanted: str) -> bool:
        return wanted in (self.metric, self.filter, f"{self.metric},{self.filter}")


def task_metrics(document: Results, task: str) -> list[TaskMetric]:
    """The task's metrics, the likeliest headline first."""
    entries = {
        (key.partition(",")[0], key.partition(",")[2] or "none"): value
        for key, value in document.results[task].items()
        if key.strip() and key not in _NOT_METRICS and "_stderr" not in key and _is_figure(key, value)
    }
    for key, value in list(entries.items()):
        if key[0] == BYPASS or (key[0].isdecimal() and as_number(value) == NO_SUCH_LENGTH):
            entries[key] = None
    for filter in {filter for metric, filter in entries if metric.isdecimal()}:
        lengths = (value for (metric, own), value in entries.items() if metric.isdecimal() and own == filter)
        entries[ALL_LENGTHS, filter] = mean(list(map(as_number, lengths)))
    lower = {metric: _is_lower_better(document, task, metric) for metric, _ in entries}
    # One metric above 1 gives away a task that reports percentages, however low its others are.
    in_percent = any((as_number(v) or 0) > 1 for (metric, _), v in entries.items() if not lower[metric])
    metrics = []
    for (metric, filter), value in entries.items():
        if lower[metric] or metric in _OWN_SCALES or metric.startswith(("bleu", "rouge")):
            scale = metric
        elif ((as_number(value) or 0) <= 1 and (metric in _ALWAYS_FRACTIONS or metric.endswith("_acc"))) or (
            metric == "exact_match" and (as_number(value) or 0) <= 1
        ):
            scale = FRACTION
        else:
            scale = _PERCENT if in_percent else FRACTION
        metrics.append(TaskMetric(metric, filter, as_number(value), lower[metric], scale))
    filters = (*PREFERRED_FILTERS, *document.filter_names(task))
    # The order of the figures themselves can differ between runs, so it comes last.
    declared = [str(each.metric) for each in document.task(task).metric_list or ()]
    in_file = sorted(
        (*(document.higher_is_better.get(task) or ()), *lower), key=lambda name: lower.get(name, False)
    )
    order = (*_PREFERRED_METRICS, *declared, *in_file)
    return sorted(
        metrics,
        key=lambda m: (_rank(m.metric, order), _rank(m.filter, filters), m.filter),
    )


def choose_scores(tasks: dict[str, list[TaskMetric]], wanted: str | None) -> dict[str, TaskMetric]:
    """The score of each task that has one on the run's scale."""
    eligible = {
        task: [m for m in metrics if not wanted or m.answers_to(wanted)] for task, metrics in tasks.items()
    }
    scales = Counter(metrics[0].scale for metrics in eligible.values() if metrics)
    if not scales:
        return {}
    scale = FRACTION if FRACTION in scales else min(scales, key=lambda each: (-scales[each], each))
    fitting = {task: [m for m in metrics if m.scale == scale] for task, metrics in eligible.items()}
    return {task: metrics[0] for task, metrics in fitting.items() if metrics}


def _is_lower_better(document: Results, task: str, metric: str) -> bool:
    declared = [(document.higher_is_better.get(task) or {}).get(metric)]
    declared += [
        each.higher_is_better for each in document.task(task).metric_list or () if each.metric == metric
    ]
    higher = next((each for each in declared if isinstance(each, bool)), None)
    return (metric in _LOWER_IS_BETTER or "perplexity" in metric) if higher is None else not higher


def _rank(name: str, order: tuple[str, ...]) -> int:
    return order.index(name) if name in order else len(order)


def _is_figure(key: str, value: Any) -> bool:
    """A metric without a value still holds its place, or another would silently become the score."""
    return (
        ("," in key and not isinstance(value, dict | list))
        or isinstance(value, int | float)
        or as_number(value) is not None
    )
