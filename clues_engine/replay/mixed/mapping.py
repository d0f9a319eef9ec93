"""Which nodes a job gets, and at what frequency."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import merge
from math import inf
from typing import NamedTuple

from clues_engine.model.energy import NO_PROFILE, Profile
from clues_engine.placement.energy.gears import FULL_SPEED, gears, paces, tail_joules
from clues_engine.replay.jobs import ASSUMED_LIMIT_S, TraceJob
from clues_engine.replay.mixed.platform import Offer, Part, Share
from clues_engine.replay.mixed.rules import Rules, Scheduler


class Want(NamedTuple):
    job: TraceJob
    profile: Profile
    length_s: float  # as guessed

    @property
    def limit_s(self) -> float:
        """A job that overran its limit is planned for as it ran."""
        return max(self.job.limit_s or ASSUMED_LIMIT_S, self.job.run_s)


def fill(want: Want, supply: Iterable[tuple[Part, int]]) -> dict[Part, int] | None:
    """Take nodes in this order until it has both its nodes and its CPUs."""
    nodes, cpus, taken = want.job.nodes, want.job.cpus, dict[Part, int]()
    for part, most in supply:
        if count := min(most, max(nodes, -(-cpus // part.kind.cpus))):
            taken[part] = taken.get(part, 0) + count
            nodes, cpus = nodes - count, cpus - count * part.kind.cpus
            if nodes <= 0 and cpus <= 0:
                return taken
    return None


def geared(want: Want, taken: Mapping[Part, int], most_slowdown: float) -> list[Offer]:
    found = paces(tuple([part.kind for part in taken]), want.profile, most_slowdown)
    return [Offer(tuple(map(Share, taken, taken.values(), chosen)), pace, stretch) for pace, stretch, chosen in found]


class Mapper:
    def __init__(self, parts: Sequence[Part], rules: Rules) -> None:
        self._parts, self._rules = parts, rules
        self.is_ours = rules.scheduler is Scheduler.ENERGY
        self._maps = self.is_ours and rules.steps.mapping
        self._most_slowdown = rules.settings.slowdown_limit if self.is_ours and rules.steps.frequency else FULL_SPEED
        self._most_watts = max(part.kind.power.busy_watts for part in parts)
        self._slowest_first = sorted(parts, key=lambda part: part.kind.speed)
        self._mean_speed = sum(p.kind.nodes * p.kind.speed for p in parts) / sum(p.kind.nodes for p in parts)
        self._speeds = sorted({part.kind.speed for part in parts}, reverse=True)

        def joules_for_work(part: Part) -> float:
            return gears(part.kind, NO_PROFILE, FULL_SPEED)[0].watts / part.kind.cpus / part.kind.speed

        by_thrift = sorted(parts, key=joules_for_work)
        self._usual = (
            by_thrift if rules.scheduler is Scheduler.EFFICIENT else sorted(parts, key=lambda p: -p.kind.speed)
        )

    def offers(self, want: Want, free: Mapping[Part, int]) -> list[Offer]:
        fills = [fill(want, ((part, free[part]) for part in self._usual))]
        if not fills[0]:
            return []
        if self._rules.scheduler is Scheduler.MIN_MIN or self._maps:
            fills.append(fill(want, ((part, min(free[part], part.awake)) for part in self._usual)))
        if self._maps:
            for speed in self._speeds:
                able = [(part, free[part]) for part in self._slowest_first if part.kind.speed >= speed]
                # The first leaves the faster nodes to other jobs.
                if able[0][1] and (sparing := fill(want, able)):
                    fills += [sparing, fill(want, self._cheapest_first(want, free, speed))]
        distinct = {frozenset(each.items()): each for each in fills if each}
        return [offer for taken in distinct.values() for offer in geared(want, taken, self._most_slowdown)]

    def capped(self, want: Want, free: Mapping[Part, int], headroom: float) -> list[Offer]:
        """Where nothing else keeps the power cap: the nodes that add least, as slowly as the job can be run."""

        def added(part: Part) -> float:
            return part.kind.power.busy_watts - part.kind.resting_watts

        # Nodes are taken whole, so a narrow job may add less on a small one. The last order is the reference's:
        # every scheduler must be able to run what that can.
        for key in (lambda part: added(part) / part.kind.cpus, added, lambda part: -part.kind.speed):
            taken = fill(want, ((part, free[part]) for part in sorted(self._parts, key=key)))
            offers = geared(want, taken, inf if self._most_slowdown >= 0 else FULL_SPEED) if taken else []
            if any(each.peak_watts() <= headroom for each in offers):
                return offers
        return []

    def _cheapest_first(self, want: Want, free: Mapping[Part, int], speed: float) -> list[tuple[Part, int]]:
        """The nodes that are at least so fast, by their joules for each CPU of this job."""
        lots = []
        for place, part in enumerate(self._parts):
            if (kind := part.kind).speed >= speed and free[part]:
                choices = gears(kind, want.profile, FULL_SPEED if self._most_slowdown < 0 else inf)
                watts = [
                    gear.watts for gear in choices if gear.pace <= (1 + max(0, self._most_slowdown)) / speed + 1e-9
                ][-1]
                running, useful = (watts - kind.floor_watts) * want.length_s / speed, min(kind.cpus, want.job.cpus or 1)
                awake = min(free[part], part.awake)
                lots.append(((running + _waste(part, 1, 0)) / useful, place, awake))
                lots.append(((running + _waste(part, 0, 1)) / useful, place, free[part] - awake))
        return [(self._parts[place], count) for _, place, count in sorted(lots)]

    def cost(self, want: Want, offer: Offer, price: float, crowding: float) -> float:
        """Joules, with ``price`` for each second until it ends and ``crowding`` for each node-second that it holds."""
        run_s, boot_s = want.length_s * offer.pace, offer.boot_s()
        if not self.is_ours:
            return boot_s + run_s
        joules, held = 0.0, 0.0
        for part, nodes, gear in offer.shares:
            kind, awake = part.kind, min(nodes, part.awake)
            joules += nodes * (gear.watts - kind.floor_watts) * run_s + _waste(part, awake, nodes - awake)
            held += nodes * kind.speed / self._mean_speed
            joules += awake * boot_s * (kind.power.idle_watts - kind.floor_watts)
        return joules + (price + crowding * held) * (boot_s + run_s)

    def better_later(
        self, want: Want, free: Mapping[Part, int], now: float, until: float, cost: float, price: float, crowding: float
    ) -> dict[Part, int] | None:
        """The nodes that it had better wait for, if running jobs are expected to free such by ``until``.

        ``free`` is negative where jobs ahead of it wait for those nodes too.
        """
        # Where a second costs more than all that the job draws in it, only short waits could pay.
        if not self._maps or price > self._most_watts * want.job.width(1):
            return None
        if not (ideal := self._best(want, {p: p.kind.nodes for p in self._parts}, price, crowding)):
            return None
        if (saving := cost - ideal[0]) <= 0:
            return None
        wanted, later = {share.part for share in ideal[1].shares}, dict(free)
        releases = merge(
            *([(at, place, count) for at, count in p.expected] for place, p in enumerate(self._parts) if p in wanted)
        )
        for at, place, count in releases:
            # A job that has outlived its guess may go on for any time.
            if at <= now:
                continue
            if at > until or price * (at - now) > saving:
                return None
            later[self._parts[place]] += count
            if fill(want, ((part, max(0, later[part])) for part in wanted)):
                found = self._best(want, {part: max(0, count) for part, count in later.items()}, price, crowding)
                is_better = found and found[0] + price * (at - now) < cost
                return {share.part: share.nodes for share in found[1].shares} if found and is_better else None
        return None

    def _best(self, want: Want, free: Mapping[Part, int], price: float, crowding: float) -> tuple[float, Offer] | None:
        costed = ((self.cost(want, offer, price, crowding), offer) for offer in self.offers(want, free))
        return min(costed, key=lambda each: each[0], default=None)


def _waste(part: Part, awake: int, asleep: int) -> float:
    """A job starts each node's idle time afresh. One that was awake was halfway through its own."""
    return tail_joules(part.kind) * (awake / 2 + asleep) + asleep * part.kind.power.cycle_joules()
