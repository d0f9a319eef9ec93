"""A connector's memos as structs, kept as JSON."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from clues_engine.lrms.connector import Memory

_Memo = TypeVar("_Memo", bound=Struct)


def recall(memory: Memory, kind: type[_Memo]) -> dict[str, _Memo]:
    """One that cannot be read is left out, so it makes no node ours."""
    decoder, memos = msgspec.json.Decoder(kind), {}
    for name, text in memory.recall().items():
        with suppress(msgspec.DecodeError):
            memos[name] = decoder.decode(text)
    return memos


def remember(memory: Memory, memos: Mapping[str, Struct | None]) -> None:
    """None forgets a node, and so does a memo whose fields are all omitted as defaults."""
    if memos:
        texts = {name: msgspec.json.encode(memo).decode() for name, memo in memos.items()}
        memory.remember({name: None if text in ("null", "{}") else text for name, text in texts.items()})
