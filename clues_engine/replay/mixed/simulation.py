"""The clock of a replay on several classes of node. The scheduler hands out sleeping nodes too."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from math import inf

from msgspec.structs import replace

from clues_engine.model.energy import Profile
from clues_engine.replay.jobs import Trace
from clues_engine.replay.mixed.cluster import Cluster
from clues_engine.replay.mixed.dispatch import Dispatcher
from clues_engine.replay.mixed.mapping import Want
from clues_engine.replay.mixed.platform import Offer, Part
from clues_engine.replay.mixed.price import Price
from clues_engine.replay.mixed.rules import Lengths, Rules
from clues_engine.replay.outcome import Run
from clues_engine.replay.scenario import Pool


class Mixed:
    """A job's recorded run time is its length at full speed on nodes whose factor is 1."""

    def __init__(
        self, trace: Trace, pools: Sequence[Pool], rules: Rules, profiles: Sequence[Profile], *, record: bool = False
    ) -> None:
        self._trace, self._jobs, self._profiles = trace, trace.jobs, profiles
        self._start = self.now = trace.jobs[0].submit
        self._parts = [Part(pool, self._start, record=record) for pool in pools]
        self._cluster = Cluster(self._parts, rules.settings.power_cap)
        self._dispatcher, self._lengths = Dispatcher(self._cluster, rules), Lengths()
        self._ends: list[tuple[float, int]] = []  # a heap
        self.offers: dict[int, Offer] = {}
        self.allocated, self.starts, self.ends = ([inf] * len(trace.jobs) for _ in range(3))
        self._arrived = self._ended = 0
        self.turnaround_s = 0.0  # of all jobs, up to now

    def can_run(self, number: int) -> bool:
        want, every = Want(self._jobs[number], self._profiles[number], 0), {p: p.kind.nodes for p in self._parts}
        return bool(self._dispatcher.usable(want, every, self._cluster.all_headroom))

    def run(self, price: Price | None = None, progress: Callable[[float], None] | None = None) -> None:
        while self._ended < len(self._jobs):
            self._step(price)
            if progress and not self._ended % 64:
                progress(self._ended / len(self._jobs))

    def turnaround_by(self, moment: float) -> float:
        """Run on to that moment."""
        while self._ended < len(self._jobs) and self._next_at() <= moment:
            self._step(None)
        return self.turnaround_s + (self._arrived - self._ended) * max(0, moment - self.now)

    def _next_job_at(self) -> float:
        arrival = self._jobs[self._arrived].submit if self._arrived < len(self._jobs) else inf
        return min(arrival, self._ends[0][0] if self._ends else inf, self._dispatcher.review_at)

    def _next_at(self) -> float:
        return min(self._next_job_at(), *(part.next_at for part in self._parts))

    def _step(self, price: Price | None) -> None:
        now, dispatcher = self._next_at(), self._dispatcher
        self.turnaround_s += (self._arrived - self._ended) * (now - self.now)
        dispatcher.let_pass(now - self.now)
        self.now = now
        for part in self._parts:
            part.fleet.settle(now)
        if now == self._next_job_at():
            self._take_events(now)
            joules_a_second = price.at(now, self.turnaround_s) if price and dispatcher.queue else 0
            for number, want, offer in dispatcher.starts(now, joules_a_second):
                self.offers[number], self.allocated[number] = offer, now
                self.starts[number], self.ends[number] = self._cluster.start(now, number, want, offer)
                heappush(self._ends, (self.ends[number], number))
        offset_s = self._trace.utc_offset_s(now) if any(part.pool.choice.delay_budget_s for part in self._parts) else 0
        for part in self._parts if self._ended < len(self._jobs) else ():
            boot_watts = part.kind.power.boot_watts - part.kind.resting_watts
            may_boot = self._cluster.spare_watts() / boot_watts if boot_watts > 0 else inf
            part.tend(now, len(dispatcher.queue), offset_s, may_boot)

    def _take_events(self, now: float) -> None:
        while self._ends and self._ends[0][0] <= now:
            number = heappop(self._ends)[1]
            self._cluster.end(now, number)
            self._lengths.learn(self._jobs[number])
            self._ended += 1
        while self._arrived < len(self._jobs) and (job := self._jobs[self._arrived]).submit <= now:
            profile = self._profiles[self._arrived]
            self._dispatcher.add(self._arrived, Want(job, profile, self._lengths.guess_s(job, profile)))
            self._arrived += 1
            for part in self._parts:
                part.policy.job_submitted(now, min(job.width(self._dispatcher.most_cpus), part.kind.nodes))

    def runs(self) -> list[Run]:
        """A job that spans classes is counted in the one where it has most nodes."""
        found = []
        homes = {number: max(offer.shares, key=lambda share: share.nodes).part for number, offer in self.offers.items()}
        for part in self._parts:
            own = [number for number in range(len(self._jobs)) if homes[number] is part]
            booting_s, stopping_s, off_s = part.fleet.node_seconds(self.now)
            found.append(
                Run(
                    cluster=part.pool.cluster,
                    jobs=[replace(self._jobs[each], run_s=self.ends[each] - self.starts[each]) for each in own],
                    allocated=[self.allocated[each] for each in own],
                    starts=[self.starts[each] for each in own],
                    spread=[self.offers[each].nodes for each in own],
                    start=self._start,
                    end=self.now,
                    work_s=part.busy_s,
                    busy_s=part.busy_s,
                    busy_joules=part.busy_joules,
                    booting_s=booting_s,
                    stopping_s=stopping_s,
                    off_s=off_s,
                    boots=part.fleet.boots_by_node(),
                    changes=part.changes,
                )
            )
        return found
