"""What one node can give to one job."""

from msgspec import Struct

from clues_engine.model.cluster import Node, Partition, Snapshot
from clues_engine.model.job import Gres, Request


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
    watts: float

    @classmethod
    def of(cls, node: Node, watts: float) -> "Shape":
        cpus, memory_mb = node.cpus - node.reserved_cpus, node.memory_mb - node.reserved_memory_mb
        sockets, threads = max(1, node.sockets), max(1, node.threads_per_core)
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
        free = list(self.gres)
        # Typed amounts go first, so that an untyped one does not use up the only type that they can have.
        for wanted in sorted(used, key=lambda gres: gres.type is None):
            left = 0 if wanted.name in self.shape.shared_gres else wanted.count
            for index, gres in enumerate(self.shape.gres):
                if _serves(gres, wanted):
                    taken = min(left, free[index])
                    free[index] -= taken
                    left -= taken
        return Room(self.shape, max(0, self.cpus - cpus), max(0, self.memory_mb - memory_mb), tuple(free), False)


def _serves(gres: Gres, wanted: Gres) -> bool:
    return gres.name == wanted.name and wanted.type in (None, gres.type)


def _gpus(amounts: tuple[Gres, ...]) -> int:
    return sum(gres.count for gres in amounts if gres.name == "gpu")


# Tasks, CPUs, then each of the job's gres_per_job.
Offer = tuple[int, ...]


