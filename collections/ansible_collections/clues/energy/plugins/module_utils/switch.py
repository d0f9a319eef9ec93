"""What a way of switching power must offer, and one attempt at using it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

SETTLE_POLL_S = 1.0
LINE_LIMIT = 300


class Power(Enum):
    ON = "on"
    OFF = "off"
    RISING = "powering on"
    FALLING = "powering off"


class Action(Enum):
    ON = "power-on"
    SHUTDOWN = "graceful shutdown"
    CUT = "hard power cut"

    @property
    def goal(self) -> Power:
        return Power.ON if self is Action.ON else Power.OFF


UNDER_WAY = {Action.ON: Power.RISING, Action.SHUTDOWN: Power.FALLING}
OPPOSED = {Action.ON: Power.FALLING, Action.SHUTDOWN: Power.RISING}


class PowerError(Exception):
    """A failure of one node, in words fit to show: whoever raises it has masked any secret."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class NotSentError(PowerError):
    """Raised by `send` when it is certain that nothing left this machine."""


class NotOfferedError(PowerError):
    """Raised by `check` when the node has no such action at all."""


class Switch:
    """One node's power. The constructor checks the options and does no I/O; the methods run in a worker."""

    label = "the node"  # what to blame for silence
    readable = True
    metered = False  # whether a reading also asks for watts

    def __init__(self) -> None:
        self.secrets: list[str] = []
        self.details: dict[str, Any] = {}  # added to the node's result
        self.deadline = 0.0  # of the current attempt, on the monotonic clock

    def read(self) -> Power:
        raise NotImplementedError

    def read_watts(self) -> float | None:
        """The node's draw, or None if it has no meter. Called only after `read`."""
        return None

    def check(self, action: Action) -> None:
        """Raise whatever can be known to stop `action` without trying it."""

    def send(self, action: Action) -> str | None:
        """Deliver `action`, and optionally say how."""
        raise NotImplementedError

    def close(self) -> None:
        """Release what the attempt held."""

    def quote(self, text: object) -> str:
        """Someone else's words as one short line with no secret in it."""
        return " ".join(mask(str(text), self.secrets).split())[:LINE_LIMIT]


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text


@dataclass
class Report:
    """How far an attempt got. The last one published stands if the worker is killed."""

    power: Power | None = None  # the last reading
    fresh: bool = False  # nothing was sent after that reading
    needed: bool = False
    sent: bool = False
    accepted: bool = False
    remark: str | None = None
    error: str | None = None
    transient: bool = False
    offered: bool = True
    details: dict[str, Any] = field(default_factory=dict)


def attempt(switch: Switch, action: Action | None, check_mode: bool, publish: Callable[[Report], None]) -> Report:
    """Read; then, if `action` is given and still needed, send it and read again."""
    report = Report()
    switch.details = report.details

    def guarded(step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:  # noqa: BLE001 - a library's surprise must cost one node, not the batch
            if report.error is None:
                known = isinstance(error, PowerError)
                report.error = str(error) if known else switch.quote(f"unexpected {type(error).__name__}: {error}")
                report.transient = getattr(error, "transient", True)
                report.offered = not isinstance(error, NotOfferedError)
        publish(report)

    def read() -> None:
        if switch.readable:
            report.power, report.fresh = switch.read(), True

    def read_and_send() -> None:
        read()
        if action is None:
            return
        # A BMC drops a command that opposes the change in progress, so let that change finish.
        while action in OPPOSED and report.power is OPPOSED[action] and not check_mode:
            publish(report)
            if time.monotonic() + 2 * SETTLE_POLL_S > switch.deadline:
                raise PowerError(f"still {OPPOSED[action].value}, so no {action.value} was sent", transient=True)
            time.sleep(SETTLE_POLL_S)
            read()
        if report.power is not None and report.power in (action.goal, UNDER_WAY.get(action)):
            return
        switch.check(action)
        report.needed = True
        if not check_mode:
            # Published first: if we die from here on, the command may have gone out.
            report.sent, report.fresh = True, False
            publish(report)
            try:
                report.remark = switch.send(action)
            except NotSentError:
                report.needed = report.sent = False
                raise
            report.accepted = True

    guarded(read_and_send)
    if report.sent:
        guarded(read)
    return report


def meter(switch: Switch, report: Report) -> None:
    """Add the watts to a reading. That is published by now, so it stands even if the meter fails or hangs."""
    if switch.metered and report.fresh:
        try:
            report.details["watts"] = switch.read_watts()
        except Exception as error:  # noqa: BLE001 - as in `attempt`
            report.error = switch.quote(error)
