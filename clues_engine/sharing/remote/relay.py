"""Tending the command: its streams and signals go through the login, and it ends if the login does."""

from __future__ import annotations

import os
import select
import signal
import termios
import time
from collections.abc import Callable
from typing import Any

from clues_engine.sharing.remote import wire
from clues_engine.sharing.remote.child import Child, end_all, yield_cpu

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_OWNER_EVERY_S = 2
_ENDING_S = 3


class Gone(Exception):
    """The caller is."""


class Relay:
    def __init__(self, order: dict[str, Any], silence_s: float, owner: Callable[[], str | None] | None) -> None:
        self._order, self._silence_s, self._owner = order, silence_s, owner
        self._alarm, bell = os.pipe()
        for descriptor in (self._alarm, bell, 1):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_INTERRUPTS):
            signal.signal(number, lambda *_: None)
        self._child = Child(order)
        self._outbox, self._inbox = bytearray(), bytearray()
        self._input_is_over = self._is_interrupted = self._is_stopped = False
        self._status: int | None = None
        self._heard_at = self._looked_at = time.monotonic()
        self._leave_by = time.time() + order["stay_s"] if order["stay_s"] is not None else None
        self._note, self._continued = "", 0

    def run(self, frames: wire.Frames, early: list[tuple[int, bytes]]) -> None:
        try:
            for kind, data in early:
                self._obey(kind, data)
            while not self._is_over():
                self._step(frames)
            if self._is_interrupted:
                end_all()
            while self._pump(list(self._child.outputs)):
                pass
            self._outbox += wire.message(wire.ENDED, {"status": self._status, "note": self._note})
            while self._outbox:
                self._step(frames)
        except BaseException:
            end_all()
            raise

    def _is_over(self) -> bool:
        """As in a pipeline, whatever the command leaves behind with its output open is waited for."""
        has_pipes = any(kind != wire.TERMINAL for kind in self._child.outputs.values())
        return self._status is not None and (self._is_interrupted or not has_pipes)

    def _step(self, frames: wire.Frames) -> None:
        child = self._child
        readers = [0, self._alarm, *(child.outputs if len(self._outbox) < wire.WINDOW else ())]
        writers = [1] * bool(self._outbox) + ([child.input] if self._inbox and child.input is not None else [])
        readable, writable, _ = select.select(readers, writers, [], 1)
        if self._alarm in readable and set(os.read(self._alarm, wire.CHUNK)) & set(_INTERRUPTS):
            raise Gone
        self._reap()
        self._pump([each for each in readable if each in child.outputs])
        if 1 in writable:
            del self._outbox[: os.write(1, self._outbox[: wire.CHUNK])]
        if 0 in readable:
            if not (data := os.read(0, wire.CHUNK)):
                raise Gone
            self._heard_at = time.monotonic()
            for kind, content in frames.feed(data):
                self._obey(kind, content)
        elif not self._is_stopped and time.monotonic() - self._heard_at > self._silence_s:
            raise Gone
        self._feed()
        self._mind_the_owner()

    def _pump(self, descriptors: list[int]) -> bool:
        moved = False
        for descriptor in descriptors:
            try:
                data = os.read(descriptor, wire.CHUNK)
            except BlockingIOError:
                continue
            except OSError:  # a terminal that nobody has open
                data = b""
            if data:
                self._outbox += wire.frame(self._child.outputs[descriptor], data)
                moved = len(self._outbox) < 16 * wire.WINDOW
            else:
                self._shut(descriptor)
        return moved

    def _shut(self, descriptor: int) -> None:
        del self._child.outputs[descriptor]
        if descriptor != self._child.terminal:
            os.close(descriptor)

    def _feed(self) -> None:
        child = self._child
        if child.input is None:
            return
        try:
            if self._inbox:
                count = os.write(child.input, self._inbox[: wire.CHUNK])
                del self._inbox[:count]
                self._outbox += wire.frame(wire.TAKEN, b"%d" % count)
        except BlockingIOError:
            return
        except OSError:
            self._inbox.clear()
            self._input_is_over = True
        if self._input_is_over and not self._inbox:
            if child.input != child.terminal:
                os.close(child.input)
            child.input = None

    def _obey(self, kind: int, data: bytes) -> None:
        child = self._child
        if kind == wire.INPUT and not data and child.input is not None and child.input == child.terminal:
            # A terminal's input has no end, only a key that passes for one.
            self._inbox += termios.tcgetattr(child.input)[6][termios.VEOF]
        elif kind == wire.INPUT:
            self._inbox += data
            self._input_is_over |= not data
        elif kind == wire.SIGNAL:
            number = signal.Signals[data.decode()]
            self._is_interrupted |= number in _INTERRUPTS
            self._is_stopped = number == signal.SIGTSTP
            self._continued += number == signal.SIGCONT
            child.signal(number)
        elif kind == wire.RESIZE:
            child.resize(data)
        elif kind == wire.SHUT:
            for descriptor in [each for each, its_kind in child.outputs.items() if its_kind == data[0]]:
                self._shut(descriptor)

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid == self._child.pid and os.WIFSTOPPED(status):
                if os.WSTOPSIG(status) == signal.SIGTSTP or self._child.terminal is not None:
                    self._is_stopped = True
                    self._outbox += wire.frame(wire.STOPPED, b"%d" % self._continued)
            elif pid == self._child.pid:
                self._status = os.waitstatus_to_exitcode(status)
                # By a key on its terminal, perhaps, which we never saw as a signal.
                self._is_interrupted |= self._status < 0 or self._status - 128 in _INTERRUPTS

    def _mind_the_owner(self) -> None:
        """A borrowed workstation is free by its deadline, which the owner's return brings forward."""
        if self._leave_by is None or self._note:
            return
        if self._owner and time.monotonic() - self._looked_at > _OWNER_EVERY_S:
            self._looked_at = time.monotonic()
            if self._owner():
                self._owner, self._leave_by = None, min(self._leave_by, time.time() + self._order["release_delay_s"])
                yield_cpu()
        if time.time() > self._leave_by - _ENDING_S:
            self._note, self._is_interrupted = "it was ended, as the host is its owner's again", True
            end_all()
