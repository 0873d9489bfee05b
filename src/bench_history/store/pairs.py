"""Two runs paired by scenario. Sums are taken in SQL, so a large run never comes into Python.

There is no FULL OUTER JOIN: SQLite lacks it before 3.39 and takes quadratic time over it after.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Integer,
    and_,
    bindparam,
    case,
    func,
    literal_column,
    null,
    or_,
    select,
    true,
)

from bench_history.measures import Measure
from bench_history.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE
from bench_history.reports.diff import LARGEST_FALLS, ChangeKind
from bench_history.reports.figures import (
    Differences,
    Group,
    Overlap,
    PairedValues,
    Sample,
    ScenarioPair,
    Totals,
)
from bench_history.store import descriptions
from bench_history.store.schema import run_scenarios, scenarios, sub_scores
from bench_history.store.scores import ONE, ZERO, Query, Side, is_chosen, models_of, per_scenario
from bench_history.store.totals import as_totals, totals_of, totals_query

# A base model's name and a new model's.
Models = tuple[str, str]
Kind = ChangeKind | Literal["paired"]

_HALF = literal_column("0.5", Double)


class Pairing:
    """Each question is asked of one base model and one new model, and its SQL is built once."""

    def __init__(self, connection: Connection, base: Side, new: Side, measure: Measure) -> None:
        self._connection = connection
        self._sides = (base, new)
        self._measure = measure
        self._ids = [side.by_new_names(models_of(connection, side.run.id)) for side in self._sides]
        # SQLite indexes a grouped side to join it with another. Joined with a plain side, some versions
        # rescan it for every row instead, so the two are grouped together or not at all.
        self._grouped = base.needs_grouping or new.needs_grouping
        self._base = per_scenario(base, bindparam("base_model"), grouped=self._grouped).subquery("base")
        self._new = per_scenario(new, bindparam("new_model"), grouped=self._grouped).subquery("new")
        self._joined = self._base.join(self._new, self._base.c.scenario_id == self._new.c.scenario_id)
        self._difference = self._new.c.score - self._base.c.score
        self._built: Callable[..., Query] = cache(lambda build, *arguments: build(*arguments))
        if connection.dialect.name == "postgresql":
            # A run stored a moment ago is not in the planner's statistics. Taking it for one row, the
            # planner would rescan one side for each row of the other.
            connection.exec_driver_sql("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")

    @cached_property
    def totals(self) -> list[dict[str, Totals]]:
        """Each side's, by model."""
        return [totals_of(self._connection, side) for side in self._sides]

    def values(self, models: Models, *, shared_only: bool, with_verdicts: bool) -> PairedValues:
        """All that a comparison needs. A query is skipped where the totals already give its answer."""
        base, new = self.totals[0][models[0]], self.totals[1][models[1]]
        overlap = (
            Overlap(base.scored, base.scored, base.avg_score, new.avg_score)
            if base.scored == new.scored == self._scenario_count
            else self.overlap(models)
        )
        sample = self._sample(models, overlap.pairs, None, with_errors=bool(base.errored or new.errored))
        differences = sample.differences
        ends = [end for index in (0, 1) for end in self._ask(models, self._ends, index)[0] if end is not None]
        score_range = (min(ends, default=0.0), max(ends, default=0.0))
        at_worst = None
        if new.unscored:
            worst = self._measure.worst(*score_range)
            lost, pairs = self._ask(models, self._count_lost, worst)[0]
            at_worst = (lost, self._sample(models, pairs, worst)) if lost else None
        possible: dict[ChangeKind, int] = {
            "broke": with_verdicts and new.hard_failures,
            "fixed": with_verdicts and base.hard_failures,
            "fell": differences.rises if self._measure.lower_is_better else differences.falls,
            "added": new.scenarios - overlap.present,
            "removed": base.scenarios - overlap.present,
        }
        return PairedValues(
            overlap=overlap,
            sample=sample,
            score_range=score_range,
            at_worst=at_worst,
            changes={kind: self.scenarios(models, kind) if any_ else [] for kind, any_ in possible.items()},
            reasons=descriptions.reasons_by_scenario(
                self._connection, self._sides[1].run.id, self._ids[1][models[1]]
            ),
            shared_totals=self._shared_totals_of(models) if shared_only else None,
        )

    def overlap(self, models: Models) -> Overlap:
        return Overlap(*self._ask(models, self._overlap)[0])

    def scenarios(self, models: Models, kind: Kind) -> list[ScenarioPair]:
        """By key; but only the largest falls, by size."""
        if kind != "fell":
            return sorted(ScenarioPair(*row) for row in self._ask(models, self._scenarios, kind))
        rows = self._ask(models, self._largest_falls, False)
        sizes = [abs(new - base) for _, _, base, new in rows]
        # Sorting by key looks up every fall's key, so it is done only when a tie calls for it.
        if len(set(sizes)) < len(sizes):
            rows = self._ask(models, self._largest_falls, True)
        return [ScenarioPair(*row) for row in rows[:LARGEST_FALLS]]

    def by_category(self, models: Models) -> list[Group]:
        """Over the scenarios that both have scored."""
        return [Group(*row) for row in self._ask(models, self._by_category)]

    def shared_averages(self, models: Models) -> Group:
        """Over the scenarios that both have scored or, if there is none, those that both have."""
        are_plain = all(isinstance(side.value, int) and not side.run.has_trials for side in self._sides)
        query = self._shared_sub_scores if are_plain else self._shared_averages
        shared = Group(self._measure.name, *self._ask(models, query)[0])
        return shared if shared.pairs else Group(shared.name, 0, *self.overlap(models)[2:])

    @cached_property
    def _scenario_count(self) -> int:
        return descriptions.scenarios_in_either(self._connection, *(side.run.id for side in self._sides))

    def _sample(
        self, models: Models, pairs: int, worst: float | None, *, with_errors: bool = False
    ) -> Sample:
        sums = Differences(
            *(value or 0 for value in self._ask(models, self._differences, worst, with_errors)[0])
        )
        each = self._ask(models, self._each_difference, worst) if sums.needs_each else ()
        is_binary = worst is None and sums.could_be_binary and not self._ask(models, self._a_graded_pair)
        return Sample(pairs, sums, [row[0] for row in each], is_binary)

    def _shared_totals_of(self, models: Models) -> tuple[Totals, Totals]:
        base, new = (as_totals(self._ask(models, self._shared_totals, index)[0]) for index in (0, 1))
        return base, new

    def _ask(self, models: Models, build: Callable[..., Query], *arguments: Any) -> Sequence[Any]:
        parameters = {"base_model": self._ids[0][models[0]], "new_model": self._ids[1][models[1]]}
        return self._connection.execute(self._built(build, *arguments), parameters).all()

    def _difference_at(self, worst: float | None) -> ColumnElement[Any]:
        """With `worst`, the trials that lost their score since the base count as having that one."""
        if worst is None:
            return self._difference
        base, new = self._base.c, self._new.c
        share = (new.lost - base.lost) / (ONE - base.lost)
        filled = func.coalesce(new.score, worst) * (ONE - share) + worst * share
        return case((new.lost > base.lost, filled), else_=new.score) - base.score

    def _is_real(self, difference: ColumnElement[Any]) -> ColumnElement[bool]:
        """Larger than rounding can cause."""
        floor, share = (literal_column(repr(each), Double) for each in (ABSOLUTE_RESIDUE, RELATIVE_RESIDUE))
        return func.abs(difference) > floor + share * func.abs(self._base.c.score)

    def _overlap(self) -> Query:
        averages = (func.avg(self._base.c.score), func.avg(self._new.c.score))
        return select(func.count(), func.count(self._difference), *averages).select_from(self._joined)

    def _ends(self, index: int) -> Query:
        score = (self._base, self._new)[index].c.score
        return select(func.min(score), func.max(score))

    def _count_lost(self, worst: float) -> Query:
        lost = func.count(self._base.c.score).filter(self._new.c.lost > self._base.c.lost)
        return select(lost, func.count(self._difference_at(worst))).select_from(self._joined)

    def _differences(self, worst: float | None, with_errors: bool) -> Query:
        """`with_errors` may be false where neither side has an error, which saves a test on every row."""
        pairs = self._each_difference(worst)
        if with_errors:
            has_error = or_(self._base.c.erroring > ZERO, self._new.c.erroring > ZERO)
            pairs = pairs.add_columns(has_error.label("has_error"))
        # The OFFSET keeps the subquery from being merged, which would subtract again for each aggregate.
        columns = pairs.offset(0).subquery().c
        difference = columns.difference
        return select(
            func.count(),
            func.count().filter(difference > ZERO),
            func.sum(difference),
            func.sum(difference * difference),
            func.min(func.abs(difference)),
            func.max(func.abs(difference)),
            func.sum(difference).filter(columns.has_error) if with_errors else ZERO,
        )

    def _each_difference(self, worst: float | None) -> Query:
        difference = self._difference_at(worst)
        return (
            select(difference.label("difference")).select_from(self._joined).where(self._is_real(difference))
        )

    def _a_graded_pair(self) -> Query:
        graded = or_(self._base.c.score.not_in([0, 1]), self._new.c.score.not_in([0, 1]))
        return self._scored_pairs(self._difference).where(graded).limit(1)

    def _shared_averages(self) -> Query:
        return self._scored_pairs(func.count(), func.avg(self._base.c.score), func.avg(self._new.c.score))

    def _shared_sub_scores(self) -> Query:
        """Without trials there is nothing to group, so the sub-scores pair by their own key."""
        base, new = tables = sub_scores.alias(), sub_scores.alias()
        query = select(func.count()).join_from(
            base, new, and_(base.c.scenario_id == new.c.scenario_id, base.c.trial == new.c.trial)
        )
        for rows, side, model in zip(tables, self._sides, ("base_model", "new_model"), strict=True):
            query = query.add_columns(func.avg(rows.c.value * side.factor)).where(
                rows.c.run_id == side.run.id,
                rows.c.model_id == bindparam(model),
                rows.c.metric_number == side.value,
                is_chosen(rows, side),
            )
        return query

    def _scored_pairs(self, *columns: ColumnElement[Any]) -> Query:
        return select(*columns).select_from(self._joined).where(self._difference.is_not(None))

    def _shared_totals(self, index: int) -> Query:
        model = bindparam(("base_model", "new_model")[index], type_=Integer)
        own = per_scenario(self._sides[index], model, counts=True, grouped=self._grouped).subquery()
        other = (self._new, self._base)[index]
        shared = select(own).join(other, own.c.scenario_id == other.c.scenario_id)
        return totals_query(shared.where(own.c.score.is_not(None), other.c.score.is_not(None)).subquery())

    def _scenarios(self, kind: Kind) -> Query:
        base, new = self._base, self._new
        if kind in ("added", "removed"):
            own, other = (new, base) if kind == "added" else (base, new)
            # As an outer join, SQLite would rescan a grouped side for every row of the other.
            lone = select(own.alias().c.scenario_id).except_(select(other.c.scenario_id))
            figures = (
                (own.c.scenario_id, null(), own.c.score) if kind == "added" else (null(), own.c.score, null())
            )
            return select(_key_of(own), *figures).where(own.c.scenario_id.in_(lone))
        broke = and_(base.c.failing == ZERO, new.c.failing > _HALF)
        fixed = and_(new.c.failing == ZERO, new.c.ungraded < ONE, base.c.failing > _HALF)
        worsened = new.c.score > base.c.score if self._measure.lower_is_better else new.c.score < base.c.score
        conditions = {
            "broke": broke,
            "fixed": fixed,
            "fell": and_(worsened, self._is_real(self._difference), ~broke, ~fixed),
            "paired": true(),
        }
        # The side that is filtered hardest leads, and the other is looked up only for its rows.
        lead, other = (new, base) if kind == "broke" else (base, new)
        return (
            select(_key_of(new), new.c.scenario_id, base.c.score, new.c.score)
            .select_from(lead.outerjoin(other, lead.c.scenario_id == other.c.scenario_id))
            .where(other.c.scenario_id.is_not(None), conditions[kind])
        )

    def _largest_falls(self, by_key: bool) -> Query:
        query = self._scenarios("fell").order_by(
            self._difference.desc() if self._measure.lower_is_better else self._difference
        )
        return (query.order_by("key") if by_key else query).limit(LARGEST_FALLS + 1)

    def _by_category(self) -> Query:
        scores = (self._base.c.score.label("base"), self._new.c.score.label("new"))
        pairs = self._scored_pairs(self._category().label("category"), *scores).subquery().c
        return select(pairs.category, func.count(), func.avg(pairs.base), func.avg(pairs.new)).group_by(
            pairs.category
        )

    def _category(self) -> ColumnElement[Any]:
        """A pair's, as the new run has it, else as the base has."""
        described = run_scenarios.c
        own = select(described.category).where(described.scenario_id == self._new.c.scenario_id)
        return func.coalesce(
            *(own.where(described.run_id == side.run.id).scalar_subquery() for side in self._sides[::-1])
        )


def _key_of(rows: FromClause) -> ColumnElement[Any]:
    return select(scenarios.c.key).where(scenarios.c.id == rows.c.scenario_id).scalar_subquery().label("key")
