"""The facts that passes have left in the store."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import tzinfo
from math import ceil

import numpy as np

from clues_engine.model.ledger import PERIOD_S
from clues_engine.model.site import Site
from clues_engine.model.watts import PowerModel
from clues_engine.power.lifecycle import Event
from clues_engine.report.clock import minute_of
from clues_engine.report.facts import LONGEST_DELAYS, Facts, NodeRow, Points, Series
from clues_engine.report.words import some
from clues_engine.store.ledger import Ledger
from clues_engine.store.store import Store, database_at

_AMOUNTS = ("seconds", "busy_s", "work_s", "idle_s", "booting_s", "stopping_s", "off_s", "other_s", "jobs")
_EVENTS = {
    "boots": (Event.WAKE,),
    "failed_boots": (Event.BOOT_FAILED,),
    "failed_stops": (Event.SLEEP_REFUSED, Event.NOT_STOPPED, Event.STOP_HUNG),
}
_TRY_A_REPLAY = "To see what CLUES would save, give `clues report` a trace of past jobs."


def read_history(site: Site, since: float, until: float, now: float, zone: tzinfo | None) -> Facts:
    """Between the starts of two periods. Where there is nothing, the facts are empty and a note says why."""

    def nothing(why: str) -> Facts:
        return Facts(start=now, end=now, notes=[why])

    store = Store.find(site.settings.state_url)
    if not store:
        return nothing(
            f"There is no store at {database_at(site.settings.state_url).name}. Run this as the account that runs "
            f"`clues reconcile`, after a few passes. {_TRY_A_REPLAY}"
        )
    if not (extent := store.ledger.extent()):
        return nothing(f"Passes have recorded no time yet: that begins with the second of them. {_TRY_A_REPLAY}")
    start, end = max(since, extent[0]), min(until, extent[1])
    if start < end and (facts := _read(store.ledger, site, start, end)).series:
        return facts
    first, last = (minute_of(at, zone) for at in extent)
    return nothing(f"No pass saw that period. The history runs from {first} to {last}; change --since or --until.")


def _read(ledger: Ledger, site: Site, start: float, end: float) -> Facts:
    span = start - start % PERIOD_S, ceil(end / PERIOD_S) * PERIOD_S
    uses = ledger.packed_uses(("at", *_AMOUNTS), *span)
    models = {host.name: host.power_model for host in site.hosts}
    series = []
    for (pool, host), packed in uses.items():
        at, *columns = np.frombuffer(packed).reshape(-1, 1 + len(_AMOUNTS)).T
        power = models.get(host) or _stand_in(pool, site)
        series.append(Series(pool=pool, power=power, at=at, amounts=dict(zip(_AMOUNTS, columns, strict=True))))
    return Facts(
        start=start,
        end=end,
        series=series,
        meters=ledger.meters(*span),
        delays={
            pool: Points(*np.frombuffer(packed).reshape(-1, 2).T)
            for (pool,), packed in ledger.packed_delays(*span).items()
        },
        longest_delays=ledger.longest_delays(LONGEST_DELAYS, *span),
        events={name: _points(ledger.events_by_period(events, *span)) for name, events in _EVENTS.items()},
        nodes=_nodes(ledger, site, *span),
        notes=list(_notes(site, {host for _, host in uses} - models.keys())),
    )


def _stand_in(pool: str, site: Site) -> PowerModel:
    """For a host that has left the inventory: the commonest figures in its pool, or else in the site."""
    hosts = [host for host in site.hosts if host.pool == pool] or site.hosts
    return Counter(host.power_model for host in hosts).most_common(1)[0][0]


def _points(counts: Mapping[float, int]) -> Points:
    return Points(np.fromiter(counts, float), np.fromiter(counts.values(), float))


def _nodes(ledger: Ledger, site: Site, start: float, end: float) -> list[NodeRow]:
    counts = {name: ledger.events_by_node(events, start, end) for name, events in _EVENTS.items()}
    failures = ledger.last_events(_EVENTS["failed_boots"] + _EVENTS["failed_stops"], start, end)
    last = {entry.node: entry for entry in failures}
    names = [host.name for host in site.hosts if host.scheduled]
    names += sorted({name for each in counts.values() for name in each}.difference(names))
    return [
        NodeRow(
            node=name,
            **{key: each.get(name, 0) for key, each in counts.items()},
            last_failure_at=entry.at if entry else None,
            last_failure=entry.output or entry.event if entry else None,
        )
        for name in names
        for entry in (last.get(name),)
    ]


def _notes(site: Site, departed: set[str]) -> Iterator[str]:
    if departed:
        yield (
            f"The inventory no longer has {some(sorted(departed))}, whose power figures stood for some nodes. "
            "The commonest figures of their pool, or else of the site, are used."
        )
    if dry := sum(host.dry_run for host in site.hosts):
        yield f"clues_dry_run is on for {dry:,} of {len(site.hosts):,} hosts, so those are not put to sleep."
