"""A trace laid over one or more pools, ready to be replayed under any policy."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.replay.jobs import Skip, Trace, TraceJob
from clues_engine.replay.native import Native
from clues_engine.replay.outcome import Run
from clues_engine.replay.setup import Choice, Cluster
from clues_engine.replay.simulation import Progress


class Pool(Struct, frozen=True, kw_only=True):
    name: str
    cluster: Cluster
    choice: Choice
    hosts: tuple[str, ...] = ()

    def node_names(self) -> Sequence[str]:
        size = self.cluster.nodes
        return self.hosts or [f"n{number:0{len(str(size))}}" for number in range(1, size + 1)]


class Scenario:
    def __init__(self, trace: Trace, pools: Sequence[Pool]) -> None:
        self.pools, self.skipped = pools, Counter(trace.skipped)
        cluster = pools[0].cluster
        jobs = [job for job in trace.jobs if _fits(job, cluster)]
        self.skipped += Counter({Skip.TOO_WIDE: len(trace.jobs) - len(jobs)})
        if not jobs:
            raise InputError("every job is wider than the cluster; raise --nodes or --cores-per-node")
        self.jobs = len(jobs)
        self._traces = [replace(trace, jobs=jobs)]

    def run(self, choice: Choice | None = None, *, record: bool = False, progress: Progress | None = None) -> list[Run]:
        """Replay each pool, under its own policy unless one is chosen for all."""
        runs = []
        for pool, trace in zip(self.pools, self._traces, strict=True):
            policy = (choice or pool.choice).build(pool.cluster)
            runs.append(Native(trace, pool.cluster, policy, record=record, progress=progress).run())
        return runs


def _fits(job: TraceJob, cluster: Cluster) -> bool:
    return job.width(cluster.cores_per_node) <= cluster.nodes
