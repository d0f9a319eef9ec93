"""What advice needs to know of a job beyond the snapshot, and the fields by which it steers one."""

from enum import StrEnum

from msgspec import Struct

from clues_engine.model.energy import NO_PROFILE, Profile

UNLIMITED = "UNLIMITED"
# In place of an AdminComment that is not ours, which is free text.
OTHERS = "?"


class Dial(StrEnum):
    """A job's field, by Slurm's name."""

    NICE = "Nice"
    PREFER = "Prefer"
    LIMIT = "TimeLimit"  # minutes, UNLIMITED, or empty if Slurm has yet to choose
    NOTE = "AdminComment"  # tells the prolog the frequency


Dials = dict[Dial, str]


class Stage(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    OVER = "over"  # it can still be requeued


class Details(Struct, frozen=True, kw_only=True, gc=False):
    """Its name and comment are not kept: only the profile that they matched."""

    dials: Dials  # those that are ours to change
    stage: Stage = Stage.WAITING
    profile: Profile = NO_PROFILE
    constraint: str = ""
    deadline_at: float | None = None
    has_least_time: bool = False  # Slurm may shorten its limit to fit a gap
    nice_would_release: bool = False  # it is held, and priority/basic answers a new Nice with a priority above 0


class Queue(Struct, frozen=True, kw_only=True):
    jobs: dict[str, Details]
    can_prefer: bool = True
    has_prolog: bool = True
    enforces_limits: bool = False  # of QOSs and associations, some of which end a job by the minutes that it has used
