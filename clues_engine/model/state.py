"""What is remembered from one pass to the next."""

from enum import StrEnum

from msgspec import Struct, field


class Phase(StrEnum):
    AWAKE = "awake"
    CLOSING = "closing"
    STOPPING = "stopping"
    ASLEEP = "asleep"
    BOOTING = "booting"
    READY = "ready"
    OPENING = "opening"
    FAILED = "failed"
    FOREIGN = "foreign"
    WINDING_DOWN = "winding_down"
    RELEASING = "releasing"
    RELEASED = "released"


class Record(Struct, frozen=True, kw_only=True):
    """One node's place in its lifecycle. The phase is what we want and did; ``powered`` is what a BMC last said."""

    phase: Phase = Phase.AWAKE
    since: float | None = None
    cause: str = ""  # why it was last woken or slept
    answered_at: float | None = None  # when the power call of this phase last returned
    powered: bool | None = None
    powered_at: float | None = None
    stopped_at: float | None = None  # when a stop may last have reached it
    was_cut: bool = False
    daemon_started_at: float | None = None  # before that stop: a new value proves a boot
    seen_down: bool = False  # the scheduler has missed it since that stop
    awake_since: float | None = None
    idle_since: float | None = None  # only where the scheduler does not keep it
    was_busy: bool | None = None  # at the last pass, where a hook waits for that to change
    boot_failures: int = 0
    stop_failures: int = 0
    distrusted: bool = False  # its BMC may be another machine's, so only an operator ends its quarantine
    marked: bool = False  # closed by us, in native mode, where a boot erases the mark
    lent_until: float | None = None  # the window's end that a workstation's guard was given
    release_by: float | None = None
    owner_at: float | None = None  # when its owner last kept it from sleeping
    not_before: float | None = None  # it is not lent, or emptied, before then
    found_at: float | None = None  # when it bore our mark, and the store knew nothing of that
    failed_at: float | None = None
    error: str = ""


class Mode(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    NO_SLEEP = "no_sleep"


class Control(Struct, frozen=True):
    mode: Mode = Mode.RUNNING
    note: str = ""
    since: float | None = None


class Stall(Struct, frozen=True):
    """A job that seems to fit on open nodes, and yet does not start."""

    since: float
    tried_at: float  # when more nodes were last woken for it


# What a policy has learned, as numbered pieces of data.
Pages = dict[int, bytes]


class State(Struct, frozen=True, kw_only=True):
    records: dict[str, Record] = field(default_factory=dict)
    disabled: dict[str, str] = field(default_factory=dict)  # node to the operator's note
    stalls: dict[str, Stall] = field(default_factory=dict)
    control: Control = Control()
    boots: dict[str, int] = field(default_factory=dict)  # by node, in the last day
    learned: dict[str, Pages] = field(default_factory=dict)  # by pool
    waits: dict[str, float] = field(default_factory=dict)  # since when jobs, or arrays, have waited for boots
    observed_at: float | None = None  # the last pass's look at the scheduler
    metered_at: float | None = None  # when watts were last read


class Entry(Struct, frozen=True, kw_only=True):
    """A line of history: a transition, an action, or both."""

    at: float
    node: str | None
    event: str
    before: Phase | None = None
    after: Phase | None = None
    cause: str = ""
    ok: bool = True
    exit_code: int | None = None
    output: str = ""


class PassResult(Struct, frozen=True):
    at: float
    ok: bool
    error: str = ""
