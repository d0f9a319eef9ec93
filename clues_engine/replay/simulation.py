"""What every model of the cluster has: jobs, a queue, nodes and a policy."""

from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Callable
from heapq import heappop, heappush
from math import inf

from clues_engine.power.policy import Policy, PoolLoad
from clues_engine.replay.backfill import Queue
from clues_engine.replay.fleet import Change, Fleet
from clues_engine.replay.jobs import ASSUMED_LIMIT_S, Trace
from clues_engine.replay.outcome import Run
from clues_engine.replay.seating import SharedNodes, WholeNodes
from clues_engine.replay.setup import Cluster

Progress = Callable[[float], None]  # told the share of the jobs that have ended

_PROGRESS_JOBS = 64
_ZONE_CHECK_S = 1800


class Simulation(ABC):
    """The clock is the trace's own, so that a policy sees real hours and weekdays. Every job must fit the cluster."""

    def __init__(
        self,
        trace: Trace,
        cluster: Cluster,
        policy: Policy,
        *,
        span: tuple[float, float] | None = None,
        record: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """``span`` is the least stretch of time to cover, for a pool that gets only some of a trace's jobs."""
        self._start, self._until = span or (trace.jobs[0].submit, -inf)
        self._trace, self._jobs, self._cluster, self._policy = trace, trace.jobs, cluster, policy
        self._progress = progress
        jobs, cores = trace.jobs, cluster.cores_per_node
        self._changes: list[Change] | None = [] if record else None
        self._fleet = Fleet(cluster, self._start, self._changes)
        self._seating: WholeNodes
        if cluster.share_nodes:
            self._seating, self._unit = SharedNodes(self._fleet, cores), cores
            self._sizes = [job.cpus or job.nodes * cores for job in jobs]
            self._widths = [job.shared_width(cores) for job in jobs]
        else:
            self._seating, self._unit = WholeNodes(self._fleet), 1
            self._sizes = self._widths = [job.width(cores) for job in jobs]
        # A job that overran its limit is planned for as it ran. The policy is never shown these.
        self._limits_s = [max(job.limit_s or ASSUMED_LIMIT_S, job.run_s) for job in jobs]
        self._queue = Queue(self._sizes, self._limits_s)
        self._free = cluster.nodes * self._unit
        self._ends: list[tuple[float, int]] = []  # a heap
        self._releases: list[tuple[float, int]] = []  # latest end and size, in order
        self._allocated, self._starts, self._spread = [inf] * len(jobs), [inf] * len(jobs), [0] * len(jobs)
        self._submits = [*(job.submit for job in jobs), inf]
        self._arrived = self._ended = 0
        self._utc_offset_s, self._zone_checked = 0, -inf

    @abstractmethod
    def _simulate(self) -> float:
        """Run until the last job ends, and return that moment."""

    def run(self) -> Run:
        end = self._simulate()
        booting_s, stopping_s, off_s = self._fleet.node_seconds(end)
        return Run(
            cluster=self._cluster,
            jobs=self._jobs,
            allocated=self._allocated,
            starts=self._starts,
            spread=self._spread,
            start=self._start,
            end=end,
            work_s=sum(job.run_s * size for job, size in zip(self._jobs, self._sizes, strict=True)) / self._unit,
            busy_s=self._seating.busy_s,
            booting_s=booting_s,
            stopping_s=stopping_s,
            off_s=off_s,
            boots=self._fleet.boots_by_node(),
            changes=self._changes or [],
        )

    def _used(self) -> int:
        fleet = self._fleet
        return self._cluster.nodes - fleet.idle - fleet.booting - fleet.asleep

    def _seat(self, now: float, job: int) -> float:
        """Give a job its nodes, and return its start."""
        size = self._sizes[job]
        start, self._spread[job] = self._seating.seat(now, job, size)
        self._starts[job] = start
        self._free -= size
        heappush(self._ends, (start + self._jobs[job].run_s, job))
        insort(self._releases, (start + self._limits_s[job], size))
        return start

    def _arrivals(self, now: float) -> range:
        first = self._arrived
        while self._submits[self._arrived] <= now:
            self._arrived += 1
        return range(first, self._arrived)

    def _next_event_at(self) -> float:
        if self._ends:
            return min(self._submits[self._arrived], self._ends[0][0])
        return self._until if self._ended == len(self._jobs) else self._submits[self._arrived]

    def _end_next(self) -> int:
        now, job = heappop(self._ends)
        start, size = self._starts[job], self._sizes[job]
        self._seating.unseat(now, job, start)
        self._free += size
        del self._releases[bisect_left(self._releases, (start + self._limits_s[job], size))]
        self._ended += 1
        if self._progress and not self._ended % _PROGRESS_JOBS:
            self._progress(self._ended / len(self._jobs))
        return job

    def _load(self, now: float, used: int, idle_awake: int, queued: int, head_nodes: int) -> PoolLoad:
        if now >= self._zone_checked + _ZONE_CHECK_S:
            self._utc_offset_s, self._zone_checked = self._trace.utc_offset_s(now), now - now % _ZONE_CHECK_S
        return PoolLoad(
            size=self._cluster.nodes,
            used=used,
            idle_awake=idle_awake,
            queued=queued,
            head_nodes=head_nodes,
            utc_offset_s=self._utc_offset_s,
        )
