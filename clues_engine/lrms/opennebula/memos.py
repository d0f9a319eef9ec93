"""OpenNebula keeps no reason for disabling a host, so the store says which ones we disabled."""

from msgspec import Struct


class Memo(Struct, frozen=True, kw_only=True):
    id: int  # a host that is deleted and made again under its name has another
    reason: str
    closed_at: float
    cpu: int  # its capacity, which some releases set to 0 while it is disabled
    memory_kb: int
