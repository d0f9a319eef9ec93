"""Passing signals on to a command, once each.

Slurm sends some signals to every process of a job, and others only to its script, whence they reach the user's process
alone. If the supervisor got one too, then so did the command.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from .client import FORWARDED
from .errors import CheckpointError
from .sandbox import Sandbox

TOGETHER_S = 0.2


class Relay:
    def __init__(self, sandbox: Sandbox, wake: Callable[[], None]) -> None:
        self._sandbox, self._wake = sandbox, wake
        self._received_at: dict[int, float] = {}
        self.seen: set[int] = set()
        for number in FORWARDED:
            signal.signal(number, self._receive)

    def _receive(self, number: int, _: object) -> None:
        self._received_at[number] = time.monotonic()
        self.seen.add(number)
        self._wake()

    def from_user(self, number: int) -> None:
        if number in FORWARDED:
            self.seen.add(number)
            self._wake()
            time.sleep(TOGETHER_S)
            if time.monotonic() - self._received_at.get(number, float("-inf")) > 5 * TOGETHER_S:
                with suppress(CheckpointError):
                    self._sandbox.ask("signal_command", number=number)

    @property
    def terminated(self) -> bool:
        return signal.SIGTERM in self.seen
