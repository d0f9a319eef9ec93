"""The classes of node while a replay runs: each a fleet under its own sleep policy."""

from bisect import bisect_left, insort
from math import inf
from typing import NamedTuple

from clues_engine.model.energy import NodeClass
from clues_engine.placement.energy.gears import Gear
from clues_engine.power.policy import PoolLoad
from clues_engine.replay.fleet import Change, Fleet
from clues_engine.replay.scenario import Pool

# A job passes on the strength of a guess only if it could take so many times as long.
_CAUTION = 2


def class_of(pool: Pool) -> NodeClass:
    cluster, choice = pool.cluster, pool.choice
    # The forecast has no fixed idle time. On the whole it keeps a node for about as long as a boot is worth.
    worth_s = cluster.power.cycle_joules() / max(1e-9, cluster.power.idle_watts - cluster.power.off_watts)
    idle_time_s = worth_s if choice.delay_budget_s else inf if choice.idle_time_s is None else choice.idle_time_s
    return NodeClass(
        name=pool.name,
        nodes=cluster.nodes,
        cpus=cluster.cores_per_node,
        speed=cluster.speed,
        power=cluster.power,
        frequencies=cluster.frequencies,
        idle_time_s=idle_time_s,
    )


class Part:
    def __init__(self, pool: Pool, start: float, *, record: bool) -> None:
        self.pool, self.kind, self.free = pool, class_of(pool), pool.cluster.nodes
        self.changes: list[Change] = []
        self.fleet = Fleet(pool.cluster, start, self.changes if record else None)
        self.policy = pool.choice.build(pool.cluster)
        self.expected: list[tuple[float, int]] = []  # when running jobs are guessed to end, and their nodes here
        self.busy_s = self.busy_joules = 0.0
        self.next_at = inf

    @property
    def awake(self) -> int:
        """Of the free nodes."""
        return self.fleet.idle + self.fleet.booting

    def expect(self, at: float, count: int) -> None:
        insort(self.expected, (at, count))

    def forget(self, at: float, count: int) -> None:
        del self.expected[bisect_left(self.expected, (at, count))]

    def tend(self, now: float, queued: int, utc_offset_s: int, may_boot: float) -> None:
        """Sleep and wake nodes as the policy says."""
        size, fleet = self.kind.nodes, self.fleet
        load = PoolLoad(
            size=size, used=size - self.free, idle_awake=self.awake, queued=queued, utc_offset_s=utc_offset_s
        )
        advice = self.policy.advise(now, load)
        surplus = self.awake - advice.spare_nodes
        sleep_at = fleet.sleep(now, surplus, advice.idle_time_s) if surplus > 0 else inf
        if (wanted := int(min(-surplus, fleet.asleep, may_boot))) > 0:
            fleet.wake(now, wanted)
        self.next_at = min(sleep_at, max(advice.review_at, now + 1))


class Share(NamedTuple):
    part: Part
    nodes: int
    gear: Gear


class Offer(NamedTuple):
    """Nodes for a job."""

    shares: tuple[Share, ...]
    pace: float
    stretch: float = 1  # against full speed on the same nodes

    @property
    def nodes(self) -> int:
        return sum(share.nodes for share in self.shares)

    def boot_s(self) -> float:
        return max(
            (each.part.kind.power.boot_time_s for each in self.shares if each.nodes > each.part.awake), default=0
        )

    def peak_watts(self) -> float:
        """Above what its nodes would draw at rest."""
        return sum(
            nodes * max(0, max(gear.watts, part.kind.power.boot_watts) - part.kind.resting_watts)
            for part, nodes, gear in self.shares
        )


class Promise(NamedTuple):
    """To the first job that lacks nodes: when it is sure to have them, and what will be left over."""

    at: float
    nodes: int
    watts: float
    likely_at: float = -inf  # when it is guessed to, if jobs that are guessed to end by then may pass it

    def is_in_time(self, now: float, limit_s: float, guess_s: float) -> bool:
        return now + limit_s <= self.at or now + _CAUTION * guess_s <= self.likely_at

    def after(self, offer: Offer, now: float, limit_s: float, guess_s: float) -> "Promise | None":
        """What is left of it once another job has started, or None if that would break it."""
        if self.is_in_time(now + offer.boot_s(), limit_s * offer.pace, guess_s * offer.pace):
            return self
        left = self._replace(nodes=self.nodes - offer.nodes, watts=self.watts - offer.peak_watts())
        return left if left.nodes >= 0 and left.watts >= 0 else None
