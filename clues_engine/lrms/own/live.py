"""Calling a site's own connector."""

import json
import os
import sys
import time
from collections.abc import Collection

from clues_engine.lrms import process
from clues_engine.lrms.connector import Memory
from clues_engine.lrms.output import Output
from clues_engine.lrms.own.reply import PROTOCOL, understand
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.scheduler import OwnAccess


class Own:
    def __init__(self, access: OwnAccess, memory: Memory) -> None:
        self._access, self._memory = access, memory

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        snapshot = understand([self._call("read", expected)], self._memory, time.time())
        self._memory.remember({node.name: None for node in snapshot.nodes if not node.ours})
        return snapshot

    def close(self, names: Collection[str], reason: str) -> None:
        self._memory.remember(dict.fromkeys(names, reason))
        self._call("close", names, reason=reason)

    def open(self, names: Collection[str]) -> None:
        self._call("open", names)
        self._memory.remember(dict.fromkeys(names))

    def capture(self) -> dict[str, bytes]:
        output = self._call("read", ())
        understand([output], self._memory, time.time())
        return {"read.json": output.data}

    def advice(self) -> list[tuple[bool, str]]:
        return [(True, f"The connector {self._access.manager} speaks protocol {PROTOCOL}")]

    def _call(self, action: str, names: Collection[str], **more: str) -> Output:
        access = self._access
        argv = list(access.command) or [sys.executable, "-P", "-m", "clues_engine.lrms.own", access.manager]
        if access.login and access.command:
            argv = process.through(access.login, argv, {})
        request = json.dumps({"protocol": PROTOCOL, "action": action, "nodes": sorted(names), **more}) + "\n"
        label = f"{access.command[0] if access.command else access.manager} ({action})"
        done = process.run(argv, env=os.environ, timeout_s=access.timeout_s, label=label, stdin=request.encode())
        if done.status:
            raise SchedulerError(process.failure(label, done))
        return Output(f"the reply to `{label}`", done.stdout)
