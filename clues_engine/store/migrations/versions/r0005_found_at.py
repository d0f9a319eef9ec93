"""When a node was found with a mark of ours that the store did not know."""

from alembic import op
from sqlalchemy import Column, Double

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("nodes", Column("found_at", Double))
