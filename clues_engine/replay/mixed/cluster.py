"""The jobs that run on a mixed platform, and the nodes and watts that they hold."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from clues_engine.replay.fleet import Nodes
from clues_engine.replay.mixed.mapping import Want
from clues_engine.replay.mixed.platform import Offer, Part


class Running(NamedTuple):
    offer: Offer
    nodes: list[Nodes]  # of each share
    start: float
    guessed_end: float
    latest_end: float


class Cluster:
    def __init__(self, parts: Sequence[Part], power_cap: float | None) -> None:
        self.parts, self.kinds = parts, [part.kind for part in parts]
        resting = sum(kind.nodes * kind.resting_watts for kind in self.kinds)
        # What jobs may add to the nodes' draw at rest: in all, and now.
        self.all_headroom = self.headroom = inf if power_cap is None else power_cap - resting
        self.running: dict[int, Running] = {}
        self._promised: list[tuple[float, int]] = []

    def free(self) -> dict[Part, int]:
        return {part: part.free for part in self.parts}

    def spare_watts(self) -> float:
        if self.headroom == inf:
            return inf
        booting = (p.fleet.booting * max(0, p.kind.power.boot_watts - p.kind.resting_watts) for p in self.parts)
        return self.headroom - sum(booting)

    def by_latest_end(self) -> Iterator[Running]:
        return (self.running[number] for _, number in self._promised)

    def start(self, now: float, number: int, want: Want, offer: Offer) -> tuple[float, float]:
        """Returns when it starts, which is when its last node is up, and when it ends."""
        taken = [part.fleet.take(now, nodes) for part, nodes, _ in offer.shares]
        start = max(up_at for _, up_at in taken)
        end, guessed, latest = (start + each * offer.pace for each in (want.job.run_s, want.length_s, want.limit_s))
        self.running[number] = Running(offer, [nodes for nodes, _ in taken], start, guessed, latest)
        insort(self._promised, (latest, number))
        self.headroom -= offer.peak_watts() if self.headroom != inf else 0
        for part, nodes, gear in offer.shares:
            part.free -= nodes
            part.busy_s += nodes * (end - start)
            part.busy_joules += nodes * (end - start) * gear.watts
            part.expect(guessed, nodes)
            part.policy.job_placed(now, str(number), nodes, part.kind.nodes - part.free, want.job.limit_s)
            part.policy.job_delayed(now, start - now)
        return start, end

    def end(self, now: float, number: int) -> None:
        job = self.running.pop(number)
        del self._promised[bisect_left(self._promised, (job.latest_end, number))]
        is_counted = self.running and self.headroom != inf
        self.headroom = self.headroom + job.offer.peak_watts() if is_counted else self.all_headroom
        for (part, count, _), nodes in zip(job.offer.shares, job.nodes, strict=True):
            part.fleet.release(now, nodes)
            part.free += count
            part.forget(job.guessed_end, count)
            part.policy.job_ended(now, str(number), part.kind.nodes - part.free)
