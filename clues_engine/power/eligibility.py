"""Whether a pending job may start at all, and on which nodes: partitions, reservations, features and node lists."""

from functools import reduce
from math import inf
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.cluster import Partition, Reservation, Snapshot
from clues_engine.model.job import Job, Request, Wait
from clues_engine.model.reasons import JobReason
from clues_engine.model.site import SiteSettings
from clues_engine.power.capacity import Capacity
from clues_engine.power.offers import Ask

_FINAL_WAITS = {Wait.HELD: JobReason.HELD, Wait.DEPENDENCY: JobReason.DEPENDENCY, Wait.LIMIT: JobReason.LIMIT}


class Option(Struct):
    """One way to run a job: in one partition and reservation, under one reading of its features."""

    ask: Ask
    suitable: int  # nodes that could ever run it this way
    allowed: int  # of those, the ones that no other reservation takes while it runs
    required: int
    counts: tuple[tuple[int, int], ...]  # at least so many of these nodes
    tier: int
    start_at: float
    end_at: float
    is_simple: bool  # one node could do, and any of the allowed ones


class Options(Struct, eq=False):
    """The ways to run a job, shared by all jobs that ask for the same. The hopeful ways come last."""

    ways: list[Option]
    tier: int
    start_at: float


class Eligibility:
    def __init__(self, snapshot: Snapshot, capacity: Capacity, settings: SiteSettings, now: float) -> None:
        self._snapshot, self._capacity, self._settings, self._now = snapshot, capacity, settings, now
        self._partitions = {each.name: (each, capacity.named(each.nodes)) for each in snapshot.partitions}
        self._reservations = [(each, capacity.named(each.nodes)) for each in snapshot.reservations]
        self._in_maintenance = capacity.named(node.name for node in snapshot.nodes if node.maintenance)
        self._known: dict[tuple[Request, Wait | None, bool, float], Options | JobReason] = {}
        self._asks: dict[tuple[Request, str | None], list[Ask]] = {}
        self._exclusive = {each.name for each in snapshot.partitions if each.exclusive}

    def of(self, job: Job) -> Options | JobReason:
        """The job's options, or why it is no demand."""
        settings = self._settings
        if job.wait in _FINAL_WAITS:
            return _FINAL_WAITS[job.wait]
        if (
            job.qos in settings.ignore_qos
            or job.account in settings.ignore_accounts
            or job.user in settings.ignore_users
        ):
            return JobReason.IGNORED
        start_at = max(self._now, job.eligible_at or 0)
        if start_at > self._now + settings.wake_ahead_s or (job.wait is Wait.BEGIN_TIME and job.eligible_at is None):
            return JobReason.FUTURE
        if job.wait is Wait.ARRAY_LIMIT and job.array_limit is None:
            return JobReason.ARRAY_LIMIT
        key = (job.request, job.wait, bool(job.qos), start_at)
        if (known := self._known.get(key)) is None:
            known = self._known[key] = self._work_out(job, start_at)
        return known

    def reserved(self, start_at: float, end_at: float, but: Reservation | None = None) -> int:
        """Nodes that a reservation takes at some time in this span."""
        taken = 0 if but else self._in_maintenance
        for reservation, nodes in self._reservations:
            if reservation is not but and reservation.whole_nodes and overlaps(reservation, start_at, end_at):
                taken |= nodes
        return taken

    def _work_out(self, job: Job, start_at: float) -> Options | JobReason:
        partitions = self._open_partitions(job)
        if isinstance(partitions, JobReason):
            return partitions
        places = self._places(job, start_at)
        if isinstance(places, JobReason):
            return places
        ways = [
            way for partition in partitions for place in places for way in self._ways(job.request, partition, *place)
        ]
        if not ways:
            return JobReason.IMPOSSIBLE
        ways.sort(key=lambda way: (way.ask.hopeful, -way.tier))
        return Options(ways, ways[0].tier, min(way.start_at for way in ways))

    def _open_partitions(self, job: Job) -> list[Partition | None] | JobReason:
        request = job.request
        names = [name for name in request.partitions if name not in self._settings.ignore_queues]
        if request.partitions and not names:
            return JobReason.IGNORED
        if not names or not self._partitions:
            return JobReason.PARTITION if job.wait is Wait.PARTITION else [None]
        partitions = [self._partitions[name][0] for name in names if name in self._partitions]
        # A QOS can lift a partition's limits. Slurm checks those before it looks for nodes, so its word settles it.
        lifted = bool(job.qos) and job.wait is Wait.NODES and len(request.partitions) == 1
        allowed = [each for each in partitions if each.schedules and (lifted or _within_limits(job, each))]
        return [*allowed] or JobReason.PARTITION

    def _places(self, job: Job, start_at: float) -> list[tuple[Reservation | None, int, float]] | JobReason:
        """Each reservation that the job may use, with its nodes and the earliest start in it."""
        everything = self._capacity.everything
        own = [(each, nodes) for each, nodes in self._reservations if each.name in job.request.reservations]
        if not own:
            # Slurm gives the same reason to a job that other people's reservations keep off the open nodes.
            is_gone = job.request.reservations and job.wait is Wait.RESERVATION
            return JobReason.RESERVATION if is_gone else [(None, everything, start_at)]
        places: list[tuple[Reservation | None, int, float]] = []
        refusal = JobReason.RESERVATION
        for reservation, nodes in own:
            begins_at = start_at if reservation.flexible else max(start_at, reservation.start_at or 0)
            if begins_at > self._now + self._settings.wake_ahead_s:
                refusal = JobReason.FUTURE
            elif reservation.flexible or begins_at < (reservation.end_at or inf):
                anywhere = reservation.flexible or reservation.any_nodes or not reservation.nodes
                places.append((reservation, everything if anywhere else nodes, begins_at))
        return places or refusal

    def _ways(
        self,
        request: Request,
        partition: Partition | None,
        reservation: Reservation | None,
        nodes: int,
        start_at: float,
    ) -> list[Option]:
        capacity = self._capacity
        if partition:
            nodes &= self._partitions[partition.name][1]
        if request.excluded_nodes:
            nodes &= ~capacity.named(request.excluded_nodes)
        required = capacity.named(request.required_nodes)
        if required.bit_count() < len(request.required_nodes):
            return []
        if required.bit_count() > (request.max_nodes or inf):
            # A list that is longer than the job may be is one to choose from.
            nodes, required, request = nodes & required, 0, replace(request, required_nodes=())
        end_at = start_at + (request.time_limit_s or (partition and partition.max_time_s) or inf)
        reserved = self.reserved(start_at, end_at, but=reservation)
        tier = (partition.tier if partition else 1) + (1 << 32 if reservation else 0)
        ways = []
        passing = [capacity.passing(choice.every) for choice in request.features]
        # The nodes that a job names need not agree on one of its alternatives.
        named = required and required & reduce(or_, passing, 0)
        for choice, having in zip(request.features, passing, strict=True):
            suitable = nodes & (having | named)
            counts = tuple((capacity.passing(test), count) for test, count in choice.counts)
            allowed = suitable & ~reserved if reserved else suitable
            for ask in self._asks_of(request, partition):
                is_simple = ask.min_nodes == 1 and not counts and not required
                needed = counts if ask.hopeful or len(counts) < 2 else _whatever_the_order(counts)
                ways.append(Option(ask, suitable, allowed, required, needed, tier, start_at, end_at, is_simple))
        return ways

    def _asks_of(self, request: Request, partition: Partition | None) -> list[Ask]:
        key = (request, partition.name if partition else None)
        if key not in self._asks:
            asks = self._asks[key] = [Ask(request, partition, self._snapshot)]
            if asks[0].is_in_doubt():
                asks.append(Ask(request, partition, self._snapshot, hopeful=True))
            # Slurm shows a job as exclusive if one of its partitions is. Whether that holds in the others varies.
            if request.exclusive and key[1] not in self._exclusive and self._exclusive.intersection(request.partitions):
                asks.append(Ask(replace(request, exclusive=False), partition, self._snapshot, hopeful=True))
        return self._asks[key]


