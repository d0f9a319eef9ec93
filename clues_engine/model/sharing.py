"""Load sharing: what users may know of the site, and their claims on it. Later releases read these from files."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from clues_engine.model.lending import Lending
from clues_engine.model.scheduler import SlurmAccess, ToolAccess
from clues_engine.model.watts import TAURUS, PowerModel

_Amount = Annotated[float, Meta(ge=0, le=1e18)]


class Strategy(StrEnum):
    LEVY = "levy"
    SEQUENTIAL = "sequential"
    RANDOM = "random"


class Share(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A host's own settings for load sharing."""

    port: int | None = None
    is_local: bool = False  # ansible_connection: local
    python: str = "python3"
    is_server: bool = True
    cluster: str = ""
    cpu_factor: float = 1
    owner: tuple[float, float] | None = None  # the idle time and the load that tell whether its owner is active
    limits: tuple[tuple[str, float], ...] = ()  # beyond which it is busy


class SharingSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    licences: tuple[tuple[str, float], ...] = ()
    remote_commands: tuple[tuple[str, str], ...] = ()  # each with its requirement
    load_max_age_s: float = 30
    probe_timeout_s: float = 10
    silence_timeout_s: float = 60
    search: Strategy = Strategy.LEVY
    search_exponent: float = 3
    search_time_s: float = 3
    cluster_bandwidth: float = 125  # MB/s
    cluster_latency_s: float = 0.0001
    intercluster_bandwidth: float = 12.5
    intercluster_latency_s: float = 0.005


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A host, as any user may see it."""

    name: str
    address: str
    share: Share = Share()
    cpus: int | None = None
    resources: tuple[tuple[str, float | str], ...] = ()
    lending: Lending | None = None
    nodes: tuple[tuple[str, str], ...] = ()  # its managers, each with its name there
    may_sleep: bool = False
    wakes_unseen: bool = False  # it has no manager, and is switched on when a run finds it silent
    boot_timeout_s: float = 600
    watts: PowerModel = TAURUS


class Directory(Struct, frozen=True, kw_only=True):
    """The site without its secrets, logins and power settings."""

    members: tuple[Member, ...]
    settings: SharingSettings = SharingSettings()
    controller: str = ""  # the host name of the machine that `is_local` means
    managers: dict[str, SlurmAccess | ToolAccess] = {}


class Reading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a host said of itself. One that did not answer keeps the values that it last gave."""

    at: float = 0
    values: dict[str, float | str] = {}
    taken: str | None = None  # by a manager
    owner: str | None = None  # the sign of them
    problem: str | None = None  # why it did not answer
    refusal: str | None = None  # of one run alone, and so not kept
    was_hurried: bool = False  # it was only not waited for


class Standing(StrEnum):
    """What a pass says of a host that is not free for runs."""

    TAKEN = "taken"  # a manager has given it away
    ASLEEP = "asleep"  # and a run may have it woken
    CLOSED = "closed"


class Notice(Struct, frozen=True, kw_only=True):
    at: float = 0
    hosts: dict[str, tuple[Standing, str]] = {}  # each with why
    refused: dict[str, str] = {}  # claims to wake hosts, each with why


class Aim(StrEnum):
    RUN = "run"
    WAIT = "wait"  # for its turn at the licences
    WAKE = "wake"


class Hold(Struct, frozen=True, kw_only=True, omit_defaults=True):
    resource: str
    amount: _Amount
    host: str | None = None  # a licence is on none
    duration_s: _Amount | None = None
    decays: bool = False

    def amount_after(self, age_s: float) -> float:
        if self.duration_s is None:
            return self.amount
        if max(0, age_s) >= self.duration_s:
            return 0
        return self.amount * (1 - max(0, age_s) / self.duration_s) if self.decays else self.amount


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    aim: Aim
    hosts: tuple[str, ...] = ()  # one for each task
    holds: tuple[Hold, ...] = ()


class Claimed(Struct, frozen=True, kw_only=True):
    """A claim, with what the operating system says of its file."""

    id: str
    claim: Claim
    user: str
    made_at: float
    is_operators: bool = False
