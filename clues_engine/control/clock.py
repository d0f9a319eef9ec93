"""Telling a clock that was set forward from time that has passed.

Otherwise a node that was told to stop a moment ago would seem to have ignored that, and be reopened as it shuts down.
"""

import os
import time

from msgspec.structs import replace

from clues_engine.power.survey import CLOCK_SLACK_S, TIMES
from clues_engine.store.holder import Holder
from clues_engine.store.store import Store


def follow(store: Store, token: str) -> None:
    """Move every node's timers along with the clock. Only a pass on the same machine, since the same boot, can tell."""
    if not (boot := Holder.of(os.getpid()).boot_id):
        return
    memos, booted_at = store.memos("clock", token), time.time() - time.monotonic()
    known = memos.recall()
    jump_s = booted_at - float(known.get(boot, booted_at))
    if jump_s > CLOCK_SLACK_S:
        moved = {
            name: replace(record, **{each: at + jump_s for each in TIMES if (at := getattr(record, each))})
            for name, record in store.state().records.items()
        }
        store.save(token, moved)
    if boot not in known or abs(jump_s) > CLOCK_SLACK_S:
        memos.remember(dict.fromkeys(known) | {boot: str(booted_at)})
