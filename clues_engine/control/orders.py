"""An operator's orders. Those that switch power are passes like any other, so every safety rule holds for them."""

import getpass
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control.observe import Outlook
from clues_engine.control.passes import Pass, run_pass
from clues_engine.control.work import Work
from clues_engine.model import nodeset
from clues_engine.model.cluster import MARK
from clues_engine.model.errors import InputError
from clues_engine.model.plan import Orders, Plan
from clues_engine.model.reasons import Reason
from clues_engine.model.site import Site
from clues_engine.model.state import Control, Entry, Mode, Pages, Phase
from clues_engine.model.text import did_you_mean
from clues_engine.power.lending import OWNERS
from clues_engine.store.store import LeaseHeld, Store

_LEASE_WAIT_S = 120
_POLL_S = 1
_ON_ITS_WAY_UP = (Phase.BOOTING, Phase.READY, Phase.OPENING)
_PASSING = (
    *(Reason.BOOT_LIMIT, Reason.STOP_LIMIT, Reason.STOP_PENDING, Reason.FOUND_LATELY),
    *(Reason.STOPPING, Reason.OPENING, Reason.GATHERED),
)

_T = TypeVar("_T")


def resolve(site: Site, node_sets: Collection[str]) -> frozenset[str]:
    """Inventory names for node sets that may also use the scheduler's names."""
    known = {host.node_name: host.name for host in site.hosts} | {host.name: host.name for host in site.hosts}
    names = [name for text in node_sets for name in nodeset.expand(text)]
    if unknown := [name for name in names if name not in known]:
        near = did_you_mean(unknown[0], known)
        raise InputError(f"{nodeset.fold(unknown)}: no managed host has this name{near}")
    if not names:
        raise InputError("name at least one node")
    return frozenset(known[name] for name in names)


def to_release(site: Site, limit: Collection[str] | None, delay_s: float | None) -> Orders:
    names = frozenset(host.name for host in site.hosts if host.lending and (limit is None or host.name in limit))
    if not names:
        raise InputError("none of these hosts is a workstation; clues_lend makes one")
    return Orders(limit=names, release=names, release_delay_s=delay_s)


def _operator() -> str:
    try:
        return f"by {os.environ.get('SUDO_USER') or getpass.getuser()}"
    except (KeyError, OSError):
        return f"by user {os.getuid()}"


def _signed(note: str) -> str:
    return f"{_operator()}: {note}" if note else _operator()


def set_mode(store: Store, mode: Mode, event: str, note: str = "") -> None:
    now = time.time()
    control = Control(mode, "" if mode is Mode.RUNNING else _signed(note), now)
    store.set_control(control, Entry(at=now, node=None, event=event, cause=_signed(note)))


def set_disabled(store: Store, names: Collection[str], disabled: bool, note: str = "") -> None:
    event = "disable" if disabled else "enable"
    entries = [Entry(at=time.time(), node=name, event=event, cause=_signed(note)) for name in sorted(names)]
    store.set_disabled(names, _signed(note) if disabled else None, entries)


def forget_failures(store: Store, names: Collection[str]) -> None:
    with leased(store) as token:
        known = {name: record for name, record in store.state().records.items() if name in names}
        records = {
            name: replace(
                each, boot_failures=0, stop_failures=0, distrusted=False, not_before=None, failed_at=None, error=""
            )
            for name, each in known.items()
        }
        store.save(
            token, records, [Entry(at=time.time(), node=name, event="resetstate", cause=_operator()) for name in names]
        )


def replace_learned(store: Store, learned: Mapping[str, Pages]) -> None:
    with leased(store) as token:
        entries = [Entry(at=time.time(), node=None, event="prime", cause=_operator(), output=pool) for pool in learned]
        store.save(token, {}, entries, learned=learned)


@contextmanager
def leased(store: Store) -> Iterator[str]:
    """For a change between passes. It yields the lease's token."""
    token = when_free(lambda: store.acquire(os.getpid()))
    try:
        yield token
    finally:
        store.release(token)


def when_free(attempt: Callable[[], _T], patience_s: float = _LEASE_WAIT_S) -> _T:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return attempt()
        except LeaseHeld:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


