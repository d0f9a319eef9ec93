"""Choosing a nearly idle node whose jobs could move to busier ones."""

from collections.abc import Iterable

from msgspec.structs import replace

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job, JobState, Wait
from clues_engine.model.site import Power, SiteSettings
from clues_engine.model.state import Phase
from clues_engine.power import fit
from clues_engine.power.bits import as_set, members
from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.eligibility import Eligibility, Options
from clues_engine.power.view import View

RETRY_S = 6 * 3600

_NEARLY_IDLE = 0.25
# A job that is young, or near its limit, will likely end before the move has paid.
_LEAST_AGE_S, _LEAST_LEFT_S = 1800, 3600


def node_to_empty(
    views: Iterable[View], snapshot: Snapshot, capacity: Capacity, eligibility: Eligibility, now: float
) -> tuple[View, tuple[str, ...]] | None:
    """One node and its jobs. ``views`` are those that may be touched."""
    candidates = sorted((view for view in views if _is_candidate(view, now)), key=View.load)
    # A requeued job would stand in line behind any that wait.
    if not candidates or any(job.wait in (Wait.NODES, Wait.TURN) for job in snapshot.jobs):
        return None
    in_use = as_set(capacity.index[node.name] for node in snapshot.nodes if node.used_cpus) & capacity.in_tiers(
        [Tier.OPEN]
    )
    for view in candidates:
        jobs = [job for job in snapshot.jobs if view.node.name in job.nodes]
        others = in_use & ~(1 << capacity.index[view.node.name])
        if jobs and all(_may_move(job, now) for job in jobs) and _fit(jobs, others, capacity, eligibility):
            return view, tuple(job.id for job in jobs)
    return None


def has_another_place(snapshot: Snapshot, job_id: str, excluded: Iterable[str], to: str | None, now: float) -> bool:
    """Whether a running job could ever start without its first node, or with the one given."""
    job = next((each for each in snapshot.jobs if each.id == job_id and each.nodes), None)
    if job is None:
        return False
    request = replace(job.request, excluded_nodes=tuple({*excluded, job.nodes[0]} - {to}))
    request = replace(request, required_nodes=(to,)) if to else request
    capacity = Capacity(
        snapshot, {node.name: Tier.OPEN for node in snapshot.nodes if node.ours or not node.closed}, {}, (), {}
    )
    eligibility = Eligibility(snapshot, capacity, SiteSettings(), now)
    options = eligibility.of(replace(job, state=JobState.PENDING, wait=Wait.NODES, request=request))
    ways = options.ways if isinstance(options, Options) else []
    return any(fit.is_possible(capacity, way, way.suitable & capacity.usable) for way in ways)


def _is_candidate(view: View, now: float) -> bool:
    host, record = view.host, view.record
    can_sleep = host.pool_settings.consolidate and host.power is not Power.NONE and not (host.lending or host.dry_run)
    is_quiet = record.phase is Phase.AWAKE and view.node.busy and view.load() <= _NEARLY_IDLE
    return can_sleep and is_quiet and now >= (record.not_before or 0)


def _may_move(job: Job, now: float) -> bool:
    lasts = now - (job.start_at or now) >= _LEAST_AGE_S and (job.end_at is None or job.end_at - now >= _LEAST_LEFT_S)
    is_free = len(job.nodes) == 1 and not (job.request.required_nodes or job.together_id or job.request.exclusive)
    return job.state is JobState.RUNNING and is_free and lasts


def _fit(jobs: list[Job], among: int, capacity: Capacity, eligibility: Eligibility) -> bool:
    rooms = {index: capacity.rooms[index] for index in members(among)}
    for job in jobs:
        options = eligibility.of(replace(job, state=JobState.PENDING, wait=Wait.NODES))
        ways = options.ways if isinstance(options, Options) else []
        places = ((index, way.ask.alone_in(rooms[index])) for way in ways for index in members(among & way.allowed))
        index, left = next(((index, left) for index, left in places if left), (0, None))
        if left is None:
            return False
        rooms[index] = left
    return True
