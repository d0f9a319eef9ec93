"""Messages between our processes: lines of JSON on a Unix socket, with file descriptors beside them."""

from __future__ import annotations

import json
import os
import select
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

Message = dict[str, Any]
LONGEST_BYTES = 16 << 20
MOST_FDS = 250


class Channel:
    """Any thread may send, and one receives."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self._sending = threading.Lock()
        self._buffer = b""
        self._fds: list[int] = []

    def send(self, message: Message, fds: Sequence[int] = ()) -> bool:
        """False if the other side has gone."""
        line = json.dumps({**message, "fds": len(fds)}).encode() + b"\n"
        try:
            with self._sending:
                sent = socket.send_fds(self.link, [line[:1]], fds) if fds else 0
                self.link.sendall(line[sent:])
        except OSError:
            return False
        return True

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """None once the other side has gone or talks nonsense. Raises TimeoutError."""
        until = None if timeout_s is None else time.monotonic() + timeout_s
        while b"\n" not in self._buffer:
            if not readable(self.link.fileno(), None if until is None else until - time.monotonic()):
                raise TimeoutError
            try:
                data, fds, _, _ = socket.recv_fds(self.link, 1 << 16, MOST_FDS)
            except OSError:
                return None
            for fd in fds:
                os.set_inheritable(fd, False)
            self._buffer += data
            self._fds += fds
            if not data or len(self._buffer) > LONGEST_BYTES:
                return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        try:
            message: Message = json.loads(line)
            count = message["fds"]
            message["fds"], self._fds = self._fds[:count], self._fds[count:]
        except (ValueError, TypeError, KeyError):
            return None
        return message

    def has_news(self) -> bool:
        """Whether a message or a hang-up is waiting."""
        return b"\n" in self._buffer or readable(self.link.fileno(), 0)

    def close(self) -> None:
        with suppress(OSError):
            self.link.close()


def readable(fd: int, timeout_s: float | None) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return bool(poller.poll(None if timeout_s is None else max(0, timeout_s) * 1000))


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:
            select.select([], [fd], [])
