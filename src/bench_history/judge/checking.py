"""Apply a team's rules to one run. `check`, `replay` and `prune` all judge through this."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice

from bench_history.judge import gate
from bench_history.judge.comparison import Comparison
from bench_history.judge.rules import Rule, Scope
from bench_history.model.config import CheckSettings
from bench_history.model.doubts import MISSING_MODELS, Doubt
from bench_history.model.errors import NoMatchError, listed
from bench_history.model.options import DiffOptions
from bench_history.model.reports.diff import Check, Estimate
from bench_history.select.bases import NoBase, base_for, further_bases
from bench_history.select.keys import matches
from bench_history.select.references import Resolved
from bench_history.select.workspace import Workspace


class RunCheck:
    def __init__(
        self,
        workspace: Workspace,
        new: Resolved,
        options: DiffOptions,
        base: Resolved | None = None,
        if_no_baseline: str | None = None,
    ) -> None:
        """Without `base`, each model's is found."""
        catalog = workspace.catalog
        self._workspace, self._new, self._options = workspace, new, options
        self._accepts_first_run = (
            if_no_baseline or (catalog.config.check or CheckSettings()).if_no_baseline
        ) == "pass"
        found = base or base_for(catalog, new.entry)
        self.base = found if isinstance(found, Resolved) else None
        self._no_base = found if isinstance(found, NoBase) else None
        # A team that runs one model at a time has a base for each.
        self.further = further_bases(catalog, new.entry, self.base.entry) if self.base and not base else {}
        self._comparison = cache(self._compare)

    @property
    def comparison(self) -> Comparison:
        """Of the whole runs, on their score."""
        return self._comparison(Scope(), None)

    @cached_property
    def doubts(self) -> list[Doubt]:
        doubts = self.comparison.doubts
        if not self.further:
            return doubts
        bases = listed(
            f"{model} against {each.entry.info.name}" for model, each in sorted(self.further.items())
        )
        return [
            Doubt("other_models_skipped", f"the base lacks some models, so the rules judge {bases}"),
            *(each for each in doubts if each.code != MISSING_MODELS or each.blocks),
        ]

    def apply(self, rule: Rule) -> gate.Judged:
        """Raises NoMatchError where neither run has what the rule is about."""
        comparison = self.comparison_for(rule, None)
        models = self._chosen(rule.scope, comparison.estimates)
        if rule.scope.metric and not any(side and side.scored for each in models for side in each.whole):
            raise NoMatchError(f"no run has a value of {rule.scope.metric}")
        if rule.needs_base and self._no_base:
            return self._without_base(rule, self._no_base)
        groups: dict[Comparison, list[Estimate]] = {}
        for model in models:
            own = self.comparison_for(rule, model.model)
            groups.setdefault(own, []).extend(each for each in own.estimates if each.model == model.model)
        judged = [gate.judge(rule, each, own) for each, own in groups.items()]
        checks = [check for each in judged for check in each.checks]
        blocking = [doubt for each in judged for doubt in each.blocking]
        if checks:
            return gate.Judged(checks, blocking)
        raise NoMatchError(
            f"no model that the rule is about is in both runs: {listed(each.model for each in models)}"
        )

    def comparison_for(self, rule: Rule, model: str | None) -> Comparison:
        base = self.further.get(model or "")
        return self._comparison(rule.scope._replace(suites=(), models=()), base and base.entry.info.name)

    def _compare(self, scope: Scope, further_base: str | None) -> Comparison:
        options = replace(
            self._options,
            metric=scope.metric or self._options.metric,
            scenarios=scope.scenarios,
            categories=scope.categories,
        )
        own = {model: each for model, each in self.further.items() if each.entry.info.name == further_base}
        base = next(iter(own.values()), self.base)
        return Comparison(
            self._workspace, base, self._new, replace(options, models=list(own)) if own else options
        )

    def _chosen(self, scope: Scope, models: Sequence[Estimate]) -> list[Estimate]:
        globs = list(map(self._workspace.catalog.config.aliases.model, scope.models)) or ["*"]
        for glob in globs:
            if not any(matches(each.model, [glob]) for each in models):
                raise NoMatchError(
                    f"no model matches {glob!r}. The models are {listed(each.model for each in models)}"
                )
        return [each for each in models if matches(each.model, globs)]

    def _without_base(self, rule: Rule, lack: NoBase) -> gate.Judged:
        why, new = f"not judged, because {lack.reason}", self._new.entry
        others = (each for each in self._workspace.catalog.newest_first(new.info.suite) if not each.problem)
        is_first = all(each.identity == new.identity for each in islice(others, 2))
        blocking = [each for each in self.comparison.doubts if each.blocks]
        if not lack.is_certain:
            blocking.append(Doubt("base_unreachable", why))
        elif not is_first:
            blocking.append(Doubt("no_baseline", f"{why}, though the suite has other runs; --base names one"))
        elif not self._accepts_first_run:
            blocking.append(Doubt("no_baseline", f"{why}; --if-no-baseline pass accepts a suite's first run"))
        blocking = [each for each in blocking if each.code not in self.comparison.allowed]
        checks = [gate.unjudged(rule, each) for each in blocking]
        return gate.Judged(checks or [Check(rule.name, None, "passed", "no_baseline", why)], blocking)
