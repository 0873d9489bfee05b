"""Two runs paired by scenario. Sums are taken in SQL, so a large run never comes into Python.

There is no FULL OUTER JOIN: SQLite lacks it before 3.39 and takes quadratic time over it after.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Integer,
    and_,
    bindparam,
    func,
    literal_column,
    null,
    or_,
    select,
    true,
)

from bench_history.records import ABSOLUTE_RESIDUE, RELATIVE_RESIDUE
from bench_history.reports.figures import Differences, Overlap, Totals
from bench_history.store.schema import run_scenarios, scenarios
from bench_history.store.scores import ZERO, Query, Rows, Side, per_scenario
from bench_history.store.totals import as_totals, totals_query

ModelIds = tuple[int, int]
Kind = Literal["broke", "fixed", "added", "removed", "fell", "paired"]

_HALF = literal_column("0.5", Double)


class Pairing:
    """Each question is asked of one base model and one new model, and its SQL is built once."""

    def __init__(self, connection: Connection, base: Side, new: Side, lower_is_better: bool = False) -> None:
        self._connection = connection
        self._sides = (base, new)
        self._lower_is_better = lower_is_better
        # SQLite indexes a grouped side to join it with another. Joined with a plain side, some versions
        # rescan it for every row instead, so the two are grouped together or not at all.
        self._grouped = base.needs_grouping or new.needs_grouping
        self._base = per_scenario(base, bindparam("base_model"), grouped=self._grouped).subquery("base")
        self._new = per_scenario(new, bindparam("new_model"), grouped=self._grouped).subquery("new")
        self._joined = self._base.join(self._new, self._base.c.pair_id == self._new.c.pair_id)
        self._difference = self._new.c.score - self._base.c.score
        floor, share = (literal_column(repr(each), Double) for each in (ABSOLUTE_RESIDUE, RELATIVE_RESIDUE))
        tolerance = floor + share * func.abs(self._base.c.score)
        self._differs = func.abs(self._difference) > tolerance
        self._built: Callable[..., Query] = cache(lambda build, *arguments: build(*arguments))
        if connection.dialect.name == "postgresql":
            # A run stored a moment ago is not in the planner's statistics. Taking it for one row, the
            # planner would rescan one side for each row of the other.
            connection.exec_driver_sql("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")

    def overlap(self, models: ModelIds) -> Overlap:
        return Overlap(*self._ask(models, self._overlap)[0])

    def differences(self, models: ModelIds, *, with_errors: bool) -> Differences:
        """`with_errors` may be false where neither side has an error, which saves a test on every row."""
        return Differences(*(value or 0 for value in self._ask(models, self._differences, with_errors)[0]))

    def each_difference(self, models: ModelIds) -> list[float]:
        return [row[0] for row in self._ask(models, self._each_difference)]

    def is_binary(self, models: ModelIds) -> bool:
        return not self._ask(models, self._a_graded_pair)

    def shared_totals(self, models: ModelIds) -> tuple[Totals, Totals]:
        """Each side's totals over the scenarios that both have scored."""
        return as_totals(self._ask(models, self._shared_totals, 0)[0]), as_totals(
            self._ask(models, self._shared_totals, 1)[0]
        )

    def scenarios(self, models: ModelIds, kind: Kind) -> Rows:
        """Key, the new run's scenario ID, base score and new score."""
        return self._ask(models, self._scenarios, kind)

    def largest_falls(self, models: ModelIds, most: int) -> Rows:
        """Rows as in `scenarios`, without those that broke or were fixed. Equal falls go by key."""
        rows = self._ask(models, self._largest_falls, most + 1, False)
        sizes = [abs(new - base) for _, _, base, new in rows]
        # Sorting by key looks up every fall's key, so it is done only when a tie calls for it.
        return (
            rows[:most]
            if len(set(sizes)) == len(sizes)
            else self._ask(models, self._largest_falls, most, True)
        )

    def by_category(self, models: ModelIds) -> Rows:
        """Category, pairs, base average and new average, over the scenarios that both have scored."""
        return self._ask(models, self._by_category)

    def _ask(self, models: ModelIds, build: Callable[..., Query], *arguments: Any) -> Sequence[Any]:
        parameters = {"base_model": models[0], "new_model": models[1]}
        return self._connection.execute(self._built(build, *arguments), parameters).all()

    def _overlap(self) -> Query:
        figures = (
            func.count(),
            func.count(self._difference),
            func.avg(self._base.c.score),
            func.avg(self._new.c.score),
        )
        return select(*figures).select_from(self._joined)

    def _differences(self, with_errors: bool) -> Query:
        columns = [self._difference.label("difference")]
        if with_errors:
            columns.append(or_(self._base.c.erroring > ZERO, self._new.c.erroring > ZERO).label("has_error"))
        # The OFFSET keeps the subquery from being merged, which would subtract again for each aggregate.
        pairs = select(*columns).select_from(self._joined).where(self._differs).offset(0).subquery()
        difference = pairs.c.difference
        return select(
            func.count(),
            func.count().filter(difference > ZERO),
            func.sum(difference),
            func.sum(difference * difference),
            func.min(func.abs(difference)),
            func.max(func.abs(difference)),
            func.sum(difference).filter(pairs.c.has_error) if with_errors else ZERO,
        )

    def _each_difference(self) -> Query:
        return select(self._difference).select_from(self._joined).where(self._differs)

    def _a_graded_pair(self) -> Query:
        graded = or_(self._base.c.score.not_in([0, 1]), self._new.c.score.not_in([0, 1]))
        return (
            select(self._difference)
            .select_from(self._joined)
            .where(self._difference.is_not(None), graded)
            .limit(1)
        )

    def _shared_totals(self, index: int) -> Query:
        model = bindparam(("base_model", "new_model")[index], type_=Integer)
        own, other = (
            per_scenario(self._sides[index], model, counts=True, grouped=self._grouped).subquery(),
            (self._new, self._base)[index],
        )
        shared = select(own).join(other, own.c.pair_id == other.c.pair_id)
        return totals_query(shared.where(own.c.score.is_not(None), other.c.score.is_not(None)).subquery())

    def _scenarios(self, kind: Kind) -> Query:
        base, new = self._base, self._new
        if kind in ("added", "removed"):
            own, other = (new, base) if kind == "added" else (base, new)
            # As an outer join, SQLite would rescan a grouped side for every row of the other.
            lone = select(own.alias().c.pair_id).except_(select(other.c.pair_id))
            figures = (
                (own.c.scenario_id, null(), own.c.score) if kind == "added" else (null(), own.c.score, null())
            )
            return select(_key_of(own), *figures).where(own.c.pair_id.in_(lone))
        broke = and_(base.c.failing == ZERO, new.c.failing > _HALF)
        fixed = and_(new.c.failing == ZERO, base.c.failing > _HALF)
        worsened = new.c.score > base.c.score if self._lower_is_better else new.c.score < base.c.score
        conditions = {
            "broke": broke,
            "fixed": fixed,
            "fell": and_(worsened, self._differs, ~broke, ~fixed),
            "paired": true(),
        }
        # The side that is filtered hardest leads, and the other is looked up only for its rows.
        lead, other = (new, base) if kind == "broke" else (base, new)
        # A scenario goes by the key of the side that has IDs.
        key = _key_of(base if self._sides[0].by_title else new)
        return (
            select(key, new.c.scenario_id, base.c.score, new.c.score)
            .select_from(lead.outerjoin(other, lead.c.pair_id == other.c.pair_id))
            .where(other.c.pair_id.is_not(None), conditions[kind])
        )

    def _largest_falls(self, most: int, by_key: bool) -> Query:
        query = self._scenarios("fell").order_by(
            self._difference.desc() if self._lower_is_better else self._difference
        )
        return (query.order_by("key") if by_key else query).limit(most)

    def _by_category(self) -> Query:
        source: FromClause = self._joined
        categories = []
        for side, rows in zip(reversed(self._sides), (self._new, self._base), strict=True):
            described = run_scenarios.alias()
            source = source.outerjoin(
                described,
                and_(described.c.run_id == side.run.id, described.c.scenario_id == rows.c.scenario_id),
            )
            categories.append(described.c.category)
        category = func.coalesce(*categories)
        figures = (func.count(), func.avg(self._base.c.score), func.avg(self._new.c.score))
        return (
            select(category, *figures)
            .select_from(source)
            .where(self._difference.is_not(None))
            .group_by(category)
        )


def _key_of(rows: FromClause) -> ColumnElement[Any]:
    return select(scenarios.c.key).where(scenarios.c.id == rows.c.scenario_id).scalar_subquery().label("key")
