"""What the forecast policy learns, and an index for counting a node's recent boots."""

from alembic import op
from sqlalchemy import Column, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "learned",
        Column("pool", Text, primary_key=True),
        Column("page", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_index("history_by_event", "history", ["event", "at"])
