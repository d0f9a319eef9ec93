"""What HTCondor forgets of a machine that we closed: its ads once it is off, and the drain once it has booted."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from clues_engine.lrms.htcondor.ads import Ad, from_json, to_json

# Statistics, which no requirement asks about.
_NOT_KEPT = ("child", "daemoncore", "dc", "expectedmachine", "monitorself", "recent", "updates", "totaltime")


class Memo(Struct, frozen=True):
    reason: str
    closed_at: float
    started_at: float | None  # of the startd that we drained
    shared: dict[str, Any]  # what all its slots have in common
    own: Annotated[list[dict[str, Any]], Meta(min_length=1)]

    @classmethod
    def of(cls, reason: str, closed_at: float, started_at: float | None, slots: Sequence[Ad]) -> "Memo":
        kept = [{name: value for name, value in to_json(ad).items() if not name.startswith(_NOT_KEPT)} for ad in slots]
        shared = dict(set(kept[0].items()).intersection(*(ad.items() for ad in kept)))
        own = [{name: value for name, value in ad.items() if name not in shared} for ad in kept]
        return cls(reason, closed_at, started_at, shared, own)

    def slots(self) -> list[Ad]:
        shared = from_json(self.shared)
        return [shared | from_json(each) for each in self.own]
