"""A node's hardware, and what is free of it."""

from msgspec import Struct

from clues_engine.model.cluster import Node
from clues_engine.model.job import Gres


class Shape(Struct, frozen=True, cache_hash=True):
    """A node's hardware, as far as jobs can use it."""

    cpus: int
    memory_mb: int
    sockets: int
    threads_per_core: int
    tmp_disk_mb: int
    gres: tuple[Gres, ...]
    shared_gres: frozenset[str]
    weight: int
    watts: float  # over its speed

    @classmethod
    def of(cls, node: Node, watts: float) -> "Shape":
        cpus, memory_mb = node.cpus - node.reserved_cpus, node.memory_mb - node.reserved_memory_mb
        sockets, threads = max(1, node.sockets), max(1, min(node.threads_per_core, cpus))
        return cls(cpus, memory_mb, sockets, threads, node.tmp_disk_mb, node.gres, node.shared_gres, node.weight, watts)

    def cost(self) -> tuple[float, ...]:
        """Lower is woken first: fewer watts, then the scheduler's own order, then the node that is least special."""
        return self.watts, self.weight, sum(gres.count for gres in self.gres), self.cpus, self.memory_mb


class Room(Struct, frozen=True, cache_hash=True):
    """What is free on a node. Nodes with equal rooms are interchangeable, and are reasoned about together."""

    shape: Shape
    cpus: int
    memory_mb: int
    gres: tuple[int, ...]  # in the order of shape.gres
    unused: bool
    # The CPUs in use here by each partition that limits them.
    by_partition: tuple[tuple[str, int], ...] = ()

    @classmethod
    def empty(cls, shape: Shape) -> "Room":
        return cls(shape, shape.cpus, shape.memory_mb, tuple(gres.count for gres in shape.gres), True)

    @classmethod
    def of(cls, node: Node, shape: Shape) -> "Room":
        room = cls.empty(shape)
        if not (node.used_cpus or node.used_memory_mb or node.used_gres):
            return room
        return room.less(node.used_cpus, node.used_memory_mb, node.used_gres)

    def count(self, wanted: Gres) -> int:
        return sum(free for free, gres in zip(self.gres, self.shape.gres, strict=True) if _serves(gres, wanted))

    def less(self, cpus: int, memory_mb: int, used: tuple[Gres, ...]) -> "Room":
        gres = self._gres_less(used) if used else self.gres
        cpus, memory_mb = max(0, self.cpus - cpus), max(0, self.memory_mb - memory_mb)
        return Room(self.shape, cpus, memory_mb, gres, False, self.by_partition)

    def _gres_less(self, used: tuple[Gres, ...]) -> tuple[int, ...]:
        free = list(self.gres)
        # Typed amounts go first, so that an untyped one does not use up the only type that they can have.
        for wanted in sorted(used, key=lambda gres: gres.type is None):
            left = 0 if wanted.name in self.shape.shared_gres else wanted.count
            for index, gres in enumerate(self.shape.gres):
                if _serves(gres, wanted):
                    taken = min(left, free[index])
                    free[index] -= taken
                    left -= taken
        return tuple(free)

    def charged(self, partition: str, cpus: int) -> "Room":
        """The same room, with so many more CPUs counted against a partition's limit for each node."""
        used = dict(self.by_partition)
        used[partition] = used.get(partition, 0) + cpus
        return Room(self.shape, self.cpus, self.memory_mb, self.gres, self.unused, tuple(sorted(used.items())))

    def layouts(self) -> list[list[int]]:
        """The free cores of each socket if they are spread evenly, and if packed. No scheduler says which."""
        shape = self.shape
        cores, size = self.cpus // shape.threads_per_core, -(-shape.cpus // (shape.threads_per_core * shape.sockets))
        spread = [(cores + socket) // shape.sockets for socket in range(shape.sockets)]
        packed = [max(0, min(size, cores - socket * size)) for socket in range(shape.sockets)]
        return [spread] if self.unused else [spread, packed]


def _serves(gres: Gres, wanted: Gres) -> bool:
    return gres.name == wanted.name and wanted.type in (None, gres.type)
