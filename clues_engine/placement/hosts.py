"""What is known of a host for load sharing, and what keeps a run off it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from math import inf

from clues_engine.model.sharing import Aim, Claimed, Member, Reading, Standing
from clues_engine.placement.expression import Value
from clues_engine.placement.resources import BUSYNESS, LOAD_INDICES, STATIC

RUN_QUEUES = ("r15s", "r1m", "r15m")
_IDLE = {"mem": "maxmem", "swp": "maxswp", "tmp": "maxtmp"}
# A task counts as one in the run queue until readings show it, and that fades in so long.
_SETTLING_S = 60


class Seen:
    """A host with no ``reading`` has load indices that are unknown; one that is asleep, those of an idle host."""

    def __init__(
        self, member: Member, last: Reading | None, standing: tuple[Standing, str] | None, *, is_current: bool
    ) -> None:
        self.member, self.name, self.standing, self._last = member, member.name, standing, last
        self.is_asleep = standing is not None and standing[0] is Standing.ASLEEP
        self.reading = last if is_current and not self.is_asleep else None

    @cached_property
    def facts(self) -> dict[str, Value]:
        member, values = self.member, self._last.values if self._last else {}
        facts: dict[str, Value] = {name: values.get(name) for name in STATIC}
        facts |= {"hname": member.name, "cpuf": member.share.cpu_factor, "server": float(member.share.is_server)}
        facts |= {"ncpus": member.cpus or facts["ncpus"], "cluster": member.share.cluster}
        facts |= {name: values.get(name) if self.answers else None for name in LOAD_INDICES}
        facts |= dict(member.resources)
        if self.is_asleep:
            facts |= dict.fromkeys(BUSYNESS, 0.0) | {name: facts[most] for name, most in _IDLE.items()}
        return facts

    @property
    def answers(self) -> bool:
        return self.reading is not None and not self.reading.problem

    @property
    def cpus(self) -> float:
        return count if isinstance(count := self.facts["ncpus"], int | float) and count > 0 else 1

    def beyond_limits(self) -> list[str]:
        return [
            name
            for name, limit in self.member.share.limits
            if isinstance(value := self.facts[name], int | float)
            and (value > limit if name in BUSYNESS else value < limit)
        ]

    def obstacle(self) -> str | None:
        """Why no run may start here now, whatever it asks for. Being asleep is none."""
        if not self.member.share.is_server:
            return "it is a client"
        if self.standing:
            return None if self.is_asleep else self.standing[1]
        if self.reading is None:
            return "it was not probed in the time allowed"
        if self.reading.problem:
            return f"it is unavail: {self.reading.problem}"
        if beyond := self.beyond_limits():
            return f"it is busy, by {beyond[0]}"
        return self.reading.taken or ("its owner is using it" if self.reading.owner else None)

    def run_queue(self, name: str = "r15s") -> float:
        """For each CPU."""
        return value / self.cpus if isinstance(value := self.facts[name], int | float) else inf

    def is_idle(self) -> bool:
        """Whether most of a CPU is free for a run."""
        return self.answers and not self.obstacle() and self.cpus * (1 - self.run_queue()) >= 0.5


class Bookings:
    """What other runs have reserved, and how much load they are about to bring."""

    def __init__(self, claims: Iterable[Claimed], now: float) -> None:
        self._held: dict[str | None, dict[str, float]] = {}
        self._placed: dict[str, list[float]] = {}
        for each in claims:
            for hold in each.claim.holds:
                held = self._held.setdefault(hold.host, {})
                age_s = now - each.made_at if each.claim.aim is Aim.RUN else 0
                held[hold.resource] = held.get(hold.resource, 0) + hold.amount_after(age_s)
            for name in each.claim.hosts if each.claim.aim is Aim.RUN else ():
                self._placed.setdefault(name, []).append(each.made_at)

    def held(self, host: str | None) -> Mapping[str, float]:
        return self._held.get(host, {})

    def tasks(self, host: str) -> int:
        return len(self._placed.get(host, ()))

    def unseen_load(self, host: Seen) -> float:
        read_at = host.reading.at if host.reading else 0
        return sum(max(0, min(1, 1 - (read_at - at) / _SETTLING_S)) for at in self._placed.get(host.name, ()))

    def facts(self, host: Seen) -> dict[str, Value]:
        facts = dict(host.facts)
        for name, amount in self.held(host.name).items():
            if isinstance(value := facts.get(name), int | float):
                facts[name] = value + amount if name in BUSYNESS else value - amount
        return facts
