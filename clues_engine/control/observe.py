"""Gather what a decision needs, and make it. Nothing here changes anything."""

import ipaddress
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from clues_engine.control.runs import claims_at
from clues_engine.control.wishes import Tray, collect
from clues_engine.lrms.managers import Managers
from clues_engine.model.bulk import in_bulk
from clues_engine.model.cluster import Snapshot
from clues_engine.model.errors import SchedulerError
from clues_engine.model.nodeset import short_name
from clues_engine.model.plan import Moment, Orders, Plan
from clues_engine.model.scheduler import Access
from clues_engine.model.site import Host, Site
from clues_engine.model.state import PassResult, State
from clues_engine.power.decide import decide
from clues_engine.store.store import Store

_DAY_S = 86400
_ENDED_SLACK_S = 60


class Outlook(Struct, frozen=True):
    snapshot: Snapshot
    state: State
    moment: Moment
    plan: Plan
    tray: Tray

    def hostnames(self, hosts: Iterable[Host]) -> dict[str, str]:
        known = {node.name: node.hostname for node in self.snapshot.nodes}
        return {host.name: known[host.node_name] for host in hosts if host.node_name in known}


def managers_with(accesses: Mapping[str, Access], store: Store | None, token: str | None = None) -> Managers:
    """What their connectors remember is kept only by a pass, which shows its token."""
    return Managers(accesses, lambda name: store.memos(f"lrms:{name}", token)) if store else Managers(accesses)


@in_bulk()
def observe(
    site: Site, store: Store | None, orders: Orders, clock_offset_s: float = 0, token: str | None = None
) -> Outlook:
    # The state goes first: a snapshot older than the state could show a node that we just stopped as open.
    state = store.state() if store else State()
    ended_since = None if state.observed_at is None else state.observed_at - _ENDED_SLACK_S
    snapshot = managers_with(site.managers, store, token).read(site.hosts, ended_since)
    now = time.time() + clock_offset_s
    pools = {host.pool_settings for host in site.hosts}
    if store and any(each.delay_budget_s or each.max_cycles_per_day for each in pools):
        state = replace(state, boots=store.boots_since(now - _DAY_S), learned=store.learned())
    moment = Moment(now, time.localtime(now).tm_gmtoff)
    tray = collect(site.settings, store, now)
    claims, unread = claims_at(site.settings, time.time())
    orders = replace(
        orders, controllers=_controllers(site, snapshot), wishes=tray.live, claims=claims, claims_unread=unread
    )
    return Outlook(snapshot, state, moment, decide(site, snapshot, state, moment, orders), tray)


class Overview(Struct, frozen=True):
    state: State
    snapshot: Snapshot | None
    plan: Plan | None
    last_pass: PassResult | None
    error: str | None


def overview(site: Site) -> Overview:
    """For a status. Without the scheduler, what the store knows is still there."""
    store = Store.find(site.settings.state_url)
    last = store.last_pass() if store else None
    try:
        outlook = observe(site, store, Orders())
    except SchedulerError as failure:
        return Overview(store.state() if store else State(), None, None, last, str(failure))
    return Overview(outlook.state, outlook.snapshot, outlook.plan, last, outlook.snapshot.blind)


def _controllers(site: Site, snapshot: Snapshot) -> frozenset[str]:
    """The managed hosts that are this machine, by any of their names or addresses."""
    own = short_name(socket.gethostname())
    aliases = {node.name: (node.hostname, node.address) for node in snapshot.nodes}
    return frozenset(
        host.name
        for host in site.hosts
        for name in {host.name, host.address, host.node_name, *aliases.get(host.node_name, ())}
        if name and (short_name(name) == own or _is_own_address(name))
    )


def _is_own_address(name: str) -> bool:
    if not name[0].isdigit() and ":" not in name:
        return False
    with suppress(ValueError, OSError):
        address = ipaddress.ip_address(name)
        if address.is_loopback:  # a tunnel to some other machine, as far as we can tell
            return False
        # Connecting a datagram socket only picks a route. Nothing is sent.
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((name, 9))
            return ipaddress.ip_address(probe.getsockname()[0]) == address
    return False
