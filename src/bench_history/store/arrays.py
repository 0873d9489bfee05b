"""A query's numbers as arrays."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from bench_history.store.bulk import fetch_plain
from bench_history.store.scores import Query


def fetch_columns(
    connection: Connection, query: Query, parameters: Mapping[str, Any] | None = None
) -> NDArray[np.float64]:
    """An array for each of the query's columns, with NaN for null."""
    rows, width = fetch_plain(connection, query, parameters), len(query.selected_columns)
    return np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width).reshape(-1, width).T
