"""A command's output on its way to the caller's streams, whose readers may be slow or stopped."""

import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable

from clues_engine.sharing.remote import wire
from clues_engine.sharing.terminal import Streams

# More than the host, ssh and the pipes between them hold.
_UNDER_WAY_BYTES = 128 * wire.WINDOW
_STUCK_S = 2
_ONE_WRITER = threading.Lock()


class Outlet:
    """It writes in a thread of its own, so that word of a stop or an end need not wait behind the output."""

    def __init__(self, streams: Streams, label: bytes, on_failure: Callable[[int], None]) -> None:
        self._streams, self._label, self._on_failure = streams, label, on_failure
        self.lost: str | None = None  # why some could not be written
        self._waiting, self._size, self._limit = deque[tuple[int, bytes]](), 0, wire.WINDOW
        self._change, self._is_over = threading.Condition(), False
        self._moved_at = time.monotonic()
        self._partial: dict[int, bytes] = {}
        self._writer = threading.Thread(target=self._deliver, daemon=True)

    def start(self) -> None:
        self._writer.start()

    def put(self, kind: int, data: bytes) -> None:
        with self._change:
            self._change.wait_for(lambda: self._size < self._limit)
            self._waiting.append((kind, data))
            self._size += len(data)
            self._change.notify_all()

    def read_ahead(self) -> None:
        """After a signal, take in all that lies before the host's answer to it."""
        with self._change:
            self._limit = _UNDER_WAY_BYTES
            self._change.notify_all()

    def finish(self, may_drop: Callable[[], bool]) -> None:
        """Returns when all is written, or when nothing is being read and ``may_drop`` lets the rest go."""
        with self._change:
            self._is_over, self._moved_at = True, time.monotonic()
            self._change.notify_all()
        while self._writer.is_alive() and not (may_drop() and time.monotonic() - self._moved_at > _STUCK_S):
            self._writer.join(0.2)
        with self._change:
            self._waiting.clear()

    def _deliver(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._waiting or self._is_over)
                if not self._waiting:
                    break
                kind, data = self._waiting.popleft()
                self._size -= len(data)
                self._change.notify_all()
            self._show(kind, data)
            self._moved_at = time.monotonic()
        for kind in list(self._partial):
            self._show(kind, b"\n" if self._partial[kind] else b"")

    def _show(self, kind: int, data: bytes) -> None:
        if self._label:
            *lines, self._partial[kind] = (self._partial.get(kind, b"") + data).split(b"\n")
            if len(self._partial[kind]) > wire.WINDOW:
                lines, self._partial[kind] = [*lines, self._partial[kind]], b""
            data = b"".join(self._label + line + b"\n" for line in lines)
        if (target := self._streams.target(kind)) is None:
            return
        try:
            _write(target, data, alone=bool(self._label))
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self.lost = error.strerror
            self._on_failure(kind)


def _write(descriptor: int, data: bytes, *, alone: bool) -> None:
    if alone:
        with _ONE_WRITER:
            return _write(descriptor, data, alone=False)
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
    return None
