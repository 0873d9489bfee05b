"""Whether a comparison fails CI. A gate never passes on nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from bench_history.model.errors import counted, listed
from bench_history.model.records import COMPLETED, Aspect, Caveat
from bench_history.model.reports.baseline import NOT_JUDGED, describe
from bench_history.model.reports.diff import Check, Diff, Failure, Gate, GateOutcome, ModelDiff
from bench_history.select.keys import rename_advice
from bench_history.stats.rounding import rose

LEAST_SHARE_PAIRED = 0.8
# The rule of the checks that every gate makes, whatever its conditions.
COMPARABLE = "comparable"

_OVERWHELMING_P = 0.001
_ALLOW_MISSING = "--allow-missing accepts that"
_READ_AGAIN = "`bench ingest --replace` mends that, overwriting the stored rows"


class Policy(NamedTuple):
    fail_on: Sequence[str]
    allow_missing: bool = False
    ignore_flaky: bool = False


class Circumstances(NamedTuple):
    """What a gate must know about the two runs, beyond the figures."""

    blockers: Sequence[Caveat]  # reasons that these may not be the runs to judge
    same_verdicts: bool
    has_verdicts: bool
    read_differently: Collection[Aspect]  # by two versions of a reader


def judge(diff: Diff, policy: Policy, runs: Circumstances) -> Gate:
    checks = [
        *_conditions(diff, policy, runs),
        *(Check(COMPARABLE, None, "undecided", each.code, each.message) for each in runs.blockers),
        *_enough_to_judge(diff, policy, runs),
        *_could_have_fired(diff, policy, runs),
        *_history_can_vouch(diff, policy),
    ]
    failed, undecided = (
        [each for each in checks if each.outcome == word] for word in ("failed", "undecided")
    )
    return Gate(
        list(policy.fail_on),
        policy.ignore_flaky,
        worst_outcome(checks),
        [Failure(each.model or "", each.rule, each.message) for each in failed],
        list(dict.fromkeys(each.message for each in undecided)),
        checks,
    )


def worst_outcome(checks: Iterable[Check]) -> GateOutcome:
    outcomes = {each.outcome for each in checks}
    return "failed" if "failed" in outcomes else "undecided" if "undecided" in outcomes else "passed"


def missing_model(name: str, gone: Collection[str], added: Collection[str]) -> str:
    """--allow-missing would let a renamed model pass unjudged, so it is not advised for one."""
    return f"{name} is missing from the new run; {rename_advice(name, gone, added) or _ALLOW_MISSING}"


def _conditions(diff: Diff, policy: Policy, runs: Circumstances) -> Iterator[Check]:
    broke = Counter(
        c.model for c in diff.changes if c.change == "broke" and not (policy.ignore_flaky and c.flaky)
    )
    for model in (each for each in diff.models if each.shared):
        for rule, (fired, message, rests_on) in _findings(model, broke[model.model], diff.unit).items():
            if rule not in policy.fail_on:
                continue
            outcome: GateOutcome = "failed" if fired else "passed"
            code, message = rule, message if fired else f"`{rule}` did not fire"
            if fired and rests_on in runs.read_differently:
                outcome, code = "undecided", "reader_changed"
                message += f", but the runs' {rests_on} were read differently; {_READ_AGAIN}"
            yield Check(rule, model.model, outcome, code, f"{model.label}: {message}")


def _findings(model: ModelDiff, broke: int, unit: str | None) -> dict[str, tuple[bool, str, Aspect]]:
    """For each condition: whether it holds, what to say then, and what it rests on."""
    what = {"average": "the average worsened", "hard_failures": "hard failures rose"}
    base, new = model.whole
    assert base and new
    history = model.baseline or NOT_JUDGED
    return {
        "regressed": (
            bool(model.regressed),
            " and ".join(what[reason] for reason in model.regressed_by),
            "scores" if "average" in model.regressed_by else "verdicts",
        ),
        "worse": (model.evidence == "worse", "worse beyond noise", "scores"),
        "unusual": (
            history.verdict == "unusual",
            "; ".join(describe(each, history.runs, unit) for each in history.findings[:2]),
            "scores" if any(each.delta is not None for each in history.findings) else "verdicts",
        ),
        "broke": (broke > 0, f"{counted(broke, 'scenario')} broke", "verdicts"),
        "errors": (
            rose(base.erroring, new.erroring),
            f"errors rose from {base.errored:,} to {new.errored:,}",
            "verdicts",
        ),
    }


def _enough_to_judge(diff: Diff, policy: Policy, runs: Circumstances) -> Iterator[Check]:
    def undecided(code: str, message: str, model: ModelDiff | None = None) -> Check:
        return Check(COMPARABLE, model.model if model else None, "undecided", code, message)

    if diff.new.status != COMPLETED:
        yield undecided("incomplete_run", f"the new run is incomplete: its status is {diff.new.status}")
    if "scores" in runs.read_differently:
        yield undecided("reader_changed", f"the runs' scores were read differently; {_READ_AGAIN}")
    gone, added = [m.model for m in diff.models if not m.new], [m.model for m in diff.models if not m.base]
    if all(model.evidence == "not_comparable" for model in diff.models):
        advice = filter(None, (rename_advice(name, gone, added) for name in gone))
        why = "no model could be compared: none has a scenario that is scored in both runs"
        yield undecided("nothing_paired", "; ".join((why, *advice)))
        return
    for model in () if policy.allow_missing else diff.models:
        shared = model.shared
        if model.base and not model.new:
            yield undecided("model_missing", missing_model(model.label, gone, added), model)
        elif shared and shared.scenarios < LEAST_SHARE_PAIRED * shared.of_base - 1e-9:
            paired = f"only {shared.scenarios:,} of its {shared.of_base:,} scored scenarios paired"
            yield undecided("scenarios_missing", f"{model.label} has {paired}; {_ALLOW_MISSING}", model)
        elif shared and shared.lost_could_be_worse and {"worse", "unusual"} & set(policy.fail_on):
            message = (
                f"{model.label} lost scores in {counted(shared.lost, 'scenario')}, and would be "
                f"worse beyond noise if those counted as the worst score; run them again, or {_ALLOW_MISSING}"
            )
            yield undecided("scores_lost", message, model)


def _could_have_fired(diff: Diff, policy: Policy, runs: Circumstances) -> Iterator[Check]:
    asked = set(policy.fail_on)
    if "broke" in asked and not runs.same_verdicts:
        message = "the runs' pass and fail verdicts are not alike; set pass_threshold in bench.toml"
        yield Check("broke", None, "undecided", "verdicts_changed", message)
    if "broke" in asked and not runs.has_verdicts and not {"regressed", "worse"} & asked:
        message = (
            "the new run has no pass or fail verdicts, so nothing could have broken; "
            "set pass_threshold in bench.toml, or gate on regressed or worse"
        )
        yield Check("broke", None, "undecided", "no_verdicts", message)
    compared = [(model.min_delta, model.base) for model in diff.models if model.shared and model.base]
    is_share = not diff.lower_is_better and not diff.unit and all(base.magnitude <= 1 for _, base in compared)
    if (
        asked
        and asked <= {"worse", "unusual"}
        and is_share
        and min((size for size, _ in compared), default=0) >= 1
    ):
        message = "no score from 0 to 1 can fall by more than min_delta; for a percentage write it as 5%"
        yield Check(min(asked), None, "undecided", "cannot_fire", message)
    few = [
        model.label for model in diff.models if model.shared and model.shared.held_back_by == "too_few_pairs"
    ]
    if few and "worse" in asked and "regressed" not in asked:
        message = (
            f"{listed(few, 5)} changed, with too few paired scenarios for any outcome to be significant, "
            "so `worse` could not have fired; gate on regressed or broke instead, or add scenarios"
        )
        yield Check("worse", None, "undecided", "too_few_pairs", message)
    blind = [m.label for m in diff.models if m.baseline and m.baseline.runs and m.baseline.verdict is None]
    if blind and "unusual" in asked and "regressed" not in asked:
        message = (
            f"{listed(blind, 5)} changed, with too few scenarios or clusters, and earlier runs, for any "
            "outcome to be significant, so `unusual` could not have fired; gate on regressed as well"
        )
        yield Check("unusual", None, "undecided", "too_few_pairs", message)


def _history_can_vouch(diff: Diff, policy: Policy) -> Iterator[Check]:
    """`usual` means little where the base or the window is itself broken."""
    for model in diff.models if "unusual" in policy.fail_on else ():
        history, shared, base = model.baseline, model.shared, model.whole[0]
        if not history or history.verdict != "usual" or not shared or not base:
            continue
        problems = {}
        # Outages are dropped only from five runs on, and until then one of them hides any drop.
        if history.provisional and model.evidence == "worse" and (shared.p_adjusted or 0) < _OVERWHELMING_P:
            problems["history_too_short"] = (
                f"is far worse than the base, and {history.runs} runs that vary as much are too few to call "
                "that usual; --baseline-runs 1 judges by the base alone"
            )
        if not policy.allow_missing and shared.scenarios < LEAST_SHARE_PAIRED * (
            shared.scenarios + history.missing_in_base
        ):
            problems["base_partial"] = (
                f"has no score in the base run for {counted(history.missing_in_base, 'scenario')} that "
                f"earlier runs scored; choose another base, or {_ALLOW_MISSING}"
            )
        elif not policy.allow_missing and base.erroring > base.scenarios / 2:
            problems["base_partial"] = (
                f"has mostly errors in the base run; choose another base, or {_ALLOW_MISSING}"
            )
        yield from (
            Check("unusual", model.model, "undecided", code, f"{model.label} {text}")
            for code, text in problems.items()
        )
