"""The tables as they are today. A change here needs a migration, and a test holds the two together."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, false

REVISION = "0005"

metadata = MetaData()

nodes = Table(
    "nodes",
    metadata,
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
    Column("marked", Boolean, nullable=False, server_default=false()),
    *(Column(name, Double) for name in ("lent_until", "release_by", "owner_at", "not_before")),
    Column("was_busy", Boolean),
    Column("found_at", Double),
)

memos = Table(
    "memos",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("data", Text, nullable=False),
)

# Apart from `nodes`, so that a pass never overwrites what an operator says while it runs.
disabled = Table("disabled", metadata, Column("name", Text, primary_key=True), Column("note", Text, nullable=False))

stalls = Table(
    "stalls",
    metadata,
    Column("job", Text, primary_key=True),
    Column("since", Double, nullable=False),
    Column("tried_at", Double, nullable=False),
)

waits = Table("waits", metadata, Column("job", Text, primary_key=True), Column("since", Double, nullable=False))

uses = Table(
    "uses",
    metadata,
    Column("at", Double, primary_key=True),
    Column("pool", Text, primary_key=True),
    Column("host", Text, primary_key=True),
    *(
        Column(name, Double, nullable=False)
        for name in ("seconds", "busy_s", "work_s", "idle_s", "booting_s", "stopping_s", "off_s", "other_s")
    ),
    Column("jobs", Integer, nullable=False),
)

delays = Table(
    "delays",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("job", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("delay_s", Double, nullable=False),
)

readings = Table(
    "readings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("node", Text, nullable=False),
    Column("pool", Text, nullable=False),
    Column("load", Double),
    Column("watts", Double, nullable=False),
)

learned = Table(
    "learned",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("page", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# One row.
site = Table(
    "site",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("mode", Text, nullable=False),
    Column("mode_note", Text, nullable=False),
    Column("mode_since", Double),
    Column("last_pass_at", Double),
    Column("last_pass_error", Text, nullable=False),
    Column("last_success_at", Double),
    Column("observed_at", Double),
    Column("metered_at", Double),
)

# One row, with no token while nobody holds it.
lease = Table(
    "lease",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("token", Text),
    Column("holder", Text),
    Column("expires_at", Double),
)

history = Table(
    "history",
    metadata,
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
    Index("history_by_node", "node", "id"),
    Index("history_by_pass", "pass_id"),
    Index("history_by_event", "event", "at"),
)
