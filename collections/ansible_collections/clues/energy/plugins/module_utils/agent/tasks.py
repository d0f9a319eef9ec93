"""The commands on this node that can be saved. These need root."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from . import registry
from .channel import Channel
from .processes import Processes

_BEAT_S = 0.5
_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)


class Task(NamedTuple):
    id: str
    job: str
    uid: int
    kind: str  # criu or application
    size_mb: float
    unsaved_cpu_s: float
    held: bool


class Saved(NamedTuple):
    ok: bool
    size_mb: float
    cpu_s: float
    message: str


def running() -> list[Task]:
    """No supervisor is asked anything, so a stuck one holds nobody up."""
    records = list(registry.records())
    processes = Processes()
    return [_measure(record, processes) for record in records if record.is_live(processes)]


def _measure(record: registry.Record, processes: Processes) -> Task:
    size_mb = record.files_mb
    if size_mb is None:
        size_mb = sum(_memory_mb(each.pid) for each in processes.descendants(record.init))
    unsaved_cpu_s = max(0.0, processes.cpu_s_under(record.init) - record.saved_cpu_s)
    return Task(record.id, record.job, record.uid, record.kind, size_mb + record.output_mb, unsaved_cpu_s, record.held)


def _memory_mb(pid: int) -> float:
    try:
        return sum(map(int, _MEMORY.findall(Path(f"/proc/{pid}/status").read_bytes()))) / 1024
    except OSError:
        return 0


def save(task_id: str, *, deadline: float, progress: Callable[[float, float], None]) -> Saved:
    """Checkpoint a command and commit its image. It is then held until `resume`; after a failure it runs on."""
    cancelled = registry.path_of(task_id, "cancel")
    cancelled.unlink(missing_ok=True)
    sent_mb, total_mb = 0.0, next((task.size_mb for task in running() if task.id == task_id), 0.0)
    try:
        channel = _connect(task_id)
    except BlockingIOError:
        return Saved(False, 0, 0, "the job's supervisor does not answer")
    except OSError:
        return Saved(False, 0, 0, "the job ended")
    # Hanging up is what tells the supervisor to give up, so our death does the same.
    with closing(channel):
        channel.send({"do": "save"})
        next_beat = time.monotonic()
        while (left_s := deadline - time.time()) > 0:
            if cancelled.exists():
                return Saved(False, 0, 0, "cancelled")
            if time.monotonic() >= next_beat:
                progress(sent_mb, total_mb)
                next_beat = time.monotonic() + _BEAT_S
            try:
                news = channel.receive(min(left_s, 0.05))
            except TimeoutError:
                continue
            if news is None:
                return Saved(False, 0, 0, "the job ended")
            if "ok" not in news:
                sent_mb, total_mb = news["sent_mb"], news["total_mb"]
                continue
            if news["ok"]:
                progress(news["size_mb"], news["size_mb"])
                channel.send({"do": "hold"})
            return Saved(news["ok"], news["size_mb"], news["cpu_s"], news["message"])
    return Saved(False, 0, 0, f"the deadline passed with {sent_mb:.0f} of {total_mb:.0f} MB sent")


def cancel(task_id: str) -> None:
    """End a `save` that is under way, in this process or another."""
    if registry.path_of(task_id, "json").exists():
        registry.path_of(task_id, "cancel").touch()


def resume(task_id: str) -> None:
    """Let a held command go on. Any other is left as it is."""
    with suppress(OSError), closing(_connect(task_id)) as channel:
        channel.send({"do": "resume"})


def _connect(task_id: str) -> Channel:
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(1)
    try:
        link.connect(str(registry.path_of(task_id, "socket")))
    except OSError:
        link.close()
        raise
    return Channel(link)
