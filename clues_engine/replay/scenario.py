"""A trace laid over one or more pools, ready to be replayed under any policy."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import InputError
from clues_engine.power.policy import Policy
from clues_engine.replay.drain import Drain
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


class Replayed(Protocol):
    pools: Sequence[Pool]
    jobs: int
    skipped: Counter[Skip]


class Scenario:
    def __init__(self, trace: Trace, pools: Sequence[Pool]) -> None:
        self.pools = pools
        shares = _deal(trace.jobs, pools)
        self.jobs = sum(map(len, shares))
        self.skipped = trace.skipped + Counter({Skip.TOO_WIDE: len(trace.jobs) - self.jobs})
        if not self.jobs:
            raise InputError("every job is wider than the cluster; check its nodes, and the cores of each")
        self._traces = [replace(trace, jobs=jobs) for jobs in shares]
        self._span = (
            min(jobs[0].submit for jobs in shares if jobs),
            max(job.submit + job.run_s for jobs in shares for job in jobs),
        )

    def run(self, choice: Choice | None = None, *, record: bool = False, progress: Progress | None = None) -> list[Run]:
        """Replay each pool, under its own policy unless one is chosen for all."""
        runs: list[Run] = []

        def overall(share: float) -> None:
            if progress:
                progress((sum(len(run.jobs) for run in runs) + share * len(self._traces[len(runs)].jobs)) / self.jobs)

        for pool, trace in zip(self.pools, self._traces, strict=True):
            policy = (choice or pool.choice).build(pool.cluster)
            model = _model(pool)(trace, pool.cluster, policy, span=self._span, record=record, progress=overall)
            runs.append(model.run())
        return runs

    def teach(self, pool: Pool, policy: Policy) -> int:
        """Take a policy through one pool's share of the trace. Returns the jobs that it saw."""
        trace = self._traces[self.pools.index(pool)]
        if trace.jobs:
            _model(pool)(trace, pool.cluster, policy).run()
        return len(trace.jobs)


def _model(pool: Pool) -> type[Drain | Native]:
    return Drain if pool.cluster.pass_interval_s else Native


def _deal(jobs: list[TraceJob], pools: Sequence[Pool]) -> list[list[TraceJob]]:
    """A job goes to the pool named as its partition. Any other goes where the fewest have gone, for the pool's size."""
    if len(pools) == 1:
        return [[job for job in jobs if _width(job, pools[0].cluster) <= pools[0].cluster.nodes]]
    shares: list[list[TraceJob]] = [[] for _ in pools]
    loads = [0.0] * len(pools)
    for job in jobs:
        parts = [_width(job, pool.cluster) / pool.cluster.nodes for pool in pools]
        if able := [index for index, part in enumerate(parts) if part <= 1]:
            chosen = min(able, key=lambda index: (pools[index].name != job.queue, loads[index]))
            shares[chosen].append(job)
            loads[chosen] += parts[chosen]
    return shares


def _width(job: TraceJob, cluster: Cluster) -> int:
    return job.shared_width(cluster.cores_per_node) if cluster.share_nodes else job.width(cluster.cores_per_node)
