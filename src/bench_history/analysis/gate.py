"""Whether a comparison fails CI. A gate never passes on nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bench_history.analysis.verdicts import rose
from bench_history.errors import counted, listed
from bench_history.reports.diff import Diff, Failure, Gate, ModelDiff

LEAST_SHARE_PAIRED = 0.8


def judge(
    diff: Diff,
    fail_on: Sequence[str],
    obstacles: Sequence[str],
    *,
    allow_missing: bool,
    ignore_flaky: bool,
    has_verdicts: bool,
) -> Gate:
    """`obstacles` are the reasons not to pass that lie in the runs, not in the figures."""
    broke = Counter(c.model for c in diff.changes if c.change == "broke" and not (ignore_flaky and c.flaky))
    failures = [
        Failure(model.model, condition, f"{model.label}: {message}")
        for model in diff.models
        for condition, message in _conditions(model, broke[model.model])
        if condition in fail_on
    ]
    reasons = list(obstacles)
    if all(model.evidence == "not_comparable" for model in diff.models):
        reasons.append("no model could be compared: none has a scenario that is scored in both runs")
    elif not allow_missing:
        reasons += _missing(diff.models)
    if "broke" in fail_on and not has_verdicts and not {"regressed", "worse"} & set(fail_on):
        reasons.append(
            "the new run has no pass or fail verdicts, so nothing could have broken; "
            "set pass_threshold in bench.toml, or gate on regressed or worse"
        )
    few = [
        model.label for model in diff.models if model.shared and model.shared.held_back_by == "too_few_pairs"
    ]
    if few and "worse" in fail_on and "regressed" not in fail_on:
        reasons.append(
            f"{listed(few, 5)} changed, with too few paired scenarios for any outcome to be significant, "
            "so `worse` could not have fired; gate on regressed or broke instead, or add scenarios"
        )
    return Gate(
        list(fail_on),
        ignore_flaky,
        "failed" if failures else "undecided" if reasons else "passed",
        failures,
        reasons,
    )


def _conditions(model: ModelDiff, broke: int) -> Iterator[tuple[str, str]]:
    if model.regressed:
        what = {"average": "the average worsened", "hard_failures": "hard failures rose"}
        yield "regressed", " and ".join(what[reason] for reason in model.regressed_by)
    if model.evidence == "worse":
        yield "worse", "worse beyond noise"
    if broke:
        yield "broke", f"{counted(broke, 'scenario')} broke"
    base, new = model.whole
    if base and new and rose(base.erroring, new.erroring):
        yield "errors", f"errors rose from {base.errored:,} to {new.errored:,}"


def _missing(models: Sequence[ModelDiff]) -> list[str]:
    gaps = []
    for model in models:
        if model.base and not model.new:
            gaps.append(f"{model.label} is missing from the new run")
        elif model.shared and model.shared.scenarios < LEAST_SHARE_PAIRED * model.shared.of_base - 1e-9:
            gaps.append(
                f"{model.label} has only {model.shared.scenarios:,} of its "
                f"{model.shared.of_base:,} scored scenarios paired"
            )
    return [f"{listed(gaps, 5)}; --allow-missing accepts that"] if gaps else []
