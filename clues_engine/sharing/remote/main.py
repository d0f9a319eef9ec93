"""Report on this host, then run a command if the caller still wants it here."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from clues_engine.sharing.remote import wire
from clues_engine.sharing.remote.measure import job_here, measure, slurms_word
from clues_engine.sharing.remote.table import rows

_OWNER_SPAN_S = 0.25


def main(request: dict[str, Any]) -> None:
    with suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write(wire.TITLE)
    owner = _watch_for_owner(*request["owner"]) if request["owner"] else None
    began, is_used = time.monotonic(), owner and owner(_OWNER_SPAN_S)
    processes = rows()
    reading: dict[str, Any] = {"values": measure(request["span_s"], processes)}
    if request["is_managed"]:
        reading["taken"] = job_here(processes) or (request["slurm"] and slurms_word(*request["slurm"]))
    if owner:
        time.sleep(max(0, began + _OWNER_SPAN_S + 0.01 - time.monotonic()))
        reading["owner"] = is_used or owner(_OWNER_SPAN_S)
    if request["directory"]:
        try:
            os.chdir(wire.as_bytes(request["directory"]))
        except OSError as error:
            reading["refusal"] = f"it cannot enter the working directory: {error.strerror}"
    os.write(1, wire.GREETING + wire.message(wire.READING, reading))
    if request["directory"] and "refusal" not in reading:
        _run(request["silence_s"], owner)


def _watch_for_owner(idle_s: float, load: float) -> Callable[..., str | None]:
    """The caller is no stranger on their own desktop."""
    import pwd

    from ansible_collections.clues.energy.plugins.module_utils.agent.owner import Watch
    from ansible_collections.clues.energy.plugins.module_utils.agent.processes import Processes

    user = pwd.getpwuid(os.getuid()).pw_name
    watch = Watch(idle_s, load, user, even_at_the_desk=True)
    return lambda *span_s: watch.look(Processes(), *span_s)


def _run(silence_s: float, owner: Callable[[], str | None] | None) -> None:
    from clues_engine.sharing.remote.relay import Gone, Relay

    frames = wire.Frames()
    while data := os.read(0, wire.CHUNK):
        if whole := frames.feed(data):
            order = json.loads(whole[0][1])
            with suppress(Gone, BrokenPipeError):
                Relay(order, silence_s, owner).run(frames, whole[1:])
            return
