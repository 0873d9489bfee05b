"""Runs that are partial on purpose, errors that a retry superseded, and the files of removed runs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("runs", sa.Column("subset", sa.SmallInteger, nullable=False, server_default="0"))
    op.create_index("ix_sources_part", "sources", ["part"])
    op.create_table(
        "superseded_rows",
        sa.Column("run_id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("position", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("result", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "position", name="pk_superseded_rows"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_superseded_rows_runs"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "removed_sources",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("content_hash", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("signature", TEXT, nullable=False),
        sa.Column("format", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("name", "content_hash", name="pk_removed_sources"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_removed_sources_path", "removed_sources", ["path"])


def downgrade() -> None:
    op.drop_table("removed_sources")
    op.drop_table("superseded_rows")
    op.drop_index("ix_sources_part", "sources")
    op.drop_column("runs", "subset")
