"""What reports are made from, the waits for boots that are being timed, our marks in native mode, and loans."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text, false

revision = "0003"
down_revision = "0002"

_SECONDS = ("seconds", "busy_s", "work_s", "idle_s", "booting_s", "stopping_s", "off_s", "other_s")


def upgrade() -> None:
    op.add_column("site", Column("observed_at", Double))
    op.add_column("site", Column("metered_at", Double))
    op.add_column("nodes", Column("marked", Boolean, nullable=False, server_default=false()))
    for name in ("lent_until", "release_by", "owner_at", "not_before"):
        op.add_column("nodes", Column(name, Double))
    op.create_table("waits", Column("job", Text, primary_key=True), Column("since", Double, nullable=False))
    op.create_table(
        "uses",
        Column("at", Double, primary_key=True),
        Column("pool", Text, primary_key=True),
        Column("host", Text, primary_key=True),
        *(Column(name, Double, nullable=False) for name in _SECONDS),
        Column("jobs", Integer, nullable=False),
    )
    op.create_table(
        "delays",
        Column("id", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        Column("job", Text, nullable=False),
        Column("pool", Text, nullable=False),
        Column("delay_s", Double, nullable=False),
    )
    op.create_table(
        "readings",
        Column("id", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        Column("node", Text, nullable=False),
        Column("pool", Text, nullable=False),
        Column("load", Double),
        Column("watts", Double, nullable=False),
    )
