"""A diff in plain sentences."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bench_history.model.errors import counted, listed
from bench_history.model.reports.baseline import NOT_JUDGED, RUNS_TO_BE_FIRM, Baseline, DropReason, describe
from bench_history.model.reports.diff import Diff, Finding, Gate, ModelDiff, Shared
from bench_history.show import findings, words
from bench_history.show.document import Toned

_DROPPED: dict[DropReason, str] = {
    "before_step": "from before the level last stepped",
    "outage": "as far off all the others",
    "other_measure": "with another measure",
    "other_verdicts": "with another kind of verdicts",
    "read_differently": "that an earlier release read differently",
}


def headline(diff: Diff) -> str:
    """The history's verdict leads. Where the two runs alone say something else, both are given."""
    judged = [model for model in diff.models if model.regressed is not None]
    unusual = [model for model in judged if _verdict(model) == "unusual"]
    worse, better = ([model for model in judged if model.evidence == word] for word in ("worse", "better"))

    def who(models: Sequence[ModelDiff]) -> str:
        return models[0].label if len(models) == 1 else f"{len(models)} of {len(judged)} models"

    def are(models: Sequence[ModelDiff]) -> str:
        return f"{who(models)} {'is' if len(models) == 1 else 'are'}"

    if all(model.evidence == "not_comparable" for model in diff.models):
        return Toned("Nothing could be compared scenario by scenario.", "warning")
    if (only := diff.models[0]).base_model != only.model and only.shared and len(diff.models) == 1:
        return _who_is_ahead(only, only.shared, diff.lower_is_better)
    parts = []
    if both := [model for model in unusual if model in worse]:
        history = " and unusual for the history" * any(_earlier_runs(model) > 1 for model in both)
        parts.append(f"{who(both)} got worse, beyond noise{history}{_common_cause(both)}.")
    if only_unusual := [model for model in unusual if model not in worse]:
        first = only_unusual[0].baseline or NOT_JUDGED
        reason = (
            f": {describe(first.findings[0], first.runs, diff.unit)}"
            if len(only_unusual) == 1
            else _common_cause(only_unusual)
        )
        parts.append(
            f"{are(only_unusual)} unusual{reason}. The averages of the two runs alone do not show that."
        )
    if unjudged := [model for model in worse if not _verdict(model)]:
        parts.append(f"{who(unjudged)} got worse, beyond noise{_common_cause(unjudged)}.")
    if only_worse := [model for model in worse if _verdict(model) == "usual"]:
        parts.append(
            f"{are(only_worse)} within the usual range, though worse than the base run beyond noise."
        )
    if parts:
        return Toned(" ".join(parts), "bad" if unusual or unjudged else "warning")
    lead = "Nothing unusual for the history. " * all(
        _verdict(m) == "usual" and _earlier_runs(m) > 1 for m in judged
    )
    gains = f" {who(better)} got better, beyond noise{_common_cause(better)}." if better else ""
    usage = _usage_line(judged)
    if regressed := [model for model in judged if model.regressed]:
        plain = f"{who(regressed)} regressed by the plain rule (a worse average, or more failures)."
        return Toned(f"{lead}No drop is shown to be more than noise.{gains} {plain}{usage}", "strong")
    if all(model.evidence == "unchanged" for model in judged):
        return Toned(f"{lead}No regression: every shared scenario scored the same.{usage}", "good")
    return Toned(f"{lead}No regression.{gains}{usage}", "good")


def _who_is_ahead(model: ModelDiff, shared: Shared, lower_is_better: bool) -> str:
    scenarios = counted(shared.scenarios, "shared scenario")
    if not shared.delta:
        return Toned(
            f"{model.base_model} and {model.model} are level on {scenarios} ({words.test_result(shared)}).",
            "strong",
        )
    is_new_ahead = (shared.delta > 0) != lower_is_better
    ahead, behind = (model.model, model.base_model) if is_new_ahead else (model.base_model, model.model)
    low, high = sorted(end if shared.delta > 0 else -end for end in shared.ci or (0, 0))
    test = words.test_result(replace(shared, ci=(low, high) if shared.ci else None))
    sureness = (
        "which is beyond noise"
        if model.evidence in ("worse", "better")
        else "which does not matter"
        if shared.held_back_by == "min_delta"
        else "which is within noise"
    )
    return Toned(
        f"{ahead} is ahead of {behind} by {words.number(abs(shared.delta))} on {scenarios} "
        f"({test}), {sureness}.",
        "strong",
    )


def history_lines(diff: Diff) -> list[str]:
    """Which runs each model was judged against. Models with the same window share a line."""
    windows: dict[str, list[str]] = {}
    for model in (each for each in diff.models if each.baseline and each.baseline.runs):
        windows.setdefault(_window(model.baseline or NOT_JUDGED), []).append(model.label)
    return [
        f"History{f' of {listed(names, 3)}' if len(windows) > 1 else ''}: {text}."
        for text, names in windows.items()
    ]


def _window(baseline: Baseline) -> str:
    text = (
        f"{baseline.runs} runs, {baseline.used[0]} to the base" if baseline.runs > 1 else "the base run only"
    )
    for reason, why in _DROPPED.items():
        if names := [each.run for each in baseline.dropped if each.reason == reason]:
            text += f"; dropped {listed(names) if len(names) < 3 else counted(len(names), 'run')} {why}"
    if baseline.clusters:
        text += f"; in {counted(baseline.clusters, 'cluster')}, each of which counts as one scenario"
    if baseline.shortened:
        text += "; no more were read, because the runs are large (--baseline-runs reads more)"
    return text + f"; provisional, as that is under {RUNS_TO_BE_FIRM} runs" * baseline.provisional


def _verdict(model: ModelDiff) -> str | None:
    return (model.baseline or NOT_JUDGED).verdict


def _earlier_runs(model: ModelDiff) -> int:
    return (model.baseline or NOT_JUDGED).runs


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


def _usage_line(models: Sequence[ModelDiff]) -> str:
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


def most_pressing_first(diff: Diff) -> list[ModelDiff]:
    sign = -1 if diff.lower_is_better else 1
    return sorted(
        diff.models,
        key=lambda m: (
            m.verdict != "unusual",
            m.evidence != "worse",
            sign * ((m.shared and m.shared.delta) or 0),
        ),
    )


def has_cause(model: ModelDiff) -> bool:
    return any(not _is_minor(each, model) for each in model.findings)


def needs_attention(model: ModelDiff) -> bool:
    is_held_back = model.shared and model.shared.held_back_by
    # A changed scenario set has its own warning.
    has_findings = any(each.kind != "scenario_set" for each in model.findings)
    return bool(
        model.regressed
        or model.evidence == "worse"
        or is_held_back
        or has_findings
        or _verdict(model) == "unusual"
    )


def explanation(model: ModelDiff, diff: Diff) -> list[str]:
    """What happened, why, and how sure that is."""
    sentences = [f"{model.label}: {', and '.join(_what_happened(model, diff))}."]
    sentences += [findings.sentence(each) for each in model.findings if not _is_minor(each, model)]
    history = model.baseline or NOT_JUDGED
    # Against the base alone, the average test is the evidence, which follows.
    signals = [each for each in history.findings if history.runs > 1 or each.kind != "average"]
    sentences += [f"Unusual: {describe(each, history.runs, diff.unit)}." for each in signals[:3]]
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