class Order(Struct, frozen=True, kw_only=True):
    names: frozenset[str]
    awake: bool
    wait: bool = False  # until the nodes are in service, or off; otherwise until each has been told
    force: bool = False
    only_ours: bool = False  # pass over other people's nodes without complaint

    def orders(self, names: Collection[str]) -> Orders:
        chosen = frozenset(names)
        return Orders(limit=chosen, wake=chosen, force=self.force) if self.awake else Orders(limit=chosen, sleep=chosen)


class Round(Struct, frozen=True):
    done: Pass
    refused: dict[str, str]  # node to why

    def errors(self) -> list[str]:
        nodes = defaultdict(list)
        for name, text in self.refused.items():
            nodes[text].append(name)
        return [*self.done.result.errors, *(f"{nodeset.fold(names)}: {text}" for text, names in nodes.items())]


def left_out(plan: Plan) -> list[str]:
    """What a restore of the whole site could not reach."""
    problem = "closed with our mark, but not in the inventory; list them and run this again"
    return [f"{nodeset.fold(plan.strays)}: {problem}"] if plan.strays else []


def carry_out(site: Site, order: Order, act: Callable[[Work], None]) -> Iterator[Round]:
    return pursue(site, order, lambda orders: run_pass(site, orders, act))


def pursue(site: Site, order: Order, one_pass: Callable[[Orders], Pass]) -> Iterator[Round]:
    """Run passes until the order is met or refused for every node."""
    pending, dry = set(order.names), {host.name for host in site.hosts if host.dry_run}
    longest_s = max(host.pool_settings.boot_timeout_s + host.stop_timeout_s for host in site.hosts)
    progress_at = time.monotonic()
    while pending:
        done = when_free(lambda: one_pass(order.orders(pending)))
        plan, result = done.outlook.plan, done.result
        patience_s = longest_s + 2 * (done.outlook.snapshot.notice_s or 0)
        give_up = time.monotonic() - progress_at > patience_s or bool(result.errors and not result.failed)
        before = len(pending)
        refused: dict[str, str] = {}
        for name in sorted(pending):
            if name in result.failed or _is_met(order, name, done):
                pending.remove(name)
            elif name in dry and name in (*plan.wake, *plan.sleep, *plan.open):
                pending.remove(name)
                refused |= {name: "clues_dry_run is on, so nothing was touched"}
            elif give_up or name in dry or not _is_under_way(order, name, done.outlook):
                pending.remove(name)
                refused[name] = "the order was not carried out" if give_up else str(plan.fates[name])
        if len(pending) < before or result.woken or result.slept:
            progress_at = time.monotonic()
        yield Round(done, refused)
        if pending:
            time.sleep(_POLL_S)


def _is_met(order: Order, name: str, done: Pass) -> bool:
    record = done.outlook.plan.records.get(name)
    phase = record.phase if record else Phase.FOREIGN
    if not order.awake:
        return phase is Phase.ASLEEP or (not order.wait and (name in done.result.slept or phase is Phase.STOPPING))
    if phase is Phase.FOREIGN:
        return name in done.result.woken or (order.only_ours and not _has_our_mark(name, done.outlook))
    return (
        phase is Phase.AWAKE
        or (phase in OWNERS and name not in done.outlook.plan.actions.check)
        or (not order.wait and (name in done.result.woken or phase in _ON_ITS_WAY_UP))
    )


def _has_our_mark(name: str, outlook: Outlook) -> bool:
    """Also true of a node that is ours in name only, since the scheduler has it in a state that we leave alone."""
    fate = outlook.plan.fates[name]
    return fate.reason in (Reason.NOT_OURS, Reason.UNUSUAL_STATE) and fate.detail.startswith(MARK)


def _is_under_way(order: Order, name: str, outlook: Outlook) -> bool:
    """Whether this pass, or a later one, can be expected to bring the node nearer to the order."""
    plan = outlook.plan
    if name in plan.wake or name in plan.sleep or name in plan.actions.check | plan.actions.offer | plan.actions.fence:
        return True
    reason = plan.fates[name].reason
    return reason in _PASSING or (reason is Reason.BOOTING and (order.awake or order.wait))
