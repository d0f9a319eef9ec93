"""Kinds of node and of job, as far as their energy goes."""

from fnmatch import fnmatchcase

from msgspec import Struct

from clues_engine.model.watts import PowerModel

# MHz, and the whole node's watts under load, the fastest first.
Frequencies = tuple[tuple[int, float], ...]


class NodeClass(Struct, frozen=True, kw_only=True, cache_hash=True):
    name: str
    nodes: int
    cpus: int = 1  # of each
    speed: float = 1
    power: PowerModel
    frequencies: Frequencies = ()  # with none, it runs at full speed and draws its busy watts
    idle_time_s: float = 1800  # after which a node sleeps; infinite if it never does

    @property
    def floor_watts(self) -> float:
        """What a node that nothing needs comes to draw."""
        return self.power.idle_watts if self.idle_time_s == float("inf") else self.power.off_watts

    @property
    def resting_watts(self) -> float:
        """The most that a node with no job draws, unless it boots."""
        return max(self.power.idle_watts, self.power.stop_watts)


class Profile(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    """What the site knows of the jobs that match all of its patterns."""

    name: str | None = None
    account: str | None = None
    comment: str | None = None
    cpu_bound: float | None = None  # 0 waits on memory alone, 1 slows in step with the clock; None is not known
    intensity: float = 1  # its share of a busy node's watts above idle
    length_s: float | None = None  # at full speed, on a node whose factor is 1
    deadline_s: float | None = None  # after its submission

    def matches(self, name: str, account: str, comment: str) -> bool:
        pairs = ((name, self.name), (account, self.account), (comment, self.comment))
        return all(pattern is None or fnmatchcase(text, pattern) for text, pattern in pairs)


NO_PROFILE = Profile()


class EnergySettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    job_profiles: tuple[Profile, ...] = ()
    slowdown_limit: float = 0.05
    power_cap: float | None = None  # watts
    max_overtake_s: float = 2 * 86400

    def profile_of(self, name: str, account: str, comment: str) -> Profile:
        return next((each for each in self.job_profiles if each.matches(name, account, comment)), NO_PROFILE)


class Steps(Struct, frozen=True, kw_only=True):
    """Which decisions the scheduler makes. It leaves the others as first come, fastest node and full speed."""

    order: bool = True
    mapping: bool = True
    frequency: bool = True
