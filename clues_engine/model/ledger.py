"""What passes record for reports: time in each state, jobs that waited for boots, and watts."""

from msgspec import Struct

# Use is summed over periods of this length, which start on the hour.
PERIOD_S = 900


class Use(Struct, frozen=True, kw_only=True):
    """How the nodes of one pool that have the same power figures spent a period, in node-seconds."""

    at: float  # the period's start
    pool: str
    host: str  # the first of them, whose power figures stand for all
    seconds: float = 0  # how much of the period passes saw
    busy_s: float = 0
    work_s: float = 0  # the same, weighted by the share of CPUs in use
    idle_s: float = 0
    booting_s: float = 0
    stopping_s: float = 0
    off_s: float = 0
    other_s: float = 0  # closed by someone else, or failed: their power is not known
    jobs: int = 0  # that started, delayed or not


class Delay(Struct, frozen=True, kw_only=True):
    """A job that waited for a boot."""

    at: float  # its start
    job: str
    pool: str
    delay_s: float


class Tally(Struct, frozen=True, kw_only=True):
    """What one pass adds, and must hand to the next."""

    at: float
    waits: dict[str, float]
    uses: tuple[Use, ...] = ()
    delays: tuple[Delay, ...] = ()


class Reading(Struct, frozen=True, kw_only=True):
    """A node's draw, as its BMC gave it."""

    at: float
    node: str
    pool: str
    load: float | None  # the share of its CPUs in use; None if it was asleep
    watts: float
