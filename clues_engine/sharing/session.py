"""The caller's end of commands that run on hosts: their streams, signals and ends."""

import json
import os
import select
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from clues_engine.checkpoint.calendar import window_at
from clues_engine.sharing.link import Link
from clues_engine.sharing.outlet import Outlet
from clues_engine.sharing.remote import wire
from clues_engine.sharing.terminal import Streams

PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTSTP", "SIGCONT", "SIGWINCH")
_INTERRUPTS = PASSED_ON[:4]
_BEAT_S = 2
_ENDING_S = 4
_BACKGROUND_S = 0.2


class Command(NamedTuple):
    argv: Sequence[bytes]
    directory: bytes
    environment: Mapping[bytes, bytes]


class Session:
    """One command on one host. When it is over, it has a ``status``, or its host was lost."""

    def __init__(self, link: Link, streams: Streams, label: bytes = b"") -> None:
        self.link, self.streams = link, streams
        self._outlet = Outlet(streams, label, lambda kind: link.send(wire.frame(wire.SHUT, bytes([kind]))))
        self.status: int | None = None  # minus the signal, if one killed it
        self.note = ""
        self.is_over = self._is_interrupted = False
        self._heard_all = threading.Event()
        self._continued, self._stopped_after = 0, -1  # each a count of SIGCONTs
        self._room, self._has_room = wire.WINDOW, threading.Condition()
        self._listener: threading.Thread | None = None

    @property
    def lost_output(self) -> str | None:
        """Why some could not be written here."""
        return self._outlet.lost

    @property
    def is_stopped(self) -> bool:
        """Word of a stop may come after we have continued it."""
        return self._stopped_after == self._continued

    def start(self, command: Command, events: "SimpleQueue[str]") -> None:
        lending = self.link.member.lending
        window = window_at(lending, time.time()) if lending else None
        order = {
            "host": self.link.member.name,
            "argv": list(map(wire.as_text, command.argv)),
            "environment": {wire.as_text(name): wire.as_text(value) for name, value in command.environment.items()},
            "umask": own_umask(),
            "ignored": [
                number for name in PASSED_ON if signal.getsignal(number := signal.Signals[name]) == signal.SIG_IGN
            ],
            "streams": self.streams.kinds,
            "modes": self.streams.modes(),
            "size": wire.as_text(self.streams.size()),
            "stay_s": lending.release_delay_s + (window.end - time.time() if window else 0) if lending else None,
            "release_delay_s": lending.release_delay_s if lending else None,
        }
        self.link.send(wire.message(wire.START, order))
        self._listener = threading.Thread(target=self._listen, args=(events,), daemon=True)
        self._outlet.start()
        self._listener.start()
        threading.Thread(target=self._beat, daemon=True).start()

    def signal(self, name: str) -> None:
        self._is_interrupted |= name in _INTERRUPTS
        self._continued += name == "SIGCONT"
        self._outlet.read_ahead()
        self.link.send(wire.frame(wire.SIGNAL, name.encode()))

    def _beat(self) -> None:
        """In a thread of its own, which neither another host nor our terminal can hold up."""
        while not self._heard_all.wait(min(_BEAT_S, self.link.silence_s / 4)):
            self.link.send(wire.frame(wire.BEAT))

    def _listen(self, events: "SimpleQueue[str]") -> None:
        wake, waker = os.pipe()
        feeder = threading.Thread(target=self._feed, args=(wake,), daemon=True)
        feeder.start()
        try:
            while self.status is None and (frames := self.link.receive()) is not None:
                for kind, data in frames:
                    if kind == wire.STOPPED:
                        self._stopped_after = int(data)
                        events.put("stopped")
                    else:
                        self._take(kind, data)
            if self.status is None:
                self.note = self.link.complaint()
        finally:
            with self._has_room:
                self._heard_all.set()
                self._has_room.notify()
            os.close(waker)
            feeder.join(1)
            self._outlet.finish(may_drop=lambda: self._is_interrupted and self.status not in range(129))
            self.is_over = True
            events.put("over")

    def _take(self, kind: int, data: bytes) -> None:
        if kind <= wire.STDERR:
            self._outlet.put(kind, data)
        elif kind == wire.TAKEN:
            with self._has_room:
                self._room += int(data)
                self._has_room.notify()
        elif kind == wire.ENDED:
            ending = json.loads(data)
            self.status, self.note = ending["status"], ending["note"]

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
                self._has_room.wait_for(lambda: self._room > 0 or self._heard_all.is_set())
            if self._heard_all.is_set() or wake in dict(watch.poll()):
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
            self._is_interrupted = True
            self._outlet.read_ahead()
            self.link.hang_up()
            self._listener.join(_ENDING_S)
        self.link.close()


def own_umask() -> int:
    """Setting it, to learn what it was, would race with other threads."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_bytes().partition(b"\nUmask:")[2].split()[0], 8)
    os.umask(mask := os.umask(0o077))
    return mask
