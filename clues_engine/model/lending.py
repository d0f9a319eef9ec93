"""When a workstation is lent, and on what terms."""

from datetime import datetime

from msgspec import Struct

from clues_engine.model.cluster import MARK
from clues_engine.model.hours import Window

CLOSING_MARK = f"{MARK} closing for its owner"
# A workstation's guard sets this one, when it begins a release by itself.
RETURNED_MARK = f"{MARK} returned to its owner"


class Stretch(Struct, frozen=True):
    """From one local time up to another."""

    start: datetime
    end: datetime


class Lending(Struct, frozen=True, kw_only=True, omit_defaults=True, cache_hash=True):
    timezone: str
    weekly: tuple[Window, ...] = ()
    holidays: str | None = None  # a country, or a country and its region: ES-VC
    also: tuple[Stretch, ...] = ()
    never: tuple[Stretch, ...] = ()
    release_delay_s: float = 300
    close_ahead_s: float = 1800
    sleeps_after: bool = False
    owner_idle_s: float = 900
    owner_load: float = 0.3


class Span(Struct, frozen=True):
    """A lending window, in seconds since the epoch."""

    start: float
    end: float
