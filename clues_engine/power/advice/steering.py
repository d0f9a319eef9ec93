"""The fields that send a job to its class at its frequency, with the time that this takes."""

from functools import cache
from math import ceil

from clues_engine.model.advice import Dial, Dials
from clues_engine.placement.energy.problem import Seat
from clues_engine.power.advice.features import telling, within
from clues_engine.power.advice.fleet import Fleet
from clues_engine.power.advice.waiting import Place, Waiting

_SLACK = 1e-9

FIXED = "arrays and heterogeneous jobs are left as they are"
OWN_PREFER = "it has a Prefer of its own"
NO_PREFER = "Prefer needs Slurm 22.05 with sched/backfill, and no NodeFeaturesPlugins"
IN_DOUBT = "no one class is sure to hold it"
ODD_CONSTRAINT = "its constraint cannot be joined to a Prefer"
NO_FEATURE = "no feature tells its class from the other nodes"
NO_TIME = "its time limit cannot stretch enough"


class Steering:
    def __init__(self, fleet: Fleet, *, maps: bool, can_prefer: bool) -> None:
        self._fleet, self._maps, self._can_prefer = fleet, maps, can_prefer
        self._test = cache(self._find_test)

    def dials(self, each: Waiting, seats: tuple[Seat, ...]) -> tuple[Dials, str]:
        """And why part of the advice is left to Slurm, if it is."""
        if not each.details.dials:
            return {}, FIXED
        prefer, stretch, left = self._prefer(each, seats[0].kind) if self._maps else ("", 1, "")
        dials = {Dial.PREFER: prefer} if prefer else {}
        gears = {self._fleet.rooms[seat.kind].kind.frequencies[0][0]: seat.mhz for seat in seats if seat.mhz}
        # A profile can be wrong about a job, so its limit allows for its slowing in step with the clock.
        slowed = stretch * max((top / mhz for top, mhz in gears.items()), default=1)
        if slowed > each.most_stretch + _SLACK:
            gears, slowed, left = {}, stretch, NO_TIME
        limit = each.details.dials.get(Dial.LIMIT, "")
        minutes = ceil(int(limit) * slowed - _SLACK) if slowed > 1 and limit.isdecimal() else 0
        if minutes:
            dials[Dial.LIMIT] = str(minutes)
        if gears:
            dials[Dial.NOTE] = f"clues:mhz={','.join(f'{mhz}/{top}' for top, mhz in gears.items())}:minutes={minutes}"
        return dials, left

    def _prefer(self, each: Waiting, kind: str) -> tuple[str, float, str]:
        """The value, how much slower the class is than the job's fastest, and why there is no value."""
        if (test := self._test(each.place, kind)) == "":
            return "", 1, ""
        slower = each.place.top_speed / self._fleet.rooms[kind].kind.speed
        if not self._can_prefer:
            why = NO_PREFER
        elif each.details.dials.get(Dial.PREFER) != "":
            why = OWN_PREFER
        elif kind not in each.place.sure:
            # Slurm holds a job that its preferred nodes can never run.
            why = IN_DOUBT
        elif not (prefer := test and within(each.details.constraint, test)):
            why = ODD_CONSTRAINT if test else NO_FEATURE
        elif slower > each.most_stretch + _SLACK:
            why = NO_TIME
        else:
            return prefer, slower, ""
        return "", 1, why

    def _find_test(self, place: Place, kind: str) -> str | None:
        """Empty if the job can run nowhere else."""
        fleet = self._fleet
        if not (others := place.nodes & ~fleet.sets[kind]):
            return ""
        return telling(fleet.capacity, fleet.members[kind], place.nodes & fleet.sets[kind], others)
