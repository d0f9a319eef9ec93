"""A resource manager's view of its cluster at one moment."""

from enum import StrEnum

from msgspec import Struct

from clues_engine.model.job import Gres, Job, Licences
from clues_engine.model.nodeset import short_name

# Every reason that we give for closing a node starts with this.
MARK = "clues:"
ASLEEP_MARK = f"{MARK} asleep"
# For a node whose daemon already seems younger than our mark as it is stopped, so that their times prove no boot.
ASLEEP_AGAIN_MARK = f"{ASLEEP_MARK} again"


class Condition(StrEnum):
    """Something about a node that is the scheduler's or an administrator's business."""

    UNRECOGNISED = "unrecognised"  # a state or flag that we do not know, or that says nothing: UNKNOWN, FUTURE
    INVALID = "invalid"  # it registered with less than it should have, or is marked as failing
    REBOOTING = "rebooting"
    POWER_SAVING = "power_saving"  # the scheduler's own power saving has it, or is about to


class Saving(StrEnum):
    """Where a node stands in the scheduler's own power saving."""

    STOP_ASKED = "stop_asked"  # it will be stopped once it is empty
    STOPPING = "stopping"  # it gets no job
    OFF = "off"  # it may be given jobs, and is then booted
    WAKE_ASKED = "wake_asked"
    BOOTING = "booting"
    GIVEN_UP = "given_up"  # closed, because it did not boot in time
    # A boot from off erases a node's reason:
    SURPRISED = "surprised"  # down, as the scheduler did not ask for that boot
    BLANK = "blank"  # drained, by whom is not known


class Node(Struct, frozen=True, kw_only=True):
    """One machine."""

    name: str
    state: str = ""  # the scheduler's own words
    cpus: int = 1
    reserved_cpus: int = 0  # kept for the system
    memory_mb: int = 0
    reserved_memory_mb: int = 0
    sockets: int = 1
    threads_per_core: int = 1
    tmp_disk_mb: int = 0
    gres: tuple[Gres, ...] = ()
    shared_gres: frozenset[str] = frozenset()  # names of those that jobs do not use up
    features: frozenset[str] = frozenset()
    partitions: tuple[str, ...] = ()
    weight: int = 1  # the scheduler fills lighter nodes first
    hostname: str = ""
    address: str = ""
    units: tuple[str, ...] = ()  # the manager's own parts of it: queue instances, vnodes or slots
    used_cpus: int = 0
    used_memory_mb: int = 0
    used_gres: tuple[Gres, ...] = ()
    busy: bool = False  # holds any work: running, suspended, starting or being cleaned up
    only_configuring: bool = False  # none of that work has begun
    closed: bool = False  # drained, down or failing: takes no new job
    ours: bool = False  # drained, with a reason that starts with MARK
    half_open: bool = False  # ours, and yet a job could start on it: in another manager, or after a boot
    responding: bool = True
    maintenance: bool = False
    planned: bool = False  # the scheduler means to start a waiting job here
    condition: Condition | None = None
    saving: Saving | None = None
    reason: str = ""
    reason_at: float | None = None
    last_busy_at: float | None = None
    daemon_started_at: float | None = None
    undated: bool = False  # no manager tells when its daemon started, so a boot cannot be seen
    blind: str | None = None  # why we may not know all that it holds

    def is_heard(self) -> bool:
        """Stricter than ``responding``: a scheduler that has just restarted takes every node for alive."""
        return self.responding and (self.undated or self.daemon_started_at is not None)


class Partition(Struct, frozen=True, kw_only=True):
    name: str
    state: str = ""
    schedules: bool = True  # starts the jobs that are queued in it
    nodes: tuple[str, ...] = ()
    tier: int = 1  # jobs of a higher tier go first, whatever their priority
    exclusive: bool = False
    min_nodes: int = 0
    max_nodes: int | None = None
    max_cpus_per_node: int | None = None
    max_time_s: int | None = None


class Reservation(Struct, frozen=True, kw_only=True):
    name: str
    state: str = ""
    start_at: float | None = None
    end_at: float | None = None
    nodes: tuple[str, ...] = ()
    whole_nodes: bool = True  # False where it holds only some cores of each
    maintenance: bool = False
    flexible: bool = False  # its jobs may also run on other nodes, and outside its hours
    any_nodes: bool = False  # its jobs may run on other nodes
    floating: bool = False  # its start keeps moving ahead, so it never begins
    licences: Licences = ()


class Licence(Struct, frozen=True, kw_only=True):
    name: str
    total: int
    used: int = 0
    reserved: int = 0


class Snapshot(Struct, frozen=True, kw_only=True):
    nodes: tuple[Node, ...] = ()
    jobs: tuple[Job, ...] = ()
    ended: tuple[Job, ...] = ()  # lately, so that those which ran between two passes are known
    partitions: tuple[Partition, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    licences: tuple[Licence, ...] = ()
    # The nodes that meet each requirement which a connector has evaluated. Jobs name these as they do features.
    selections: dict[str, tuple[str, ...]] = {}
    version: str = ""
    head_nodes: tuple[str, ...] = ()  # host names and addresses of the scheduler's own servers
    counts_cpus: bool = True  # False where jobs take fractions of a CPU, which are then a generic resource
    counts_memory: bool = True  # jobs use memory up
    whole_cores: bool = True  # memory per CPU is charged for every thread of a core
    whole_nodes: bool = False  # a job gets every core of a node
    notice_s: float | None = 300  # how long a dead node can pass for alive; None if for ever
    blind: str | None = None  # why this view may be incomplete
    # Where it was put together from the managers' own:
    parts: tuple["Part", ...] = ()
    unread: dict[str, str] = {}  # managers, each with its error

    def blind_to(self, node: Node) -> str | None:
        return node.blind if self.parts else self.blind

    def is_head(self, *names: str) -> bool:
        """Whether any of a machine's names or addresses is one of the scheduler's own servers."""
        return any(short_name(name) == short_name(head) for head in self.head_nodes for name in names if name)


class Part(Struct, frozen=True, kw_only=True):
    """One manager's view, in its own names and units."""

    snapshot: Snapshot
    names: dict[str, str]  # from its name for each node to the site's
    prefix: str = ""  # what tells its jobs from the other managers'


class Capture(Struct, frozen=True, kw_only=True):
    """A saved snapshot, with the moment at which it was taken."""

    snapshot: Snapshot
    taken_at: float
    utc_offset_s: int
