"""The events that a site can hook, which are those of the original CLUES."""

from enum import StrEnum

from msgspec import Struct


class Hook(StrEnum):
    PRE_POWERON = "pre_poweron"
    POST_POWERON = "post_poweron"
    PRE_POWEROFF = "pre_poweroff"
    POST_POWEROFF = "post_poweroff"
    POWEREDON = "poweredon"
    POWEREDOFF = "poweredoff"
    UNEXPECTED_POWERON = "unexpected_poweron"
    UNEXPECTED_POWEROFF = "unexpected_poweroff"
    ONERR = "onerr"
    OFFERR = "offerr"
    UNKNOWN = "unknown"
    IDLE = "idle"
    USED = "used"
    REQUEST = "request"

    @property
    def variable(self) -> str:
        return f"clues_hook_{self.value}"


class Call(Struct, frozen=True):
    host: str  # whose variables say what to run
    hook: Hook
    arguments: tuple[str, ...]
