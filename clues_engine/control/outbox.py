"""Calls to hooks that are yet to be made. They wait in the store, so a pass that is killed or limited loses none."""

import secrets
import time
from collections.abc import Iterable

import msgspec

from clues_engine.model.hook import Call
from clues_engine.store.store import Store


class Outbox:
    def __init__(self, store: Store, token: str) -> None:
        self._memos = store.memos("hooks", token)

    def add(self, calls: Iterable[Call]) -> None:
        start = f"{time.time_ns():020}-{secrets.token_hex(2)}"
        if new := {f"{start}-{n:07}": msgspec.json.encode(call).decode() for n, call in enumerate(calls)}:
            self._memos.remember(new)

    def waiting(self) -> dict[str, Call]:
        """The oldest first."""
        return {key: msgspec.json.decode(data, type=Call) for key, data in sorted(self._memos.recall().items())}

    def remove(self, keys: Iterable[str]) -> None:
        if gone := dict.fromkeys(keys):
            self._memos.remember(gone)
