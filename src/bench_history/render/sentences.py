"""A diff in plain sentences."""

from collections.abc import Iterator, Sequence

from bench_history.errors import counted, listed
from bench_history.render import findings, words
from bench_history.render.document import Toned
from bench_history.reports.diff import Diff, Finding, Gate, ModelDiff, Shared


def headline(diff: Diff) -> str:
    judged = [model for model in diff.models if model.regressed is not None]
    worse, regressed = [m for m in judged if m.evidence == "worse"], [m for m in judged if m.regressed]
    better = [model for model in judged if model.evidence == "better"]

    def who(models: list[ModelDiff]) -> str:
        return models[0].label if len(models) == 1 else f"{len(models)} of {len(judged)} models"

    if all(model.evidence == "not_comparable" for model in diff.models):
        return Toned("Nothing could be compared scenario by scenario.", "warning")
    if worse:
        return Toned(f"{who(worse)} got worse, beyond noise{_common_cause(worse)}.", "bad")
    gains = f" {who(better)} got better, beyond noise{_common_cause(better)}." if better else ""
    usage = usage_line(judged)
    if regressed:
        plain = f"{who(regressed)} regressed by the plain rule (a worse average, or more failures)."
        return Toned(f"No drop is shown to be more than noise.{gains} {plain}{usage}", "strong")
    if all(model.evidence == "unchanged" for model in judged):
        return Toned(f"No regression: every shared scenario scored the same.{usage}", "good")
    return Toned(f"No regression.{gains}{usage}", "good")


def _common_cause(models: Sequence[ModelDiff]) -> str:
    """What the models' first findings about their scores say, if they all say the same."""
    causes = {
        next(
            (
                findings.cause(f)
                for f in model.findings
                if (f.delta or 0) * ((model.shared and model.shared.delta) or 0) > 0
            ),
            None,
        )
        for model in models
    }
    return f": {cause}" if len(causes) == 1 and (cause := causes.pop()) else ""


def usage_line(models: Sequence[ModelDiff]) -> str:
    costs = [each for model in models for each in model.findings if each.kind == "cost"]
    if not costs:
        return ""
    base, new = sum(each.base or 0 for each in costs), sum(each.new or 0 for each in costs)
    whose = "" if len(costs) == len(models) else f" for {len(costs)} of {len(models)} models"
    return f" Cost went{whose} from {findings.totals('cost', base, new)}."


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
    is_held_back = model.shared and model.shared.held_back_by
    # A changed scenario set has its own warning.
    has_findings = any(each.kind != "scenario_set" for each in model.findings)
    return bool(model.regressed or model.evidence == "worse" or is_held_back or has_findings)


def explanation(model: ModelDiff, diff: Diff) -> list[str]:
    """What happened, why, and how sure that is."""
    sentences = [f"{model.label}: {', and '.join(_what_happened(model, diff))}."]
    sentences += [findings.sentence(each) for each in model.findings if not _is_minor(each, model)]
    if model.shared and model.shared.scenarios:
        sentences.append(_evidence(model.shared, model, diff.alpha))
    return sentences


def _is_minor(finding: Finding, model: ModelDiff) -> bool:
    """A changed scenario set has its own warning, so it is repeated only where it moved the average."""
    return finding.kind == "scenario_set" and abs(finding.delta or 0) <= abs(model.delta or 0) / 4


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
            f"{words.number(abs(model.delta))}{share}{_flips(model)}"
        )
    if "hard_failures" in model.regressed_by and model.base and model.new:
        was, now = model.base.hard_failures, model.new.hard_failures
        yield (
            f"hard failures rose from {was:,} to {now:,}" if now > was else "a larger share of trials failed"
        )


def _flips(model: ModelDiff) -> str:
    counts = model.scenarios
    return (
        f" ({counts.broke:,} broke, {counts.fixed:,} fixed)" if counts and counts.broke + counts.fixed else ""
    )
