"""Place the queue, in priority order, on nodes that are awake or could be. The scheduler makes the real choice."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf

from msgspec import Struct, field

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FINISHED, Job, JobState, Wait
from clues_engine.model.plan import Fate, JobFate
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Stall
from clues_engine.power import fit
from clues_engine.power.capacity import SLEEPING_TIERS, Capacity, Tier, as_set, members
from clues_engine.power.eligibility import Eligibility, Option, Options
from clues_engine.power.offers import Room
from clues_engine.power.quotas import Quotas

# How many queued jobs are tried on a sleeping node to judge its worth.
_LOOK_AHEAD = 64
# How many of the wide jobs that must wait have nodes set aside. A backfill scheduler, too, plans for the first few.
_MAX_GATHERINGS = 10
# Slurm's backfill plans a day ahead by default, and lets small jobs pass a job that starts later than that.
_BACKFILL_WINDOW_S = 86400
_BACKFILL_SLACK_S = 60

_PLAIN_FATES = {reason: JobFate(reason) for reason in JobReason}


class Gang(Struct):
    """The nodes of one wide job. Its own are opened only when all are up."""

    nodes: set[int] = field(default_factory=set)
    own: list[int] = field(default_factory=list)


class _Aside(Struct):
    """Nodes set aside for a wide job, and when it can start."""

    nodes: int
    start_at: float


class Demand:
    """The outcome of placing the queue. Nodes go by their index in the capacity."""

    def __init__(
        self, snapshot: Snapshot, capacity: Capacity, settings: SiteSettings, stalls: Mapping[str, Stall], now: float
    ) -> None:
        self.claims: dict[int, Fate] = {}  # nodes that must be or stay awake, the most urgent first
        self.gangs: dict[str, Gang] = defaultdict(Gang)
        self.jobs: dict[str, JobFate] = {}
        self.stalls: dict[str, Stall] = {}
        self.eligibility = Eligibility(snapshot, capacity, settings, now)
        self._capacity, self._settings, self._old_stalls, self._now = capacity, settings, stalls, now
        self._asleep = capacity.in_tiers(SLEEPING_TIERS)
        self._quotas = Quotas(snapshot, now)
        self._unplaceable: dict[Options, JobFate] = {}
        self._aside: list[_Aside] = []
        # For each node in use, the job that leaves it last, and when.
        self._last_job: dict[int, tuple[float, Job]] = {}
        self._queue: list[tuple[Job, Options]] = []
        for job in snapshot.jobs:
            self._admit(job)
        self._queue.sort(key=lambda each: (each[1].start_at, -each[1].tier, _queue_order(each[0])))
        for position, (job, options) in enumerate(self._queue):
            self.jobs[job.id] = self._unplaceable.get(options) or self._place(job, options, position)

    def _admit(self, job: Job) -> None:
        if job.state is JobState.PENDING:
            options = self.eligibility.of(job)
            if isinstance(options, Options):
                self._queue.append((job, options))
            else:
                self.jobs[job.id] = _PLAIN_FATES[options]
        elif job.state not in FINISHED:
            for name in job.nodes:
                if (index := self._capacity.index.get(name)) is not None:
                    self._occupy(index, job, job.end_at or inf)

    def _occupy(self, index: int, job: Job, end_at: float) -> None:
        if index not in self._last_job or self._last_job[index][0] < end_at:
            self._last_job[index] = (end_at, job)

    def _place(self, job: Job, options: Options, position: int) -> JobFate:
        nodes: dict[int, None] = {}
        for placed in range(job.count):
            if refusal := self._quotas.refusal(job):
                if not nodes:
                    return _PLAIN_FATES[refusal]
                break
            found = self._find(options, self._capacity.with_room, (position, placed))
            if found is None:
                waiting = self._wait(job, options)
                if not nodes:
                    return waiting
                break
            self._quotas.take(job)
            self._claim(job, *found, Reason.JOB)
            nodes.update(dict.fromkeys(found[1]))
        names = tuple(self._capacity.names[index] for index in nodes)
        if any(self._asleep >> index & 1 for index in nodes):
            return JobFate(JobReason.WAKES, names)
        if any(self._capacity.tiers[index] is not Tier.OPEN for index in nodes):
            return JobFate(JobReason.BOOTING, names)
        return JobFate(JobReason.STALLED if self._watch(job, options, position) else JobReason.FITS, names)

    def _find(self, options: Options, among: int, place: tuple[int, int]) -> tuple[Option, list[int]] | None:
        """The way to run a job that wakes the fewest nodes."""
        best: tuple[tuple[int, float], Option, list[int]] | None = None
        for option in options.ways:
            if nodes := self._find_in(option, among & self._allowed(option), place):
                woken = [index for index in nodes if (self._capacity.tiers[index] or 0) >= Tier.ASLEEP]
                if not woken:
                    return option, nodes
                cost = (len(woken), sum(self._capacity.rooms[index].shape.watts for index in woken))
                if best is None or cost < best[0]:
                    best = (cost, option, nodes)
        return (best[1], best[2]) if best else None

    def _allowed(self, option: Option) -> int:
        """A job may use nodes that are set aside only if it leaves them in time."""
        allowed = option.allowed
        for aside in self._aside:
            if option.end_at > aside.start_at + _BACKFILL_SLACK_S and aside.start_at < self._now + _BACKFILL_WINDOW_S:
                allowed &= ~aside.nodes
        return allowed

    def _find_in(self, option: Option, among: int, place: tuple[int, int]) -> list[int] | None:
        capacity = self._capacity
        if not among:
            return None
        if fit.is_simple(option):
            if (index := fit.one_awake_node(capacity, option, among)) is not None:
                return [index]
            if option.ask.need[0] == 1 or option.ask.max_nodes == 1:
                index = fit.one_sleeping_node(
                    capacity, option, among, lambda each: self._usefulness(each, option, *place)
                )
                if index is not None:
                    return [index]
                if option.ask.max_nodes == 1 or (option.ask.need[0] == 1 and not option.ask.request.gres_per_job):
                    return None
        nodes = fit.several_nodes(option, fit.free_now(capacity, option, among))
        if nodes and len(nodes) == 1 and fit.is_simple(option):
            index = fit.one_sleeping_node(capacity, option, among, lambda each: self._usefulness(each, option, *place))
            return nodes if index is None else [index]
        return nodes

    def _usefulness(self, index: int, option: Option, position: int, placed: int) -> int:
        """CPUs of a sleeping node that this job and the next would use, up to the first job that it would turn away."""
        room, used, tries = option.ask.after(self._capacity.rooms[index], option.ask.need), option.ask.need[1], 0
        for offset, (job, options) in enumerate(self._queue[position : position + _LOOK_AHEAD]):
            way = next((way for way in options.ways if way.allowed >> index & 1 and fit.is_simple(way)), None)
            if way is None or options in self._unplaceable or job.request.licences:
                continue
            tasks = self._quotas.tasks_allowed(job)
            for _ in range(min(tasks, job.count - placed) - 1 if offset == 0 else tasks):
                tries += 1
                if tries > _LOOK_AHEAD or not way.ask.fits_alone(room):
                    return max(1, used)
                room, used = way.ask.after(room, way.ask.need), used + way.ask.need[1]
        return max(1, used)

    def _claim(self, job: Job, option: Option, nodes: list[int], reason: Reason) -> None:
        capacity, ask = self._capacity, option.ask
        shares = [ask.need] if len(nodes) == 1 else ask.shares([ask.offer(capacity.rooms[i]) or () for i in nodes])
        for index, share in zip(nodes, shares, strict=True):
            capacity.claim(index, ask.after(capacity.rooms[index], share))
            self._occupy(index, job, option.end_at)
        self._keep(nodes, Fate(reason, f"job {job.id}"), job.together_id)

    def _keep(self, nodes: list[int], fate: Fate, together_id: str | None) -> None:
        """A node answers to its most urgent job: it is never held back for a later one."""
        first = [index for index in nodes if index not in self.claims]
        self.claims.update(dict.fromkeys(first, fate))
        if len(nodes) > 1 or together_id:
            gang = self.gangs[together_id or f"#{len(self.gangs)}"]
            gang.nodes.update(nodes)
            gang.own.extend(first)

    def _wait(self, job: Job, options: Options) -> JobFate:
        """Deal with a job that cannot start now. Room only shrinks, so later jobs that ask the same cannot either."""
        capacity = self._capacity
        feasible = (
            way
            for way in options.ways
            if fit.several_nodes(way, fit.when_empty(capacity, way.allowed & capacity.usable))
        )
        option = next(feasible, None)
        fate = self._unplaceable[options] = (
            _PLAIN_FATES[JobReason.NODES_BUSY] if option else self._out_of_reach(options)
        )
        if option is None or len(self._aside) >= _MAX_GATHERINGS or option.start_at > self._now:
            return fate
        if fit.is_simple(option) and option.ask.need[0] == 1 and not option.ask.request.gres_per_job:
            return fate
        return self._gather(job, option)

    def _out_of_reach(self, options: Options) -> JobFate:
        """Tell a job that no nodes could run from one whose nodes we cannot have, and name some of those."""
        capacity = self._capacity
        for way in options.ways:
            if nodes := fit.several_nodes(way, fit.when_empty(capacity, way.suitable)):
                ours_to_use = way.allowed & capacity.usable
                lacking = [index for index in nodes if not ours_to_use >> index & 1]
                return JobFate(JobReason.NODES_UNAVAILABLE, tuple(capacity.names[index] for index in lacking))
        return _PLAIN_FATES[JobReason.IMPOSSIBLE]

    def _gather(self, job: Job, option: Option) -> JobFate:
        """Set aside the nodes on which a wide job can start soonest.

        The scheduler protects a job's turn only on open nodes. So the awake ones stay awake, and the sleeping ones are
        woken once the start is near or a smaller job has pushed it back. Until then they save energy.
        """
        capacity = self._capacity
        nodes = fit.several_nodes(option, self._by_time_free(option)) or []
        blockers = [
            self._last_job[index] for index in nodes if not self._serves_now(option, index) and index in self._last_job
        ]
        start_at, last = max(blockers, key=lambda each: each[0], default=(self._now, job))
        gathering = _has_overtaken(last, job) or start_at <= self._now + self._settings.wake_ahead_s
        kept = [index for index in nodes if gathering or (capacity.tiers[index] or 0) < Tier.ASLEEP]
        for index in kept:
            capacity.claim(index, capacity.rooms[index])
        self._keep(kept, Fate(Reason.GATHERED, f"job {job.id}"), job.together_id)
        self._aside.append(_Aside(as_set(nodes), start_at))
        reason = JobReason.GATHERING if gathering else JobReason.NODES_BUSY
        return JobFate(reason, tuple(capacity.names[index] for index in nodes))

    def _serves_now(self, option: Option, index: int) -> bool:
        """Whether a node could do its part for the job without waiting for what runs on it."""
        room, ask = self._capacity.rooms[index], option.ask
        offer = ask.offer(room)
        if offer is None:
            return False
        even_share = all(have * ask.min_nodes >= wanted for have, wanted in zip(offer, ask.need, strict=True))
        return even_share or offer == ask.offer(Room.empty(room.shape))

    def _by_time_free(self, option: Option) -> list[fit.Candidates]:
        capacity = self._capacity
        groups: dict[tuple[Room, float, Tier], list[int]] = defaultdict(list)
        for index in members(option.allowed & capacity.usable):
            room, tier = capacity.rooms[index], capacity.tiers[index] or Tier.OPEN
            if self._serves_now(option, index):
                groups[room, 0, tier].append(index)
            else:
                # Coarse steps keep the groups few when thousands of jobs all end at different times.
                wait_s = self._last_job[index][0] - self._now if index in self._last_job else inf
                step = inf if wait_s == inf else 1 + int(max(0, wait_s) ** 0.4)
                groups[Room.empty(room.shape), step, tier].append(index)
        return [
            fit.Candidates(as_set(nodes), room, (step, tier), tier >= Tier.ASLEEP)
            for (room, step, tier), nodes in groups.items()
        ]

    def _watch(self, job: Job, options: Options, position: int) -> bool:
        """Distrust our fit if the scheduler keeps finding no nodes: it has rules that we lack, such as topology."""
        if job.wait is not Wait.NODES or options.start_at > self._now:
            return False
        key = f"{job.id}/{job.count}"
        stall = self.stalls[key] = self._old_stalls.get(key) or Stall(self._now, self._now)
        if self._now - stall.since < self._settings.stall_time_s:
            return False
        capacity = self._capacity
        if self._now - stall.tried_at >= self._settings.stall_time_s:
            self.stalls[key] = Stall(stall.since, self._now)
            if found := self._find(options, capacity.in_tiers(SLEEPING_TIERS), (position, job.count)):
                self._claim(job, *found, Reason.STALLED_JOB)
        fate = Fate(Reason.STALLED_JOB, f"job {job.id}")
        for way in options.ways:
            for each in fit.when_empty(capacity, way.allowed & capacity.in_tiers([Tier.OPEN])):
                if way.ask.offer(each.room):
                    for index in members(each.nodes):
                        self.claims.setdefault(index, fate)
        return True


def _has_overtaken(other: Job, job: Job) -> bool:
    """Whether a job that stood behind this one in the queue started while it waited."""
    if other.state is JobState.PENDING or (other.start_at or 0) <= (job.eligible_at or job.submit_at or inf):
        return False
    return _queue_order(other) > _queue_order(job)


def _queue_order(job: Job) -> tuple[int, int, str]:
    """By priority, and then as they arrived: a scheduler's job numbers only grow."""
    return -job.priority, len(job.id), job.id
