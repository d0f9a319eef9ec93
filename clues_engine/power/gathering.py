"""Set nodes aside for wide jobs that must wait for busy ones, so that small jobs do not starve them."""

from collections import defaultdict
from math import inf

from msgspec import Struct

from clues_engine.model.job import Job, JobState
from clues_engine.model.plan import Fate, JobFate
from clues_engine.model.reasons import JobReason, Reason
from clues_engine.power import fit
from clues_engine.power.bits import as_set, members
from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.claims import Claims
from clues_engine.power.eligibility import Option, queue_order
from clues_engine.power.rooms import Room

# How many of the wide jobs that must wait have nodes set aside. A backfill scheduler, too, plans for the first few.
_MAX_GATHERINGS = 10
# Slurm's backfill plans a day ahead by default, and lets small jobs pass a job that starts later than that.
_BACKFILL_WINDOW_S = 86400
_BACKFILL_SLACK_S = 60


class _Aside(Struct):
    """Nodes set aside for a wide job, and when it can start."""

    nodes: int
    start_at: float


class Gathering:
    def __init__(self, capacity: Capacity, claims: Claims, wake_ahead_s: float, now: float) -> None:
        self._capacity, self._claims, self._wake_ahead_s, self._now = capacity, claims, wake_ahead_s, now
        self._aside: list[_Aside] = []
        self._tries = 0
        # For each node in use, the job that leaves it last, and when.
        self._last_job: dict[int, tuple[float, Job]] = {}

    def occupy(self, index: int, job: Job, end_at: float) -> None:
        if index not in self._last_job or self._last_job[index][0] < end_at:
            self._last_job[index] = (end_at, job)

    def allowed(self, option: Option) -> int:
        """A job may use nodes that are set aside only if it leaves them in time."""
        allowed = option.allowed
        for aside in self._aside:
            if option.end_at > aside.start_at + _BACKFILL_SLACK_S and aside.start_at < self._now + _BACKFILL_WINDOW_S:
                allowed &= ~aside.nodes
        return allowed

    def gather(self, job: Job, option: Option) -> JobFate | None:
        """Set aside the nodes on which a wide job can start soonest. None if it is not one to gather for.

        The scheduler protects a job's turn only on open nodes. So the awake ones stay awake, and the sleeping ones are
        woken once the start is near or a smaller job has pushed it back. Until then they save energy.
        """
        if option.ask.max_nodes == 1 or self._tries >= _MAX_GATHERINGS or option.start_at > self._now:
            return None
        capacity = self._capacity
        self._tries += 1
        if not (nodes := fit.several_nodes(option, self._by_time_free(option))):
            return None
        blockers = [
            self._last_job[index] for index in nodes if not self._serves_now(option, index) and index in self._last_job
        ]
        start_at, last = max(blockers, key=lambda each: each[0], default=(self._now, job))
        gathering = _has_overtaken(last, job) or start_at <= self._now + self._wake_ahead_s
        closable = [index for index in nodes if index not in capacity.self_waking]
        gathering = gathering and bool(closable)
        kept = [index for index in closable if gathering or not capacity.is_asleep(index)]
        for index in kept:
            capacity.claim(index, capacity.rooms[index])
        self._claims.keep(kept, Fate(Reason.GATHERED, f"job {job.id}"), job.together_id)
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
        for index in members(self.allowed(option) & capacity.usable):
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


def _has_overtaken(other: Job, job: Job) -> bool:
    """Whether a job that stood behind this one in the queue started while it waited."""
    if other.state is JobState.PENDING or (other.start_at or 0) <= (job.eligible_at or job.submit_at or inf):
        return False
    return queue_order(other) > queue_order(job)