class Ask:
    """A request in one partition, under the scheduler's rules for sharing nodes."""

    def __init__(self, request: Request, partition: Partition | None, snapshot: Snapshot) -> None:
        self.request = request
        self._counts_memory = snapshot.counts_memory
        self._whole_cores = snapshot.whole_cores
        self._exclusive = request.exclusive or snapshot.whole_nodes or bool(partition and partition.exclusive)
        self._max_cpus = partition.max_cpus_per_node if partition else None
        per_socket = (Gres(g.name, g.type, g.count * request.sockets_per_node) for g in request.gres_per_socket)
        self._per_node = (*request.gres_per_node, *per_socket)
        self._per_task = tuple(gres for gres in request.gres_per_task if gres.count)
        self._cpus_per_task = max(1, request.cpus_per_task, _gpus(self._per_task) * request.cpus_per_gpu)
        self._offers: dict[Room, Offer | None] = {}
        self.min_nodes = max(1, request.min_nodes, len(request.required_nodes))
        # Every node of a job holds at least one of each resource that is asked for per job.
        bounds = [request.max_nodes, partition.max_nodes if partition else None]
        bounds += [gres.count for gres in request.gres_per_job]
        self.max_nodes = max(self.min_nodes, min((bound for bound in bounds if bound), default=1 << 62))
        self.need: Offer = (max(1, request.tasks), request.cpus, *(gres.count for gres in request.gres_per_job))
        self.least_cpus = max(self._cpus_per_task, request.min_cpus_per_node)

    def offer(self, room: Room) -> Offer | None:
        """The most that this room can give, or None if it cannot be one of the job's nodes."""
        if room not in self._offers:
            self._offers[room] = self._offer(room) if self._admits(room) else None
        return self._offers[room]

    def fits_alone(self, room: Room) -> bool:
        offer = self.offer(room)
        return offer is not None and all(map(int.__ge__, offer, self.need))

    def _admits(self, room: Room) -> bool:
        request, shape = self.request, room.shape
        return (
            (room.unused or not self._exclusive)
            and (not request.all_memory or not self._counts_memory or room.memory_mb == shape.memory_mb)
            and request.tmp_disk_mb <= shape.tmp_disk_mb
            and request.sockets_per_node <= shape.sockets
            and request.cores_per_socket * shape.sockets * shape.threads_per_core <= max(shape.cpus, shape.sockets)
            and (request.threads_per_core or 1) <= shape.threads_per_core
            and all(room.count(gres) >= gres.count for gres in self._per_node)
        )

    def _threads_used(self, shape: Shape) -> int:
        return min(shape.threads_per_core, self.request.threads_per_core or shape.threads_per_core)

    def _offer(self, room: Room) -> Offer | None:
        request, shape = self.request, room.shape
        memory_mb = room.memory_mb if self._counts_memory else shape.memory_mb
        cpus = min(room.cpus, self._max_cpus or room.cpus)
        cores, threads = cpus // shape.threads_per_core, self._threads_used(shape)
        if threads < shape.threads_per_core:
            cpus = cores * threads
        if request.memory_per_cpu_mb and self._counts_memory:
            cpus = min(cpus, memory_mb // request.memory_per_cpu_mb)
        gpus = min(
            cpus // request.cpus_per_gpu if request.cpus_per_gpu else 1 << 62,
            memory_mb // request.memory_per_gpu_mb if request.memory_per_gpu_mb else 1 << 62,
        )
        tasks = min(
            cpus // self._cpus_per_task,
            request.tasks_per_node or cpus,
            (request.tasks_per_socket or cpus) * shape.sockets,
            (request.tasks_per_core or cpus) * max(1, cores),
            *(self._usable(room, gres, gpus) // gres.count for gres in self._per_task),
        )
        offer = (tasks, cpus, *(self._usable(room, gres, gpus) for gres in request.gres_per_job))
        enough = cpus >= request.min_cpus_per_node and memory_mb >= request.memory_per_node_mb
        return offer if enough and min(offer) > 0 and gpus >= _gpus(self._per_node) else None

    @staticmethod
    def _usable(room: Room, gres: Gres, most_gpus: int) -> int:
        return min(room.count(gres), most_gpus) if gres.name == "gpu" else room.count(gres)

    def after(self, room: Room, share: Offer) -> Room:
        """The room that is left once the job has this share of it."""
        request, shape = self.request, room.shape
        if self._exclusive:
            return Room(shape, 0, 0, (0,) * len(room.gres), False)
        tasks, cpus, *per_job = share
        used = (
            *self._per_node,
            *(Gres(g.name, g.type, g.count * tasks) for g in self._per_task),
            *(Gres(g.name, g.type, count) for g, count in zip(request.gres_per_job, per_job, strict=True)),
        )
        gpus = _gpus(used)
        cpus = max(cpus, tasks * self._cpus_per_task, request.min_cpus_per_node, gpus * request.cpus_per_gpu)
        threads = self._threads_used(shape)
        if self._whole_cores or threads < shape.threads_per_core:
            cores = max(-(-cpus // threads), -(-tasks // (request.tasks_per_core or tasks)))
            cpus, taken_cpus = cores * threads, cores * shape.threads_per_core
        else:
            taken_cpus = cpus
        memory_mb = max(request.memory_per_node_mb, request.memory_per_cpu_mb * cpus, request.memory_per_gpu_mb * gpus)
        return room.less(taken_cpus, room.memory_mb if request.all_memory else memory_mb, used)

    def shares(self, offers: list[Offer]) -> list[Offer]:
        """Split the job over its nodes: one of everything for each, then the first nodes are filled first."""
        left = [max(0, total - len(offers)) for total in self.need]
        shares: list[Offer] = []
        for offer in offers:
            extra = [min(most - 1, rest) for most, rest in zip(offer, left, strict=True)]
            tasks = 1 + extra[0]
            # CPUs follow the tasks; only those beyond the tasks' own are handed out like the rest.
            beyond = max(
                0, left[1] - left[0] * self._cpus_per_task - (len(offers) - len(shares)) * (self._cpus_per_task - 1)
            )
            extra[1] = min(offer[1], tasks * self._cpus_per_task + beyond) - 1
            left = [max(0, rest - taken) for rest, taken in zip(left, extra, strict=True)]
            shares.append(tuple(1 + taken for taken in extra))
        return shares
