"""A pass's part in load sharing: it reads users' claims, and publishes the site and what stands in a run's way.

It publishes that a host is going before it looks at the claims for the last time. A run claims its host before it
reads what was published. So no run starts on a host that is stopped.
"""

from collections.abc import Collection

from clues_engine.control.wishes import desk_of
from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Plan
from clues_engine.model.sharing import Claimed, Notice, Standing
from clues_engine.model.site import Site, SiteSettings
from clues_engine.power.runs import users_by_host
from clues_engine.site.directory import directory_of

# Well within the hour for which users heed the last notice.
_HEEDED_S = 1800


def claims_at(settings: SiteSettings, now: float) -> tuple[tuple[Claimed, ...], str | None]:
    """The claims, or why they cannot be read."""
    desk = desk_of(settings)
    try:
        return tuple(desk.claims.read(now)) if desk.takes_claims() else (), None
    except CluesError as error:
        return (), str(error)


def publish(site: Site, plan: Plan, now: float) -> None:
    if (desk := desk_of(site.settings)).takes_claims():
        desk.post(directory_of(site), Notice(at=now, hosts=plan.standings, refused=plan.refused_claims))
        desk.claims.sweep(now)


def objections(settings: SiteSettings, names: Collection[str], now: float) -> dict[str, str]:
    """Why these hosts, which are closed, must not be stopped after all."""
    desk = desk_of(settings)
    try:
        if not desk.takes_claims():
            return {}
        notice, users = desk.notice(), users_by_host(desk.claims.read(now))
    except CluesError as error:
        return dict.fromkeys(names, str(error))
    # Where this pass could not publish, the notice is an earlier one's.
    told = {name for name, (standing, _) in notice.hosts.items() if standing is not Standing.TAKEN}
    is_heeded = now - notice.at < _HEEDED_S
    untold = {name: "users have not been told that it is going" for name in names if not (is_heeded and name in told)}
    return untold | {name: f"a run reached it first, {users[name]}" for name in names if name in users}
