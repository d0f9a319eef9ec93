"""Users' runs: the hosts that they hold or want woken, and what they are told of each host."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from clues_engine.model.cluster import Saving, Snapshot
from clues_engine.model.plan import Fate, Orders
from clues_engine.model.reasons import Reason
from clues_engine.model.sharing import Aim, Claimed, Standing
from clues_engine.model.site import Host, Site
from clues_engine.model.state import Mode, Phase, Record, State
from clues_engine.power import vetoes
from clues_engine.power.eligibility import overlaps
from clues_engine.power.view import View

_UP = (Phase.AWAKE, Phase.READY, Phase.OPENING)
_DOWN = (Phase.STOPPING, Phase.ASLEEP, Phase.BOOTING)
_NEW = Record()


class Calls(Struct, frozen=True):
    wanted: dict[str, Fate]
    refused: dict[str, str]  # by claim


def users_by_host(claims: Iterable[Claimed]) -> dict[str, str]:
    users = defaultdict(set)
    for each in claims:
        for name in each.claim.hosts if each.claim.aim is Aim.RUN else ():
            users[name].add(each.user)
    return {name: f"by {', '.join(sorted(each))}" for name, each in users.items()}


def calls(site: Site, state: State, claims: Iterable[Claimed]) -> Calls:
    """A user's quota counts the hosts that they want woken, and those that were woken for the runs they have."""
    settings, found = site.settings, Calls({}, {})
    servers = {host.name for host in site.hosts if host.share.is_server}
    charged: dict[str, set[str]] = defaultdict(set)
    for each in sorted(claims, key=lambda each: each.claim.aim is not Aim.RUN):
        names = servers.intersection(each.claim.hosts)
        if each.claim.aim is Aim.RUN:
            charged[each.user] |= {n for n in names if state.records.get(n, _NEW).cause.startswith(Reason.RUN.sentence)}
        elif each.claim.aim is not Aim.WAKE:
            continue
        elif each.user in settings.ignore_users:
            found.refused[each.id] = "the site wakes no host for you"
        elif len(charged[each.user] | names) > settings.request_max_nodes and not each.is_operators:
            found.refused[each.id] = f"at most {settings.request_max_nodes} hosts are woken for one user at a time"
        else:
            charged[each.user] |= names
            found.wanted.update(dict.fromkeys(sorted(names), Fate(Reason.RUN, f"by {each.user}")))
    return found


def may_wake_unseen(host: Host, state: State, orders: Orders, now: float) -> bool:
    """No manager tells whether such a host is on, so it is asked once for each boot that it might be making."""
    asked_at = state.records.get(host.name, _NEW).answered_at
    is_due = asked_at is None or not 0 <= now - asked_at < host.pool_settings.boot_timeout_s
    is_held = host.name in state.disabled or state.control.mode is Mode.PAUSED
    return host.wakes_unseen and is_due and not is_held and (orders.limit is None or host.name in orders.limit)


def given_away(snapshot: Snapshot, now: float) -> dict[str, str]:
    """By the scheduler's names."""
    reserved = (each for each in snapshot.reservations if not each.floating and overlaps(each, now, now))
    taken = {name: "it is reserved" for each in reserved for name in each.nodes}
    return taken | {node.name: "it holds a job" for node in snapshot.nodes if node.busy}


def standings(
    views: Mapping[str, View], leaving: Iterable[str], context: vetoes.Context
) -> dict[str, tuple[Standing, str]]:
    """``leaving`` are the hosts that this pass may stop."""
    taken = given_away(context.snapshot, context.now)
    found = dict.fromkeys(leaving, (Standing.ASLEEP, "it is going to sleep"))
    for name, view in views.items():
        phase = view.record.phase
        if not view.is_lent:
            found[name] = Standing.CLOSED, "it is its owner's now"
        elif phase in _DOWN and (vetoes.against_wake(view, context) or context.control.mode is Mode.PAUSED):
            found[name] = Standing.CLOSED, "it is asleep, and may not be woken"
        elif phase in _DOWN or phase is Phase.CLOSING:
            found[name] = Standing.ASLEEP, "it is asleep"
        elif phase not in _UP:
            found[name] = Standing.CLOSED, "it is out of service"
        elif view.node.saving in (Saving.STOP_ASKED, Saving.STOPPING):
            found[name] = Standing.CLOSED, "Slurm is powering it down"
        elif name not in found and view.node.name in taken:
            found[name] = Standing.TAKEN, taken[view.node.name]
    return found
