"""The group of related scenarios that each belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("run_scenarios", sa.Column("cluster", TEXT))


def downgrade() -> None:
    op.drop_column("run_scenarios", "cluster")