def _whatever_the_order(counts: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    """Slurm fills each count in turn and never goes back, so later ones want nodes that no earlier one can take."""
    seen, sure = 0, []
    for nodes, count in counts:
        sure.append((nodes & ~seen or nodes, count))
        seen |= nodes
    return tuple(sure)


def arrival(job: Job) -> tuple[float, int, str]:
    """How Slurm orders jobs of one priority."""
    return job.submit_at or 0, len(job.id), job.id


def queue_order(job: Job) -> tuple[int, int, str]:
    """By priority, and then as they arrived: a scheduler's job numbers only grow."""
    return -job.priority, len(job.id), job.id


def overlaps(reservation: Reservation, start_at: float, end_at: float) -> bool:
    if reservation.start_at is None:
        return reservation.state == "ACTIVE"
    return reservation.start_at <= end_at and start_at < (reservation.end_at or inf)


def _within_limits(job: Job, partition: Partition) -> bool:
    request = job.request
    if request.time_limit_s is None:
        # No limit of its own means the partition's, unless the scheduler objects.
        in_time = partition.max_time_s is None or job.wait is not Wait.PARTITION or len(request.partitions) > 1
    else:
        in_time = request.time_limit_s <= (partition.max_time_s or inf)
    max_nodes = inf if partition.max_nodes is None else partition.max_nodes
    # Slurm does not trim a range of nodes to the partition's: both of its ends must lie within.
    in_size = partition.min_nodes <= request.min_nodes and (request.max_nodes or request.min_nodes) <= max_nodes
    return in_time and in_size
