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
NO_PREFER = "Prefer needs Slurm 22.05, and no NodeFeaturesPlugins"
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
        dials: Dials = {}
        stretch, left = 1.0, ""
        if self._maps and (test := self._test(each.place, tuple([seat.kind for seat in seats]))) != "":
            slower = each.place.top_speed / min(self._fleet.rooms[seat.kind].kind.speed for seat in seats)
            prefer = test and within(each.details.constraint, test)
            left = self._why_not(each, test, prefer, slower)
            if prefer and not left:
                dials[Dial.PREFER], stretch = prefer, slower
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

    def _why_not(self, each: Waiting, test: str | None, prefer: str | None, slower: float) -> str:
        if not self._can_prefer:
            return NO_PREFER
        if each.details.dials.get(Dial.PREFER) != "":
            return OWN_PREFER
        if not prefer:
            return ODD_CONSTRAINT if test else NO_FEATURE
        return NO_TIME if slower > each.most_stretch + _SLACK else ""

    def _find_test(self, place: Place, kinds: tuple[str, ...]) -> str | None:
        """Empty if the job can run nowhere else."""
        fleet = self._fleet
        ours = sum(fleet.sets[kind] for kind in kinds)
        if not (others := place.nodes & ~ours):
            return ""
        members = [node for kind in kinds for node in fleet.members[kind]]
        return telling(fleet.capacity, members, place.nodes & ours, others)
