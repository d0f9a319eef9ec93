"""OpenNebula keeps no reason for disabling a host, so the store says which ones we disabled."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from clues_engine.lrms.connector import Memory


class Memo(Struct, frozen=True, kw_only=True):
    id: int  # a host that is deleted and made again under its name has another
    reason: str
    closed_at: float
    cpu: int  # its capacity, which some releases set to 0 while it is disabled
    memory_kb: int


def recall(memory: Memory) -> dict[str, Memo]:
    memos = {}
    for name, text in memory.recall().items():
        with suppress(msgspec.DecodeError):  # so its host is not ours
            memos[name] = msgspec.json.decode(text, type=Memo)
    return memos


def remember(memory: Memory, memos: Mapping[str, Memo | None]) -> None:
    if memos:
        memory.remember({name: _text(memo) for name, memo in memos.items()})


def _text(memo: Memo | None) -> str | None:
    return None if memo is None else msgspec.json.encode(memo).decode()
