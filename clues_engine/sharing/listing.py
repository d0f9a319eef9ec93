"""The hosts and their loads, as rows."""

import time
from collections.abc import Sequence
from typing import Any

from clues_engine.model.sharing import Aim, Member, Standing
from clues_engine.placement.choice import NO_BOOKINGS, Ask, rank
from clues_engine.placement.expression import Value
from clues_engine.placement.hosts import Bookings, Seen
from clues_engine.placement.resources import LOAD_INDICES
from clues_engine.sharing.results import HostInfo, HostLoad, Licence
from clues_engine.sharing.scout import THOROUGH_S
from clues_engine.sharing.view import View


def reachable(view: View, members: Sequence[Member]) -> list[Member]:
    standings = {name: standing for name, (standing, _) in view.standings.items()}
    return [each for each in members if each.share.is_server and standings.get(each.name) is not Standing.ASLEEP]


def _admitted(view: View, ask: Ask, members: Sequence[Member]) -> list[Seen]:
    """A host of which something asked is not known is left out."""
    free = {each.name: each.total - each.used for each in licences(view)}
    asked = ask.requirement.selected_by()
    hosts = (view.seen(each) for each in members)
    return [
        host
        for host in hosts
        if ask.requirement.admits(host.facts | free, ask.local)
        and not any(host.facts.get(name, 0) is None or (host.is_asleep and name in LOAD_INDICES) for name in asked)
    ]


def hosts(view: View, ask: Ask, members: Sequence[Member]) -> list[HostInfo]:
    view.refresh()
    by_load = not ask.requirement.selected_by().isdisjoint(LOAD_INDICES)
    unknown = (each for each in reachable(view, members) if by_load or not view.seen(each).answers)
    view.scout.probe(unknown, THOROUGH_S)
    return [_info(host) for host in _admitted(view, ask, members)]


def _whole(value: Value) -> int | None:
    return int(value) if isinstance(value, int | float) else None


def _info(host: Seen) -> HostInfo:
    facts, share = host.facts, host.member.share
    static: dict[str, Any] = {name: _whole(facts[name]) for name in ("ncpus", "ndisks", "maxmem", "maxswp", "maxtmp")}
    static |= {name: None if facts[name] is None else str(facts[name]) for name in ("type", "model")}
    return HostInfo(
        name=host.name,
        cpuf=share.cpu_factor,
        server=share.is_server,
        cluster=share.cluster,
        resources={name: value for name, value in host.member.resources if name not in static},
        limits=dict(share.limits),
        **static,
    )


def loads(view: View, ask: Ask, members: Sequence[Member], *, patient: bool) -> list[HostLoad]:
    view.refresh()
    view.scout.probe(reachable(view, members), None if patient else THOROUGH_S)
    return ranked(view, ask, [each for each in members if each.share.is_server])


def ranked(view: View, ask: Ask, members: Sequence[Member]) -> list[HostLoad]:
    """The best first."""
    found = [
        (load_of(host), rank(host, ask.requirement, host.facts, NO_BOOKINGS)) for host in _admitted(view, ask, members)
    ]
    return [
        row for row, _ in sorted(found, key=lambda pair: (("ok", "busy", "unavail").index(pair[0].status), pair[1]))
    ]


def load_of(host: Seen) -> HostLoad:
    why = host.standing[1] if host.standing else host.obstacle()
    values = {name: host.facts[name] if host.answers else None for name in LOAD_INDICES}
    return HostLoad(
        name=host.name,
        status="unavail" if not host.answers else "busy" if why else "ok",
        why=why,
        idle=host.is_idle(),
        age_s=round(max(0, time.time() - host.reading.at), 1) if host.reading else None,
        ncpus=_whole(host.facts["ncpus"]),
        cpuf=host.member.share.cpu_factor,
        cluster=host.member.share.cluster,
        indices={name: round(each, 2) if isinstance(each, int | float) else None for name, each in values.items()},
        beyond_limits=tuple(host.beyond_limits()) if host.answers else (),
    )


def licences(view: View) -> list[Licence]:
    now = time.time()
    running = [each for each in view.around.claims.read(now) if each.claim.aim is Aim.RUN] if view.licences else []
    held = Bookings(running, now).held(None)
    return [Licence(name=name, total=total, used=held.get(name, 0)) for name, total in view.licences.items()]
