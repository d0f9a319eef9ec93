"""Choosing a nearly idle node whose jobs could move to busier ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job, JobState, Wait
from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Phase
from clues_engine.power import fit, vetoes
from clues_engine.power.bits import as_set, members
from clues_engine.power.capacity import Capacity, Tier
from clues_engine.power.eligibility import Eligibility, Options
from clues_engine.power.view import View

RETRY_S = 6 * 3600

_MOVE_S = 900
_NEARLY_IDLE = 0.25
# A job that is young, or near its limit, will likely end before the move has paid.
_LEAST_AGE_S, _LEAST_LEFT_S = 1800, 3600


def node_to_empty(
    views: Collection[View], context: vetoes.Context, capacity: Capacity, eligibility: Eligibility
) -> tuple[View, tuple[str, ...]] | None:
    """One node and its jobs."""
    snapshot, now = context.snapshot, context.now
    willing = [view for view in views if view.host.pool_settings.consolidate and not view.host.lending]
    # A move goes on after its pass. Two at once could send each node's jobs to the other.
    if any((view.record.not_before or 0) > now + RETRY_S - _MOVE_S for view in willing):
        return None
    candidates = [view for view in willing if _is_candidate(view, context)]
    # A requeued job would stand in line behind any that wait.
    if not candidates or any(job.wait in (Wait.NODES, Wait.TURN) for job in snapshot.jobs):
        return None
    open_nodes = capacity.in_tiers([Tier.OPEN])
    havens = open_nodes & as_set(capacity.index[view.node.name] for view in views if _is_haven(view))
    jobs_on = defaultdict(list)
    for job in snapshot.jobs:
        for name in job.nodes:
            jobs_on[name].append(job)
    # Those that were tried in vain go last, or they could take every turn.
    for view in sorted(candidates, key=lambda view: (view.record.not_before or 0, view.load())):
        jobs, others = jobs_on[view.node.name], ~(1 << capacity.index[view.node.name])
        if not jobs or not all(_may_move(job, now) for job in jobs):
            continue
        # Slurm chooses the place, so every place that it could choose must be a good one.
        can_stray = any(_fit([job], open_nodes & others & ~havens, capacity, eligibility) for job in jobs)
        if not can_stray and _fit(jobs, havens & others, capacity, eligibility):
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


def _is_candidate(view: View, context: vetoes.Context) -> bool:
    host, record = view.host, view.record
    is_quiet = record.phase is Phase.AWAKE and view.node.busy and view.load() <= _NEARLY_IDLE
    is_due = is_quiet and host.keeps_images and not host.dry_run and context.now >= (record.not_before or 0)
    return is_due and not (vetoes.hands_off(view, context) or vetoes.first(vetoes.SLEEP_WHEN_EMPTY, view, context))


def _is_haven(view: View) -> bool:
    """Whether it is awake anyway, and a job can continue there and stay."""
    return bool(view.node.used_cpus) and view.host.keeps_images and not view.host.lending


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
