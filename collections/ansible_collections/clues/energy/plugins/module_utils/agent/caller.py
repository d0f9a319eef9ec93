"""The user who called the helper: who they are, by the kernel's word, and the errands that their process runs."""

from __future__ import annotations

import array
import ctypes
import os
import queue
import resource
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .channel import Channel, Message
from .errors import CheckpointError
from .processes import Processes

_SO_PEERGROUPS = 59
_MOST_GROUPS = 65536


class Caller(NamedTuple):
    uid: int
    gid: int
    groups: list[int]
    limits: list[tuple[int, int]]  # by resource number
    job: str


def identify(link: socket.socket, processes: Processes) -> Caller:
    pid, uid, gid = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    above = {each.pid: each.uid for each in processes.ancestors(os.getpid())}
    if str(uid) != os.environ.get("SUDO_UID") or above.get(pid) != uid:
        raise CheckpointError("the helper is started by `clues checkpoint run`, through sudo")
    if not (job := processes.job_of(os.getpid())):
        raise CheckpointError("this is not a Slurm job")
    return Caller(uid, gid, _groups(link), _limits(pid), job)


def _groups(link: socket.socket) -> list[int]:
    # Python's getsockopt stops at 256 groups.
    buffer = ctypes.create_string_buffer(4 * _MOST_GROUPS)
    size = ctypes.c_uint32(len(buffer))
    if ctypes.CDLL(None).getsockopt(link.fileno(), socket.SOL_SOCKET, _SO_PEERGROUPS, buffer, ctypes.byref(size)):
        raise CheckpointError("the kernel does not tell the caller's groups")
    return list(array.array("I", buffer.raw[: size.value]))


def _limits(pid: int) -> list[tuple[int, int]]:
    def number(word: str) -> int:
        return resource.RLIM_INFINITY if word == "unlimited" else int(word)

    rows = [line[26:].split() for line in Path(f"/proc/{pid}/limits").read_text().splitlines()[1:]]
    return [(number(row[0]), number(row[1])) for row in rows]


class Errands:
    """Calls into the user's process. Its answers are the user's word, and go back only to the user."""

    def __init__(self, channel: Channel, check: Callable[[], None]) -> None:
        self._channel, self._check = channel, check
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._number = 0

    def listen(self, on_news: Callable[[Message | None], None]) -> None:
        """`on_news` hears all that is no answer, and None at the end."""

        def read() -> None:
            try:
                while message := self._channel.receive():
                    (self._answers.put if message.get("answer") == self._number else on_news)(message)
            finally:
                on_news(None)

        threading.Thread(target=read, daemon=True).start()

    def run(self, errand: str, fds: Sequence[int] = (), **arguments: object) -> Any:
        self._number += 1
        self._channel.send({"errand": errand, "number": self._number, "arguments": arguments}, fds)
        while True:
            try:
                answer = self._answers.get(timeout=0.1)
            except queue.Empty:
                self._check()
                continue
            if answer["answer"] != self._number:
                continue
            if "error" in answer:
                raise CheckpointError(
                    "".join(each if each.isprintable() else " " for each in str(answer["error"])[:300])
                )
            return answer.get("result")

    def warn(self, text: str) -> None:
        self._channel.send({"warning": text})
