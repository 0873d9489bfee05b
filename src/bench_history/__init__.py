"""A run history for model evaluations. The public API is `History`, `Recording` and `BenchError`."""

from typing import TYPE_CHECKING

from bench_history.model.errors import BenchError

if TYPE_CHECKING:
    from bench_history.api import History
    from bench_history.keep.recording import Recording

__all__ = ["BenchError", "History", "Recording"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `bench --help` does not load SQLAlchemy.
    if name in ("History", "Recording"):
        from bench_history import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
