"""Apply a team's rules to one run: the whole job of CI."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bench_history.analysis import gate, limits
from bench_history.analysis.keys import matches
from bench_history.catalog.bases import NoBase, base_for, resolve_pair
from bench_history.catalog.references import Resolved, resolve
from bench_history.catalog.run_set import RunSet
from bench_history.catalog.workspace import Workspace
from bench_history.config import CheckRule, CheckSettings, Globs
from bench_history.errors import NoMatchError, counted, listed
from bench_history.options import Amount, CheckOptions, DiffOptions, conditions, values_for
from bench_history.records import COMPLETED
from bench_history.reports.check import CheckReport
from bench_history.reports.diff import Check, Diff, ModelDiff
from bench_history.workflows.diff import policy_for, ungated
from bench_history.workflows.project import Project
from bench_history.workflows.selecting import require_score, summarise

# The rule of the checks that are about the run itself.
THE_RUN = "the run"


def check(project: Project, new: str, options: CheckOptions) -> CheckReport:
    def work(workspace: Workspace) -> CheckReport:
        catalog = workspace.catalog
        base: Resolved | NoBase
        if options.base is not None:
            base, judged = resolve_pair(catalog, options.base, new, by_name=True)
        else:
            judged = resolve(catalog, [new], judged=True)[0]
            base = base_for(catalog, judged.entry)
        diff_options = DiffOptions(**values_for(DiffOptions, options))
        return Checker(workspace, base, judged, diff_options, options.if_no_baseline).report()

    return project.answer(options, work)


class Checker:
    def __init__(
        self,
        workspace: Workspace,
        base: Resolved | NoBase,
        new: Resolved,
        options: DiffOptions,
        if_no_baseline: str | None = None,
    ) -> None:
        self._workspace, self._base, self._new, self._options = workspace, base, new, options
        config = workspace.catalog.config
        self._settings = config.check or CheckSettings()
        self._accepts_no_base = (if_no_baseline or self._settings.if_no_baseline) == "pass"
        self._policy = policy_for(config, options)._replace(fail_on=[])
        self._diffs: dict[str, tuple[Diff, gate.Circumstances]] = {}

    def report(self) -> CheckReport:
        run = RunSet(self._workspace, [self._new.entry])
        require_score(run, self._options.score)
        checks = [Check(THE_RUN, None, "undecided", each.code, each.message) for each in self._new.blockers]
        if (status := run.infos[0].status) != COMPLETED:
            checks.append(
                Check(
                    THE_RUN,
                    None,
                    "undecided",
                    "incomplete_run",
                    f"the new run is incomplete: its status is {status}",
                )
            )
        said = {each.message for each in checks}
        checks += [
            each for rule in self._settings.rules for each in self._apply(rule) if each.message not in said
        ]
        diff = self.diff(self._options)[0] if isinstance(self._base, Resolved) else None
        return CheckReport(
            outcome=gate.worst_outcome(checks),
            base=diff.base if diff else None,
            new=diff.new if diff else summarise(run.entries, run.infos)[0],
            checks=list(dict.fromkeys(checks)),
            warnings=diff.warnings if diff else list(self._new.caveats),
            diff=diff,
        )

    def diff(self, options: DiffOptions) -> tuple[Diff, gate.Circumstances]:
        assert isinstance(self._base, Resolved)
        if repr(options) not in self._diffs:
            self._diffs[repr(options)] = ungated(self._workspace, self._base, self._new, options)
        return self._diffs[repr(options)]

    def _apply(self, rule: CheckRule) -> list[Check]:
        name = rule.name or _describe(rule)
        try:
            # The base says which scenarios and models the run should have had.
            entries = [self._base.entry] if isinstance(self._base, Resolved) else []
            runs = RunSet(self._workspace, [*entries, self._new.entry], metric=rule.metric)
            runs.narrow(_globs(rule.scenario), _globs(rule.category))
            models = self._models(rule, runs)
            return [
                *self._on_the_run(name, rule, runs, models),
                *self._against_base(name, rule, runs, models),
            ]
        except NoMatchError as error:
            return [Check(name, None, "undecided", "no_match", str(error).replace("--metric", "metric", 1))]

    def _models(self, rule: CheckRule, runs: RunSet) -> list[str]:
        every = sorted(set().union(*runs.models))
        globs = _globs(rule.model) or ["*"]
        for glob in globs:
            if not any(matches(each, [glob]) for each in every):
                raise NoMatchError(f"no model matches {glob!r}. The models are {listed(every)}")
        chosen = [each for each in every if matches(each, globs) and each in (self._options.models or every)]
        if not runs.models[-1] & set(chosen):
            raise NoMatchError(f"the new run has none of the models {listed(chosen)}")
        return chosen

    def _on_the_run(self, name: str, rule: CheckRule, runs: RunSet, models: Sequence[str]) -> Iterator[Check]:
        if rule.min is None and rule.max is None and not rule.must_pass:
            return
        # By itself, so that its figures are in its own units whatever the base has.
        own, allow = (
            RunSet(self._workspace, [self._new.entry], metric=rule.metric),
            self._policy.allow_missing,
        )
        own.only = runs.only
        totals = own.totals(0)
        for model in models:
            found = []
            if model not in totals:
                missing = limits.Judgement(
                    "undecided", "model_missing", "is missing from the new run; --allow-missing accepts that"
                )
                found += [] if allow else [missing]
            else:
                for limit, is_min in ((rule.min, True), (rule.max, False)):
                    if limit is not None:
                        found.append(
                            limits.level(
                                totals[model],
                                own.measure,
                                limit,
                                _top(own, model),
                                is_min=is_min,
                                allow_missing=allow,
                            )
                        )
                found += [self._must_pass(runs, model)] if rule.must_pass else []
            yield from (
                Check(name, model, outcome, code, f"{model}: {message}") for outcome, code, message in found
            )

    def _must_pass(self, runs: RunSet, model: str) -> limits.Judgement:
        scores = RunSet(self._workspace, runs.entries)
        scores.only = runs.only
        matrix = scores.matrix(model)
        # A scenario that was named is expected even if it was skipped in both runs.
        was_run = matrix.trials.sum(axis=0) > 0
        expected = [
            column
            for column, key in enumerate(scores.keys)
            if (key in runs.only if runs.only else was_run[column])
        ]
        has_verdicts, allow = scores.infos[-1].has_verdicts, self._policy.allow_missing
        return limits.all_pass(matrix, scores.keys, expected, has_verdicts=has_verdicts, allow_missing=allow)

    def _against_base(
        self, name: str, rule: CheckRule, runs: RunSet, models: Sequence[str]
    ) -> Iterator[Check]:
        changes = [
            (each, is_rise)
            for each, is_rise in ((rule.max_rise, True), (rule.max_fall, False))
            if each is not None
        ]
        if not rule.fail_on and not changes:
            return
        if isinstance(self._base, NoBase):
            passes = self._accepts_no_base and self._base.is_certain
            advice = (
                "; if_no_baseline is pass"
                if passes
                else "; --if-no-baseline pass accepts that" * self._base.is_certain
            )
            code = "no_baseline" if self._base.is_certain else "base_unreachable"
            yield Check(
                name,
                None,
                "passed" if passes else "undecided",
                code,
                f"not judged, because {self._base.reason}{advice}",
            )
            return
        options = replace(
            self._options,
            models=models if rule.model else self._options.models,
            metric=rule.metric,
            scenarios=_globs(rule.scenario),
            categories=_globs(rule.category),
        )
        if rule.fail_on:
            diff, circumstances = self.diff(options)
            verdict = gate.judge(diff, self._policy._replace(fail_on=conditions(rule.fail_on)), circumstances)
            yield from _by_model(name, verdict.checks, diff)
        if changes:
            diff, circumstances = self.diff(replace(options, shared=True))
            obstacles = gate.judge(diff, self._policy, circumstances).checks
            yield from (Check(name, each.model, each.outcome, each.code, each.message) for each in obstacles)
            is_misread = "scores" in circumstances.read_differently
            for model in (each for each in diff.models if each.delta is not None and not is_misread):
                for limit, is_rise in changes:
                    outcome, code, message = limits.change(
                        model,
                        runs.measure,
                        Amount.parse(limit),
                        _top(runs, model.model),
                        is_rise=is_rise,
                        allow_missing=self._policy.allow_missing,
                    )
                    if outcome != "passed" or all(each.model != model.model for each in obstacles):
                        yield Check(name, model.model, outcome, code, f"{model.label}: {message}")


def _by_model(name: str, checks: Sequence[Check], diff: Diff) -> Iterator[Check]:
    """A gate's checks as one for each model, with its figures, and one for each general obstacle."""
    yield from (
        Check(name, None, each.outcome, each.code, each.message) for each in checks if each.model is None
    )
    for model in diff.models:
        own = [each for each in checks if each.model == model.model]
        outcome = gate.worst_outcome(own)
        if telling := [each for each in own if each.outcome == outcome]:
            reasons = [each.message.removeprefix(model.label).lstrip(": ") for each in telling]
            yield Check(
                name,
                model.model,
                outcome,
                telling[0].code,
                f"{model.label}: {'; '.join([*_figures(model), *reasons])}",
            )


