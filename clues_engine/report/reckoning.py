"""From facts to figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from math import ceil
from statistics import fmean
from typing import Any

import numpy as np

from clues_engine.model.site import SiteSettings
from clues_engine.model.units import JOULES_PER_KWH
from clues_engine.model.watts import TAURUS
from clues_engine.report import watts
from clues_engine.report.clock import Grid, local
from clues_engine.report.facts import Array, Facts, Points, Series
from clues_engine.report.figures import DelayRow, PoolRow, Report, Span, WattsRow
from clues_engine.report.rates import mean_prices, rates_of, weekly_prices
from clues_engine.report.words import some
from clues_engine.store.ledger import Meter

_DELAY_EDGES_S = (0, 30, 60, 120, 180, 300, 600, 1800)
_EVENTS = ("boots", "failed_boots", "failed_stops")
_NODE_SECONDS = {f"{state}_node_s": name for state, name in (watts.STATES | {"work": "work_s"}).items()}
_NODE_SECONDS["unknown_node_s"] = "other_s"

Totals = dict[str, float]


class Reckoning:
    """Sums the facts by period and by pool once. A report at any step is then drawn from those sums."""

    def __init__(self, facts: Facts, settings: SiteSettings, zone: tzinfo | None) -> None:
        self._facts, self._settings, self._zone = facts, settings, zone
        self._grid = grid = Grid(facts.start, facts.end, facts.period_s, zone)
        weekly = weekly_prices(settings)
        self._prices = None if weekly is None else mean_prices(weekly, grid)
        self._periods: dict[str, Array] = defaultdict(lambda: np.zeros(grid.size))
        self._pools: dict[str, Totals] = defaultdict(lambda: defaultdict(float))
        self._watts: list[WattsRow] = []
        self._on_defaults: list[str] = []
        pools = defaultdict(list)
        for series in facts.series:
            pools[series.pool].append(series)
        for name in sorted(pools):
            self._add_pool(name, pools[name])
        for name, delays in facts.delays.items():
            self._add(name, delays.at, {"delay_s": delays.values, "delayed_jobs": np.ones_like(delays.values)})
        for name, events in facts.events.items():
            self._periods[name] += self._by_period(events)

    def _by_period(self, points: Points) -> Array:
        return np.bincount(self._grid.index(points.at), points.values, self._grid.size).astype(float)

    def _add(self, pool: str, at: Array, amounts: Mapping[str, Array]) -> None:
        index = self._grid.index(at)
        for name, values in amounts.items():
            np.add.at(self._periods[name], index, values)
            self._pools[pool][name] += float(values.sum())

    def _add_pool(self, name: str, pool: Sequence[Series]) -> None:
        meters = {state: self._facts.meters.get((name, state), Meter()) for state in watts.STATES}
        known = watts.measured(meters, pool)
        blends = [watts.blend(series.power, known) for series in pool]
        for series, blend in zip(pool, blends, strict=True):
            self._add(name, series.at, self._energies(series, blend) | dict(series.amounts))
            np.maximum.at(self._periods["observed_s"], self._grid.index(series.at), series.amounts["seconds"])
        for state, amount in watts.STATES.items():
            weights = [series.amounts[amount].sum() + 1e-9 for series in pool]
            row = WattsRow(
                pool=name,
                state=state,
                watts=round(fmean([blend[state] for blend in blends], weights), 3),
                source="measured" if state in known else "modelled",
                readings=meters[state].readings,
                nodes_read=meters[state].nodes,
                energy_kwh=_rounded(self._pools[name][state]),
            )
            self._watts.append(row)
        models = {(series.power.idle_watts, series.power.busy_watts) for series in pool}
        if (TAURUS.idle_watts, TAURUS.busy_watts) in models and not known.keys() >= {"idle", "busy"}:
            self._on_defaults.append(name)

    def _energies(self, series: Series, blend: watts.Watts) -> dict[str, Array]:
        """In kWh, by state and in all. Always on, the same work is done and every other second is spent idle."""
        kwh = {state: joules / JOULES_PER_KWH for state, joules in watts.joules(series.amounts, blend).items()}
        unused = [state for state in watts.STATES if state != "busy"]
        unused_kwh = np.sum([kwh[state] for state in unused], axis=0)
        kwh_per_watt = np.sum([series.amounts[watts.STATES[state]] for state in unused], axis=0) / JOULES_PER_KWH
        kwh["energy"] = kwh["busy"] + unused_kwh
        kwh["always_on"] = kwh["busy"] + kwh_per_watt * blend["idle"]
        kwh["waste"] = unused_kwh - kwh_per_watt * blend["asleep"]
        if self._prices is not None:
            prices = self._prices[self._grid.index(series.at)]
            kwh |= {"cost": kwh["energy"] * prices, "always_on_cost": kwh["always_on"] * prices}
        return kwh

    def report(self, step: str | None = None) -> Report:
        """With no step, the finest that a chart can show."""
        facts, step = self._facts, step or self._grid.finest_step()
        totals = defaultdict(float, {name: float(values.sum()) for name, values in self._periods.items()})
        # A pass may count a job in a later period than the one in which it started.
        totals["jobs"] = max(totals["jobs"], totals["delayed_jobs"])
        whole = self._span(facts.start, facts.end, totals)
        delays = np.sort(np.concatenate([[], *(each.values for each in facts.delays.values())]))
        rank = ceil(0.95 * whole["jobs"]) - 1 - (whole["jobs"] - len(delays))
        measured_kwh = sum(row.energy_kwh for row in self._watts if row.source == "measured")
        return Report(
            **whole,
            source="replay" if facts.replay else "history",
            timezone=str(self._zone or local(facts.end, None).tzname()),
            step=step,
            unobserved_s=round(max(0, facts.end - facts.start - whole["observed_s"]), 3),
            measured_share=round(measured_kwh / (whole["energy_kwh"] or 1), 4),
            p95_boot_delay_s=round(float(delays[rank]), 3) if rank >= 0 else 0.0,
            max_node_boots=max((node.boots for node in facts.nodes), default=0),
            rates=rates_of(self._settings),
            notes=[*facts.notes, *self._notes()],
            replay=facts.replay,
            timeline=list(self._timeline(step)),
            pools=[PoolRow(pool=name, **self._sums(sums)) for name, sums in sorted(self._pools.items())],
            watts=self._watts,
            delays=_histogram(delays),
            longest_delays=list(facts.longest_delays),
            nodes=list(facts.nodes),
        )

    def _notes(self) -> Iterator[str]:
        if self._on_defaults:
            which = "" if len(self._on_defaults) == len(self._pools) else f" of {some(self._on_defaults)}"
            other = ", or give --power-model" if self._facts.replay else ""
            yield (
                f"The modelled watts{which} are the defaults, those of a Grid'5000 Taurus node. "
                f"For your own nodes, set clues_idle_watts and clues_busy_watts{other}."
            )

    def _timeline(self, step: str) -> Iterator[Span]:
        if not self._facts.series:
            return
        firsts = self._grid.firsts(step)
        edges = [self._facts.start, *self._grid.edges[firsts[1:]].tolist(), self._facts.end]
        columns = [np.add.reduceat(values, firsts).tolist() for values in self._periods.values()]
        for start, end, *values in zip(edges[:-1], edges[1:], *columns, strict=True):
            yield Span(**self._span(start, end, defaultdict(float, zip(self._periods, values, strict=True))))

    def _span(self, start: float, end: float, totals: Totals) -> dict[str, Any]:
        events = {name: round(totals[name]) for name in _EVENTS}
        return {
            "start": start,
            "end": end,
            "observed_s": round(totals["observed_s"], 3),
            **events,
            **self._sums(totals),
        }

    def _sums(self, totals: Totals) -> dict[str, Any]:
        pue, carbon = self._settings.pue, self._settings.carbon_factor
        energy, costs = (totals["energy"], totals["always_on"]), (totals["cost"], totals["always_on_cost"])
        return {
            **_against_always_on("energy_kwh", energy, 1),
            **_against_always_on("facility_energy_kwh", energy, pue),
            **_against_always_on("cost", costs, None if self._prices is None else pue),
            **_against_always_on("co2_kg", energy, None if carbon is None else pue * carbon),
            **{key: round(totals[name], 3) for key, name in _NODE_SECONDS.items()},
            "waste_kwh": _rounded(totals["waste"]),
            "jobs": round(totals["jobs"]),
            "delayed_jobs": round(totals["delayed_jobs"]),
            "mean_boot_delay_s": round(totals["delay_s"] / max(totals["jobs"], totals["delayed_jobs"], 1), 3),
        }


def _against_always_on(key: str, pair: tuple[float, float], factor: float | None) -> dict[str, float | None]:
    actual, always_on = pair
    values = {key: actual, f"always_on_{key}": always_on, f"saved_{key.replace('energy_', '')}": always_on - actual}
    return {name: None if factor is None else _rounded(value * factor) for name, value in values.items()}


def _rounded(value: float) -> float:
    return round(value, 6) + 0.0  # never a negative zero


def _histogram(sorted_delays_s: Array) -> list[DelayRow]:
    counts = np.diff([0, *np.searchsorted(sorted_delays_s, _DELAY_EDGES_S[1:], side="right"), len(sorted_delays_s)])
    return [
        DelayRow(above_s=low, up_to_s=high, jobs=int(count))
        for low, high, count in zip(_DELAY_EDGES_S, (*_DELAY_EDGES_S[1:], None), counts, strict=True)
    ]
