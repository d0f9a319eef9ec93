"""What a node between awake and asleep needs from this pass, whatever the demand."""

from enum import Enum, auto

from clues_engine.model.cluster import Saving
from clues_engine.model.plan import Fate
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power
from clues_engine.model.state import Mode, Phase
from clues_engine.power import lending, vetoes
from clues_engine.power.vetoes import Context
from clues_engine.power.view import View

# Each chore starts Ansible, so a fast loop does not repeat one sooner than this.
_POLL_S = 5
_RESEND_PACKET_S = 30
_GIVE_UP_MARGIN_S = 60


class Chore(Enum):
    WAKE_AGAIN = auto()
    STOP_AGAIN = auto()
    CUT = auto()
    READ_POWER = auto()
    CHECK = auto()
    OFFER = auto()
    WIND_DOWN = auto()
    FENCE = auto()
    GIVE_UP = auto()


def chores(view: View, context: Context) -> list[Chore]:
    if view.host.lending and (todo := _for_workstation(view, context)) is not None:
        return todo
    if vetoes.first(vetoes.WAKE_SAFETY, view, context):
        return []
    if view.host.is_native and (todo := _for_native(view, context)):
        return todo
    match view.record.phase:
        case Phase.STOPPING:
            return _stopping(view, context)
        case Phase.BOOTING:
            return _booting(view, context)
        case Phase.ASLEEP | Phase.FAILED:
            return [*_down(view, context), *(_for_slurm(view) if view.follows_slurm() else ())]
        case Phase.READY | Phase.OPENING if view.node.ours and not view.node.is_heard() and view.host.may_resume:
            # Our login is the only sign of life, so it must be fresh when the node is opened.
            return [Chore.CHECK]
    return []


def _for_native(view: View, context: Context) -> list[Chore]:
    """What comes before the usual chores."""
    host, node, record = view.host, view.node, view.record
    if view.follows_slurm():
        # A slurmctld that was restarted during a boot never times it out.
        is_late = view.phase_age_s(context.now) > host.pool_settings.boot_timeout_s + _GIVE_UP_MARGIN_S
        return [Chore.GIVE_UP] if view.is_stuck or (record.phase is Phase.BOOTING and is_late) else []
    if not node.ours or view.is_back() or vetoes.against_wake(view, context):
        return []
    if record.phase is Phase.ASLEEP and record.marked and record.powered is False and not record.boot_failures:
        return [Chore.OFFER] if node.saving is Saving.OFF else []
    # Slurm does not ping a node that it takes for off, so one that is still up comes back only by a boot.
    # After `clues resetstate` it is not known whether a stop or a boot failed.
    only_boots_failed = record.boot_failures and not record.stop_failures
    may_be_up = not only_boots_failed and record.powered is not False if host.reads_power else True
    return (
        [Chore.STOP_AGAIN]
        if record.phase is Phase.FAILED and may_be_up and node.saving and _may_stop(view, context)
        else []
    )


def _for_workstation(view: View, context: Context) -> list[Chore] | None:
    """A workstation is opened only just after a login has started its guard. None leaves it to the usual chores."""
    phase = view.record.phase
    if phase is Phase.AWAKE:
        return [Chore.WIND_DOWN] if not view.is_lent else [Chore.CHECK] if lending.needs_guard(view) else []
    if phase in (Phase.WINDING_DOWN, Phase.RELEASED):
        return [Chore.CHECK] if view.is_lent and view.node.is_heard() and not context.snapshot.blind else []
    return [Chore.CHECK] if phase in (Phase.READY, Phase.OPENING) and view.node.ours else None


