"""Advice for a queue, as it would stand if we had changed nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.advice import Dial, Dials, Queue
from clues_engine.model.cluster import Snapshot
from clues_engine.model.energy import Profile, Steps
from clues_engine.model.site import Site
from clues_engine.placement.energy.gears import gears
from clues_engine.placement.energy.planner import advise
from clues_engine.placement.energy.problem import Advice, Placement, Problem, Task
from clues_engine.power.advice.fleet import USUAL_LENGTH_S, Fleet
from clues_engine.power.advice.priorities import bands, priorities
from clues_engine.power.advice.steering import Steering
from clues_engine.power.advice.waiting import Place, Waiting, waiting

# Of one array's tasks, so many stand for the rest.
_ARRAY_TASKS = 32


class Line(Struct, frozen=True, gc=False):
    """The advice for one job."""

    job: str
    placement: Placement
    dials: Dials  # where they are to differ from the originals
    left: str  # why part of it is left to Slurm


class Counsel(Struct, frozen=True, kw_only=True):
    lines: list[Line]  # in the advised order
    advice: Advice
    fleet: Fleet
    unplaceable: list[str]


def counsel(site: Site, snapshot: Snapshot, queue: Queue, steps: Steps, now: float) -> Counsel:
    fleet, span = Fleet(site, snapshot, now), site.settings.advice_priority_span
    cut = bands(waiting(snapshot, queue, fleet, site.settings, now), span, now - site.energy.max_overtake_s)
    tasks = tuple(_tasks(cut, fleet, site.energy.slowdown_limit, now))
    advice = advise(Problem(rooms=tuple(fleet.rooms.values()), tasks=tasks, settings=site.energy, steps=steps))
    by_id = {each.job.id: each for band in cut for each in band}
    placed = defaultdict(list)
    for placement in advice.schedule.placements:
        if placement.task.id in by_id:
            placed[-placement.task.tier].append(placement)
    steering, lines = Steering(fleet, maps=steps.mapping, can_prefer=queue.can_prefer), []
    for number, placements in sorted(placed.items()):
        ordered = [by_id[each.task.id] for each in placements]
        wanted = priorities(ordered, cut[number - 1][-1] if number else None, span)
        for each, placement, priority in zip(ordered, placements, wanted, strict=True):
            dials, left = steering.dials(each, placement.seats)
            if steps.order and priority != each.job.priority:
                dials[Dial.NICE] = str(int(each.details.dials[Dial.NICE]) + each.job.priority - priority)
            lines.append(Line(each.job.id, placement, dials, left))
    return Counsel(lines=lines, advice=advice, fleet=fleet, unplaceable=[e for e in advice.unplaceable if e in by_id])


def _tasks(cut: Sequence[Sequence[Waiting]], fleet: Fleet, slowdown_limit: float, now: float) -> Iterator[Task]:
    @cache
    def stretch_needed(place: Place, profile: Profile) -> float:
        """For the slowest gear that the planner may choose."""
        found = 1.0
        for kind in (fleet.rooms[name].kind for name in place.classes):
            if mhz := gears(kind, profile, slowdown_limit)[-1].mhz:
                found = max(found, place.top_speed / kind.speed * kind.frequencies[0][0] / mhz)
        return found

    at_full_speed = cache(lambda profile: replace(profile, cpu_bound=None))
    for number, band in enumerate(cut):
        for each in band:
            job, details, place, profile = each.job, each.details, each.place, each.details.profile
            if profile.cpu_bound is not None and (
                details.dials.get(Dial.NOTE) != "" or stretch_needed(place, profile) > each.most_stretch
            ):
                profile = at_full_speed(profile)
            submit_at = min(0, (job.submit_at or now) - now)
            task = Task(
                id=job.id,
                length_s=profile.length_s or job.request.time_limit_s or min(place.most_s, USUAL_LENGTH_S),
                cpus=job.request.cpus,
                nodes=job.request.min_nodes,
                is_exclusive=place.is_exclusive,
                profile=profile,
                submit_at=submit_at,
                deadline=min((details.deadline_at or inf) - now, submit_at + (profile.deadline_s or inf)),
                tier=-number,
                classes=place.classes,
            )
            yield task
            for more in range(1, min(job.count, job.array_limit or job.count, _ARRAY_TASKS)):
                yield replace(task, id=f"{job.id}/{more}")
