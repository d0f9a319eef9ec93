"""A scheduler that is only a snapshot in a file. The demo's simulation and the pass's own steps both change it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from clues_engine.model.cluster import Condition, Saving, Snapshot
from clues_engine.model.job import Job


class Simulated:
    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def write(self, snapshot: Snapshot) -> None:
        self._path.write_bytes(msgspec.json.encode(snapshot))

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        return msgspec.json.decode(self._path.read_bytes(), type=Snapshot)

    def read_ended(self, since: float) -> list[Job]:
        return [job for job in self.read().ended if (job.end_at or 0) >= since]

    def capture(self) -> dict[str, bytes]:
        return {self._path.name: self._path.read_bytes()}

    def advice(self) -> list[tuple[bool, str]]:
        return []

    def close(self, names: Collection[str], reason: str) -> None:
        self._change(names, closed=True, ours=True, reason=reason)

    def open(self, names: Collection[str]) -> None:
        self._change(names, closed=False, ours=False, reason="")

    def power_down(self, names: Collection[str]) -> None:
        self._change(names, saving=Saving.STOP_ASKED, condition=Condition.POWER_SAVING)

    def power_up(self, names: Collection[str]) -> None:
        self._change(names, saving=Saving.WAKE_ASKED)

    def end_power_down(self, names: Collection[str]) -> None:
        self._change(names, saving=Saving.OFF, closed=False, ours=False, reason="")

    def give_up(self, names: Collection[str]) -> None:
        self._change(names, saving=Saving.GIVEN_UP, closed=True, reason="ResumeTimeout reached")

    def _change(self, names: Collection[str], **fields: Any) -> None:
        snapshot = self.read()
        nodes = tuple(replace(node, **fields) if node.name in names else node for node in snapshot.nodes)
        self.write(replace(snapshot, nodes=nodes))
