"""How long a job takes and what it draws, on a class of node at each frequency."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from statistics import fmean, linear_regression
from typing import NamedTuple

from clues_engine.model.energy import NodeClass, Profile

# In place of a slowdown limit, for a job whose frequency is left alone.
FULL_SPEED = -1
_SLACK = 1e-9


class Gear(NamedTuple):
    mhz: int | None  # None is full speed
    pace: float  # seconds for each second of the job's length
    watts: float  # of one whole node


@lru_cache(maxsize=4096)
def gears(kind: NodeClass, profile: Profile, most_slowdown: float) -> tuple[Gear, ...]:
    """Full speed, then each slower gear that draws less. Slowdown is always against full speed."""
    idle = kind.power.idle_watts

    def drawn(watts: float) -> float:
        return idle + profile.intensity * (watts - idle)

    top_mhz, top_watts = kind.frequencies[0] if kind.frequencies else (0, kind.power.busy_watts)
    found = [Gear(None, 1 / kind.speed, drawn(top_watts))]
    for mhz, watts in kind.frequencies[1:] if profile.cpu_bound is not None else ():
        slowdown = (profile.cpu_bound or 0) * (top_mhz / mhz - 1)
        if slowdown <= most_slowdown + _SLACK and drawn(watts) < found[-1].watts:
            found.append(Gear(mhz, (1 + slowdown) / kind.speed, drawn(watts)))
    return tuple(found)


@lru_cache(maxsize=4096)
def paces(
    kinds: tuple[NodeClass, ...], profile: Profile, most_slowdown: float
) -> tuple[tuple[float, float, tuple[Gear, ...]], ...]:
    """For a job on these classes together, from full speed down: its pace, its stretch, and the gear for each class.

    It goes at the pace of its slowest node, so the others may as well.
    """
    choices = [gears(kind, profile, FULL_SPEED if most_slowdown < 0 else inf) for kind in kinds]
    full = max(each[0].pace for each in choices)
    slowest = full * (1 + max(0, most_slowdown) + _SLACK)
    steps = {full, *(gear.pace for each in choices for gear in each if full <= gear.pace <= slowest)}
    return tuple(
        (pace, pace / full, tuple([gear for gear in each if gear.pace <= pace][-1] for each in choices))
        for pace in sorted(steps)
    )


def tail_joules(kind: NodeClass) -> float:
    """What a node wastes between its last job and its sleep."""
    return 0 if kind.idle_time_s == inf else kind.idle_time_s * (kind.power.idle_watts - kind.floor_watts)


def fit_cpu_bound(runs: Sequence[tuple[float, float]]) -> float:
    """From runs of one job as MHz and seconds, by least squares. The fastest frequency is taken for full speed."""
    top_mhz = max(mhz for mhz, _ in runs)
    slope, at_full_speed = linear_regression([top_mhz / mhz - 1 for mhz, _ in runs], [seconds for _, seconds in runs])
    if at_full_speed <= 0:
        at_full_speed = fmean(seconds for mhz, seconds in runs if mhz == top_mhz)
    return min(1, max(0, slope / at_full_speed))
