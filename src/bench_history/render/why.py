"""A diff in plain sentences."""

from collections.abc import Iterator

from bench_history.errors import counted, listed
from bench_history.render import words
from bench_history.render.document import Toned
from bench_history.reports.diff import Diff, Gate, ModelDiff, Shared


def headline(diff: Diff) -> str:
    judged = [model for model in diff.models if model.regressed is not None]
    worse, regressed = [m for m in judged if m.evidence == "worse"], [m for m in judged if m.regressed]
    better = [model for model in judged if model.evidence == "better"]

    def who(models: list[ModelDiff]) -> str:
        return models[0].label if len(models) == 1 else f"{len(models)} of {len(judged)} models"

    if all(model.evidence == "not_comparable" for model in diff.models):
        return Toned("Nothing could be compared scenario by scenario.", "warning")
    if worse:
        return Toned(f"{who(worse)} got worse, beyond noise.", "bad")
    gains = f" {who(better)} got better, beyond noise." if better else ""
    if regressed:
        return Toned(
            f"{who(regressed)} regressed by the plain rule, "
            f"but no drop is shown to be more than noise.{gains}",
            "strong",
        )
    if all(model.evidence == "unchanged" for model in judged):
        return Toned("No regression: every shared scenario scored the same.", "good")
    return Toned(f"No regression.{gains}", "good")


def gate_line(gate: Gate) -> str:
    conditions = f"--fail-on {','.join(gate.fail_on)}"
    if gate.outcome == "passed":
        return Toned(f"Gate passed ({conditions}).", "good")
    if gate.outcome == "failed":
        return Toned(
            f"Gate failed ({conditions}): {listed((each.message for each in gate.failures), 5)}.", "bad"
        )
    return Toned(f"The gate cannot pass ({conditions}): {'. Also, '.join(gate.obstacles)}.", "bad")


def needs_attention(model: ModelDiff) -> bool:
    return bool(model.regressed or model.evidence == "worse" or (model.shared and model.shared.held_back_by))


def explanation(model: ModelDiff, diff: Diff) -> list[str]:
    """What happened, then how sure that is."""
    sentences = [f"{model.label}: {', and '.join(_what_happened(model, diff))}."]
    if model.shared and model.shared.scenarios:
        sentences.append(_evidence(model.shared, model, diff.alpha))
    return sentences


def _evidence(shared: Shared, model: ModelDiff, alpha: float) -> str:
    scenarios = counted(shared.scenarios, "shared scenario")
    if model.evidence == "unchanged":
        return f"The {scenarios} scored the same."
    found = f"On the {scenarios}: {words.change(shared.delta)} ({words.test_result(shared)})"
    if model.evidence != "inconclusive":
        return f"{found}, which is {model.evidence} beyond noise."
    if shared.held_back_by == "too_few_pairs":
        return f"{found}; that is too few for any outcome to be significant at {alpha:g}."
    if shared.held_back_by == "correction":
        return f"{found}; significant alone, and inconclusive only after the correction for several models."
    if shared.held_back_by == "min_delta":
        return f"{found}; more than noise, but within the minimum delta of {model.min_delta:g}."
    unseen = (
        f"; a change smaller than about {shared.detectable:.2g} could go unseen" if shared.detectable else ""
    )
    return f"{found}{unseen}."


def _what_happened(model: ModelDiff, diff: Diff) -> Iterator[str]:
    if model.delta is None:
        yield "one of the runs has no average"
    elif not model.delta:
        yield "the average is the same"
    else:
        was = model.base.avg_score if model.base else None
        # A change in seconds or dollars means little without the size of the whole.
        share = f" {diff.unit} ({abs(model.delta / was):.0%})" if diff.unit and was else ""
        yield (
            f"the average {'rose' if model.delta > 0 else 'fell'} by "
            f"{words.number(abs(model.delta))}{share}{_because(model)}"
        )
    if "hard_failures" in model.regressed_by and model.base and model.new:
        was, now = model.base.hard_failures, model.new.hard_failures
        yield (
            f"hard failures rose from {was:,} to {now:,}" if now > was else "a larger share of trials failed"
        )


def _because(model: ModelDiff) -> str:
    causes, counts = model.causes, model.scenarios
    if not causes or not counts:
        return ""
    if model.main_cause == "scenario_set":
        sizes = f"{counts.removed:,} removed, {counts.added:,} added"
        return f" because the scenario set changed ({words.change(causes.scenario_set)}; {sizes})"
    if model.main_cause == "errors":
        return (
            f" because of errors or lost scores ({words.change(causes.errors)}; "
            f"the scores alone gave {words.change(causes.scores)})"
        )
    others = {"errors or lost scores": causes.errors, "the scenario set": causes.scenario_set}
    rest = "".join(f"; {name} {words.change(part)}" for name, part in others.items() if part)
    flips = f"{counts.broke:,} broke, {counts.fixed:,} fixed" if counts.broke or counts.fixed else ""
    detail = "; ".join(filter(None, (f"{words.change(causes.scores)}{rest}" if rest else "", flips)))
    return f" because scores {'rose' if causes.scores > 0 else 'fell'}" + (f" ({detail})" if detail else "")
