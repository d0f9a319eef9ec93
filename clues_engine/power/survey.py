"""Bring each node's record up to date with what the scheduler shows."""

from math import inf
from typing import Any

from msgspec.structs import replace

from clues_engine.model.cluster import ASLEEP_AGAIN_MARK, Condition, Saving, Snapshot
from clues_engine.model.plan import Orders
from clues_engine.model.site import Site
from clues_engine.model.state import Entry, Phase, Record, State
from clues_engine.model.units import format_duration
from clues_engine.power.lending import OWNERS, Lender, with_window
from clues_engine.power.lifecycle import Event, move
from clues_engine.power.native import Follower, as_managed, stuck_nodes
from clues_engine.power.view import View

_NEW = Record()
TIMES = ("since", "answered_at", "powered_at", "stopped_at", "awake_since", "idle_since", "failed_at", "found_at")
_OTHERS = "someone else's doing"
# The times of one pass's steps may run a little ahead of the next pass's; more than this is a clock set back.
CLOCK_SLACK_S = 5
# Of twice the scheduler's time-out.
_STALE_SHARE = 0.6


class Survey:
    """The views of all hosts that the scheduler knows, and the transitions that led to them."""

    def __init__(self, site: Site, snapshot: Snapshot, state: State, orders: Orders, now: float) -> None:
        self.entries: list[Entry] = []
        self.views: list[View] = []
        self._now = now
        # Twice the scheduler's own time-out, after which an answer cannot be a stale one.
        self._notice_s = inf if snapshot.notice_s is None else 2 * snapshot.notice_s
        nodes = {node.name: node for node in snapshot.nodes}
        follower, lender = (
            Follower(self._move, now, knows_the_past=state.observed_at is not None),
            Lender(self._move, now),
        )
        stuck = stuck_nodes(snapshot, now)
        for host in site.hosts:
            if host.scheduled and (node := nodes.get(host.node_name)):
                record = _not_after(state.records.get(host.name, _NEW), now)
                view = View(host, as_managed(host, node, record), record, is_stuck=node.name in stuck)
                if host.lending:
                    with_window(view, orders, now)
                    if not lender.advance(view, host.lending):
                        self._advance(view)
                        lender.advance(view, host.lending)
                elif not (host.is_native and follower.advance(view)):
                    self._advance(view)
                if view.record.marked != (
                    host.is_native and (node.ours or (view.node.ours and node.saving is Saving.BLANK))
                ):
                    view.record = replace(view.record, marked=not view.record.marked)
                self.views.append(view)

    def _move(self, view: View, event: Event, output: str = "", **fields: Any) -> None:
        view.record, entry = move(view.host.name, view.record, event, self._now, output=output, **fields)
        self.entries.append(entry)

    def _advance(self, view: View) -> None:
        node = view.node
        # The manager that we cannot read may be the one in which someone else closed it.
        if node.blind and node.ours and view.record.phase is Phase.FOREIGN:
            return
        # Someone asked a sleeping node to reboot. Waking it is that reboot.
        will_reboot = node.condition is Condition.REBOOTING and not node.is_heard()
        if not node.ours or (node.condition and not will_reboot):
            self._without_mark(view)
            return
        # It has ceased to be a workstation.
        if view.record.phase in OWNERS:
            self._move(view, Event.CAME_UP if node.is_heard() else Event.FOUND_ASLEEP)
        if view.record.phase in (Phase.AWAKE, Phase.FOREIGN):
            self._adopt(view)
        if not node.responding and not view.record.seen_down:
            view.record = replace(view.record, seen_down=True)
        match view.record.phase:
            case Phase.CLOSING:
                self._move(view, Event.CALLED_OFF, "the pass that closed it did not go on")
            case Phase.STOPPING:
                self._stopping(view)
            case Phase.BOOTING:
                self._booting(view)
            case Phase.ASLEEP | Phase.FAILED:
                self._down(view)
            case _:
                self._ready(view)

    def _without_mark(self, view: View) -> None:
        node, phase = view.node, view.record.phase
        if node.condition or node.closed:
            self._let_go(view)
        elif not node.responding:
            # Slurm shows a node that was just opened as not responding until its next ping.
            settling = phase is Phase.OPENING and view.phase_age_s(self._now) < min(self._notice_s, 120)
            if not settling:
                self._let_go(view)
        elif phase is not Phase.AWAKE:
            opened = phase is Phase.OPENING
            self._move(view, Event.OPENED if opened else Event.RETURNED, cause="" if opened else _OTHERS)
        if view.record.phase is Phase.AWAKE and node.last_busy_at is None:
            idle_since = None if node.busy else view.record.idle_since or self._now
            view.record = replace(view.record, idle_since=idle_since)

    def _let_go(self, view: View) -> None:
        phase, node, error = view.record.phase, view.node, view.record.error
        if phase is Phase.FOREIGN:
            return
        # A drain with another's reason is deliberate. A node that is merely left off and unmarked is news.
        stranded = phase is not Phase.AWAKE and not node.responding and not node.closed and not node.condition
        if stranded or (phase in (Phase.STOPPING, Phase.ASLEEP) and not node.ours and not view.host.is_native):
            error = "it lost our mark while it was off, so it stays off; `clues poweron --force` switches it on"
        self._move(view, Event.TAKEN, error if stranded else node.reason or node.state, cause=_OTHERS, error=error)
        self.entries[-1] = replace(self.entries[-1], ok=not stranded)

    def _adopt(self, view: View) -> None:
        node = view.node
        marked_at = min(node.reason_at or self._now, self._now)
        known: dict[str, Any] = {"daemon_started_at": node.daemon_started_at, "seen_down": False, "was_cut": False}
        known |= {"cause": "found with our mark", "powered": None, "powered_at": None, "stopped_at": marked_at}
        known["found_at"] = self._now
        is_younger = marked_at < (node.daemon_started_at or 0) <= self._now + CLOCK_SLACK_S
        if (node.busy and node.responding) or (node.half_open and node.is_heard()):
            self._move(view, Event.FOUND_UP, **known)
        elif not node.is_heard():
            # One manager may have it in service already, and another be slow to hear of that same boot.
            known["daemon_started_at"] = None if node.half_open else node.daemon_started_at
            self._move(view, Event.FOUND_ASLEEP, **known)
        elif is_younger and not node.reason.startswith(ASLEEP_AGAIN_MARK):
            # It has booted since it was closed, and goes the way of any node that comes up, health check included.
            # A start in the future tells only of a clock that was set back.
            known["daemon_started_at"] = None
            self._move(view, Event.FOUND_ASLEEP, **known)
        else:
            # However old its mark is, its stop may have been sent a moment ago, so the time-out starts now.
            known["stopped_at"] = self._now
            self._move(view, Event.FOUND_STOPPING, **known)

    def _stopping(self, view: View) -> None:
        host, node, record = view.host, view.node, view.record
        if not host.reads_power and not node.responding:
            self._move(view, Event.STOPPED, "it no longer answers the scheduler")
            return
        age_s = view.phase_age_s(self._now)
        if age_s < host.stop_timeout_s:
            return
        if node.is_heard() and view.has_new_daemon() and age_s >= self._notice_s:
            self._move(view, Event.STOPPED, "it has booted since")
            self._down(view)
            return
        if host.reads_power and not view.has_late_reading():
            return
        if view.awaits_cut(self._now) and record.powered is not None and not node.busy:
            return
        late = f"{format_duration(age_s)} after it was told to stop"
        if not node.responding:
            state = "its BMC cannot be read" if record.powered is None else "its BMC still says on"
            self._move(view, Event.STOP_HUNG, f"{state} {late}")
        elif age_s < self._notice_s or not node.is_heard():
            return
        elif record.answered_at is None:
            self._move(view, Event.CALLED_OFF, "it is up, and no stop is known to have reached it")
        else:
            self._move(view, Event.NOT_STOPPED, f"it is still up {late}")

    def _booting(self, view: View) -> None:
        timeout_s = view.host.pool_settings.boot_timeout_s
        age_s = view.phase_age_s(self._now)
        # It was woken before its manager had missed it, and only time can tell its answer from a stale one.
        in_doubt = view.node.undated and view.node.is_heard() and not view.record.seen_down and self._notice_s < inf
        if in_doubt and age_s >= _STALE_SHARE * self._notice_s:
            view.record, in_doubt = replace(view.record, seen_down=True), False
        if view.is_back() and not view.needs_check():
            self._move(view, Event.CAME_UP)
        elif age_s >= timeout_s and not in_doubt:
            # Passes may be far apart, so a node that may be back gets one check after its time-out.
            checked_late = (view.record.answered_at or 0) >= (view.record.since or 0) + timeout_s
            if checked_late or not view.is_worth_checking():
                self._move(view, Event.BOOT_FAILED, f"it is not back {format_duration(age_s)} after it was woken")

    def _down(self, view: View) -> None:
        record = view.record
        if view.is_back():
            if not view.needs_check():
                self._move(view, Event.CAME_UP, cause=_OTHERS if record.phase is Phase.ASLEEP else "")
        elif view.node.is_heard() and self._now - (record.stopped_at or self._now) >= self._notice_s:
            if view.host.reads_power and not record.seen_down:
                # It never went down, so the stop may have hit some other machine: no second try.
                problem = "its power was reported off, yet it never left the scheduler; check that the BMC is its own"
                self._move(view, Event.NOT_STOPPED, problem, distrusted=True)
            elif record.powered is not False:
                self._move(view, Event.NOT_STOPPED, "it answers the scheduler again, and has not rebooted")

    def _ready(self, view: View) -> None:
        # A node that passed our own check may still be missed by the scheduler, which pings it when it is opened.
        if not view.node.responding and not view.host.may_resume:
            self._move(view, Event.BOOT_FAILED, "it went down again before it was opened")


def _not_after(record: Record, now: float) -> Record:
    """After the clock is set back, timers start again rather than wait for it to catch up."""
    if record is _NEW:
        return record
    ahead = {name: now for name in TIMES if (getattr(record, name) or 0) > now + CLOCK_SLACK_S}
    return replace(record, **ahead) if ahead else record
