"""Place the queue, in priority order, on nodes that are awake or could be. The scheduler makes the real choice."""

from collections.abc import Mapping
from functools import partial
from itertools import islice
from math import inf

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import FINISHED, Job, JobState, Wait
from clues_engine.model.plan import Fate, JobFate
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Stall
from clues_engine.power import fit
from clues_engine.power.bits import members
from clues_engine.power.capacity import SLEEPING_TIERS, Capacity, Tier
from clues_engine.power.claims import Claims
from clues_engine.power.eligibility import Eligibility, Option, Options, queue_order
from clues_engine.power.gathering import Gathering
from clues_engine.power.quotas import Quotas

# How many queued jobs are tried on a sleeping node to judge its worth.
_LOOK_AHEAD = 64

_PLAIN_FATES = {reason: JobFate(reason) for reason in JobReason}


class Demand:
    """The outcome of placing the queue. Nodes go by their index in the capacity."""

    def __init__(
        self, snapshot: Snapshot, capacity: Capacity, settings: SiteSettings, stalls: Mapping[str, Stall], now: float
    ) -> None:
        self._claims = Claims()
        self.claims, self.gangs = self._claims.fates, self._claims.gangs
        self.jobs: dict[str, JobFate] = {}
        self.stalls: dict[str, Stall] = {}
        self.eligibility = Eligibility(snapshot, capacity, settings, now)
        self._capacity, self._settings, self._old_stalls, self._now = capacity, settings, stalls, now
        self._asleep = set(members(capacity.in_tiers(SLEEPING_TIERS)))
        self._kept_for_stalls = 0
        self._quotas = Quotas(snapshot, now)
        self._gathering = Gathering(capacity, self._claims, settings.wake_ahead_s, now)
        self._unplaceable: dict[Options, JobFate] = {}
        self._queue: list[tuple[Job, Options]] = []
        for job in snapshot.jobs:
            self._admit(job)
        self._queue.sort(key=lambda each: (each[1].start_at, -each[1].tier, queue_order(each[0])))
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
                    self._gathering.occupy(index, job, job.end_at or inf)

    def _place(self, job: Job, options: Options, position: int) -> JobFate:
        capacity = self._capacity
        nodes: dict[int, None] = {}
        placed = 0
        while placed < job.count:
            if refusal := self._quotas.refusal(job):
                if not nodes:
                    return _PLAIN_FATES[refusal]
                break
            found = self._find(options, capacity.with_room, position, placed)
            if found is None:
                waiting = self._wait(job, options)
                if not nodes:
                    return waiting
                break
            self._quotas.take(job)
            placed += self._claim(job, *found, Reason.JOB, job.count - placed)
            nodes.update(dict.fromkeys(found[1]))
        names = tuple([capacity.names[index] for index in nodes])
        if not self._asleep.isdisjoint(nodes):
            return JobFate(JobReason.WAKES, names)
        if any(capacity.tiers[index] is not Tier.OPEN for index in nodes):
            return JobFate(JobReason.BOOTING, names)
        stalled = self._watch(job, options, position, len(nodes))
        return JobFate(JobReason.STALLED if stalled else JobReason.FITS, names)

    def _find(self, options: Options, among: int, position: int, placed: int) -> tuple[Option, list[int]] | None:
        """The way to run a job that wakes the fewest nodes. A hopeful way is tried only if no sure one will do."""
        capacity = self._capacity
        best: tuple[tuple[int, int, float], Option, list[int]] | None = None
        for option in options.ways if among else ():
            if best and option.ask.hopeful and not best[1].ask.hopeful:
                break
            usefulness = partial(self._usefulness, option, position, placed)
            if nodes := fit.now(capacity, option, among & self._gathering.allowed(option), usefulness):
                woken = [index for index in nodes if capacity.is_asleep(index)]
                if not woken:
                    return option, nodes
                worst_tier = max(capacity.tiers[index] or 0 for index in woken)
                cost = (worst_tier, len(woken), sum(capacity.rooms[index].shape.watts for index in woken))
                if best is None or cost < best[0]:
                    best = (cost, option, nodes)
        return (best[1], best[2]) if best else None

    def _usefulness(self, option: Option, position: int, placed: int, index: int) -> int:
        """CPUs of a sleeping node that this job and the next would use, up to the first job that it would turn away."""
        room, used, tries = option.ask.after(self._capacity.rooms[index], option.ask.need), option.ask.need[1], 0
        for offset, (job, options) in enumerate(self._queue[position : position + _LOOK_AHEAD]):
            way = next((way for way in options.ways if way.is_simple and way.allowed >> index & 1), None)
            if way is None or options in self._unplaceable or job.request.licences:
                continue
            tasks = self._quotas.tasks_allowed(job)
            # This job's own task has not been counted against its array's limit yet.
            for _ in range(min(tasks, job.count - placed) - 1 if offset == 0 else tasks):
                tries += 1
                if tries > _LOOK_AHEAD or (left := way.ask.alone_in(room)) is None:
                    return used
                room, used = left, used + way.ask.need[1]
        return used

    def _claim(self, job: Job, option: Option, nodes: list[int], reason: Reason, most_tasks: int = 1) -> int:
        """Give these nodes to the job, and say for how many tasks of its array: one node takes all that it holds."""
        capacity, ask, tasks = self._capacity, option.ask, 1
        if len(nodes) == 1:
            rooms = [ask.alone_in(capacity.rooms[nodes[0]]) or capacity.rooms[nodes[0]]]
            while tasks < most_tasks and (left := ask.alone_in(rooms[0])) and not self._quotas.refusal(job):
                self._quotas.take(job)
                rooms, tasks = [left], tasks + 1
        else:
            shares = ask.shares([ask.offer(capacity.rooms[index]) or () for index in nodes])
            rooms = [ask.after(capacity.rooms[index], share) for index, share in zip(nodes, shares, strict=True)]
        for index, room in zip(nodes, rooms, strict=True):
            capacity.claim(index, room)
            self._gathering.occupy(index, job, option.end_at)
        self._claims.keep(nodes, Fate(reason, f"job {job.id}"), job.together_id)
        return tasks

    def _wait(self, job: Job, options: Options) -> JobFate:
        """Deal with a job that cannot start now. Room only shrinks, so later jobs that ask the same cannot either."""
        capacity = self._capacity
        possible = (way for way in options.ways if fit.is_possible(capacity, way, way.allowed & capacity.usable))
        option = next(possible, None)
        fate = self._unplaceable[options] = (
            _PLAIN_FATES[JobReason.NODES_BUSY] if option else self._out_of_reach(options)
        )
        return (option and self._gathering.gather(job, option)) or fate

    def _out_of_reach(self, options: Options) -> JobFate:
        """Tell a job that no nodes could run from one whose nodes we cannot have, and name some of those."""
        capacity = self._capacity
        for way in options.ways:
            if nodes := fit.ever(capacity, way, way.suitable):
                ours_to_use = way.allowed & capacity.usable
                lacking = [index for index in nodes if not ours_to_use >> index & 1]
                return JobFate(JobReason.NODES_UNAVAILABLE, tuple(capacity.names[index] for index in lacking))
        return _PLAIN_FATES[JobReason.IMPOSSIBLE]

    def _watch(self, job: Job, options: Options, position: int, width: int) -> bool:
        """Distrust our fit if the scheduler keeps finding no nodes: it has rules that we lack, such as topology."""
        key, is_refused = f"{job.id}/{job.count}", job.wait is Wait.NODES
        # Slurm's backfill can blank a job's reason until the next try, which must not end its stall.
        goes_on = job.wait is Wait.TURN and key in self._old_stalls
        if not (is_refused or goes_on) or options.start_at > self._now:
            return False
        stall = self.stalls[key] = self._old_stalls.get(key) or Stall(self._now, self._now)
        has_woken = stall.tried_at > stall.since
        if self._now - stall.since < self._settings.stall_time_s or not (is_refused or has_woken):
            return False
        fate = Fate(Reason.STALLED_JOB, f"job {job.id}")
        if is_refused and self._now - stall.tried_at >= self._settings.stall_time_s:
            self.stalls[key] = Stall(stall.since, self._now)
            sleeping = self._capacity.in_tiers(SLEEPING_TIERS)
            if found := self._find(options, sleeping, position, job.count):
                self._claim(job, *found, Reason.STALLED_JOB)
            else:
                # No whole set is asleep, but the scheduler may yet do with a mixture.
                width -= len(job.request.required_nodes)
                for index in islice(members(self._able(options, sleeping)), max(0, width)):
                    self._capacity.claim(index, self._capacity.rooms[index])
                    self.claims.setdefault(index, fate)
        kept = self._able(options, self._capacity.in_tiers([Tier.OPEN]) & ~self._kept_for_stalls)
        self._kept_for_stalls |= kept
        for index in members(kept):
            self.claims.setdefault(index, fate)
        return True

    def _able(self, options: Options, among: int) -> int:
        """The nodes that could be one of a job's."""
        able = 0
        for way in options.ways:
            for room, nodes in self._capacity.when_empty:
                if (found := nodes & among & way.allowed) and way.ask.offer(room):
                    able |= found
        return able
