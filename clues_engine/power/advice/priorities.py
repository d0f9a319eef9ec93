"""How far a job may move in the queue, and the priorities that bring an order about."""

from collections.abc import Sequence

from clues_engine.model.advice import Dial
from clues_engine.power.advice.waiting import Waiting
from clues_engine.power.eligibility import arrival

_TOP_PRIORITY = 0xFFFFFFFD
# The multifactor plugin shows 0 as 1, so a step of one may change nothing.
_STEP = 2


def bands(queue: Sequence[Waiting], span: int, overdue_at: float) -> list[list[Waiting]]:
    """Cut the queue into stretches, within which alone jobs change places."""
    found: list[list[Waiting]] = []
    is_open = False
    for each in queue:
        job, moves = each.job, Dial.NICE in each.details.dials
        if is_open and moves and _is_peer(each, found[-1][0], span):
            found[-1].append(each)
        else:
            found.append([each])
        # Nothing passes a job that has waited long, or that Slurm would cancel for being late.
        is_open = moves and not each.details.deadline_at and (job.submit_at or 0) > overdue_at
    return found


def _is_peer(each: Waiting, first: Waiting, span: int) -> bool:
    alike = each.place.tier == first.place.tier and each.job.qos == first.job.qos
    return alike and first.job.priority - each.job.priority <= span > 0


def priorities(ordered: Sequence[Waiting], ahead: Waiting | None, span: int) -> list[int]:
    """For a band in its new order. ``ahead`` is the last job of the band before, which stays ahead.

    Only the jobs that pass others are raised. Where there is no room for that, the band's priorities are dealt afresh.
    """
    own = [each.job.priority for each in ordered]
    is_bounded = ahead is not None and ahead.place.tier == ordered[0].place.tier
    ceiling = max(*own, ahead.job.priority - 1 if ahead and is_bounded else _TOP_PRIORITY)
    most = [min(ceiling, each + span) for each in own]
    found = _rising(ordered, own)
    if any(wanted > limit for wanted, limit in zip(found, most, strict=True)):
        found = _rising(ordered, sorted(own, reverse=True))
    return list(map(min, found, most))


def _rising(ordered: Sequence[Waiting], least: Sequence[int]) -> list[int]:
    found = list(least)
    for at in range(len(found) - 2, -1, -1):
        if found[at] <= (behind := found[at + 1]):
            found[at] = behind + _STEP * (arrival(ordered[at].job) > arrival(ordered[at + 1].job))
    return found
