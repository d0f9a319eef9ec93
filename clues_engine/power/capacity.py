"""The cluster's free room while jobs are placed on it. A set of nodes is an int, with one bit for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FeatureTest
from clues_engine.power.offers import Room, Shape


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


def lowest(nodes: int) -> int:
    return (nodes & -nodes).bit_length() - 1


def members(nodes: int) -> Iterator[int]:
    digits = bin(nodes)[:1:-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


def as_set(indexes: Iterable[int]) -> int:
    ordered = sorted(indexes)
    if not ordered:
        return 0
    data = bytearray(ordered[-1] // 8 + 1)
    for index in ordered:
        data[index >> 3] |= 1 << (index & 7)
    return int.from_bytes(data, "little")


class Capacity:
    """Every node of the scheduler, ours or not, in the scheduler's order."""

    def __init__(self, snapshot: Snapshot, tiers: Mapping[str, Tier], watts: Mapping[str, float]) -> None:
        """``tiers`` holds the nodes that can take jobs; ``watts`` those whose power draw is known."""
        nodes = snapshot.nodes
        usual_watts = sum(watts.values()) / len(watts) if watts else 1
        self.names = [node.name for node in nodes]
        self.index = {name: index for index, name in enumerate(self.names)}
        self.everything = (1 << len(nodes)) - 1
        self.tiers = [tiers.get(name) for name in self.names]
        self.rooms: list[Room] = []
        shapes: dict[Shape, Shape] = {}
        by_shape, by_room, by_feature = defaultdict(list), defaultdict(list), defaultdict(list)
        for index, node in enumerate(nodes):
            shape = Shape.of(node, watts.get(node.name, usual_watts))
            shape = shapes.setdefault(shape, shape)
            self.rooms.append(Room.of(node, shape))
            by_shape[shape].append(index)
            if (tier := self.tiers[index]) is not None:
                by_room[tier, self.rooms[index]].append(index)
            for feature in node.features:
                by_feature[feature].append(index)
        self.shapes = {shape: as_set(indexes) for shape, indexes in by_shape.items()}
        self._features = {feature: as_set(indexes) for feature, indexes in by_feature.items()}
        self._in_tier = dict.fromkeys(Tier, 0)
        # Tier, then free CPUs, then room. Full nodes are left out.
        self._free: dict[Tier, dict[int, dict[Room, int]]] = {tier: {} for tier in Tier}
        self.with_room = 0
        for (tier, room), indexes in by_room.items():
            self._add(tier, room, as_set(indexes))
        self.usable = self.in_tiers(Tier)

    def named(self, names: Iterable[str]) -> int:
        return as_set(self.index[name] for name in names if name in self.index)

    def in_tiers(self, tiers: Iterable[Tier]) -> int:
        return sum(self._in_tier[tier] for tier in tiers)

    def passing(self, test: FeatureTest) -> int:
        stack = [self.everything]
        for token in test:
            if token in ("&", "|"):
                right, left = stack.pop(), stack.pop()
                stack.append(left & right if token == "&" else left | right)
            else:
                stack.append(self._features.get(token, 0))
        return stack[-1]

    def groups(self, tier: Tier, among: int, least_cpus: int) -> Iterator[tuple[Room, int]]:
        """Sets of interchangeable nodes of one tier, the fullest first."""
        if not among & self._in_tier[tier]:
            return
        free = self._free[tier]
        for cpus in sorted(free):
            if cpus >= least_cpus:
                for room, nodes in free[cpus].items():
                    if found := nodes & among:
                        yield room, found

    def claim(self, index: int, room: Room) -> None:
        """Leave a node with this room. If it was asleep, later jobs find it booting."""
        tier, old, node = self.tiers[index], self.rooms[index], 1 << index
        assert tier is not None
        self._in_tier[tier] ^= node
        if old.cpus:
            self.with_room ^= node
            rooms = self._free[tier][old.cpus]
            rooms[old] ^= node
            if not rooms[old]:
                del rooms[old]
                if not rooms:
                    del self._free[tier][old.cpus]
        self.rooms[index] = room
        self.tiers[index] = min(tier, Tier.BOOTING)
        self._add(min(tier, Tier.BOOTING), room, node)

    def _add(self, tier: Tier, room: Room, nodes: int) -> None:
        self._in_tier[tier] |= nodes
        if room.cpus:
            rooms = self._free[tier].setdefault(room.cpus, {})
            rooms[room] = rooms.get(room, 0) | nodes
            self.with_room |= nodes
