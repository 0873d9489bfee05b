"""What each result was asked and said, and whether its answer was cut off."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TEXT_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")

KEY = ("run_id", "model_id", "scenario_id", "trial")
KINDS = ("input", "expected", "output", "explanation")

TEXT_ROWS = f"""
SELECT runs.name AS run, models.name AS model, scenarios.key AS scenario, own.trial,
    {", ".join(f"(SELECT text FROM texts WHERE texts.id = own.{kind}_id) AS {kind}" for kind in KINDS)}
FROM result_texts AS own
JOIN runs ON runs.id = own.run_id
JOIN models ON models.id = own.model_id
JOIN scenarios ON scenarios.id = own.scenario_id
"""


def upgrade() -> None:
    op.add_column("results", sa.Column("cut_off", sa.SmallInteger, nullable=False, server_default="0"))
    op.create_table(
        "texts",
        sa.Column("id", TEXT_ID, nullable=False, autoincrement=False),
        sa.Column("text", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_texts"),
    )
    op.create_table(
        "result_texts",
        *(sa.Column(name, sa.Integer, nullable=False) for name in KEY),
        *(sa.Column(f"{kind}_id", TEXT_ID) for kind in KINDS),
        sa.PrimaryKeyConstraint(*KEY, name="pk_result_texts"),
        sa.ForeignKeyConstraint(KEY, [f"results.{name}" for name in KEY], name="fk_result_texts_results"),
        sqlite_with_rowid=False,
    )
    op.execute(f"CREATE VIEW text_rows AS {TEXT_ROWS}")


def downgrade() -> None:
    op.execute("DROP VIEW text_rows")
    op.drop_table("result_texts")
    op.drop_table("texts")
    op.drop_column("results", "cut_off")
