"""What HTCondor forgets of a machine that we closed: its ads once it is off, and the drain once it has booted."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from clues_engine.lrms.connector import Memory
from clues_engine.lrms.htcondor.ads import Ad, from_json, to_json

# Statistics, which no requirement asks about.
_NOT_KEPT = ("child", "daemoncore", "dc", "expectedmachine", "monitorself", "recent", "updates", "totaltime")


class Memo(Struct, frozen=True):
    reason: str
    closed_at: float
    started_at: float | None  # of the startd that we drained
    shared: dict[str, Any]  # what all its slots have in common
    own: list[dict[str, Any]]

    @classmethod
    def of(cls, reason: str, closed_at: float, started_at: float | None, slots: Sequence[Ad]) -> "Memo":
        kept = [{name: value for name, value in to_json(ad).items() if not name.startswith(_NOT_KEPT)} for ad in slots]
        shared = dict(set(kept[0].items()).intersection(*(ad.items() for ad in kept)))
        own = [{name: value for name, value in ad.items() if name not in shared} for ad in kept]
        return cls(reason, closed_at, started_at, shared, own)

    def slots(self) -> list[Ad]:
        shared = from_json(self.shared)
        return [shared | from_json(each) for each in self.own]

    def text(self) -> str:
        return json.dumps(msgspec.to_builtins(self), sort_keys=True, separators=(",", ":"))


def recall(memory: Memory) -> dict[str, Memo]:
    memos = {}
    for name, text in memory.recall().items():
        try:
            memo = msgspec.json.decode(text, type=Memo)
        except msgspec.DecodeError:
            continue
        if memo.own:
            memos[name] = memo
    return memos
