"""Every reason not to sleep an awake node, and not to wake a sleeping one, in the order that they are told."""

from collections.abc import Callable

from msgspec import Struct

from clues_engine.model.cluster import Saving, Snapshot
from clues_engine.model.plan import Fate, Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Power, SiteSettings
from clues_engine.model.state import Control, Mode
from clues_engine.model.units import format_duration
from clues_engine.power.lifecycle import has_failed_too_often, wait_left_s
from clues_engine.power.view import View

ORDERED_AWAKE = Fate(Reason.ORDERED, "to be awake")
# Each look for an owner takes a login.
_OWNER_PATIENCE_S = 1800


class Context(Struct, kw_only=True):
    now: float
    settings: SiteSettings
    snapshot: Snapshot
    orders: Orders
    control: Control
    disabled: dict[str, str]
    boots: dict[str, int]
    idle_time_s: dict[str, float]  # for each node, what its pool's policy advises
    wanted: dict[str, Fate]  # nodes that something needs awake
    runs: dict[str, str]  # hosts that users' commands are on, each with whose
    call_s: float  # the longest that a call to a manager may take


Rule = Callable[[View, Context], Fate | None]


def _busy(view: View, _: Context) -> Fate | None:
    return Fate(Reason.BUSY) if view.node.busy else None


def _has_run(view: View, context: Context) -> Fate | None:
    if why := context.orders.claims_unread:
        return Fate(Reason.BLIND, why)
    return Fate(Reason.RUN, whose) if (whose := context.runs.get(view.host.name)) else None


def _head_node(view: View, context: Context) -> Fate | None:
    names = (view.host.name, view.host.address, view.node.name, view.node.hostname, view.node.address)
    return Fate(Reason.HEAD_NODE) if context.snapshot.is_head(*names) else None


def _controller(view: View, context: Context) -> Fate | None:
    host = view.host
    here = host.name in context.orders.controllers or (host.connects_locally and host.stops_itself)
    return Fate(Reason.CONTROLLER) if here else None


def _no_power(view: View, _: Context) -> Fate | None:
    if view.host.power is Power.NONE:
        return Fate(Reason.NO_POWER_METHOD)
    # A dry run shows what would happen even before the BMCs are filled in.
    return Fate(Reason.MISCONFIGURED, view.host.problem) if view.host.problem and not view.host.dry_run else None


def _distrusted(view: View, _: Context) -> Fate | None:
    return Fate(Reason.QUARANTINED, view.record.error) if view.record.distrusted else None


def _blind(view: View, context: Context) -> Fate | None:
    return Fate(Reason.BLIND, why) if (why := context.snapshot.blind_to(view.node)) else None


def _maintenance(view: View, _: Context) -> Fate | None:
    return Fate(Reason.MAINTENANCE) if view.node.maintenance else None


def _disabled(view: View, context: Context) -> Fate | None:
    note = context.disabled.get(view.host.name)
    return None if note is None else Fate(Reason.DISABLED, note)


def _stopped(_: View, context: Context) -> Fate | None:
    if context.control.mode is Mode.RUNNING:
        return None
    paused = context.control.mode is Mode.PAUSED
    return Fate(Reason.PAUSED if paused else Reason.SLEEPING_STOPPED, context.control.note)


def _wanted(view: View, context: Context) -> Fate | None:
    return context.wanted.get(view.host.name)


def _owner(view: View, context: Context) -> Fate | None:
    lending, seen_at = view.host.lending, view.record.owner_at
    if not view.is_lent:
        return Fate(Reason.WINDING_DOWN)
    return (
        Fate(Reason.OWNER_PRESENT) if lending and seen_at and 0 <= context.now - seen_at < _OWNER_PATIENCE_S else None
    )


def _planned(view: View, _: Context) -> Fate | None:
    # In native mode Slurm plans on sleeping nodes just as well.
    return Fate(Reason.PLANNED) if view.node.planned and not view.host.is_native else None


def _stop_pending(view: View, _: Context) -> Fate | None:
    return Fate(Reason.STOP_PENDING) if view.node.saving is Saving.STOP_ASKED else None