def goes_on_despite(refusal: Fate, view: View, todo: list[Chore]) -> bool:
    if refusal.reason is Reason.OUTSIDE_LIMIT:
        return False
    # A window ends on time. A disabled workstation that was never lent is left alone.
    if todo == [Chore.WIND_DOWN]:
        return refusal.reason is Reason.PAUSED or view.record.lent_until is not None
    # What Slurm has begun is seen through, or it would give jobs to a node that cannot boot.
    if todo == [Chore.GIVE_UP]:
        return True
    if view.follows_slurm() and (view.node.saving is not Saving.OFF or view.record.phase is not Phase.ASLEEP):
        return True
    # A node that was disabled as it stopped is still seen to the end of that, which only takes looking.
    return refusal.reason is Reason.DISABLED and todo == [Chore.READ_POWER] and view.record.phase is Phase.STOPPING


def _may_stop(view: View, context: Context) -> bool:
    if view.follows_slurm():
        allowed = view.node.saving is Saving.STOPPING
    else:
        allowed = context.control.mode is Mode.RUNNING or view.host.name in context.orders.sleep
    return allowed and not vetoes.first(vetoes.SLEEP_SAFETY, view, context)


def _elapsed(at: float | None, wait_s: float, context: Context) -> bool:
    return at is None or context.now - at >= wait_s


def _stopping(view: View, context: Context) -> list[Chore]:
    host, record = view.host, view.record
    timed_out = view.phase_age_s(context.now) >= host.stop_timeout_s
    if record.answered_at is None and not timed_out and _may_stop(view, context):
        # A login cannot tell a node that is off already from one that is cut off.
        return [
            Chore.STOP_AGAIN,
            *([Chore.READ_POWER] if host.is_native and host.stops_itself and host.reads_power else ()),
        ]
    if not host.reads_power:
        return []
    if view.awaits_cut(context.now) and view.has_late_reading() and record.powered and _may_stop(view, context):
        return [Chore.CUT]
    # Most nodes stop within seconds; one that takes longer is asked less and less often.
    pause_s = min(_POLL_S, host.stop_timeout_s) + view.phase_age_s(context.now) / 10
    due = _elapsed(record.powered_at, pause_s, context) or (timed_out and not view.has_late_reading())
    return [Chore.READ_POWER] if due else []


def _booting(view: View, context: Context) -> list[Chore]:
    host, record = view.host, view.record
    if view.is_back():
        return [Chore.CHECK] if _elapsed(record.answered_at, _POLL_S, context) else []
    # A site's command with no status may be a power button: pressed twice, it switches the node off again.
    repeatable = host.reads_power or host.power is Power.WOL
    again = [Chore.WAKE_AGAIN] if repeatable else []
    if host.may_resume:
        return [*again, Chore.CHECK] if _elapsed(record.answered_at, _POLL_S, context) else []
    pause_s = host.pool_settings.boot_timeout_s / 3
    if host.power is Power.WOL:
        pause_s = min(pause_s, _RESEND_PACKET_S)
    return again if _elapsed(record.answered_at, pause_s, context) else []


def _for_slurm(view: View) -> list[Chore]:
    """Slurm may hand out a node as soon as it is off. One that is still on would never boot, and fail its job."""
    node, record = view.node, view.record
    if node.closed or node.busy:
        return []
    if record.powered is False:
        return [Chore.OFFER] if node.saving is Saving.STOPPING else []
    is_unreadable = view.host.reads_power and record.powered_at is not None
    return [Chore.FENCE] if record.powered or is_unreadable or record.phase is Phase.FAILED else []


def _down(view: View, context: Context) -> list[Chore]:
    host, record = view.host, view.record
    held_back = vetoes.against_wake(view, context)
    if view.is_back():
        return [] if held_back else [Chore.CHECK]
    if not host.reads_power:
        return []
    failed = record.phase is Phase.FAILED
    fresh = record.powered_at is not None and (not failed or record.powered_at >= (record.since or 0))
    if failed and fresh and record.powered and host.hard_off and not held_back and _may_stop(view, context):
        return [Chore.CUT]
    due = not fresh or _elapsed(record.powered_at, context.settings.power_check_interval_s, context)
    return [Chore.READ_POWER] if due else []
