"""What a walk of a line knows of each model, after some run."""

from msgspec import Struct, field

from bench_history.model.reports.baseline import Regression


class Level(Struct):
    """One model's reference. Runs go by their names, oldest first."""

    good: list[str]
    anchor: list[str]  # the first good runs, which slow drift is measured from
    streak: list[str] = field(default_factory=list)  # the last that were held out, since the last good one
    since_drop: list[str] = field(default_factory=list)  # of those, the ones after the latest drop
    regression: Regression | None = None
    before_accepted: list[str] = field(default_factory=list)  # the good runs before an accepted drop
    is_absent: bool = False  # the model has left with leave, and is judged from here if it comes back


class State(Struct):
    levels: dict[str, Level] = field(default_factory=dict)
    closed: list[Regression] = field(default_factory=list)  # those that lasted, or were accepted
    used: list[int] = field(default_factory=list)  # places among the acceptances
    is_started: bool = False

    @property
    def runs(self) -> set[str]:
        """Those that the next run is judged by."""
        return {
            name
            for each in self.levels.values()
            for name in (*each.good, *each.anchor, *each.streak, *each.since_drop, *each.before_accepted)
        }

    @property
    def regressions(self) -> list[Regression]:
        return [*self.closed, *filter(None, (each.regression for each in self.levels.values()))]
