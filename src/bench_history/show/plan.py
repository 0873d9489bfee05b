"""`bench plan` as a document and as CSV."""

from bench_history.model.errors import listed
from bench_history.model.reports.plan import Limit, ModelPlan, Plan
from bench_history.show import words
from bench_history.show.data import as_csv
from bench_history.show.document import Block, Bullets, Paragraph, Table, Toned

_LIMITS: dict[Limit, str] = {
    "noise_unknown": "one run of one trial does not show the noise. Run it once more",
    "runs_wobble": "whole runs move by too much, which no size of run averages out. Compare several runs",
    "too_few_scenarios": "more trials cannot help, because so few scenarios are never significant",
    "trials_agree": "more trials cannot help, because a scenario scores the same in each",
    "scenarios_vary": "more trials cannot help, because scenarios move from run to run in all their trials",
}


def document(plan: Plan) -> list[Block]:
    change = f"{plan.detect:g}{f' {plan.unit}' if plan.unit else ''}"
    rows = [
        [
            each.model,
            _size(each.scenarios, each.trials, each.cost),
            _size(each.scenarios_needed, each.trials, each.cost_with_scenarios),
            _size(each.scenarios, each.trials_needed, each.cost_with_trials),
            f"{each.runs:,}",
        ]
        for each in plan.models
    ]
    notes = [
        f"{listed(names, 5)}: {text}."
        for limit, text in _LIMITS.items()
        if (names := [each.model for each in plan.models if each.limited_by == limit])
    ]
    if enough := [each.model for each in plan.models if (each.scenarios_needed or 2**63) <= each.scenarios]:
        notes.append(f"{listed(enough, 5)}: the present size is enough.")
    level = f"at the level {plan.alpha:g}{', shared among the models' * (len(plan.models) > 1)}"
    basis = f"for the paired test of two runs like {words.run_name(plan.run)}"
    return [
        Paragraph(
            Toned(
                f"To show a change of {change} in {plan.measure} four times in five, each run needs:",
                "strong",
            )
        ),
        Table(["Model", "Now", "By scenarios", "By trials", "Runs used"], rows, "twwwn"),
        *([Bullets(notes)] if notes else []),
        Paragraph(
            Toned(
                f"Sizes are scenarios x trials, {basis}, {level}.",
                "quiet",
            )
        ),
        *words.warnings(plan.warnings),
    ]


def csv(plan: Plan) -> str:
    names = ModelPlan.__struct_fields__
    return as_csv(names, ([getattr(each, name) for name in names] for each in plan.models))


def _size(scenarios: int | None, trials: int | None, cost: float | None) -> str:
    if not scenarios or not trials:
        return "none will do"
    return f"{scenarios:,} x {trials:,}" + ("" if cost is None else f" (${words.number(cost, 2)})")
