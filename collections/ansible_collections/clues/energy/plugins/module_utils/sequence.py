"""The way of one node to its wanted state: request, retry, wait and, if allowed, cut."""

from __future__ import annotations

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from .switch import Action, Power, Report
from .workers import Pause, Script, Step

BACKOFF_S = 1.0
FIRST_POLL_S = 0.5
SLOWEST_POLL_S = 5.0


@dataclass
class Outcome:
    ok: bool = False
    changed: bool = False
    sent: bool = False
    power: Power | None = None
    msg: str = ""
    details: dict[str, Any] = field(default_factory=dict)

    def as_result(self) -> dict[str, Any]:
        powered = None if self.power is None else self.power is not Power.OFF
        flags = {"ok": self.ok, "changed": self.changed, "sent": self.sent}
        return {**flags, "powered": powered, "msg": self.msg, **self.details}


@dataclass
class Sequence:
    state: str
    wait_s: float
    force: bool
    readable: bool
    check_mode: bool
    outcome: Outcome = field(default_factory=Outcome)
    _story: list[str] = field(default_factory=list)
    _offered: bool = True

    def script(self) -> Script:
        if self.state == "query":
            self.outcome.ok = yield from self._query()
        else:
            self.outcome.ok = yield from self._switch(Action.ON if self.state == "on" else Action.SHUTDOWN)
        self.outcome.msg = "; ".join(self._story)

    def _query(self) -> Generator[Step, Report, bool]:
        report = yield from self._try(None)
        if not report.fresh and report.transient:
            yield Pause(BACKOFF_S)
            report = yield from self._try(None)
        self._story.append(f"power is {report.power.value}" if report.power else report.error or "power is unknown")
        return report.fresh or not report.error

    def _switch(self, action: Action) -> Generator[Step, Report, bool]:
        may_cut = self.force and action is Action.SHUTDOWN
        ok = yield from self._request(action)
        if self._is(action.goal) or self.check_mode:
            return ok
        # Force is for a node that refuses the graceful request or has none, not one that we failed to ask.
        if not ok and not (may_cut and (self.outcome.sent or not self._offered)):
            return False
        if self.readable or may_cut:
            yield from self._wait_for(action.goal)
        if may_cut and not self._is(Power.OFF):
            if not (yield from self._request(Action.CUT)):
                return False
            if self.readable:
                yield from self._wait_for(Power.OFF)
        return self._is(action.goal) or not self.wait_s or not self.readable

    def _request(self, action: Action) -> Generator[Step, Report, bool]:
        report = yield from self._try(action)
        sent = report.sent
        if report.error and report.transient and not report.accepted and not self._is(action.goal):
            yield Pause(BACKOFF_S)
            report = yield from self._try(action)
            sent |= report.sent
        if report.sent and not report.accepted and not report.fresh and self.readable:
            yield from self._try(None)

        power = self.outcome.power
        if report.accepted:
            self._story.append(report.remark or f"{action.value} sent")
            if report.error:
                self._story.append(f"reading back failed: {report.error}")
        elif power is action.goal:
            self._story.append(f"{power.value}, though the {action.value} failed" if sent else f"already {power.value}")
        elif report.error:
            self._story.append(f"{action.value} failed: {report.error}" if sent else report.error)
            return False
        elif report.needed:
            self._story.append(f"would send {action.value}")
        elif power is not None:
            self._story.append(f"already {power.value}")
        return True

    def _wait_for(self, goal: Power) -> Generator[Step, Report, None]:
        if not self.wait_s or self._is(goal):
            return
        deadline = time.monotonic() + self.wait_s
        interval_s, error = FIRST_POLL_S, None
        while not self._is(goal) and (left_s := deadline - time.monotonic()) > 0:
            yield Pause(min(interval_s, left_s))
            interval_s = min(interval_s * 1.5, SLOWEST_POLL_S)
            if self.readable:
                error = (yield from self._try(None)).error
        if self._is(goal):
            self._story.append(f"now {goal.value}")
        elif self.readable:
            self._story.append(f"not {goal.value} after {self.wait_s:g} s" + (f" ({error})" if error else ""))

    def _try(self, action: Action | None) -> Generator[Step, Report, Report]:
        report = yield action
        self._offered = report.offered
        outcome = self.outcome
        # The details of a command outrank those of the readings that follow it.
        if report.sent or not outcome.changed:
            outcome.details.update(report.details)
        outcome.power = report.power or outcome.power
        outcome.changed |= report.needed
        # Whoever asked for it, a node on its way down must not look untouched.
        going_down = self.state == "off" and report.power is Power.FALLING and not self.check_mode
        outcome.sent |= report.sent or going_down
        return report

    def _is(self, power: Power) -> bool:
        return self.outcome.power is power
