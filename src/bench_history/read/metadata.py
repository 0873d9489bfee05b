"""Labels that a harness's rows carry in their metadata."""

from collections.abc import Sequence
from typing import Any

from bench_history.model.records import Part
from bench_history.read.base import ReadOptions
from bench_history.read.tables.columns import follow, mapping
from bench_history.read.values import as_name

MAPS = ("category", "cluster")


def label_from_metadata(
    run: Part, metadata: Sequence[Any], options: ReadOptions, *, has_one_task: bool
) -> None:
    """`metadata` has each row's. A row without the label keeps the category that it had."""

    def labels(path: str) -> list[str | None]:
        return [as_name(follow(each, tuple(path.removeprefix("metadata.").split(".")))) for each in metadata]

    categories, clusters = (labels(path) if (path := mapping(options).get(name)) else [] for name in MAPS)
    run.mapped |= {name for name, found in zip(MAPS, (categories, clusters), strict=True) if any(found)}
    for row, cluster in zip(run.results, clusters, strict=False):
        row.cluster = cluster
    if has_one_task and not any(categories):
        categories = labels("category")
        run.info.categories_by_default = any(categories)
    for row, category in zip(run.results, categories, strict=False):
        row.category = category or row.category
