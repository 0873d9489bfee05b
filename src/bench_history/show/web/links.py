"""Where a page's links lead: to other pages in `bench view`, and within the one page in a report."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from bench_history.model.reports.pages import Filters

_NO_FILTERS = Filters()


class ViewLinks(NamedTuple):
    suite: str = ""
    base: str = ""
    new: str = ""
    filters: Filters = _NO_FILTERS
    branch: str = ""

    @property
    def is_report(self) -> bool:
        return False

    def to(self, path: str, **query: Any) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{path}?{given}" if given else path

    def rows(self, **changed: Any) -> str:
        """This comparison's list, with the filters that it has, but for the changed ones."""
        return (
            self.to("/compare", base=self.base, new=self.new, **self.filters._asdict() | changed)
            + "#scenarios"
        )

    def model(self, name: str) -> str:
        return self.rows(model=name).removesuffix("#scenarios")

    def scenario(self, model: str, key: str) -> str:
        return self.to(
            "/scenario", base=self.base, new=self.new, of=model, scenario=key, **self.filters._asdict()
        )

    def run(self, id: str, *, base: str = "", model: str = "") -> str:
        return self.to("/compare", base=base, new=id, model=model)

    def scenario_in(self, id: str, model: str, key: str) -> str:
        return self.to("/scenario", new=id, of=model, scenario=key, change="all")

    def trends(self, **changed: Any) -> str:
        return self.to(
            "/trends", **{"suite": self.suite, "branch": self.branch, "model": self.filters.model} | changed
        )


class ReportLinks(NamedTuple):
    """None stands for a place that the report does not have."""

    anchors: dict[tuple[str, str], str]  # of the scenarios whose texts it has

    @property
    def is_report(self) -> bool:
        return True

    def rows(self, **changed: Any) -> str:
        return "#scenarios"

    def scenario(self, model: str, key: str) -> str | None:
        return f"#{self.anchors[model, key]}" if (model, key) in self.anchors else None

    def model(self, name: str) -> None:
        return None

    def run(self, id: str, *, base: str = "", model: str = "") -> None:
        return None

    def scenario_in(self, id: str, model: str, key: str) -> None:
        return None
