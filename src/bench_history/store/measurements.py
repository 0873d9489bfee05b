"""The lines that `bench regress --record` keeps."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, RowMapping, func, insert, select, update

from bench_history.model.records import Measurement, to_json
from bench_history.store.schema import measurements

_columns = measurements.c


def load_measurements(connection: Connection, suite: str) -> list[Measurement]:
    rows = connection.execute(select(measurements).where(_columns.suite == suite).order_by(_columns.position))
    return [
        Measurement(row.commit_sha, json.loads(row.fields), f"the stored line for {row.commit_sha[:12]}")
        for row in rows
    ]


def record_measurements(connection: Connection, suite: str, lines: Iterable[Measurement]) -> int:
    """Returns how many were new. A repeated line moves to the end, where a history file would have it."""
    position, added = _last_position(connection, suite), 0
    for line in lines:
        position += 1
        fields = to_json(line.fields)
        content_hash = hashlib.sha256(json.dumps(json.loads(fields), sort_keys=True).encode()).hexdigest()
        same = update(measurements).where(_columns.suite == suite, _columns.content_hash == content_hash)
        if not connection.execute(same.values(position=position)).rowcount:
            values = {
                "commit_sha": line.commit,
                "error": line.error,
                "fields": fields,
                "content_hash": content_hash,
            }
            connection.execute(
                insert(measurements),
                values | {"suite": suite, "position": position, "recorded_at": datetime.now(UTC)},
            )
            added += 1
    return added


def all_measurements(connection: Connection) -> Sequence[RowMapping]:
    return (
        connection.execute(select(measurements).order_by(_columns.suite, _columns.position)).mappings().all()
    )


def add_missing_measurements(destination: Connection, rows: Iterable[Mapping[str, Any]]) -> int:
    """Append the lines that the destination lacks, and leave its own where they are."""
    present = {tuple(row) for row in destination.execute(select(_columns.suite, _columns.content_hash))}
    missing = [dict(row) for row in rows if (row["suite"], row["content_hash"]) not in present]
    offsets = {suite: _last_position(destination, suite) for suite in {row["suite"] for row in missing}}
    for row in missing:
        del row["id"]
        row["position"] += offsets[row["suite"]]
    if missing:
        destination.execute(insert(measurements), missing)
    return len(missing)


def _last_position(connection: Connection, suite: str) -> int:
    return connection.scalar(select(func.max(_columns.position)).where(_columns.suite == suite)) or 0
