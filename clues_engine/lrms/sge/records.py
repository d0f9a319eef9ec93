"""What the listings say, in Grid Engine's own terms."""

from msgspec import Struct

from clues_engine.lrms.output import Output

GLOBAL = "global"

# By name, a resource's origin and value. The origin is g, h or q, then l (load), c (consumable) or f (fixed).
Resources = dict[str, tuple[str, str]]


class Instance(Struct):
    """One queue on one host."""

    slots: int
    used: int
    letters: str
    resources: Resources = {}


class Host(Struct):
    figures: dict[str, str] = {}  # the columns of qhost, by the name of their resource
    resources: Resources = {}
    instances: dict[str, Instance] = {}
    has_load: bool | None = None
    has_jobs: bool = False


class Entry(Struct, kw_only=True, gc=False):
    """A line of qstat: a job's part in one queue instance, or tasks that wait."""

    number: str
    letters: str
    slots: int = 1
    tasks: str = ""
    instance: str = ""
    priority: float = 0
    user: str = ""
    project: str = ""
    time: str = ""  # of its start, or else of its submission
    has_predecessors: bool = False
    environment: tuple[str, str] | None = None  # a parallel one, and the slots asked for
    resources: tuple[tuple[str, str], ...] = ()
    queues: tuple[str, ...] = ()
    master_queues: tuple[str, ...] = ()


class Detail(Struct, kw_only=True, gc=False):
    """What only `qstat -j` tells of a job."""

    submit_at: float | None = None
    begin_at: float | None = None  # infinite if it is known only to lie ahead
    was_early: bool = False  # the scheduler's last run found that its time had not come
    task_limit: int = 0
    reservation: str = ""
    project: str = ""


class Booking(Struct):
    """An advance reservation."""

    letters: str
    start: str
    end: str
    slots: dict[str, int]  # by queue instance


class Listing(Struct):
    """What one command printed. None is what it does not list."""

    output: Output
    hosts: dict[str, Host] | None = None
    entries: list[Entry] | None = None
    details: dict[str, Detail] = {}
    bookings: dict[str, Booking] = {}
    rank: int = 0  # of several listings of jobs, the highest tells most
    is_text: bool = False

    def count(self, text: str | None, place: str) -> int:
        digits = (text or "").strip()
        if not (digits.isascii() and digits.isdigit() and len(digits) < 16):
            raise self.output.garbled(f"{place} is {'missing' if text is None else f'{digits[:20]!r}, not a count'}")
        return int(digits)

    def host_of(self, instance: str) -> tuple[str, Host]:
        """A queue instance's queue, and its host, which is added if it is new."""
        queue, _, name = instance.partition("@")
        if not (queue and name):
            raise self.output.garbled(f"{instance[:60]!r} is not the name of a queue instance")
        if self.hosts is None:
            self.hosts = {}
        host = self.hosts.get(name) or self.hosts.setdefault(name, Host())
        return queue, host
