"""Jobs and what they ask for, in words that belong to no one resource manager.

Fields that end in ``_at`` are seconds since the epoch; None means unknown or never.
"""

from enum import StrEnum

from msgspec import Struct

MAX_JOBS = 1_000_000


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETING = "completing"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"
    TIMEOUT = "timeout"
    UNKNOWN = "unknown"


FINISHED = frozenset({JobState.COMPLETED, JobState.CANCELLED, JobState.FAILED, JobState.TIMEOUT})


class Wait(StrEnum):
    """Why the scheduler says that a job is pending."""

    NODES = "nodes"  # it tried, and found no nodes
    TURN = "turn"  # it has not tried yet, or gave a reason that we do not know
    HELD = "held"
    DEPENDENCY = "dependency"
    LIMIT = "limit"  # an account, QOS or similar rule that more nodes would not lift
    # With nodes closed the scheduler's word on these is not final, so they are worked out again where we can.
    BEGIN_TIME = "begin_time"
    ARRAY_LIMIT = "array_limit"
    LICENCES = "licences"
    PARTITION = "partition"
    RESERVATION = "reservation"


class Gres(Struct, frozen=True):
    """A count of one generic resource. In a request, no type means any type."""

    name: str
    type: str | None
    count: int


# Feature names and the operators "&" and "|", in postfix order. Empty is true of every node.
FeatureTest = tuple[str, ...]


class FeatureChoice(Struct, frozen=True):
    """One way to meet a feature expression: a test for every node, and tests for at least so many."""

    every: FeatureTest = ()
    counts: tuple[tuple[FeatureTest, int], ...] = ()


Licences = tuple[tuple[str, int], ...]


class Request(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What one job, or one task of an array, needs. It holds what was asked for, never the scheduler's estimates."""

    partitions: tuple[str, ...] = ()  # any one of them
    min_nodes: int = 1
    max_nodes: int | None = None
    cpus: int = 1  # over all nodes
    tasks: int = 1
    cpus_per_task: int = 1
    min_cpus_per_node: int = 1
    tasks_per_node: int | None = None  # at most
    tasks_per_socket: int | None = None
    tasks_per_core: int | None = None
    threads_per_core: int | None = None  # the node has at least so many, and the job uses no more
    sockets_per_node: int = 1  # at least
    cores_per_socket: int = 1
    memory_per_node_mb: int = 0
    memory_per_cpu_mb: int = 0
    memory_per_gpu_mb: int = 0
    all_memory: bool = False
    tmp_disk_mb: int = 0
    gres_per_node: tuple[Gres, ...] = ()
    gres_per_socket: tuple[Gres, ...] = ()
    gres_per_task: tuple[Gres, ...] = ()
    gres_per_job: tuple[Gres, ...] = ()
    cpus_per_gpu: int = 0
    exclusive: bool = False
    contiguous: bool = False
    features: tuple[FeatureChoice, ...] = (FeatureChoice(),)  # any one of them
    required_nodes: tuple[str, ...] = ()
    excluded_nodes: tuple[str, ...] = ()
    licences: tuple[Licences, ...] = ()  # any one of them
    reservations: tuple[str, ...] = ()  # any one of them
    time_limit_s: int | None = None  # the least that it accepts; None is unlimited


class Job(Struct, frozen=True, kw_only=True, gc=False):
    """A job, or the tasks of an array that wait as one record. Its name and other free text are never kept."""

    id: str
    state: JobState
    request: Request = Request()
    more: tuple[Request, ...] = ()  # what it needs besides, at the same time, on nodes of other kinds
    wait: Wait | None = None
    reason: str = ""  # the scheduler's own words
    priority: int = 0
    count: int = 1  # array tasks in this record
    array_id: str | None = None
    array_limit: int | None = None  # tasks of the array that may run at once
    together_id: str | None = None  # shared by jobs that must start together
    nodes: tuple[str, ...] = ()  # where it runs
    configuring: bool = False  # it has its nodes, and waits for them to be ready
    user: str = ""
    account: str = ""
    qos: str = ""
    submit_at: float | None = None
    eligible_at: float | None = None  # in the future for a job with a begin time
    start_at: float | None = None
    end_at: float | None = None  # for a running job, when its time limit ends it
