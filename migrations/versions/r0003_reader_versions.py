"""Each source's format and reader version, where each verdict came from, and the unit of a table's scores."""

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

Run = sa.Row[*tuple[Any, ...]]

TABLES = ("all-results", "table")
WITHOUT_OWN_VERDICTS = ("inspect", "lm-eval", "harbor")
AMOUNT = re.compile(r"time(?!stamp)|latency|duration|elapsed|memory|size|bytes|throughput|speed")
ANY_NUMBER = re.compile(r"score|value|result|mean|median|average|avg|p\d\d")
OWN_VERDICT = re.compile(r"(hard.?fail|success)=(?!None)|status=(pass|fail|ok|succe|(in)?correct)", re.I)
JUDGED = "run_id = :run AND status IN ('pass', 'fail')"


def upgrade() -> None:
    op.add_column("sources", sa.Column("format", TEXT, nullable=False, server_default=""))
    op.add_column("sources", sa.Column("reader_version", sa.Integer, nullable=False, server_default="1"))
    op.add_column("results", sa.Column("verdict_from", sa.SmallInteger, nullable=False, server_default="0"))
    connection = op.get_bind()
    for run_id, number, info in connection.execute(sa.text("SELECT run_id, number, info FROM sources")).all():
        connection.execute(
            sa.text("UPDATE sources SET format = :format WHERE run_id = :run AND number = :number"),
            {"format": json.loads(info)["format"], "run": run_id, "number": number},
        )
    for run in connection.execute(sa.text("SELECT * FROM runs")).all():
        details = json.loads(run.details)
        if _verdicts_came_from_scores(connection, run, details):
            is_binary = not _any_row(connection, run, "score NOT IN (0, 1)")
            connection.execute(
                sa.text(f"UPDATE results SET verdict_from = :origin WHERE {JUDGED}"),
                {"origin": 2 if is_binary else 1, "run": run.id},
            )
        if run.format in TABLES and (unit := _unit(connection, run)):
            connection.execute(
                sa.text("UPDATE runs SET details = :details WHERE id = :run"),
                {"details": json.dumps(details | {"unit": unit}), "run": run.id},
            )


def _verdicts_came_from_scores(connection: sa.Connection, run: Run, details: dict[str, object]) -> bool:
    if run.format in WITHOUT_OWN_VERDICTS or details["verdicts_inferred"] or not details["has_verdicts"]:
        return True
    threshold = json.loads(run.config).get("pass_threshold")
    if run.format not in TABLES or not isinstance(threshold, int | float):
        return False
    # A table that was read under a threshold may have had verdicts of its own.
    cells = (cell for row in _source_rows(connection, run, 100) for cell in row.items())
    if any(OWN_VERDICT.match(f"{key}={value}") for key, value in cells):
        return False
    below = f"score {'>' if run.lower_is_better else '<'} {float(threshold)!r}"
    return not _any_row(connection, run, f"(status = 'fail') != ({below}) AND score NOT IN (0, 1)")


def _any_row(connection: sa.Connection, run: Run, condition: str) -> bool:
    query = sa.text(f"SELECT 1 FROM results WHERE {JUDGED} AND {condition} LIMIT 1")
    return connection.execute(query, {"run": run.id}).first() is not None


def _unit(connection: sa.Connection, run: Run) -> str | None:
    """The unit that all rows name. Rows in several units were stored unconverted, and must be read again."""

    def units(most: int) -> set[str]:
        return {
            unit for row in _source_rows(connection, run, most) if (unit := _score_unit(row, run.score_name))
        }

    found = units(100) and units(2**31 - 1)
    return found.pop() if len(found) == 1 else None


def _score_unit(row: dict[str, object], score: str) -> str | None:
    """The row's unit, unless it belongs to another column."""
    cells = {re.sub(r"[\W_]", "", key.lower()): value for key, value in row.items()}
    names, own = list(cells), re.sub(r"[\W_]", "", score.lower())
    own = own if own in cells else "score"
    unit = next((name for name in names if name in ("unit", "units")), None)
    if unit is None or not isinstance(cells[unit], str) or not (AMOUNT.search(own) or ANY_NUMBER.search(own)):
        return None
    before = names[names.index(unit) - 1]
    has_rival = AMOUNT.search(before) or (not AMOUNT.search(own) and any(map(AMOUNT.search, names)))
    return str(cells[unit]).strip() if before == own or not has_rival else None


def _source_rows(connection: sa.Connection, run: Run, most: int) -> Iterator[dict[str, object]]:
    query = sa.text("SELECT fields FROM source_rows WHERE run_id = :run LIMIT :most")
    return map(json.loads, connection.scalars(query, {"run": run.id, "most": most}).all())


def downgrade() -> None:
    op.drop_column("results", "verdict_from")
    op.drop_column("sources", "reader_version")
    op.drop_column("sources", "format")
