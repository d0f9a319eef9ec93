"""The jobs that could start: where each may run, and how far its time limit may stretch."""

from functools import reduce
from math import inf
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.advice import UNLIMITED, Details, Dial, Queue
from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job, JobState
from clues_engine.model.site import SiteSettings
from clues_engine.power import fit
from clues_engine.power.advice.fleet import Fleet
from clues_engine.power.eligibility import Eligibility, Options, arrival

_UNKNOWN = Details(dials={})


class Place(Struct, frozen=True, kw_only=True, eq=False):
    """Shared by the jobs that ask for the same."""

    classes: frozenset[str]
    sure: frozenset[str]  # those that hold it whole, whatever Slurm makes of a doubtful request
    nodes: int
    top_speed: float
    is_exclusive: bool
    tier: int
    most_s: float  # the least of its partitions' time limits


class Waiting(Struct, frozen=True, kw_only=True, gc=False):
    job: Job
    details: Details
    place: Place
    most_stretch: float


def waiting(snapshot: Snapshot, queue: Queue, fleet: Fleet, settings: SiteSettings, now: float) -> list[Waiting]:
    """In Slurm's own order."""
    eligibility, places = Eligibility(snapshot, fleet.capacity, settings, now), dict[Options, Place | None]()
    limits = {each.name: each.max_time_s or inf for each in snapshot.partitions}
    starts = (each.start_at - now for each in snapshot.reservations if each.start_at and not each.floating)
    until_reserved_s = min((each for each in starts if each > 0), default=inf)
    found = []
    for job in snapshot.jobs:
        if job.state is not JobState.PENDING or not isinstance(options := eligibility.of(job), Options):
            continue
        if options not in places:
            most_s = min((limits.get(name, inf) for name in job.request.partitions), default=inf)
            places[options] = _place(options, fleet, most_s)
        if place := places[options]:
            details = queue.jobs.get(job.id, _UNKNOWN)
            # An update of these reaches their other records too, and among those may be running ones.
            if job.array_id or job.together_id:
                details = replace(details, dials={})
            stretch = _most_stretch(job, details, place.most_s, until_reserved_s) if may_slow(queue, settings) else 1
            found.append(Waiting(job=job, details=details, place=place, most_stretch=stretch))
    return sorted(found, key=lambda each: (-each.place.tier, -each.job.priority, arrival(each.job)))


def may_slow(queue: Queue, settings: SiteSettings) -> bool:
    """We do not read limits on TRES minutes, and one would end a job that we had slowed."""
    return settings.advice_despite_limits or not queue.enforces_limits


def _place(options: Options, fleet: Fleet, most_s: float) -> Place | None:
    capacity = fleet.capacity
    ways = [way for way in options.ways if fit.is_possible(capacity, way, way.allowed & capacity.usable)]
    if not ways:
        return None
    able = reduce(
        or_, (nodes & way.allowed for way in ways for room, nodes in capacity.when_empty if way.ask.offer(room)), 0
    )
    touched = [name for name, nodes in fleet.sets.items() if nodes & able]
    fits = [
        (name, way)
        for name in touched
        for way in ways
        if fit.is_possible(capacity, way, way.allowed & fleet.sets[name])
    ]
    return Place(
        classes=frozenset([name for name, _ in fits] or touched),
        sure=frozenset(name for name, way in fits if not way.ask.hopeful),
        nodes=able & capacity.usable,
        top_speed=max(fleet.rooms[name].kind.speed for name in touched),
        is_exclusive=all(way.ask.exclusive for way in ways),
        tier=options.tier,
        most_s=most_s,
    )


def _most_stretch(job: Job, details: Details, most_s: float, until_reserved_s: float) -> float:
    limit = details.dials.get(Dial.LIMIT, "")
    # Slurm cancels a waiting job whose limit would pass its deadline, and ends one with its reservation.
    if details.deadline_at or details.has_least_time or job.request.reservations:
        return 1
    if not limit.isdecimal() or not int(limit):
        return inf if limit == UNLIMITED and most_s == inf else 1
    limit_s = 60 * int(limit)
    if limit_s <= until_reserved_s:
        most_s = min(most_s, until_reserved_s)
    return inf if most_s == inf else max(1, most_s // 60 / int(limit))
