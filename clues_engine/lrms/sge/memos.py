"""What Grid Engine does not keep about a host: who disabled its queues, and all that it has when it is up and empty."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from clues_engine.lrms.connector import Memory


class Memo(Struct, frozen=True, omit_defaults=True):
    disabled: tuple[str, ...] = ()  # the queues whose instances here we disabled
    reason: str = ""
    closed_at: float | None = None
    reported: dict[str, str] = {}
    totals: dict[str, float] = {}  # of consumables


NO_MEMO = Memo()
_DECODER = msgspec.json.Decoder(Memo)


def recall(memory: Memory) -> dict[str, Memo]:
    memos = {}
    for name, text in memory.recall().items():
        try:
            memos[name] = _DECODER.decode(text)
        except msgspec.DecodeError:
            continue  # so its host is not ours
    return memos


def remember(memory: Memory, memos: Mapping[str, Memo]) -> None:
    known = memory.recall()
    texts = {name: None if memo == NO_MEMO else msgspec.json.encode(memo).decode() for name, memo in memos.items()}
    if changed := {name: text for name, text in texts.items() if text != known.get(name)}:
        memory.remember(changed)
