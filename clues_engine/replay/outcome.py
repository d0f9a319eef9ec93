"""What a replay found: the record of a run, and the figures drawn from it."""

from collections.abc import Sequence
from math import ceil, fsum

from msgspec import Struct

from clues_engine.model.units import JOULES_PER_KWH
from clues_engine.replay.fleet import Change
from clues_engine.replay.jobs import TraceJob
from clues_engine.replay.setup import Cluster


class Run(Struct, frozen=True, kw_only=True):
    """One pool's replay. Moments are on the trace's clock, and spans are node-seconds."""

    cluster: Cluster
    jobs: list[TraceJob]
    allocated: list[float]  # by job, as are the next two
    starts: list[float]
    spread: list[int]  # the nodes that it ran on
    start: float
    end: float
    work_s: float  # a shared node counts by the cores in use
    busy_s: float  # a shared node counts in full
    busy_joules: float | None = None  # where jobs do not all draw the busy watts
    booting_s: float
    stopping_s: float
    off_s: float
    boots: list[int]  # of each node
    changes: list[Change]  # only if recorded; in order of time for any one node

    def node_s(self) -> float:
        return self.cluster.nodes * (self.end - self.start)

    def waste_joules(self) -> float:
        power = self.cluster.power
        idle_s = max(0.0, self.node_s() - self.busy_s - self.booting_s - self.stopping_s - self.off_s)
        spans = (idle_s, power.idle_watts), (self.booting_s, power.boot_watts), (self.stopping_s, power.stop_watts)
        return sum(seconds * (watts - power.off_watts) for seconds, watts in spans)

    def joules(self) -> float:
        power = self.cluster.power
        awake_for_jobs = self.busy_s * (power.idle_watts - power.off_watts)
        return self.node_s() * power.off_watts + awake_for_jobs + self._work_joules() + self.waste_joules()

    def always_on_joules(self) -> float:
        return self.node_s() * self.cluster.power.idle_watts + self._work_joules()

    def _work_joules(self) -> float:
        """Above idle."""
        power = self.cluster.power
        drawn = self.work_s * power.busy_watts if self.busy_joules is None else self.busy_joules
        return drawn - self.work_s * power.idle_watts


class Figures(Struct, frozen=True, kw_only=True):
    """The fields are JSON keys."""

    jobs: int
    duration_s: float
    energy_kwh: float
    always_on_energy_kwh: float
    waste_kwh: float
    mean_wait_s: float
    mean_boot_delay_s: float
    p95_boot_delay_s: float
    delayed_jobs: int
    boots: int
    max_node_boots: int


def figures(runs: Sequence[Run]) -> Figures:
    delays = sorted(start - given for run in runs for start, given in zip(run.starts, run.allocated, strict=True))
    waited_s = fsum(start - job.submit for run in runs for start, job in zip(run.starts, run.jobs, strict=True))
    count = len(delays)
    return Figures(
        jobs=count,
        duration_s=round(max(run.end for run in runs) - min(run.start for run in runs), 3),
        energy_kwh=_kwh(sum(run.joules() for run in runs)),
        always_on_energy_kwh=_kwh(sum(run.always_on_joules() for run in runs)),
        waste_kwh=_kwh(sum(run.waste_joules() for run in runs)),
        mean_wait_s=round(waited_s / (count or 1), 3),
        mean_boot_delay_s=round(fsum(delays) / (count or 1), 3),
        p95_boot_delay_s=round(delays[ceil(0.95 * count) - 1], 3) if delays else 0.0,
        delayed_jobs=sum(delay > 0 for delay in delays),
        boots=sum(sum(run.boots) for run in runs),
        max_node_boots=max(max(run.boots) for run in runs),
    )


def _kwh(joules: float) -> float:
    return round(joules / JOULES_PER_KWH, 6)
