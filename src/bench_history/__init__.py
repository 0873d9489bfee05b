"""A run history for model evaluations. `History` and `BenchError` are the whole public API."""

from typing import TYPE_CHECKING

from bench_history.model.errors import BenchError

if TYPE_CHECKING:
    from bench_history.api import History

__all__ = ["BenchError", "History"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `bench --help` does not load SQLAlchemy.
    if name == "History":
        from bench_history.api import History

        return History
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