def _found_lately(view: View, context: Context) -> Fate | None:
    """The lease is lost with the store, and no manager can refuse the late call of the pass that held it."""
    if (found_at := view.record.found_at) is None:
        return None
    age_s, wanted_s = context.now - found_at, 2 * context.call_s
    return Fate(Reason.FOUND_LATELY, _progress(age_s, wanted_s)) if age_s < wanted_s else None


def _failed_lately(view: View, context: Context) -> Fate | None:
    record = view.record
    if not (left_s := wait_left_s(record, context.settings, context.now)):
        return None
    if has_failed_too_often(record, context.settings):
        return Fate(Reason.QUARANTINED, record.error)
    return Fate(Reason.BACKING_OFF, f"in {format_duration(left_s)}: {record.error}")


def _cycle_limit(view: View, context: Context) -> Fate | None:
    most = view.host.pool_settings.max_cycles_per_day
    return Fate(Reason.CYCLE_LIMIT) if most and context.boots.get(view.host.name, 0) >= most else None


def _min_awake_time(view: View, context: Context) -> Fate | None:
    wanted_s = view.host.pool_settings.min_awake_time_s
    awake_s = context.now - (view.record.awake_since or view.node.daemon_started_at or 0)
    return Fate(Reason.MIN_AWAKE_TIME, _progress(awake_s, wanted_s)) if wanted_s and awake_s < wanted_s else None


def _idle_time(view: View, context: Context) -> Fate | None:
    wanted_s, idle_s = context.idle_time_s[view.host.name], idle_for_s(view, context.now)
    return Fate(Reason.NOT_IDLE_LONG_ENOUGH, _progress(idle_s, wanted_s)) if idle_s < wanted_s else None


def idle_for_s(view: View, now: float) -> float:
    since = max(view.node.last_busy_at or 0, view.record.idle_since or 0) or now
    return max(0, now - max(since, view.record.awake_since or 0))


def _progress(so_far_s: float, wanted_s: float) -> str:
    return f"{format_duration(so_far_s)} of {format_duration(wanted_s)}"


# An operator's order overrides the policy rules, and never the safety ones.
SLEEP_SAFETY: tuple[Rule, ...] = (
    _busy,
    _has_run,
    _stop_pending,
    _head_node,
    _controller,
    _no_power,
    _distrusted,
    _blind,
    _found_lately,
)
SLEEP_POLICY: tuple[Rule, ...] = (
    _disabled,
    _stopped,
    _maintenance,
    _owner,
    _wanted,
    _planned,
    _failed_lately,
    _cycle_limit,
    _min_awake_time,
    _idle_time,
)
# What would keep a node awake even once its jobs had left.
SLEEP_WHEN_EMPTY = tuple(rule for rule in SLEEP_SAFETY + SLEEP_POLICY if rule not in (_busy, _idle_time))
WAKE_SAFETY: tuple[Rule, ...] = (_no_power,)
WAKE_POLICY: tuple[Rule, ...] = (_disabled, _failed_lately)


def first(rules: tuple[Rule, ...], view: View, context: Context) -> Fate | None:
    for rule in rules:
        if fate := rule(view, context):
            return fate
    return None


def against_sleep(view: View, context: Context) -> Fate | None:
    ordered = view.host.name in context.orders.sleep
    return first(SLEEP_SAFETY if ordered else SLEEP_SAFETY + SLEEP_POLICY, view, context)


def against_wake(view: View, context: Context) -> Fate | None:
    ordered = view.host.name in context.orders.wake
    return first(WAKE_SAFETY if ordered else WAKE_SAFETY + WAKE_POLICY, view, context)


def is_left_alone(view: View, context: Context) -> bool:
    """A disabled node is not touched, except to see an operator's own order through."""
    name, orders = view.host.name, context.orders
    ordered = name in orders.wake or name in orders.sleep or view.record.cause == str(ORDERED_AWAKE)
    return name in context.disabled and not ordered


def hands_off(view: View, context: Context) -> Fate | None:
    """Why this pass may not act on a node, whatever it needs."""
    name, orders, control = view.host.name, context.orders, context.control
    if orders.limit is not None and name not in orders.limit:
        return Fate(Reason.OUTSIDE_LIMIT)
    if control.mode is Mode.PAUSED and name not in orders.wake and name not in orders.sleep:
        return Fate(Reason.PAUSED, control.note)
    return Fate(Reason.DISABLED, context.disabled[name]) if is_left_alone(view, context) else None
