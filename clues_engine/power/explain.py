"""The reasons for nodes that a pass leaves as they are, and what an operator should be warned of."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from clues_engine.checkpoint.calendar import windows_from
from clues_engine.model.cluster import Saving, Snapshot
from clues_engine.model.nodeset import fold
from clues_engine.model.plan import Fate
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Host
from clues_engine.model.state import Mode, Phase
from clues_engine.model.units import format_duration
from clues_engine.power import vetoes
from clues_engine.power.view import View

_WORTH_A_WARNING = {Reason.NOT_IN_SCHEDULER, Reason.QUARANTINED, Reason.POWER_MISMATCH}
_FOR_OWNER = {
    Phase.WINDING_DOWN: Reason.WINDING_DOWN,
    Phase.RELEASING: Reason.RELEASING,
    Phase.RELEASED: Reason.NOT_LENT,
    Phase.ASLEEP: Reason.NOT_LENT,
}


def resting_fate(view: View, context: vetoes.Context, hands_off: Fate | None) -> Fate:
    """The fate of a node that this pass neither wakes nor weighs for sleep."""
    node, record = view.node, view.record
    if record.phase is Phase.FOREIGN:
        reason = Reason.UNUSUAL_STATE if node.condition else Reason.NOT_OURS if node.closed else Reason.NOT_RESPONDING
        return Fate(reason, "; ".join(filter(None, (node.reason or node.state, record.error))))
    if record.phase in _FOR_OWNER and not view.is_lent:
        return Fate(_FOR_OWNER[record.phase], _lent_again(view, context.now))
    if record.phase in (Phase.WINDING_DOWN, Phase.RELEASING, Phase.RELEASED):
        return hands_off or Fate(Reason.RELEASING if record.phase is Phase.RELEASING else Reason.OPENING)
    if record.phase is Phase.CLOSING:
        return Fate(Reason.STOP_PENDING)
    if record.phase is Phase.ASLEEP and view.follows_slurm() and node.saving is not Saving.OFF:
        return (
            Fate(Reason.STOPPING, "it is off; Slurm has yet to be told")
            if node.saving is Saving.STOPPING
            else Fate(Reason.BOOTING, node.state)
        )
    if record.phase is Phase.ASLEEP and view.follows_slurm() and node.busy:
        return Fate(Reason.JOB, "Slurm has yet to call for it")
    if record.phase in (Phase.ASLEEP, Phase.FAILED):
        if refusal := vetoes.against_wake(view, context):
            return refusal
        if record.phase is Phase.FAILED:
            return Fate(Reason.FAILED, record.error)
        if not view.is_back():
            return Fate(Reason.POWER_MISMATCH if record.powered else Reason.NOT_NEEDED)
    if record.phase in (Phase.READY, Phase.OPENING):
        return (node.ours and hands_off) or Fate(Reason.OPENING)
    so_far = f"for {format_duration(view.phase_age_s(context.now))}"
    if record.phase is Phase.STOPPING:
        return Fate(Reason.STOPPING, so_far)
    return Fate(Reason.BOOTING, f"{so_far}: {record.cause}")


def unseen_fate(host: Host, snapshot: Snapshot) -> Fate:
    if error := next((snapshot.unread[name] for name in host.managers if name in snapshot.unread), None):
        return Fate(Reason.BLIND, error)
    return Fate(Reason.NOT_IN_SCHEDULER if host.scheduled else Reason.NO_SCHEDULER)


def _lent_again(view: View, now: float) -> str:
    lending, record = view.host.lending, view.record
    assert lending
    earliest = max(now, record.not_before or 0)
    starts = (
        max(span.start, earliest)
        for span in windows_from(lending, earliest)
        if span.end - lending.close_ahead_s > earliest
    )
    wait = next(
        (f"lent again in {format_duration(start - now)}" for start in starts), "not lent in the next five weeks"
    )
    return "; ".join(filter(None, (record.error or (record.cause if (record.not_before or 0) > now else ""), wait)))


def warnings(
    fates: Mapping[str, Fate],
    views: Mapping[str, View],
    context: vetoes.Context,
    strays: Collection[str],
    held_by_dry_run: Collection[str],
) -> tuple[str, ...]:
    by_text = defaultdict(list)
    for name, fate in fates.items():
        view = views.get(name)
        if view and view.host.problem:
            by_text[str(Fate(Reason.MISCONFIGURED, view.host.problem))].append(name)
        elif (
            (fate.reason is Reason.BLIND and fate.detail not in (context.snapshot.blind or ""))
            or fate.reason in _WORTH_A_WARNING
            or (view and view.record.phase is Phase.FOREIGN and view.record.error)
        ):
            by_text[str(fate)].append(name)
    by_text["closed with our mark, but not managed by this inventory, so never woken"] += strays
    by_text["closed by us and wanted back, but clues_dry_run is on"] += held_by_dry_run
    told = [f"{fold(names)}: {text}" for text, names in by_text.items() if names]
    if (mode := context.control.mode) is not Mode.RUNNING:
        told.append(str(Fate(Reason.PAUSED if mode is Mode.PAUSED else Reason.SLEEPING_STOPPED, context.control.note)))
    return tuple(told)
