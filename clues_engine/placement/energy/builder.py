"""Laying tasks on the nodes one after another, and counting the energy."""

from bisect import insort
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from clues_engine.model.energy import NodeClass, Profile
from clues_engine.placement.energy.gears import FULL_SPEED, Gear, paces, tail_joules
from clues_engine.placement.energy.problem import Problem, Task

# CPUs that come free together: when, whether they are asleep and boot until then, and how many.
_Group = tuple[float, bool, float]
# A way to choose among a class's groups: pass over so many of the earliest, or over those that are asleep.
AWAKE_ONLY = -1


class Way(NamedTuple):
    """One way to run a task."""

    parts: tuple[tuple[int, int, Gear], ...]  # each a room's number, CPUs and gear
    pace: float
    watts: float  # above the floor
    peak_watts: float  # above what its nodes would draw at rest
    stretch: float


def ways_of(problem: Problem, task: Task) -> tuple[Way, ...]:
    """Only a power cap can make a task run slower than the slowdown limit allows."""
    kinds, settings = tuple(room.kind for room in problem.rooms), problem.settings
    limit = settings.slowdown_limit if problem.steps.frequency and task.is_exclusive else FULL_SPEED
    shape = (kinds, task.cpus, task.nodes, task.is_exclusive, task.profile, task.classes)
    found = _ways(*shape, limit)
    if settings.power_cap is None:
        return found
    headroom = settings.power_cap - sum(kind.nodes * kind.resting_watts for kind in kinds)
    under = tuple(way for way in found if way.peak_watts <= headroom)
    return (
        under
        or tuple(way for way in _ways(*shape, inf if limit >= 0 else FULL_SPEED) if way.peak_watts <= headroom)[:1]
    )


