"""A run's note, and whether it is excluded."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("runs", sa.Column("note", TEXT))
    op.add_column("runs", sa.Column("excluded", sa.SmallInteger, nullable=False, server_default="0"))


def downgrade() -> None:
    op.drop_column("runs", "excluded")
    op.drop_column("runs", "note")
