"""A node's phases and every legal move between them."""

from enum import StrEnum
from math import inf
from typing import Any

from msgspec.structs import replace

from clues_engine.model.site import SiteSettings
from clues_engine.model.state import Entry, Phase, Record


class Event(StrEnum):
    CLOSE = "close"
    NOT_CLOSED = "not_closed"
    VETOED = "vetoed"
    CALLED_OFF = "called_off"
    SLEEP_REFUSED = "sleep_refused"
    STOP = "stop"
    CUT = "cut"
    STOPPED = "stopped"
    NOT_STOPPED = "not_stopped"
    STOP_HUNG = "stop_hung"
    WAKE = "wake"
    CAME_UP = "came_up"
    BOOT_FAILED = "boot_failed"
    OPEN = "open"
    OPENED = "opened"
    TOLD_TO_STOP = "told_to_stop"
    IN_SERVICE = "in_service"
    OWNER_PRESENT = "owner_present"
    WIND_DOWN = "wind_down"
    RELEASE = "release"
    RELEASED = "released"
    FOUND_ASLEEP = "found_asleep"
    FOUND_STOPPING = "found_stopping"
    FOUND_UP = "found_up"
    TAKEN = "taken"
    RETURNED = "returned"


_UNMARKED = {Phase.AWAKE, Phase.FOREIGN}
_CHECKED = set(Phase) - _UNMARKED - {Phase.CLOSING, Phase.STOPPING}

# Event: the phases that it may leave, and the phase that it enters, if it does not stay.
MOVES: dict[Event, tuple[set[Phase], Phase | None]] = {
    Event.CLOSE: ({Phase.AWAKE, Phase.RELEASED}, Phase.CLOSING),
    Event.SLEEP_REFUSED: ({Phase.AWAKE, Phase.RELEASED}, None),
    Event.OWNER_PRESENT: ({Phase.AWAKE, Phase.RELEASED}, None),
    Event.NOT_CLOSED: ({Phase.CLOSING}, Phase.AWAKE),
    Event.VETOED: ({Phase.CLOSING}, Phase.READY),
    Event.CALLED_OFF: ({Phase.CLOSING, Phase.STOPPING}, Phase.READY),
    Event.STOP: ({Phase.CLOSING, Phase.STOPPING, Phase.FAILED}, Phase.STOPPING),
    Event.CUT: ({Phase.STOPPING, Phase.FAILED}, Phase.STOPPING),
    Event.STOPPED: ({Phase.STOPPING, Phase.FAILED}, Phase.ASLEEP),
    Event.NOT_STOPPED: ({Phase.STOPPING, Phase.ASLEEP, Phase.FAILED}, Phase.READY),
    Event.STOP_HUNG: ({Phase.STOPPING}, Phase.FAILED),
    Event.WAKE: ({Phase.ASLEEP, Phase.FAILED}, Phase.BOOTING),
    Event.CAME_UP: (_CHECKED, Phase.READY),
    Event.BOOT_FAILED: ({Phase.BOOTING, Phase.READY, Phase.OPENING, Phase.ASLEEP, Phase.FAILED}, Phase.FAILED),
    Event.OPEN: ({Phase.READY, Phase.OPENING}, Phase.OPENING),
    Event.OPENED: ({Phase.OPENING}, Phase.AWAKE),
    # A workstation goes back to its owner.
    Event.WIND_DOWN: (_CHECKED | _UNMARKED, Phase.WINDING_DOWN),
    Event.RELEASE: (_CHECKED | _UNMARKED, Phase.RELEASING),
    Event.RELEASED: (_CHECKED, Phase.RELEASED),
    # In native mode Slurm says when a node is to stop, and takes it back by itself.
    Event.TOLD_TO_STOP: (set(Phase) - {Phase.STOPPING, Phase.ASLEEP, Phase.FAILED}, Phase.STOPPING),
    Event.IN_SERVICE: ({Phase.READY}, Phase.AWAKE),
    # Our mark, or Slurm's power saving, on a node that the store does not know so: the store was lost, or is behind.
    Event.FOUND_ASLEEP: (set(Phase) - {Phase.ASLEEP}, Phase.ASLEEP),
    Event.FOUND_STOPPING: (_UNMARKED, Phase.STOPPING),
    Event.FOUND_UP: (_UNMARKED, Phase.READY),
    # Someone else's hand wins in every phase.
    Event.TAKEN: (set(Phase), Phase.FOREIGN),
    Event.RETURNED: (set(Phase), Phase.AWAKE),
}

