"""A recorded workload, whatever format it came in."""

from collections import Counter
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct, field


class Skip(StrEnum):
    """Why a row is not replayed. The values are JSON keys."""

    STEP = "step"
    UNFINISHED = "unfinished"
    NEVER_RAN = "never_ran"
    NO_SUBMIT_TIME = "no_submit_time"
    NO_SIZE = "no_size"
    TOO_WIDE = "too_wide"


class TraceJob(Struct, frozen=True, gc=False):
    name: str
    submit: float  # Unix time, if the trace says when it began
    run_s: float
    cpus: int  # 0 if only the nodes are known
    limit_s: float | None = None  # as its user asked, even if it ran for longer
    nodes: int = 0  # 0 if only the CPUs are known
    wait_s: float | None = None  # on the real cluster
    queue: str = ""
    labels: tuple[str, str, str] = ("", "", "")  # the name that its user gave it, its account and its comment

    def width(self, cores_per_node: int) -> int:
        """The whole nodes that it needs."""
        return max(self.nodes, -(-self.cpus // cores_per_node))

    def shared_width(self, cores_per_node: int) -> int:
        """The fewest nodes that hold its CPUs."""
        return -(-self.cpus // cores_per_node) or self.nodes


class Trace(Struct, kw_only=True):
    jobs: list[TraceJob] = field(default_factory=list)  # in order of submission
    skipped: Counter[Skip] = field(default_factory=Counter)
    zone: tzinfo | None = UTC  # None is this machine's
    nodes: int | None = None  # of the real cluster, as far as the trace tells
    cpus: int | None = None
    cores_per_node: int = 1

    def utc_offset_s(self, at: float) -> int:
        offset = datetime.fromtimestamp(at, UTC).astimezone(self.zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0


# Nothing real lies beyond this, and calendars end not far after it.
LATEST_S = 1e10
# A shorter run could vanish when it is added to a moment.
SHORTEST_RUN_S = 1e-3
# What a scheduler plans with for a job that has no limit.
ASSUMED_LIMIT_S = 86400.0


class RowError(Exception):
    """What is wrong with the line being read. The reader adds the file and the line's number."""


@lru_cache(maxsize=4096)
def labels(name: str, account: str, comment: str) -> tuple[str, str, str]:
    """Like jobs share one copy. In Standard Workload Format, -1 is unknown."""
    return name * (name != "-1"), account * (account != "-1"), comment


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
