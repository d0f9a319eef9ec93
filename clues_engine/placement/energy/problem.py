"""A queue to be planned on classes of nodes, and what comes of it. Times are seconds from now."""

from math import inf

from msgspec import Struct

from clues_engine.model.energy import NO_PROFILE, EnergySettings, NodeClass, Profile, Steps


class Task(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    length_s: float  # at full speed, on a node whose factor is 1
    cpus: int = 0
    nodes: int = 0  # at least
    is_exclusive: bool = True  # it takes whole nodes; only then can its frequency be set
    profile: Profile = NO_PROFILE
    submit_at: float = 0
    deadline: float = inf
    tier: int = 0  # it never passes a task of a higher one
    classes: frozenset[str] | None = None  # where it may run; None is anywhere


class Room(Struct, frozen=True, kw_only=True):
    """A class of nodes as it stands. CPUs that are neither held nor asleep are idle."""

    kind: NodeClass
    asleep: int = 0  # nodes
    held: tuple[tuple[float, int], ...] = ()  # until when, and how many CPUs


class Problem(Struct, frozen=True, kw_only=True):
    rooms: tuple[Room, ...]
    tasks: tuple[Task, ...]  # in the site's own order
    settings: EnergySettings = EnergySettings()
    steps: Steps = Steps()


class Seat(Struct, frozen=True, gc=False):
    kind: str  # the class's name
    cpus: int
    mhz: int | None  # None is full speed


class Placement(Struct, frozen=True, gc=False):
    task: Task
    seats: tuple[Seat, ...]  # several only if it is wider than any class
    start: float
    end: float
    stretch: float  # its run time over that at full speed on the same nodes


class Schedule(Struct, frozen=True, kw_only=True):
    placements: tuple[Placement, ...]  # in the order in which they get their nodes
    joules: float  # above the floor: running, booting, and idling between jobs and before sleep
    turnaround_s: float  # from now to each task's end, summed
    late: tuple[str, ...]  # tasks that miss their deadline


class Advice(Struct, frozen=True, kw_only=True):
    schedule: Schedule
    reference: Schedule  # the site's order, on the nodes that end each task soonest, at full speed
    unplaceable: tuple[str, ...]  # no allowed nodes hold them, or not within the power cap

    @property
    def slowdown(self) -> float:
        return self.schedule.turnaround_s / self.reference.turnaround_s - 1 if self.reference.turnaround_s else 0
