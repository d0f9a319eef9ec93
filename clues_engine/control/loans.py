"""A pass's steps for workstations: lending one after a login, and closing it for its owner."""

from clues_engine.control.gate import Gate
from clues_engine.control.work import Journal, Outcome, Work
from clues_engine.model.state import Phase
from clues_engine.power.consolidation import RETRY_S
from clues_engine.power.lifecycle import MOVES, Event

_RETRY_LOAN_S = 900
_ENDED, _ORDERED, _ENDING = "its window ended", "an operator asked for it", "it is outside its window, or near its end"


def record_loan(journal: Journal, work: Work, name: str, outcome: Outcome) -> bool:
    """Record what came of starting a workstation's guard. Returns False for a failure like any node's."""
    lending, phase, now = work.hosts[name].lending, journal[name].phase, journal.now()
    assert lending
    for note in outcome.notes:
        journal.note(name, "guard", Outcome(ok=True, message=note), "it acted by itself")
    if outcome.owner:
        journal.move(name, Event.RELEASED, cause=outcome.owner, not_before=now + lending.owner_idle_s, lent_until=None)
    elif outcome.ok and phase is not Phase.AWAKE and now >= work.actions.lend[name] - lending.close_ahead_s:
        journal.move(name, Event.WIND_DOWN, cause=_ENDING, lent_until=work.actions.lend[name])
    elif outcome.ok:
        if phase is Phase.AWAKE:
            journal.update(name, awake_since=now)
        else:
            journal.move(
                name, Event.CAME_UP, outcome.message, cause="" if phase is Phase.BOOTING else "its window is on"
            )
        journal.update(name, lent_until=work.actions.lend[name], error="")
        journal.note(name, "lend", Outcome(ok=True))
    elif phase in (Phase.AWAKE, Phase.WINDING_DOWN, Phase.RELEASED):
        # With no guard it is not lent. One that its owner has just suspended still passes for alive, which is no fault.
        is_gone = phase is Phase.RELEASED and not outcome.reachable
        journal.note(name, "lend", Outcome(ok=is_gone, message=outcome.message, exit_code=outcome.exit_code))
        journal.update(name, not_before=now + _RETRY_LOAN_S, error=f"it cannot be lent: {outcome.message}")
    else:
        return False
    return True


def hand_back(work: Work, journal: Journal, gate: Gate) -> dict[str, float]:
    """Close workstations whose window is ending. Returns those whose release is to begin, with their deadlines."""
    actions = work.actions
    nodes = gate.look([*actions.wind_down, *actions.release])
    to_close = [name for name, node in nodes.items() if not node.closed]
    due = {name: deadline for name, deadline in actions.release.items() if name in nodes}
    if not to_close and not due:
        return {}
    with journal.writing():
        for name in to_close:
            cause = _ORDERED if name in work.ordered else journal[name].error or _ENDING
            journal.move(name, Event.WIND_DOWN, cause=cause)
        for name, deadline in due.items():
            # One that an administrator has drained stays theirs, and is emptied all the same.
            if journal[name].phase in MOVES[Event.RELEASE][0] - {Phase.FOREIGN}:
                journal.move(
                    name, Event.RELEASE, cause=_ORDERED if name in work.ordered else _ENDED, release_by=deadline
                )
    if to_close:
        gate.close_for_owner(to_close)
    return due


def note_emptying(work: Work, journal: Journal) -> None:
    """Whatever comes of it, the same node is not tried again soon."""
    if work.actions.empty:
        with journal.writing():
            for name in work.actions.empty:
                journal.update(name, not_before=journal.now() + RETRY_S)
