"""A first-come, first-served scheduler of whole nodes, over machines that take time to boot."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from msgspec.structs import replace

from clues_engine.lrms.simulated import Simulated
from clues_engine.model.cluster import Node, Partition, Snapshot
from clues_engine.model.job import Job, JobState
from clues_engine.model.watts import TAURUS

BOOT_S = TAURUS.boot_time_s
CPUS = 12


class PowerSupply(Protocol):
    on: bool


class Cluster:
    def __init__(self, scheduler: Simulated, power: Mapping[str, PowerSupply], now: float) -> None:
        self.jobs: list[Job] = []
        self._scheduler, self._power = scheduler, power
        self._on_since: dict[str, float | None] = dict.fromkeys(power, now - BOOT_S)
        self._nodes = {name: Node(name=name, cpus=CPUS, partitions=("batch",), last_busy_at=now) for name in power}
        self._publish()

    def activity(self, name: str) -> str:
        node = self._nodes[name]
        return "off" if not self._power[name].on else "busy" if node.busy else "idle" if node.responding else "booting"

    def advance(self, now: float, submitted: Iterable[Job] = ()) -> None:
        """Take in what the last pass did, then boot machines, and end and start jobs."""
        self._nodes = {node.name: self._with_power(node, now) for node in self._scheduler.read().nodes}
        self.jobs = [self._run(job, now) for job in (*self.jobs, *submitted)]
        for position, job in enumerate(self.jobs):
            if job.state is JobState.PENDING:
                free = [
                    name for name, node in self._nodes.items() if node.responding and not (node.closed or node.busy)
                ]
                if len(free) < job.request.min_nodes:
                    break
                nodes = tuple(free[: job.request.min_nodes])
                end_at = now + (job.request.time_limit_s or 0)
                self.jobs[position] = replace(
                    job, state=JobState.RUNNING, wait=None, nodes=nodes, start_at=now, end_at=end_at
                )
                self._set(nodes, True, now)
        self._publish()

    def note_power(self, now: float) -> None:
        """A boot starts when the BMC is switched on, not when the simulation next looks."""
        for name, supply in self._power.items():
            self._on_since[name] = (self._on_since[name] or now) if supply.on else None

    def _with_power(self, node: Node, now: float) -> Node:
        on_since = self._on_since[node.name]
        if on_since is None or now < on_since + BOOT_S:
            return replace(node, responding=False)
        return replace(node, responding=True, daemon_started_at=on_since + BOOT_S)

    def _run(self, job: Job, now: float) -> Job:
        if job.state is not JobState.RUNNING:
            return job
        alive = all(self._nodes[name].responding for name in job.nodes)
        if alive and now < (job.end_at or 0):
            return job
        self._set(job.nodes, False, now)
        return replace(job, state=JobState.COMPLETED if alive else JobState.FAILED)

    def _set(self, names: Iterable[str], busy: bool, now: float) -> None:
        for name in names:
            self._nodes[name] = replace(self._nodes[name], busy=busy, used_cpus=CPUS * busy, last_busy_at=now)

    def _publish(self) -> None:
        partition = Partition(name="batch", nodes=tuple(self._nodes))
        self._scheduler.write(
            Snapshot(nodes=tuple(self._nodes.values()), jobs=tuple(self.jobs), partitions=(partition,))
        )
