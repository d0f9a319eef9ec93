"""Node lifecycle, operators' holds, history and the lease."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "nodes",
        Column("name", Text, primary_key=True),
        Column("phase", Text, nullable=False),
        Column("since", Double),
        Column("cause", Text, nullable=False),
        Column("answered_at", Double),
        Column("powered", Boolean),
        Column("powered_at", Double),
        Column("stopped_at", Double),
        Column("was_cut", Boolean, nullable=False),
        Column("daemon_started_at", Double),
        Column("seen_down", Boolean, nullable=False),
        Column("awake_since", Double),
        Column("idle_since", Double),
        Column("boot_failures", Integer, nullable=False),
        Column("stop_failures", Integer, nullable=False),
        Column("distrusted", Boolean, nullable=False),
        Column("failed_at", Double),
        Column("error", Text, nullable=False),
    )
    op.create_table("disabled", Column("name", Text, primary_key=True), Column("note", Text, nullable=False))
    op.create_table(
        "stalls",
        Column("job", Text, primary_key=True),
        Column("since", Double, nullable=False),
        Column("tried_at", Double, nullable=False),
    )
    site = op.create_table(
        "site",
        Column("id", Integer, primary_key=True),
        Column("mode", Text, nullable=False),
        Column("mode_note", Text, nullable=False),
        Column("mode_since", Double),
        Column("last_pass_at", Double),
        Column("last_pass_error", Text, nullable=False),
        Column("last_success_at", Double),
    )
    lease = op.create_table(
        "lease",
        Column("id", Integer, primary_key=True),
        Column("token", Text),
        Column("holder", Text),
        Column("expires_at", Double),
    )
    op.create_table(
        "history",
        Column("id", Integer, primary_key=True),
        Column("pass_id", Text),
        Column("at", Double, nullable=False),
        Column("node", Text),
        Column("event", Text, nullable=False),
        Column("before", Text),
        Column("after", Text),
        Column("cause", Text, nullable=False),
        Column("ok", Boolean, nullable=False),
        Column("exit_code", Integer),
        Column("output", Text, nullable=False),
    )
    op.create_index("history_by_node", "history", ["node", "id"])
    op.create_index("history_by_pass", "history", ["pass_id"])
    op.bulk_insert(site, [{"id": 1, "mode": "running", "mode_note": "", "last_pass_error": ""}])
    op.bulk_insert(lease, [{"id": 1}])
