"""What connectors remember of nodes and passes of requests, and whether a node was last seen busy."""

from alembic import op
from sqlalchemy import Boolean, Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("nodes", Column("was_busy", Boolean))
    op.create_table(
        "memos",
        Column("scope", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("data", Text, nullable=False),
    )
