"""The cluster's free room while jobs are placed on it, indexed so that no job has to look at every node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FeatureTest, Gres, JobState
from clues_engine.power.bits import Stock, as_set, lowest
from clues_engine.power.rooms import Room, Shape

# Each figure for watts makes another kind of node to weigh, so a site that measured every node gets bands.
_MAX_WATT_BANDS = 32


class Tier(IntEnum):
    """How far a node is from taking a job. Lower tiers are used first."""

    OPEN = 0
    READY = 1
    BOOTING = 2
    ASLEEP = 3
    STOPPING = 4
    DOUBTFUL = 5  # asleep, but it has failed before
    DRY_RUN = 6  # asleep, and will not really be woken


AWAKE_TIERS = tuple(tier for tier in Tier if tier < Tier.ASLEEP)
SLEEPING_TIERS = tuple(tier for tier in Tier if tier >= Tier.ASLEEP)


class Capacity:
    """Every node of the scheduler, ours or not, in the scheduler's order."""

    def __init__(
        self,
        snapshot: Snapshot,
        tiers: Mapping[str, Tier],
        watts: Mapping[str, float],
        self_waking: Iterable[str],
        boots: Mapping[str, int],
    ) -> None:
        """``tiers`` holds the nodes that can take jobs; ``watts`` those whose draw over their speed is known.

        The scheduler hands out ``self_waking`` nodes even when they sleep, and has them booted.
        """
        nodes = snapshot.nodes
        usual_watts = sum(watts.values()) / len(watts) if watts else 1
        watts = _banded(watts)
        self.names = [node.name for node in nodes]
        self.index = {name: index for index, name in enumerate(self.names)}
        self.self_waking = {self.index[name] for name in self_waking}
        self.everything = (1 << len(nodes)) - 1
        by_boots = defaultdict(list)
        for index, name in enumerate(self.names):
            by_boots[boots.get(name, 0)].append(index)
        # Sets of nodes, the least cycled first. Of equal sleeping nodes, those are woken.
        self.by_wear = [as_set(by_boots[count]) for count in sorted(by_boots)]
        self.tiers = [tiers.get(name) for name in self.names]
        self.rooms: list[Room] = []
        shapes: dict[Shape, Shape] = {}
        by_shape, by_feature = defaultdict(list), defaultdict(list)
        for index, node in enumerate(nodes):
            shape = Shape.of(node, watts.get(node.name, usual_watts))
            shape = shapes.setdefault(shape, shape)
            self.rooms.append(Room.of(node, shape))
            by_shape[shape].append(index)
            for feature in node.features:
                by_feature[feature].append(index)
        self._charge_partitions(snapshot)
        self.when_empty = [(Room.empty(shape), as_set(indexes)) for shape, indexes in by_shape.items()]
        self.most_cpus = max((shape.cpus for shape in shapes), default=0)
        self._features = {feature: as_set(indexes) for feature, indexes in by_feature.items()}
        self._selections, self._selected = snapshot.selections, dict[int, int]()
        self._index_rooms()

    def _charge_partitions(self, snapshot: Snapshot) -> None:
        """We are not told how a job's CPUs lie on its nodes, and take them to be spread evenly."""
        limited = {(each.name,) for each in snapshot.partitions if each.max_cpus_per_node is not None}
        for job in snapshot.jobs if limited else ():
            if job.state is JobState.RUNNING and job.request.partitions in limited:
                for index in (self.index[name] for name in job.nodes if name in self.index):
                    threads = self.rooms[index].shape.threads_per_core
                    cpus = -(-job.request.cpus // (len(job.nodes) * threads)) * threads
                    self.rooms[index] = self.rooms[index].charged(job.request.partitions[0], cpus)

    def _index_rooms(self) -> None:
        by_room = defaultdict(list)
        for index, (tier, room) in enumerate(zip(self.tiers, self.rooms, strict=True)):
            if tier is not None:
                by_room[tier, room].append(index)
        self._in_tier = dict.fromkeys(Tier, 0)
        # Full nodes are left out of these three.
        self.with_room = 0
        self._by_cpus: dict[Tier, dict[int, int]] = {tier: {} for tier in Tier}
        self._by_room: dict[Room, int] = {}
        for (tier, room), indexes in by_room.items():
            self._toggle(tier, room, as_set(indexes))
        self.usable = self.in_tiers(Tier)
        self.unused = as_set(index for index, room in enumerate(self.rooms) if room.unused)
        self._memory = Stock({index: room.memory_mb for index, room in enumerate(self.rooms) if room.cpus})
        self._gres: dict[Gres, Stock] = {}

    def named(self, names: Iterable[str]) -> int:
        return as_set(self.index[name] for name in names if name in self.index) if names else 0

    def in_tiers(self, tiers: Iterable[Tier]) -> int:
        return sum(self._in_tier[tier] for tier in tiers)

    def is_asleep(self, index: int) -> bool:
        return (self.tiers[index] or 0) >= Tier.ASLEEP

    def passing(self, test: FeatureTest) -> int:
        stack = [self.everything]
        for token in test:
            if token in ("&", "|"):
                right, left = stack.pop(), stack.pop()
                stack.append(left & right if token == "&" else left | right)
            elif (names := self._selections.get(token)) is not None:
                # Many requirements share one set of nodes.
                if id(names) not in self._selected:
                    self._selected[id(names)] = self.named(names)
                stack.append(self._selected[id(names)])
            else:
                stack.append(self._features.get(token, 0))
        return stack[-1]

    def stocked(self, memory_mb: int, wanted: Iterable[Gres]) -> int:
        """All nodes that have this much free, and a few that do not."""
        nodes = self._memory.having(memory_mb)
        for gres in wanted:
            kind = Gres(gres.name, gres.type, 0)
            if kind not in self._gres:
                self._gres[kind] = Stock({i: room.count(kind) for i, room in enumerate(self.rooms) if room.gres})
            nodes &= self._gres[kind].having(gres.count)
        return nodes

    def free_cpus(self, among: int, least_cpus: int) -> int:
        sizes = (each for tier in self._by_cpus.values() for each in tier.items())
        return sum(cpus * (nodes & among).bit_count() for cpus, nodes in sizes if cpus >= least_cpus)

    def groups(self, tier: Tier, among: int, least_cpus: int, fullest_first: bool = True) -> Iterator[tuple[Room, int]]:
        """Sets of interchangeable nodes of one tier."""
        if not among & self._in_tier[tier]:
            return
        by_cpus = self._by_cpus[tier]
        for cpus in sorted(by_cpus, reverse=not fullest_first):
            left = by_cpus[cpus] & among if cpus >= least_cpus else 0
            while left:
                room = self.rooms[lowest(left)]
                nodes = self._by_room[room] & left
                yield room, nodes
                left ^= nodes

    def claim(self, index: int, room: Room) -> None:
        """Leave a node with this room. If it was asleep, later jobs find it booting."""
        tier, old, node = self.tiers[index], self.rooms[index], 1 << index
        assert tier is not None
        self._toggle(tier, old, node)
        self.rooms[index] = room
        self.tiers[index] = tier = min(tier, Tier.BOOTING)
        self._toggle(tier, room, node)
        if old.unused != room.unused:
            self.unused ^= node
        if room.cpus:
            self._memory.shrink(index, old.memory_mb, room.memory_mb)
            if room.gres != old.gres:
                for kind, stock in self._gres.items():
                    stock.shrink(index, old.count(kind), room.count(kind))

    def _toggle(self, tier: Tier, room: Room, nodes: int) -> None:
        """Add nodes to the indexes, or take them out if they are there."""
        self._in_tier[tier] ^= nodes
        if room.cpus > 0:
            self.with_room ^= nodes
            by_cpus, by_room = self._by_cpus[tier], self._by_room
            if left := by_cpus.pop(room.cpus, 0) ^ nodes:
                by_cpus[room.cpus] = left
            if left := by_room.pop(room, 0) ^ nodes:
                by_room[room] = left


def _banded(watts: Mapping[str, float]) -> Mapping[str, float]:
    figures = sorted(set(watts.values()))
    size = -(-len(figures) // _MAX_WATT_BANDS)
    band = {figure: figures[place - place % size] for place, figure in enumerate(figures)}
    return {name: band[figure] for name, figure in watts.items()}
