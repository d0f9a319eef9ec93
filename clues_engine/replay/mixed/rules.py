"""Which scheduler a mixed replay runs, and what it knows of the jobs."""

import zlib
from collections.abc import Sequence
from enum import StrEnum
from functools import cache

from msgspec import Struct

from clues_engine.model.energy import NO_PROFILE, EnergySettings, Profile, Steps
from clues_engine.replay.jobs import TraceJob

_USUAL_LENGTH_S = 3600
_MEMORY = 0.7  # the weight of the earlier guess, against a job that has just ended


class Scheduler(StrEnum):
    ENERGY = "energy"
    FASTEST = "fastest"
    MIN_MIN = "min-min"
    EFFICIENT = "efficient"


class Rules(Struct, frozen=True, kw_only=True):
    scheduler: Scheduler = Scheduler.ENERGY
    steps: Steps = Steps()
    settings: EnergySettings = EnergySettings()
    # For jobs that match no profile: a CPU-boundedness, and the share of them that have it.
    mix: tuple[tuple[float, float], ...] = ()

    def profiles(self, jobs: Sequence[TraceJob]) -> list[Profile]:
        matched, mixed = cache(self.settings.profile_of), [Profile(cpu_bound=each) for each, _ in self.mix]

        def by_lot(job: TraceJob) -> Profile:
            lot = zlib.crc32(job.name.encode(errors="replace")) / 2**32
            for profile, (_, share) in zip(mixed, self.mix, strict=True):
                if (lot := lot - share) < 0:
                    return profile
            return NO_PROFILE

        return [found if (found := matched(*job.labels)) is not NO_PROFILE else by_lot(job) for job in jobs]


class Lengths:
    """A scheduler's guess at a job's length, from its profile, or from the like jobs that have ended."""

    def __init__(self) -> None:
        self._alike: dict[tuple[object, ...], float] = {}
        self._share_of_limit, self._usual_s = 0.5, float(_USUAL_LENGTH_S)

    def guess_s(self, job: TraceJob, profile: Profile) -> float:
        usual_s = job.limit_s * self._share_of_limit if job.limit_s else self._usual_s
        return profile.length_s or self._alike.get((job.limit_s, job.cpus, job.labels), usual_s)

    def learn(self, job: TraceJob) -> None:
        kind = job.limit_s, job.cpus, job.labels
        self._alike[kind] = _MEMORY * self._alike.get(kind, job.run_s) + (1 - _MEMORY) * job.run_s
        self._usual_s += (job.run_s - self._usual_s) / 100
        if job.limit_s:
            self._share_of_limit += (min(1, job.run_s / job.limit_s) - self._share_of_limit) / 100
