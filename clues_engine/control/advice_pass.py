"""Carrying out advice as part of a pass."""

from clues_engine.model.energy import Steps
from clues_engine.model.errors import CluesError
from clues_engine.model.plan import Orders
from clues_engine.model.site import Site
from clues_engine.model.state import Entry, Mode
from clues_engine.store.store import Store

_SCOPE, _LAST = "advice:passes", "last"


def advise_if_due(site: Site, orders: Orders, store: Store, token: str, mode: Mode, now: float) -> None:
    """A fault fails the pass, but only once it has done its work."""
    is_whole = orders.limit is None or all(host.name in orders.limit for host in site.hosts)
    if mode is not Mode.RUNNING or not is_whole or orders.wake or orders.sleep or orders.release:
        return
    memos = store.memos(_SCOPE, token)
    if 0 <= now - float(memos.recall().get(_LAST, 0)) < site.settings.advice_interval_s:
        return
    from clues_engine.control import advice

    if advice.is_dry_run(site):
        return
    memos.remember({_LAST: str(now)})
    try:
        outcome = advice.advise(site, Steps(), store, token, advice.IN_A_PASS)[2]
        errors = outcome.errors if outcome else []
    except CluesError as error:
        errors = [str(error)]
    if errors:
        store.save(token, {}, [Entry(at=now, node=None, event="advise", ok=False, output=f"advice: {errors[0]}")])