@lru_cache(maxsize=8192)
def _ways(
    kinds: Sequence[NodeClass],
    cpus: int,
    nodes: int,
    is_exclusive: bool,
    profile: Profile,
    classes: frozenset[str] | None,
    limit: float,
) -> tuple[Way, ...]:
    allowed = [(room, kind) for room, kind in enumerate(kinds) if classes is None or kind.name in classes]
    shares: list[list[tuple[int, int]]] = []
    for room, kind in allowed:
        whole = max(nodes, -(-cpus // kind.cpus), 1)
        if whole <= kind.nodes:
            shares.append([(room, whole * kind.cpus if is_exclusive else max(cpus, 1))])
    if not shares and (spread := _spread(allowed, cpus, nodes)):
        shares.append(spread)
    found = []
    for share in shares:
        for pace, stretch, fitting in paces(tuple(kinds[room] for room, _ in share), profile, limit):
            parts = tuple((room, count, gear) for (room, count), gear in zip(share, fitting, strict=True))
            loads = [(count / kinds[room].cpus, kinds[room], gear.watts) for room, count, gear in parts]
            watts = sum(size * (drawn - kind.floor_watts) for size, kind, drawn in loads)
            peak = sum(size * max(0, max(w, kind.power.boot_watts) - kind.resting_watts) for size, kind, w in loads)
            found.append(Way(parts, pace, watts, peak, stretch))
    return tuple(found)


def _spread(allowed: Sequence[tuple[int, NodeClass]], cpus: int, nodes: int) -> list[tuple[int, int]] | None:
    share = []
    for room, kind in sorted(allowed, key=lambda each: -each[1].speed):
        whole = min(kind.nodes, max(nodes, -(-cpus // kind.cpus)))
        share.append((room, whole * kind.cpus))
        cpus, nodes = cpus - whole * kind.cpus, nodes - whole
        if cpus <= 0 and nodes <= 0:
            return share
    return None


class Builder:
    """No task goes back into a gap before an earlier one. A sleeping node is woken just in time."""

    def __init__(self, problem: Problem) -> None:
        self.joules = 0.0
        self._kinds = [room.kind for room in problem.rooms]
        self._groups: list[list[_Group]] = []
        for room in problem.rooms:
            kind = room.kind
            held = [(max(0, until), False, float(count)) for until, count in room.held]
            idle = (kind.nodes - room.asleep) * kind.cpus - sum(count for _, _, count in held)
            groups = [(0, False, idle), (kind.power.boot_time_s, True, room.asleep * kind.cpus), *held]
            self._groups.append(sorted(each for each in groups if each[2] > 0))
            self.joules += (kind.nodes - room.asleep) * tail_joules(kind)
        self._watts = self._headroom(problem)

    def _headroom(self, problem: Problem) -> list[_Group] | None:
        """The watts under the cap come free in groups, as CPUs do."""
        if (left := problem.settings.power_cap) is None:
            return None
        left -= sum(kind.nodes * kind.resting_watts for kind in self._kinds)
        groups = []
        held = ((until, count, room.kind) for room in problem.rooms for until, count in room.held)
        for until, count, kind in sorted(held, key=lambda each: -each[0]):
            drawn = min(left, max(0, count / kind.cpus * (kind.power.busy_watts - kind.resting_watts)))
            groups.append((max(0, until), False, drawn))
            left -= drawn
        return sorted([(0, False, left), *groups])

    def start_of(self, way: Way, skip: int) -> float:
        start = max([_ready_at(self._groups[room], count, skip) for room, count, _ in way.parts])
        return max(start, _ready_at(self._watts, way.peak_watts, 0)) if self._watts else start

    def waste(self, way: Way, skip: int, start: float, *, takes: bool = False) -> float:
        """The joules of booting its nodes, or of their idling until it starts."""
        joules = 0.0
        for room, count, _ in way.parts:
            kind, groups = self._kinds[room], self._groups[room]
            for place, taken in _chosen(groups, count, skip, start):
                free_at, is_asleep, size = groups[place]
                if is_asleep or start - free_at > kind.idle_time_s + kind.power.boot_time_s:
                    joules += taken / kind.cpus * (kind.power.cycle_joules() + tail_joules(kind))
                else:
                    joules += taken / kind.cpus * (start - free_at) * (kind.power.idle_watts - kind.floor_watts)
                if takes:
                    groups[place : place + 1] = [(free_at, is_asleep, size - taken)] * (taken < size)
        return joules

    def lay(self, way: Way, skip: int, start: float, length_s: float) -> float:
        """Returns its end."""
        end = start + length_s * way.pace
        self.joules += self.waste(way, skip, start, takes=True) + way.watts * (end - start)
        for room, count, _ in way.parts:
            insort(self._groups[room], (end, False, count))
        if self._watts and way.peak_watts:
            for place, taken in _chosen(self._watts, way.peak_watts, 0, start):
                free_at, _, size = self._watts[place]
                self._watts[place : place + 1] = [(free_at, False, size - taken)] * (taken < size)
            insort(self._watts, (end, False, way.peak_watts))
        return end


def _ready_at(groups: Sequence[_Group], count: float, skip: int) -> float:
    for free_at, is_asleep, size in groups[skip:] if skip > 0 else groups:
        if skip != AWAKE_ONLY or not is_asleep:
            count -= size
            if count <= 1e-6:
                return free_at
    return inf


def _chosen(groups: Sequence[_Group], count: float, skip: int, start: float) -> list[tuple[int, float]]:
    """The places of groups, the last first, and how much of each. The earliest that are awake go before any asleep."""
    chosen, sleeping = [], None
    for place in range(max(0, skip), len(groups)):
        free_at, is_asleep, size = groups[place]
        if free_at > start or count <= 0:
            break
        if is_asleep:
            sleeping = place
        else:
            chosen.append((place, min(size, count)))
            count -= size
    if count > 0 and sleeping is not None:
        chosen.append((sleeping, count))
    return sorted(chosen, reverse=True) if len(chosen) > 1 else chosen
