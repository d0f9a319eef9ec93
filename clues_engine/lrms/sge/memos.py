"""What Grid Engine does not keep about a host: who disabled its queues, and all that it has when it is up and empty."""

from msgspec import Struct


class Memo(Struct, frozen=True, omit_defaults=True):
    disabled: tuple[str, ...] = ()  # the queues whose instances here we disabled
    reason: str = ""
    closed_at: float | None = None
    reported: dict[str, str] = {}
    totals: dict[str, float] = {}  # of consumables


NO_MEMO = Memo()
