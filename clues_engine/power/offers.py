"""What one node can give to one job. Where schedulers differ, these are the rules of Slurm's select/cons_tres."""

from operator import ge

from clues_engine.model.cluster import Partition, Snapshot
from clues_engine.model.job import Gres, Request
from clues_engine.power.rooms import Room, Shape

UNLIMITED = 1 << 62

# Tasks, CPUs, then each resource that is asked for per job.
Offer = tuple[int, ...]


def _gpus(amounts: tuple[Gres, ...]) -> int:
    return sum(gres.count for gres in amounts if gres.name == "gpu") if amounts else 0


def _times(amounts: tuple[Gres, ...], factor: int) -> tuple[Gres, ...]:
    return tuple(Gres(gres.name, gres.type, gres.count * factor) for gres in amounts) if amounts else ()


class Ask:
    """A request in one partition, under the scheduler's rules for sharing nodes.

    Where we cannot know what the scheduler will accept, a plain ask assumes the worst, so that the job surely starts
    on the nodes found for it. A ``hopeful`` one assumes the best, and is for when that finds none.
    """

    def __init__(self, request: Request, partition: Partition | None, snapshot: Snapshot, hopeful: bool = False):
        self.request = request
        self.hopeful = hopeful
        self._counts_memory = snapshot.counts_memory
        self._whole_cores = snapshot.whole_cores
        self._memory_per_cpu_mb = request.memory_per_cpu_mb if snapshot.counts_memory else 0
        self.exclusive = request.exclusive or snapshot.whole_nodes or bool(partition and partition.exclusive)
        self._partition = partition.name if partition else ""
        self._max_cpus = partition.max_cpus_per_node if partition else None
        self._by_socket = bool(request.tasks_per_socket) or request.sockets_per_node * request.cores_per_socket > 1
        self.min_nodes = max(1, request.min_nodes, len(request.required_nodes))
        # GPUs that are tied to no socket can pass for those of each.
        sockets = 1 if hopeful else request.sockets_per_node
        self._per_node = (*request.gres_per_node, *_times(request.gres_per_socket, sockets))
        self._per_task, self._per_job = request.gres_per_task, request.gres_per_job
        tasks = max(1, request.tasks)
        self._overcommits = tasks > request.cpus > 0
        if self._overcommits:
            self._per_job = self._per_job or _times(self._per_task, tasks)
            tasks = self.min_nodes = max(self.min_nodes, -(-tasks // (request.tasks_per_node or tasks)))
        self._cpus_per_task = max(1, request.cpus_per_task, _gpus(self._per_task) * request.cpus_per_gpu)
        self._least_tasks = request.tasks_per_node or self._fewest_tasks()
        # Slurm holds a job's least CPUs against the free ones, and not always against those that it would get.
        self.least_cpus = max(self._cpus_per_task * self._least_tasks, 0 if hopeful else request.min_cpus_per_node)
        self.max_nodes = max(self.min_nodes, self._most_nodes(partition))
        # Slurm adds up the nodes' CPUs, and mostly does not check that they hold whole tasks.
        self._splits_tasks = (
            self._cpus_per_task > 1
            and min(tasks, self.max_nodes) > 1
            and not (self._memory_per_cpu_mb or request.tasks_per_node or self._per_task)
        )
        if hopeful and self._splits_tasks:
            tasks = self.min_nodes
        self.need: Offer = (tasks, max(1, request.cpus), *[gres.count for gres in self._per_job])
        self._offers: dict[Room, Offer | None] = {}
        self._left: dict[Room, Room | None] = {}

    def _fewest_tasks(self) -> int:
        """Slurm takes a limit on the tasks of a socket or core as the least that each node must hold, too."""
        request = self.request
        if self._overcommits:
            return 1
        if request.tasks_per_socket or request.tasks_per_core:
            return request.tasks_per_socket or request.tasks_per_core or 1
        # Some releases split tasks that are counted per GPU evenly, over the fewest nodes that the job allows.
        follow_gpus = request.cpus_per_gpu * _gpus(self._per_job) >= request.tasks * request.cpus_per_task
        return max(1, request.tasks // self.min_nodes) if follow_gpus and not self.hopeful else 1

    def _most_nodes(self, partition: Partition | None) -> int:
        request = self.request
        bounds = [request.max_nodes or UNLIMITED, (partition and partition.max_nodes) or UNLIMITED]
        # Every node holds a task. A job that names no number of tasks is shown with one for each of its nodes.
        # Counted features get their nodes whatever the tasks.
        unbound = self.hopeful and (request.tasks <= request.min_nodes or self._counts_features())
        if not (request.tasks_per_node or unbound):
            bounds.append(request.tasks)
        # It also holds one of each resource that is asked for per job, which Slurm may hand out more of to that end.
        if not (self.hopeful and request.cpus > self.least_cpus * self.min_nodes):
            bounds += [gres.count for gres in self._per_job]
        return min(bounds)

    def _counts_features(self) -> bool:
        return any(choice.counts for choice in self.request.features)

    def is_in_doubt(self) -> bool:
        """Whether a hopeful ask could find nodes where this one finds none."""
        request = self.request
        may_widen = request.max_nodes != self.min_nodes and bool(
            (self._per_job and max(request.cpus, *self.need[2:]) > self.min_nodes)
            or (request.tasks <= request.min_nodes and request.cpus > self.least_cpus * self.min_nodes)
        )
        over_cap = request.min_cpus_per_node > (self._max_cpus or UNLIMITED)
        unprinted = self._by_socket or self._counts_features()
        return unprinted or self._splits_tasks or may_widen or over_cap or request.cpus_per_gpu > 0

    def least_memory_mb(self, cpus: int) -> int:
        """What must be free on a node that gives the job so many CPUs."""
        return max(self.request.memory_per_node_mb, self._memory_per_cpu_mb * cpus) if self._counts_memory else 0

    def least_gres(self) -> tuple[Gres, ...]:
        """What must be free on each of the job's nodes."""
        shared_out = (Gres(gres.name, gres.type, 1) for gres in self._per_job)
        return (*self._per_node, *self._per_task, *(self._per_job if self.max_nodes == 1 else shared_out))

    def offer(self, room: Room) -> Offer | None:
        """The most that this room can give, or None if it cannot be one of the job's nodes."""
        if room not in self._offers:
            self._offers[room] = self._offer(room) if self._admits(room) else None
        return self._offers[room]

    def fits_alone(self, room: Room) -> bool:
        offer = self.offer(room)
        return offer is not None and all(map(ge, offer, self.need))

    def alone_in(self, room: Room) -> Room | None:
        """What is left of a room that holds the whole job, or None if it does not."""
        if room not in self._left:
            self._left[room] = self.after(room, self.need) if self.fits_alone(room) else None
        return self._left[room]

    def _admits(self, room: Room) -> bool:
        request, shape = self.request, room.shape
        return (
            (room.unused or not self.exclusive)
            and (not request.all_memory or not self._counts_memory or room.memory_mb == shape.memory_mb)
            and request.min_cpus_per_node <= room.cpus // shape.threads_per_core * self._threads_used(shape)
            and request.min_cpus_per_node * self._memory_per_cpu_mb <= room.memory_mb
            and request.tmp_disk_mb <= shape.tmp_disk_mb
            and (request.threads_per_core or 1) <= shape.threads_per_core
            and (not self._per_node or all(room.count(gres) >= gres.count for gres in self._per_node))
        )

    def _threads_used(self, shape: Shape) -> int:
        request, threads = self.request, shape.threads_per_core
        if threads == 1:
            return 1
        return min(
            threads, request.threads_per_core or threads, (request.tasks_per_core or threads) * self._cpus_per_task
        )

    def _free_cpus(self, room: Room) -> int:
        """The CPUs that the job's layout and its partition let it have here."""
        shape, cpus = room.shape, room.cpus
        threads = self._threads_used(shape)
        if self._by_socket:
            possible = [self._cpus_on(layout, shape, threads) for layout in room.layouts()]
            cpus = max(possible) if self.hopeful else min(possible)
        elif threads < shape.threads_per_core:
            cpus = cpus // shape.threads_per_core * threads
        if self.request.tasks_per_core == 1 and self._cpus_per_task % threads:
            # The last core of each task is left half used.
            cpus = cpus // threads // -(-self._cpus_per_task // threads) * self._cpus_per_task
        if self._max_cpus is None:
            return cpus
        if self.exclusive and shape.cpus > self._max_cpus:
            return 0
        return min(cpus, self._max_cpus - dict(room.by_partition).get(self._partition, 0))

    def _cpus_on(self, layout: list[int], shape: Shape, threads: int) -> int:
        request = self.request
        usable = [cores for cores in layout if cores >= request.cores_per_socket]
        if len(usable) < request.sockets_per_node:
            return 0
        if not request.tasks_per_socket:
            return sum(usable) * threads
        tasks = sum(min(cores * threads, request.tasks_per_socket) for cores in usable)
        if request.tasks_per_socket * shape.sockets > shape.cpus or (
            tasks < (request.tasks_per_node or 0) and not self._overcommits
        ):
            return 0
        most = request.tasks_per_socket * self._cpus_per_task
        if self.hopeful:
            most += -most % threads  # older releases count the idle threads of the last core
        return sum(min(cores * threads, most) for cores in usable)

    def _cpus_with_memory(self, cpus: int, room: Room) -> int:
        """Memory per CPU is charged for whole cores, and for the whole of a node that is not shared."""
        shape = room.shape
        paid_for = room.memory_mb // self._memory_per_cpu_mb
        if self.request.tasks_per_core == 1 and self._cpus_per_task == 1 and self._whole_cores:
            paid_for //= shape.threads_per_core
        if self._whole_cores:
            paid_for -= paid_for % self._threads_used(shape)
        return 0 if self.exclusive and paid_for < cpus else min(cpus, paid_for)

    def _offer(self, room: Room) -> Offer | None:
        request = self.request
        memory_mb = room.memory_mb if self._counts_memory else room.shape.memory_mb
        cpus = self._free_cpus(room)
        if self._memory_per_cpu_mb:
            cpus = self._cpus_with_memory(cpus, room)
        if cpus < self.least_cpus or memory_mb < request.memory_per_node_mb:
            return None
        tasks = min(cpus // self._cpus_per_task, request.tasks_per_node or cpus)
        if not (self._per_node or self._per_task or self._per_job):
            return tasks, cpus
        by_cpus = cpus // request.cpus_per_gpu if request.cpus_per_gpu else UNLIMITED
        by_memory = (
            memory_mb // request.memory_per_gpu_mb if request.memory_per_gpu_mb and self._counts_memory else UNLIMITED
        )
        gpus = min(by_cpus, by_memory)
        if self.exclusive:
            # The job gets all of the node's GPUs, and must have its CPUs and memory for each.
            asked = (gres for gres in (*self._per_node, *self._per_task, *self._per_job) if gres.name == "gpu")
            if max(map(room.count, asked), default=0) > (by_memory if self.hopeful else gpus):
                return None
        if request.cpus_per_gpu and not self.exclusive:
            cpus = min(cpus, self._cpus_of_gpus(room))
            tasks = min(tasks, cpus // self._cpus_per_task)
        tasks = min([tasks, *(self._usable(room, gres, gpus) // gres.count for gres in self._per_task)])
        offer = (tasks, cpus, *(self._usable(room, gres, gpus) for gres in self._per_job))
        least_gpus = max(_gpus(self._per_node), _gpus(request.gres_per_socket) * request.sockets_per_node)
        return offer if tasks >= self._least_tasks and min(offer) > 0 and gpus >= least_gpus else None

    def _cpus_of_gpus(self, room: Room) -> int:
        """A job gets no CPUs beyond those of its GPUs: always if its tasks follow them, else in newer releases."""
        request = self.request
        if (of_tasks := request.tasks * request.cpus_per_task) == _gpus(self._per_job) * request.cpus_per_gpu:
            return max(self.least_cpus, of_tasks)
        held = _gpus(self._per_node) or sum(room.count(gres) for gres in (*self._per_task, *self._per_job))
        return UNLIMITED if self.hopeful or not held else max(self.least_cpus, held * request.cpus_per_gpu)

    @staticmethod
    def _usable(room: Room, gres: Gres, most_gpus: int) -> int:
        return min(room.count(gres), most_gpus) if gres.name == "gpu" else room.count(gres)

    def after(self, room: Room, share: Offer) -> Room:
        """The room that is left once the job has this share of it."""
        request, shape = self.request, room.shape
        if self.exclusive:
            return Room(shape, 0, 0, (0,) * len(room.gres), False)
        tasks, cpus, *per_job = share
        used = self._per_node
        if self._per_task or per_job:
            of_job = [Gres(gres.name, gres.type, count) for gres, count in zip(self._per_job, per_job, strict=True)]
            used = _largest((*used, *_times(self._per_task, tasks), *of_job))
        gpus = _gpus(used)
        cpus = max(cpus, tasks * self._cpus_per_task, request.min_cpus_per_node, gpus * request.cpus_per_gpu)
        threads = self._threads_used(shape)
        cores = -(-cpus // threads)
        if request.tasks_per_core == 1:
            cores = max(cores, tasks * -(-self._cpus_per_task // threads))
        taken_cpus = cores * shape.threads_per_core
        if self._whole_cores:
            cpus = cores * threads
        memory_mb = max(request.memory_per_node_mb, request.memory_per_cpu_mb * cpus, request.memory_per_gpu_mb * gpus)
        room = room.less(taken_cpus, room.memory_mb if request.all_memory else memory_mb, used)
        return room if self._max_cpus is None else room.charged(self._partition, taken_cpus)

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


def _largest(amounts: tuple[Gres, ...]) -> tuple[Gres, ...]:
    """Counts per node, per task and per job describe the same devices, so they do not add up."""
    return tuple({(gres.name, gres.type): gres for gres in sorted(amounts, key=lambda gres: gres.count)}.values())