_STOP_FAILURES = {Event.NOT_CLOSED, Event.VETOED, Event.SLEEP_REFUSED, Event.NOT_STOPPED, Event.STOP_HUNG}
_TRIES_TO_SLEEP = {Event.CLOSE, Event.SLEEP_REFUSED, Event.OWNER_PRESENT}
_MAX_BACK_OFF_S = 3600
_MAX_QUARANTINE_S = 86400


def _side_effects(record: Record, event: Event, now: float, output: str) -> dict[str, Any]:
    if event is Event.BOOT_FAILED:
        return {"boot_failures": record.boot_failures + 1, "failed_at": now, "error": output}
    if event in _STOP_FAILURES:
        return {"stop_failures": record.stop_failures + 1, "failed_at": now, "error": output}
    if event in (Event.STOP, Event.CUT, Event.TOLD_TO_STOP):
        return {"stopped_at": now, "was_cut": event is Event.CUT, "powered": None, "powered_at": None}
    if event is Event.STOPPED:
        return {"stop_failures": 0, "error": record.error if record.boot_failures else ""}
    if event is Event.CAME_UP and record.phase is Phase.BOOTING:
        # Only a boot within the time-out clears the count: a node that is always late must end in quarantine.
        return {"boot_failures": 0, "error": record.error if record.stop_failures else ""}
    if event in (Event.OPENED, Event.IN_SERVICE, Event.RETURNED):
        error = record.error if record.boot_failures or record.stop_failures else ""
        since = now if event is Event.RETURNED else record.since
        return {"awake_since": since, "idle_since": None, "powered": None, "powered_at": None, "error": error}
    return {}


def move(
    name: str, record: Record, event: Event, now: float, *, cause: str = "", output: str = "", **fields: Any
) -> tuple[Record, Entry]:
    """The record after an event, and the line of history that tells of it."""
    sources, target = MOVES[event]
    if record.phase not in sources:
        raise ValueError(f"{name}: {event} cannot happen to a node that is {record.phase}")
    target, cause = target or record.phase, cause or record.cause
    changes = {"answered_at": None, **_side_effects(record, event, now, output), **fields}
    # An unmarked workstation may have lost its guard. One that is released gets one try at sleeping.
    if event in (Event.TAKEN, Event.RETURNED) or (record.phase is Phase.RELEASED and event in _TRIES_TO_SLEEP):
        changes["lent_until"] = None
    failed = event is Event.BOOT_FAILED or event in _STOP_FAILURES
    entry = Entry(
        at=now, node=name, event=event, before=record.phase, after=target, cause=cause, ok=not failed, output=output
    )
    return replace(record, phase=target, since=now, cause=cause, **changes), entry


def has_failed_too_often(record: Record, settings: SiteSettings) -> bool:
    return record.distrusted or max(record.boot_failures, record.stop_failures) >= settings.max_failures


def wait_left_s(record: Record, settings: SiteSettings, now: float) -> float:
    """How long until a node that failed is tried again. The wait doubles with each failure in a row.

    Quarantine ends too. Otherwise a short outage of the BMCs' network would strand every node that was tried in it.
    """
    failures = max(record.boot_failures, record.stop_failures)
    if record.distrusted:
        return inf
    if not failures or record.failed_at is None:
        return 0
    if has_failed_too_often(record, settings):
        first_s, doublings, most_s = settings.quarantine_time_s, failures - settings.max_failures, _MAX_QUARANTINE_S
    else:
        first_s, doublings, most_s = settings.retry_delay_s, failures - 1, _MAX_BACK_OFF_S
    return max(0, record.failed_at + max(first_s, min(first_s * (1 << min(doublings, 20)), most_s)) - now)
