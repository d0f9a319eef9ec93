"""What a sleep policy is told and what it answers. The live pass and the replay both go through this."""

from math import inf
from typing import Protocol

from msgspec import Struct


class PoolLoad(Struct, frozen=True, kw_only=True):
    """A pool at one moment, in nodes."""

    size: int
    used: int  # given to jobs, whether or not they are up yet
    idle_awake: int  # up or booting, and given to no job
    queued: int = 0  # jobs that wait for busy nodes
    head_nodes: int = 0  # what the first of them asks for
    utc_offset_s: int = 0


class Advice(Struct, frozen=True):
    """Keep ``spare_nodes`` idle nodes awake, waking some if need be. Any other sleeps after ``idle_time_s``."""

    spare_nodes: int
    idle_time_s: float
    review_at: float = inf  # ask again then, if nothing has happened before


class Policy(Protocol):
    """One pool's policy. It is told of the past only, in order of time, and then asked.

    ``used`` is the number of the pool's nodes that jobs hold just after the event.
    """

    def job_submitted(self, now: float, nodes: int) -> None: ...

    def job_placed(self, now: float, job: str, nodes: int, used: int, limit_s: float | None) -> None:
        """The job was given its nodes. ``limit_s`` is the time limit that its user asked for."""

    def job_delayed(self, now: float, delay_s: float) -> None:
        """Once for each job: how long it waits, or waited, for boots. Zero counts too."""

    def job_ended(self, now: float, job: str, used: int) -> None: ...

    def advise(self, now: float, load: PoolLoad) -> Advice: ...


class Timeout:
    """A fixed idle time and a fixed number of spares. With an infinite idle time, always on."""

    def __init__(self, idle_time_s: float, spare_nodes: int = 0) -> None:
        self.advice = Advice(spare_nodes, idle_time_s)

    def job_submitted(self, now: float, nodes: int) -> None:
        pass

    def job_placed(self, now: float, job: str, nodes: int, used: int, limit_s: float | None) -> None:
        pass

    def job_delayed(self, now: float, delay_s: float) -> None:
        pass

    def job_ended(self, now: float, job: str, used: int) -> None:
        pass

    def advise(self, now: float, load: PoolLoad) -> Advice:
        return self.advice