def _figures(model: ModelDiff) -> list[str]:
    base, new = (side.avg_score if side else None for side in (model.base, model.new))
    if base is None or new is None:
        return []
    runs = model.baseline.runs if model.baseline else 0
    return [f"{base:.3g} to {new:.3g}" + f", with {counted(runs, 'run')} of history" * bool(runs)]


def _top(runs: RunSet, model: str) -> float | None:
    """Only the score is trusted to have a scale: a sub-score that stayed under 1 may be a count."""
    if runs.measure.kind != "score" or runs.measure.lower_is_better:
        return None
    scores = runs.matrix(model).scores
    seen = scores[~np.isnan(scores)]
    return runs.measure.top_of_scale(float(seen.min()), float(seen.max())) if seen.size else None


def _globs(given: Globs) -> list[str]:
    return [given] if isinstance(given, str) else given


def _describe(rule: CheckRule) -> str:
    parts = [f"fail on {', '.join(conditions(rule.fail_on))}"] if rule.fail_on else []
    for key in ("min", "max", "max_rise", "max_fall"):
        value = getattr(rule, key)
        parts += [] if value is None else [f"{key} {value if isinstance(value, str) else f'{value:g}'}"]
    parts += ["must pass"] * rule.must_pass
    scope = [
        *filter(None, [rule.metric]),
        *_globs(rule.model),
        *_globs(rule.category),
        *_globs(rule.scenario),
    ]
    return (f"{' '.join(scope)}: " if scope else "") + ", ".join(parts)
