"""Metrics for Prometheus, from the store alone. Their names and labels are public."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clues_engine.model.errors import CluesError
from clues_engine.model.ledger import PERIOD_S
from clues_engine.model.site import Site
from clues_engine.model.state import Mode, Phase, Record, State
from clues_engine.model.units import JOULES_PER_KWH
from clues_engine.power.lifecycle import has_failed_too_often
from clues_engine.report.history import read_history
from clues_engine.report.reckoning import Reckoning
from clues_engine.store.store import Store, database_at

_DAY_S = 86400


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"clues_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"clues_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Metrics(Collector):
    """Where the inventory or the store cannot be read, that is a metric too, and ``problem`` says why."""

    def __init__(self, load: Callable[[], Site]) -> None:
        self._load = load
        # Scrapes take turns, or each could start an Ansible of its own to read the inventory.
        self._turn = threading.Lock()
        self.problem: str | None = None

    def describe(self) -> list[Metric]:
        """Or a registry would read the store just to learn the names."""
        return []

    def collect(self) -> list[Metric]:
        with self._turn:
            try:
                found, self.problem = list(_read(self._load(), time.time())), None
            except CluesError as error:
                found, self.problem = [], str(error)
        return [_gauge("store_readable", "Whether the inventory and the store can be read.", bool(found)), *found]


def _read(site: Site, now: float) -> Iterator[Metric]:
    database = database_at(site.settings.state_url)
    # Reading an older format takes a copy of the whole store, which is too much for every scrape.
    if database.exists() and not database.is_current():
        raise CluesError(f"the store {database.name} has an older format; a pass of this release migrates it")
    store = Store.find(site.settings.state_url)
    state, last = (store.state(), store.last_pass()) if store else (State(), None)
    success_at = store.last_success_at() if store else None
    yield _gauge("last_success_timestamp_seconds", "When a pass last succeeded; 0 if none has.", success_at or 0)
    yield _gauge("last_pass_timestamp_seconds", "When a pass last ended; 0 if none has.", last.at if last else 0)
    yield _gauge("last_pass_failed", "Whether that pass failed.", bool(last and not last.ok))
    yield _gauges("mode", "1 for the site's mode.", "mode", {each: each is state.control.mode for each in Mode})
    hosts = [host for host in site.hosts if host.scheduled]
    records = [state.records.get(host.name) or Record() for host in hosts]
    phases = Counter(record.phase for record in records)
    yield _gauges("nodes", "Nodes in each phase.", "state", {each: phases[each] for each in Phase})
    quarantined = sum(each.distrusted or has_failed_too_often(each, site.settings) for each in records)
    yield _gauge("nodes_quarantined", "Nodes that have failed too often in a row.", quarantined)
    yield _gauge("nodes_disabled", "Nodes that an operator disabled.", sum(h.name in state.disabled for h in hosts))
    yield _gauge("nodes_dry_run", "Nodes with clues_dry_run on.", sum(host.dry_run for host in hosts))
    waited_s = now - min(state.waits.values(), default=now)
    yield _gauge("longest_boot_wait_seconds", "How long a job has now been waiting for a boot, at most.", waited_s)
    yield from _last_day(site, now)


def _last_day(site: Site, now: float) -> Iterator[Metric]:
    """Gauges, and no counters: energy is worked out afresh from the watts known now, so a total could fall."""
    until = now - now % PERIOD_S + PERIOD_S
    day = Reckoning(read_history(site, until - _DAY_S, until, now, UTC), site.settings, UTC).report()
    for name, meaning, value in (
        ("energy_24h_joules", "What the nodes drew", day.energy_kwh * JOULES_PER_KWH),
        ("energy_saved_24h_joules", "What they saved against always-on", day.saved_kwh * JOULES_PER_KWH),
        ("jobs_24h", "Jobs started", day.jobs),
        ("delayed_jobs_24h", "Jobs that waited for a boot", day.delayed_jobs),
        ("boot_delay_24h_mean_seconds", "The mean boot delay of all jobs", day.mean_boot_delay_s),
        ("boot_delay_24h_p95_seconds", "The 95th percentile of the boot delay", day.p95_boot_delay_s),
        ("boots_24h", "Nodes woken", day.boots),
    ):
        yield _gauge(name, f"{meaning} in the last 24 hours.", value)
    failures = {"boot": day.failed_boots, "stop": day.failed_stops}
    yield _gauges("failures_24h", "Boots and stops that failed in the last 24 hours.", "action", failures)
