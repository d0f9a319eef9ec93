"""The caller's end of commands that run on hosts: their streams, signals and ends."""

import json
import os
import select
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from clues_engine.checkpoint.calendar import window_at
from clues_engine.sharing.link import Link
from clues_engine.sharing.remote import wire
from clues_engine.sharing.terminal import Streams

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTSTP", "SIGCONT", "SIGWINCH")
_BEAT_S = 2
_ENDING_S = 4
_BACKGROUND_S = 0.2
_ONE_WRITER = threading.Lock()


class Command(NamedTuple):
    argv: Sequence[bytes]
    directory: bytes
    environment: Mapping[bytes, bytes]


class Session:
    """One command on one host. When it is over, it has a ``status``, or its host was lost."""

    def __init__(self, link: Link, streams: Streams, label: bytes = b"") -> None:
        self.link, self.streams, self._label = link, streams, label
        self.status: int | None = None  # minus the signal, if one killed it
        self.note = ""
        self.lost_output: str | None = None  # why some could not be written here
        self.is_over = False
        self._room, self._has_room = wire.WINDOW, threading.Condition()
        self._partial: dict[int, bytes] = {}
        self._listener: threading.Thread | None = None

    def start(self, command: Command, events: "SimpleQueue[str]") -> None:
        lending = self.link.member.lending
        window = window_at(lending, time.time()) if lending else None
        order = {
            "host": self.link.member.name,
            "argv": list(map(wire.as_text, command.argv)),
            "environment": {wire.as_text(name): wire.as_text(value) for name, value in command.environment.items()},
            "umask": own_umask(),
            "ignored": [
                number for name in _PASSED_ON if signal.getsignal(number := signal.Signals[name]) == signal.SIG_IGN
            ],
            "streams": self.streams.kinds,
            "modes": self.streams.modes(),
            "size": wire.as_text(self.streams.size()),
            "stay_s": lending.release_delay_s + (window.end - time.time() if window else 0) if lending else None,
            "release_delay_s": lending.release_delay_s if lending else None,
        }
        self.link.send(wire.message(wire.START, order))
        self._listener = threading.Thread(target=self._listen, args=(events,), daemon=True)
        self._listener.start()

    def _listen(self, events: "SimpleQueue[str]") -> None:
        wake, waker = os.pipe()
        feeder = threading.Thread(target=self._feed, args=(wake,), daemon=True)
        feeder.start()
        try:
            while self.status is None and (frames := self.link.receive()) is not None:
                for kind, data in frames:
                    if kind == wire.STOPPED:
                        events.put("stopped")
                    else:
                        self._take(kind, data)
            for kind in list(self._partial):
                self._show(kind, b"\n" if self._partial[kind] else b"")
            if self.status is None:
                self.note = self.link.complaint()
        finally:
            with self._has_room:
                self.is_over = True
                self._has_room.notify()
            os.close(waker)
            feeder.join(1)
            events.put("over")

    def _take(self, kind: int, data: bytes) -> None:
        if kind <= wire.STDERR:
            self._show(kind, data)
        elif kind == wire.TAKEN:
            with self._has_room:
                self._room += int(data)
                self._has_room.notify()
        elif kind == wire.ENDED:
            ending = json.loads(data)
            self.status, self.note = ending["status"], ending["note"]

    def _show(self, kind: int, data: bytes) -> None:
        if self._label:
            *lines, self._partial[kind] = (self._partial.get(kind, b"") + data).split(b"\n")
            if len(self._partial[kind]) > wire.WINDOW:
                lines, self._partial[kind] = [*lines, self._partial[kind]], b""
            data = b"".join(self._label + line + b"\n" for line in lines)
        if (target := self.streams.target(kind)) is None:
            return
        try:
            _write(target, data, alone=bool(self._label))
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self.lost_output = error.strerror
            self.link.send(wire.frame(wire.SHUT, bytes([kind])))

    def _feed(self, wake: int) -> None:
        try:
            self._forward_input(wake)
        finally:
            os.close(wake)

    def _forward_input(self, wake: int) -> None:
        source, watch = self.streams.descriptors[0], select.poll()
        if source is None:
            self.link.send(wire.frame(wire.INPUT))
            return
        for descriptor in (source, wake):
            watch.register(descriptor, select.POLLIN)
        while True:
            with self._has_room:
                self._has_room.wait_for(lambda: self._room > 0 or self.is_over)
            if self.is_over or wake in dict(watch.poll()):
                return
            if not self.streams.may_read():
                time.sleep(_BACKGROUND_S)
                continue
            try:
                data = os.read(source, wire.CHUNK)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            with self._has_room:
                self._room -= len(data)
            self.link.send(wire.frame(wire.INPUT, data))
            if not data:
                return

    def close(self) -> None:
        """Returns once the host has ended the command, or has had time to."""
        if not self.is_over and self._listener:
            self.link.hang_up()
            self._listener.join(_ENDING_S)
        self.link.close()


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


def own_umask() -> int:
    """Setting it, to learn what it was, would race with other threads."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_bytes().partition(b"\nUmask:")[2].split()[0], 8)
    os.umask(mask := os.umask(0o077))
    return mask


def attend(sessions: Sequence[Session], command: Command, *, passes_signals: bool) -> None:
    """Start them, and return when all are over."""
    events: SimpleQueue[str] = SimpleQueue()
    streams = sessions[0].streams

    def tell(frame: bytes) -> None:
        for session in sessions:
            if not session.is_over:
                session.link.send(frame)

    with _catching(events, _PASSED_ON if passes_signals else ()):
        try:
            for session in sessions:
                session.start(command, events)
            streams.take()
            while not all(session.is_over for session in sessions):
                try:
                    event = events.get(timeout=min(_BEAT_S, sessions[0].link.silence_s / 4))
                except Empty:
                    event = ""
                if event == "SIGWINCH":
                    tell(wire.frame(wire.RESIZE, streams.size()))
                elif event in _PASSED_ON:
                    tell(wire.frame(wire.SIGNAL, event.encode()))
                elif event == "stopped":
                    _stop_too(streams, events) if passes_signals else events.put("SIGCONT")
                tell(wire.frame(wire.BEAT))
                streams.take()
        finally:
            streams.give_back()
            for session in sessions:
                session.close()


def _stop_too(streams: Streams, events: "SimpleQueue[str]") -> None:
    """Our shell then shows a stopped job. This returns when that is continued."""
    streams.give_back()
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    # The other hosts' word that they stopped is old news now.
    kept = [event for _ in range(events.qsize()) if (event := events.get()) != "stopped"]
    for event in ("SIGWINCH", "SIGCONT", *kept):
        events.put(event)


@contextmanager
def _catching(events: "SimpleQueue[str]", names: Sequence[str]) -> Iterator[None]:
    numbers = [number for name in names if signal.getsignal(number := signal.Signals[name]) != signal.SIG_IGN]
    before = {each: signal.signal(each, lambda got, _: events.put(signal.Signals(got).name)) for each in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
