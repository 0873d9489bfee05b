"""Labels that a harness's rows carry in their metadata."""

from collections.abc import Sequence
from typing import Any

from bench_history.readers.base import ReadOptions
from bench_history.readers.tables.columns import follow, mapping
from bench_history.readers.values import as_name
from bench_history.records import Run

MAPS = ("category",)


def label_from_metadata(
    run: Run, metadata: Sequence[Any], options: ReadOptions, *, has_one_task: bool
) -> None:
    """`metadata` has each row's. A row without the label keeps the category that it had."""

    def labels(path: str) -> list[str | None]:
        return [as_name(follow(each, tuple(path.removeprefix("metadata.").split(".")))) for each in metadata]

    chosen = mapping(options).get("category")
    categories = labels(chosen) if chosen else []
    if any(categories):
        run.mapped.add("category")
    elif has_one_task:
        categories = labels("category")
        run.info.categories_by_default = any(categories)
    for row, category in zip(run.results, categories, strict=False):
        row.category = category or row.category
