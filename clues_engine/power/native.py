"""Slurm's native mode. Slurm decides when a node stops and boots, at our request or its own, and records follow it."""

from collections.abc import Callable

from msgspec.structs import replace

from clues_engine.model.cluster import Condition, Node, Saving, Snapshot
from clues_engine.model.site import Host
from clues_engine.model.state import Phase, Record
from clues_engine.model.units import format_duration
from clues_engine.power.lifecycle import MOVES, Event
from clues_engine.power.view import View

BY_SLURM = "Slurm asked for it"

_REBOOT = "Slurm asked for a reboot"
_STUCK_S = 120


def as_managed(host: Host, node: Node, record: Record) -> Node:
    """To a native host, power saving is no strange state, and a boot that Slurm gave up on is ours to retry."""
    if not host.is_native or not node.saving:
        return node
    is_saving = node.condition is Condition.POWER_SAVING
    node = replace(
        node,
        ours=node.ours or _is_ours_unmarked(node.saving, record),
        condition=None if is_saving else node.condition,
        responding=node.responding and (node.saving is Saving.STOP_ASKED or not is_saving),
    )
    # Slurm starts no job on it before it has booted, so it can be stopped like one that Slurm powers down.
    reboots = record.phase is Phase.STOPPING and record.cause == _REBOOT and node.saving is Saving.BOOTING
    return replace(node, saving=Saving.STOPPING, busy=False) if reboots and node.only_configuring else node


def _is_ours_unmarked(saving: Saving, record: Record) -> bool:
    if saving is Saving.GIVEN_UP:
        return record.phase is not Phase.FOREIGN
    if saving is Saving.SURPRISED:
        was_coming = record.phase in (Phase.BOOTING, Phase.FAILED, Phase.READY, Phase.OPENING)
        return was_coming or (record.phase is Phase.ASLEEP and record.boot_failures > 0)
    return saving is Saving.BLANK and record.marked


def stuck_nodes(snapshot: Snapshot, now: float) -> set[str]:
    """Sleepers that jobs were given long ago, while none boots. Slurm does so when it cannot run our programs."""
    off = {node.name for node in snapshot.nodes if node.saving is Saving.OFF and node.busy}
    if not off or any(node.saving is Saving.BOOTING for node in snapshot.nodes):
        return set()
    waiting = (job for job in snapshot.jobs if job.configuring and now - (job.start_at or now) > _STUCK_S)
    booted_at = max(node.daemon_started_at or 0 for node in snapshot.nodes)
    # A wide job's nodes boot a few at a time, by ResumeRate.
    return set() if now - booted_at < _STUCK_S else off.intersection(name for job in waiting for name in job.nodes)


def _events_to_boot(phase: Phase) -> list[Event]:
    """What takes a record to booting, once Slurm has called for the node."""
    if phase is Phase.BOOTING:
        return []
    return [Event.WAKE] if phase in MOVES[Event.WAKE][0] else [Event.FOUND_ASLEEP, Event.WAKE]


class Follower:
    def __init__(self, move: Callable[..., None], now: float, *, knows_the_past: bool) -> None:
        self._move, self._now, self._knows_the_past = move, now, knows_the_past

    def advance(self, view: View) -> bool:
        """Returns whether that was all. If not, the node is in service, someone else's, or closed with our mark."""
        node, phase = view.node, view.record.phase
        if node.ours:
            if node.saving is Saving.GIVEN_UP and phase in (Phase.BOOTING, Phase.ASLEEP) and self._is_news(view):
                self._move(view, Event.BOOT_FAILED, "it was not back within Slurm's ResumeTimeout")
            return False
        # Once Slurm takes a node for stopped, it can only come back by a boot, whoever has closed it.
        if node.condition or (node.closed and node.saving is not Saving.STOPPING):
            return False
        match node.saving:
            case Saving.STOPPING:
                self._stopping(view)
            case Saving.OFF | Saving.WAKE_ASKED:
                self._off(view)
            case Saving.BOOTING:
                self._booting(view)
            case Saving.STOP_ASKED if phase is Phase.CLOSING:
                if node.busy:
                    self._move(view, Event.RETURNED, "a job reached it first")
            case None if phase is Phase.BOOTING and node.is_heard():
                self._move(view, Event.CAME_UP)
                self._move(view, Event.IN_SERVICE)
            case _:
                return False
        return True

    def _is_news(self, view: View) -> bool:
        return (view.record.since or 0) < min(view.node.reason_at or 0, self._now)

    def _stopping(self, view: View) -> None:
        phase = view.record.phase
        if phase is Phase.STOPPING:
            self._time_stop(view)
            if view.record.phase is not Phase.STOPPING and view.node.only_configuring:
                view.node = replace(view.node, saving=Saving.BOOTING, busy=True)
                self._booting(view)
        elif phase not in (Phase.ASLEEP, Phase.FAILED):
            cause = "" if phase is Phase.CLOSING else BY_SLURM
            self._move(view, Event.TOLD_TO_STOP, cause=cause, daemon_started_at=view.node.daemon_started_at)

    def _time_stop(self, view: View) -> None:
        record, age_s = view.record, view.phase_age_s(self._now)
        is_over = view.node.saving is not Saving.STOPPING
        if record.answered_at is None and (is_over or age_s >= view.host.stop_timeout_s):
            self._move(view, Event.STOP_HUNG, "Slurm powered it down, but no stop is known to have reached it")
        elif not view.host.reads_power:
            # After a reboot's stop, magic packets are sent until one finds it off.
            if is_over or (record.cause == _REBOOT and record.answered_at):
                self._move(view, Event.STOPPED, "it is taken for off")
        elif view.has_late_reading() and not (view.awaits_cut(self._now) and record.powered and not is_over):
            state = "its BMC cannot be read" if record.powered is None else "its BMC still says on"
            self._move(view, Event.STOP_HUNG, f"{state} {format_duration(age_s)} after it was told to stop")

    def _off(self, view: View) -> None:
        record = view.record
        if record.phase is Phase.STOPPING:
            self._time_stop(view)
        elif record.phase is not Phase.ASLEEP and not (record.phase is Phase.FAILED and record.stop_failures):
            known = {"powered": None, "powered_at": None, "daemon_started_at": view.node.daemon_started_at}
            self._move(view, Event.FOUND_ASLEEP, cause="found powered down by Slurm", **known)

    def _booting(self, view: View) -> None:
        if view.record.phase is Phase.AWAKE and self._knows_the_past and view.node.only_configuring:
            # It is up, so this is `sbatch --reboot`, or a change of its features.
            self._move(view, Event.TOLD_TO_STOP, cause=_REBOOT, daemon_started_at=view.node.daemon_started_at)
            view.node = as_managed(view.host, view.node, view.record)
            return
        if view.record.phase is Phase.STOPPING:
            # Power-on would be lost on a machine that is still shutting down.
            self._time_stop(view)
        if view.record.phase is not Phase.STOPPING:
            for event in _events_to_boot(view.record.phase):
                self._move(view, event, cause=BY_SLURM)
