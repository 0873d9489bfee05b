"""The lines that `bench regress --record` keeps."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "measurements",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("suite", TEXT, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("commit_sha", TEXT, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("fields", TEXT, nullable=False),
        sa.Column("content_hash", TEXT, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_measurements"),
        sa.UniqueConstraint("suite", "content_hash", name="uq_measurements_suite_content_hash"),
    )


def downgrade() -> None:
    op.drop_table("measurements")
