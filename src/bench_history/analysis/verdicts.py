"""The plain rule, the evidence, and the causes of a change."""

from collections.abc import Sequence

from bench_history.analysis.paired import holm, smallest_p
from bench_history.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE
from bench_history.reports.diff import Cause, Causes, ModelDiff
from bench_history.reports.figures import Differences, Overlap, Totals


def residue(*magnitudes: float) -> float:
    return ABSOLUTE_RESIDUE + RELATIVE_RESIDUE * max(map(abs, magnitudes))


def change(base: float | None, new: float | None, magnitude: float = 0.0) -> float | None:
    """New minus base, and exactly 0 where only rounding tells them apart."""
    if base is None or new is None:
        return None
    return new - base if abs(new - base) > residue(base, new, magnitude) else 0.0


def rose(base: float, new: float) -> bool:
    return new - base > residue(base, new)


def apply_plain_rule(
    model: ModelDiff, base: Totals, new: Totals, *, lower_is_better: bool, same_verdicts: bool
) -> None:
    if not base.scenarios or not new.scenarios:
        return
    if model.delta is not None and _beyond(model.delta if lower_is_better else -model.delta, model):
        model.regressed_by.append("average")
    if rose(base.failing, new.failing) if same_verdicts else rose(base.erroring, new.erroring):
        model.regressed_by.append("hard_failures")
    model.regressed = bool(model.regressed_by)


def weigh_evidence(models: Sequence[ModelDiff], alpha: float, *, lower_is_better: bool) -> None:
    """Correct across the models that have pairs, and give each its verdict."""
    tested = [(model, model.shared) for model in models if model.shared and model.shared.scenarios]
    p_values = [shared.p or 0.0 for _, shared in tested]
    for index, ((model, shared), adjusted) in enumerate(zip(tested, holm(p_values), strict=True)):
        shared.p_adjusted = adjusted
        delta = shared.delta or 0.0
        if not shared.rose and not shared.fell:
            model.evidence = "unchanged"
        elif adjusted < alpha and _beyond(abs(delta), model):
            model.evidence = "worse" if (delta > 0) == lower_is_better else "better"
        else:
            model.evidence = "inconclusive"
            best_case = [*p_values[:index], smallest_p(shared.scenarios), *p_values[index + 1 :]]
            if adjusted < alpha:
                shared.held_back_by = "min_delta"
            elif best_case[index] * len(tested) >= alpha and holm(best_case)[index] >= alpha:
                shared.held_back_by = "too_few_pairs"
            elif p_values[index] < alpha:
                shared.held_back_by = "correction"


def split_causes(
    delta: float, overlap: Overlap, differences: Differences, magnitude: float, *, shared_only: bool
) -> Causes:
    """Three parts that sum to `delta`."""
    present = delta if shared_only else change(overlap.base_average, overlap.new_average, magnitude) or 0.0
    scores = (differences.total - differences.total_with_errors) / overlap.pairs if overlap.pairs else 0.0
    parts = ((0.0, scores), (scores, present), (present, delta))
    return Causes(*(change(before, after, magnitude) or 0.0 for before, after in parts))


def main_cause(delta: float, causes: Causes) -> Cause | None:
    """The part that pushed furthest in the direction that the average went."""
    parts: dict[Cause, float] = {
        "scores": causes.scores,
        "errors": causes.errors,
        "scenario_set": causes.scenario_set,
    }
    return max(parts, key=lambda cause: parts[cause] * delta) if delta else None


def _beyond(size: float, model: ModelDiff) -> bool:
    if not model.min_delta:
        return size > 0
    magnitudes = [side.magnitude for side in (model.base, model.new) if side]
    return size > model.min_delta + residue(model.min_delta, *magnitudes)
