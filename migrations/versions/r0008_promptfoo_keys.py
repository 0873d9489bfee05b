"""The promptfoo keys that 0.1.0 stored lose the text of a file's prompt, so that they pair with new ones."""

import json
import re
from collections import Counter
from collections.abc import Collection

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

FIRST_READER_WITH_SHORT_KEYS = 3
# A key ends in its prompt's label: "LABEL: PATH: TEXT", or "PATH: TEXT" if the user gave no label.
LONG_KEY = re.compile(
    r"(?P<start>(?:.*? \| )??)(?:(?P<label>[^\n|]{1,200}?): )??"
    r"(?P<path>[^\s|]{1,300}\.(?:txt|md|j2|json|ya?ml)): .*",
    re.S,
)
# Parents first.
TABLES = ("run_scenarios", "results", "sub_scores", "failure_reasons", "source_rows", "result_texts")
KEYS = "SELECT key, id FROM scenarios JOIN run_scenarios ON scenario_id = id WHERE run_id = :run"


def upgrade() -> None:
    connection = op.get_bind()
    runs = connection.execute(sa.text("SELECT id, details FROM runs WHERE format = 'promptfoo'")).all()
    former: set[int] = set()
    for run, details in runs:
        if json.loads(details).get("reader_version", 1) < FIRST_READER_WITH_SHORT_KEYS:
            ids = {row.key: row.id for row in connection.execute(sa.text(KEYS), {"run": run})}
            if moves := {ids[old]: _id_of(connection, new) for old, new in _shortened(ids).items()}:
                _move_rows(connection, run, moves)
                former.update(moves)
    if former:
        unused = former - set(connection.scalars(sa.text("SELECT DISTINCT scenario_id FROM run_scenarios")))
        for id in unused:
            connection.execute(sa.text("DELETE FROM scenarios WHERE id = :id"), {"id": id})


def _shortened(keys: Collection[str]) -> dict[str, str]:
    """Several prompts of one file keep their texts, as they do when the file is read."""
    found = filter(None, map(LONG_KEY.fullmatch, keys))
    short = {each.string: each["start"] + (each["label"] or each["path"]) for each in found}
    uses = Counter([*short.values(), *keys])
    return {old: new for old, new in short.items() if uses[new] == 1}


def _id_of(connection: sa.Connection, key: str) -> int:
    find = sa.text("SELECT id FROM scenarios WHERE key = :key")
    if connection.scalar(find, {"key": key}) is None:
        connection.execute(sa.text("INSERT INTO scenarios (key) VALUES (:key)"), {"key": key})
    return int(connection.execute(find, {"key": key}).scalar_one())


def _move_rows(connection: sa.Connection, run: int, moves: dict[int, int]) -> None:
    """By copying, because PostgreSQL's foreign keys refuse an update of a result that has children."""
    for table in TABLES:
        rows = connection.execute(sa.text(f"SELECT * FROM {table} WHERE run_id = :run"), {"run": run})
        target = sa.table(table, *map(sa.column, rows.keys()))
        moved = [row for row in rows.mappings() if row["scenario_id"] in moves]
        if copies := [{**row, "scenario_id": moves[row["scenario_id"]]} for row in moved]:
            connection.execute(target.insert(), copies)
    for table in reversed(TABLES):
        # The IDs are written out, since there may be more than a statement can bind.
        ids = ", ".join(map(str, moves))
        connection.execute(sa.text(f"DELETE FROM {table} WHERE run_id = {run} AND scenario_id IN ({ids})"))


def downgrade() -> None:
    """Earlier releases pair the short keys too."""
