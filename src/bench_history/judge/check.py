"""Apply a team's rules to one run: the whole job of CI."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bench_history.judge import comparability, gate, limits
from bench_history.judge.diff import policy_for, ungated
from bench_history.model.config import CheckRule, CheckSettings, Globs
from bench_history.model.errors import NoMatchError, counted, listed
from bench_history.model.options import Amount, CheckOptions, DiffOptions, conditions, values_for
from bench_history.model.records import COMPLETED, Caveat
from bench_history.model.reports.check import CheckReport
from bench_history.model.reports.diff import Check, Diff, ModelDiff
from bench_history.select.bases import NoBase, base_for, further_bases, resolve_pair
from bench_history.select.catalog import Catalog
from bench_history.select.git import same_commit
from bench_history.select.keys import matches
from bench_history.select.project import Project
from bench_history.select.references import Resolved, resolve
from bench_history.select.run_set import RunSet
from bench_history.select.selecting import require_score, summarise
from bench_history.select.workspace import Workspace

# The rule of the checks that are about the run itself.
THE_RUN = "the run"


def check(project: Project, new: str, options: CheckOptions) -> CheckReport:
    def work(workspace: Workspace) -> CheckReport:
        catalog = workspace.catalog
        base: Resolved | NoBase
        further: dict[str, Resolved] = {}
        if options.base is not None:
            base, judged = resolve_pair(catalog, options.base, new, by_name=True)
        else:
            judged = resolve(catalog, [new], judged=True)[0]
            base = base_for(catalog, judged.entry)
            further = further_bases(catalog, judged.entry, base.entry) if isinstance(base, Resolved) else {}
            doubts = _about_commits(catalog, base, judged, is_latest=new == "latest")
            judged = judged._replace(caveats=(*judged.caveats, *doubts))
        diff_options = DiffOptions(**values_for(DiffOptions, options))
        return Checker(workspace, base, judged, diff_options, options.if_no_baseline, further).report()

    return project.answer(options, work)


def _about_commits(
    catalog: Catalog, base: Resolved | NoBase, new: Resolved, *, is_latest: bool
) -> Iterator[Caveat]:
    info = new.entry.info
    if not info.commit:
        return
    if is_latest and catalog.checkout.age(info.commit) is not None:
        head = catalog.checkout.resolve("HEAD")
        if not same_commit(head, info.commit):
            message = (
                f"the latest run is of {info.commit[:7]}, and the checkout is at {head[:7]}. "
                "Was its run stored?"
            )
            yield Caveat("not_the_checkout", message)
    if (
        isinstance(base, Resolved)
        and not info.dirty
        and same_commit(base.entry.info.commit or "?", info.commit)
    ):
        message = (
            f"the base is of the same commit; --base merge-base:{info.commit[:7]}^ judges the commit itself"
        )
        yield Caveat("same_commit", message)


class Checker:
    def __init__(
        self,
        workspace: Workspace,
        base: Resolved | NoBase,
        new: Resolved,
        options: DiffOptions,
        if_no_baseline: str | None = None,
        further: Mapping[str, Resolved] | None = None,
    ) -> None:
        """`further` has the base of each model that `base` lacks."""
        self._workspace, self._base, self._new, self._options = workspace, base, new, options
        self._further = further or {}
        config = workspace.catalog.config
        self._settings = config.check or CheckSettings()
        self._accepts_no_base = (if_no_baseline or self._settings.if_no_baseline) == "pass"
        self._policy = policy_for(config, options)._replace(fail_on=[])
        self._diffs: dict[object, tuple[Diff, gate.Circumstances]] = {}

    def report(self) -> CheckReport:
        run = RunSet(self._workspace, [self._new.entry])
        require_score(run, self._options.score)
        obstacles = list(self._new.blockers)
        if (status := run.infos[0].status) != COMPLETED:
            obstacles.append(Caveat("incomplete_run", f"the new run is incomplete: its status is {status}"))
        if any(rule.metric is None for rule in self._settings.rules):
            obstacles += comparability.unexplained(run.infos[0])
        checks = [Check(THE_RUN, None, "undecided", each.code, each.message) for each in obstacles]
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
            warnings=self._warnings(diff) if diff else list(self._new.caveats),
            diff=diff,
        )

    def diff(self, options: DiffOptions, base: Resolved | None = None) -> tuple[Diff, gate.Circumstances]:
        against = base or self._base
        assert isinstance(against, Resolved)
        if (key := (repr(options), against.entry.identity)) not in self._diffs:
            self._diffs[key] = ungated(self._workspace, against, self._new, options)
        return self._diffs[key]

    def _warnings(self, diff: Diff) -> list[Caveat]:
        if not self._further:
            return diff.warnings
        bases = listed(
            f"{model} against {each.entry.info.name}" for model, each in sorted(self._further.items())
        )
        are_all_judged = all(each.shared or each.model in self._further for each in diff.models)
        return [
            Caveat("several_bases", f"the base lacks some models, so the rules judge {bases}"),
            *(each for each in diff.warnings if each.code != "models_changed" or not are_all_judged),
        ]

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
                *self._against_bases(name, rule, runs, models),
            ]
        except NoMatchError as error:
            return [Check(name, None, "undecided", "no_match", str(error).replace("--metric", "metric", 1))]

    def _models(self, rule: CheckRule, runs: RunSet) -> list[str]:
        every = sorted(set().union(*runs.models))
        globs = list(map(runs.catalog.config.aliases.model, _globs(rule.model))) or ["*"]
        for glob in globs:
            if not any(matches(each, [glob]) for each in every):
                raise NoMatchError(f"no model matches {glob!r}. The models are {listed(every)}")
        chosen = [each for each in every if matches(each, globs) and each in (self._options.models or every)]
        if not runs.models[-1] & set(chosen):
            raise NoMatchError(f"the new run has none of the models {listed(chosen)}")
        return chosen

    def _on_the_run(self, name: str, rule: CheckRule, runs: RunSet, models: Sequence[str]) -> Iterator[Check]:
        levels = [
            (each, is_min) for each, is_min in ((rule.min, True), (rule.max, False)) if each is not None
        ]
        if not levels and not rule.must_pass:
            return
        # By itself, so that its figures are in its own units whatever the base has.
        own = RunSet(self._workspace, [self._new.entry], metric=rule.metric)
        own.only = runs.only
        totals, before, allow = own.totals(0), runs.totals(0), self._policy.allow_missing
        for model in models:
            if model not in totals:
                message = gate.missing_model(
                    model, before.keys() - totals.keys(), totals.keys() - before.keys()
                )
                yield from [] if allow else [Check(name, model, "undecided", "model_missing", message)]
                continue
            expected = None if allow else before[model].scored if model in before else 0
            found = [
                limits.level(
                    totals[model], own.measure, limit, _top(own, model), is_min=is_min, expected=expected
                )
                for limit, is_min in levels
            ]
            found += [self._must_pass(runs, model)] if rule.must_pass else []
            yield from (
                Check(name, model, outcome, code, f"{model}: {text}") for outcome, code, text in found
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

    def _against_bases(
        self, name: str, rule: CheckRule, runs: RunSet, models: Sequence[str]
    ) -> Iterator[Check]:
        if not rule.fail_on and rule.max_rise is None and rule.max_fall is None:
            return
        if isinstance(self._base, NoBase):
            yield _without_base(name, self._base, accepted=self._accepts_no_base)
            return
        groups: dict[object, tuple[Resolved, list[str]]] = {}
        for model in models:
            base = self._further.get(model, self._base)
            groups.setdefault(base.entry.identity, (base, []))[1].append(model)
        for base, own in groups.values():
            options = replace(
                self._options,
                models=own if rule.model or self._further else self._options.models,
                metric=rule.metric,
                scenarios=_globs(rule.scenario),
                categories=_globs(rule.category),
            )
            if rule.fail_on:
                diff, circumstances = self.diff(options, base)
                policy = self._policy._replace(fail_on=conditions(rule.fail_on))
                yield from _by_model(name, gate.judge(diff, policy, circumstances).checks, diff)
            if rule.max_rise is not None or rule.max_fall is not None:
                yield from self._changes(name, rule, runs, *self.diff(replace(options, shared=True), base))

    def _changes(
        self, name: str, rule: CheckRule, runs: RunSet, diff: Diff, circumstances: gate.Circumstances
    ) -> Iterator[Check]:
        obstacles = gate.judge(diff, self._policy, circumstances).checks
        yield from (Check(name, each.model, each.outcome, each.code, each.message) for each in obstacles)
        if "scores" in circumstances.read_differently:
            return
        for model in (each for each in diff.models if each.delta is not None):
            for limit, is_rise in ((rule.max_rise, True), (rule.max_fall, False)):
                if limit is None:
                    continue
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


def _without_base(name: str, base: NoBase, *, accepted: bool) -> Check:
    why = f"not judged, because {base.reason}"
    if not base.is_certain:
        return Check(name, None, "undecided", "base_unreachable", why)
    if accepted:
        return Check(name, None, "passed", "no_baseline", f"{why}; if_no_baseline is pass")
    return Check(name, None, "undecided", "no_baseline", f"{why}; --if-no-baseline pass accepts that")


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
