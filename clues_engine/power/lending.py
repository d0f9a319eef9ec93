"""Workstations: closing one before its window ends, releasing it, and lending it again."""

from collections.abc import Callable

from msgspec.structs import replace

from clues_engine.checkpoint.calendar import window_at
from clues_engine.model.lending import CLOSING_MARK, RETURNED_MARK, Lending
from clues_engine.model.plan import Orders
from clues_engine.model.state import Phase
from clues_engine.power.lifecycle import Event
from clues_engine.power.view import View

OWNERS = (Phase.WINDING_DOWN, Phase.RELEASING, Phase.RELEASED)

_DOWN = (Phase.BOOTING, Phase.ASLEEP, Phase.FAILED)
_GUARDED = (Phase.AWAKE, Phase.FOREIGN, Phase.WINDING_DOWN)
# A release that is late gets this long to requeue what is left.
_SHORTEST_DELAY_S = 15
_OVERDUE_S, _AGAIN_S = 30, 300
# After this long the day is the owner's, and a late pass neither wakes nor sleeps their machine.
_MORNING_S = 7200


def with_window(view: View, orders: Orders, now: float) -> None:
    """An order to release ends the window that is on."""
    assert view.host.lending
    lending, record = view.host.lending, view.record
    view.window = window_at(lending, now)
    if record.phase is Phase.ASLEEP and (record.lent_until or 0) > now and (record.not_before or 0) <= now:
        # It has no guard at work, and its morning moves with the calendar.
        view.record = record = replace(record, lent_until=view.window.end if view.window else now)
    if view.host.name in orders.release and not view.host.dry_run:
        lent_until = now if record.lent_until or view.node.busy else None
        view.record = record = replace(record, lent_until=lent_until, not_before=view.window and view.window.end)
    closes_at = view.window.end - lending.close_ahead_s if view.window else now
    view.is_lent = (record.not_before or 0) <= now < closes_at


class Lender:
    def __init__(self, move: Callable[..., None], now: float) -> None:
        self._move, self._now = move, now

    def advance(self, view: View, lending: Lending) -> bool:
        """Returns whether that was all. If not, it goes the way of any node."""
        node, phase = view.node, view.record.phase
        if not node.ours or node.condition:
            return False
        # The mark that it had before it was opened is old news.
        was_opened = phase is Phase.OPENING and (node.reason_at or 0) >= int(view.record.since or 0)
        if node.reason.startswith(RETURNED_MARK) and (was_opened or phase in _GUARDED):
            self._follow_guard(view, lending)
        elif phase in (Phase.AWAKE, Phase.FOREIGN) and node.reason.startswith(CLOSING_MARK):
            self._move(view, Event.WIND_DOWN, cause="found with our mark")
        elif not view.is_lent and (phase in (Phase.READY, Phase.OPENING) or (phase in _DOWN and view.is_back())):
            self._move(view, Event.WIND_DOWN, lent_until=view.record.lent_until if node.busy else None)
        if view.record.phase in (Phase.WINDING_DOWN, Phase.RELEASING) and not node.busy:
            self._move(view, Event.RELEASED)
        if view.record.phase is Phase.RELEASED and view.is_lent and not node.responding:
            off = {
                "daemon_started_at": node.daemon_started_at,
                "seen_down": True,
                "stopped_at": None,
                "lent_until": None,
            }
            self._move(view, Event.FOUND_ASLEEP, cause="its owner switched it off", **off)
        return view.record.phase in OWNERS

    def _follow_guard(self, view: View, lending: Lending) -> None:
        began_at = min(view.node.reason_at or self._now, self._now)
        by_calendar = began_at >= (view.record.lent_until or began_at + 1)
        not_before = view.record.not_before  # an operator may be keeping it for its owner
        self._move(
            view,
            Event.RELEASE,
            cause="its window ended" if by_calendar else "its owner came back",
            release_by=began_at + lending.release_delay_s,
            lent_until=view.record.lent_until if by_calendar else None,
            not_before=not_before if by_calendar else max(not_before or 0, self._now + lending.owner_idle_s),
        )
        view.is_lent = False


def needs_guard(view: View) -> bool:
    """A workstation in service has lost its guard if it has booted since, and needs new terms if they changed.

    One that was just opened is asked again: a guard that saw the owner while the node was still closed has ended.
    """
    record = view.record
    has_booted = (view.node.daemon_started_at or 0) > (record.awake_since or 0)
    return has_booted or record.answered_at is None or view.window is None or record.lent_until != view.window.end


def release_deadline(view: View, orders: Orders, now: float) -> float | None:
    """By when it must be free, if its release is to begin now."""
    record, lending = view.record, view.host.lending
    if not lending or not view.node.busy or view.is_lent:
        return None
    if view.host.name in orders.release:
        return now + (orders.release_delay_s or lending.release_delay_s)
    if record.phase is Phase.RELEASING:
        is_overdue = now > (record.release_by or 0) + _OVERDUE_S
        # Only a node that is cut off stays busy so long. Its jobs are requeued once, and then now and again.
        return (
            now + _SHORTEST_DELAY_S
            if is_overdue and view.phase_age_s(now) > min(_AGAIN_S, lending.release_delay_s)
            else None
        )
    ends_at = min(record.lent_until or float("inf"), view.window.end if view.window else now)
    if record.phase not in (Phase.AWAKE, Phase.WINDING_DOWN, Phase.RELEASED) or now < ends_at:
        return None
    return max(ends_at + lending.release_delay_s, now + min(_SHORTEST_DELAY_S, lending.release_delay_s))


def is_due_for_owner(view: View, now: float, ahead_s: float) -> bool:
    """Whether a workstation that was lent is to be awake for the morning."""
    lending, until = view.host.lending, view.record.lent_until
    if not lending or lending.sleeps_after or until is None:
        return False
    return until - ahead_s <= now < (until if view.is_lent else until + _MORNING_S)


def is_due_to_sleep(view: View, now: float) -> bool:
    lending, record = view.host.lending, view.record
    was_lent = record.phase is Phase.RELEASED and record.lent_until is not None and now < record.lent_until + _MORNING_S
    return bool(lending and lending.sleeps_after and was_lent and not view.is_lent and view.node.is_heard())
