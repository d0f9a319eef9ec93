"""A report in words, for the terminal and the page."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from math import floor, log10
from typing import Any

from clues_engine.model.text import count
from clues_engine.model.units import format_duration
from clues_engine.report.clock import minute_of
from clues_engine.report.figures import Report
from clues_engine.report.rates import Rates

NO_PRICE = "set clues_price_per_kwh or clues_tariff, or give --price-per-kwh"
NO_CARBON = "set clues_carbon_factor, or give --carbon-factor"
_MOST_NAMED = 4


def number(value: float) -> str:
    """Three digits that matter, or all before the point."""
    places = min(3, max(0, 2 - floor(log10(abs(value))))) if value else 0
    text = f"{value:,.{places}f}"
    text = text.rstrip("0").rstrip(".") if places else text
    return "0" if text == "-0" else text


def money(value: float) -> str:
    return f"{round(value, 2) + 0.0:,.{2 if abs(value) < 1000 else 0}f}"


def percent(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return "under 0.1%" if 0 < share < 0.0005 else f"{round(share, 3) + 0.0:.1%}"


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else "")


def each(step: str) -> str:
    return "by quarter of an hour" if step == "15min" else f"by {step}"


def change(actual: float, always_on: float) -> str:
    saved = always_on - actual
    if abs(saved) <= 0.0005 * always_on:
        return "as much as always on"
    return f"{percent(abs(saved), always_on)} {'less' if saved > 0 else 'more'} than always on"


def period(report: Report, zone: tzinfo | None) -> str:
    start, end = (minute_of(at, zone) for at in (report.start, report.end))
    return f"{start} to {end}, {report.timezone}"


def prices(rates: Rates) -> Iterator[str]:
    unit = f"{rates.currency or ''} per kWh".strip()
    for band in rates.tariff:
        yield f"{band.price_per_kwh:g} {unit}, {band.hours}"
    if rates.price_per_kwh is not None:
        yield f"{rates.price_per_kwh:g} {unit}{' at other times' if rates.tariff else ''}"


def replayed(replay: Mapping[str, Any]) -> str:
    policies = list(dict.fromkeys(map(_policy, replay["pools"])))
    policy = " and ".join(policies) if len(policies) <= _MOST_NAMED else "each pool's own policy"
    skipped = sum(replay["skipped"].values())
    nodes = count(replay["nodes"], "shared node" if replay["share_nodes"] else "node")
    words = f"{count(replay['jobs'], 'job')} on {nodes} in {replay['mode']} mode, with {policy}"
    return words + (f"; {count(skipped, 'row')} skipped" if skipped else "")


def _policy(pool: Mapping[str, Any]) -> str:
    if pool["delay_budget_s"] is not None:
        return f"the forecast at a delay budget of {format_duration(pool['delay_budget_s'])}"
    if pool["idle_time_s"] is None:
        return "no sleeping"
    spares = f" and {count(pool['spare_nodes'], 'spare')}" if pool["spare_nodes"] else ""
    return f"a timeout of {format_duration(pool['idle_time_s'])}{spares}"


def delays(report: Report) -> str:
    if not report.delayed_jobs:
        return f"none of {count(report.jobs, 'job')} waited for a boot"
    mean, p95 = number(report.mean_boot_delay_s), number(report.p95_boot_delay_s)
    return (
        f"{report.delayed_jobs:,} of {count(report.jobs, 'job')} waited for a boot; over all jobs, "
        f"{mean} s on average and {p95} s at the 95th percentile"
    )


def boots(report: Report) -> str:
    words = count(report.boots, "boot") + (f", at most {report.max_node_boots:,} of one node" if report.boots else "")
    if report.replay:
        return words
    return f"{words}; {count(report.failed_boots, 'failed boot')} and {count(report.failed_stops, 'failed stop')}"


def basis(report: Report) -> str:
    if not report.measured_share:
        return "all watts are modelled"
    return f"{percent(report.measured_share, 1)} of the energy rests on measured watts, and the rest on modelled ones"


def left_out(report: Report) -> list[str]:
    """The time that is in neither the actual nor the always-on figures."""
    found = []
    if report.unobserved_s >= 1:
        share = percent(report.unobserved_s, report.end - report.start)
        found.append(f"{format_duration(report.unobserved_s)} that no pass saw ({share} of the period)")
    if report.unknown_node_s:
        hours, share = number(report.unknown_node_s / 3600), percent(report.unknown_node_s, report.node_s())
        found.append(f"{hours} node-hours of nodes that had failed or that someone else had closed ({share})")
    return found


def summary(report: Report, zone: tzinfo | None) -> list[str]:
    if not report.timeline:
        return report.notes

    def against(actual: float | None, always_on: float | None, unit: str, remedy: str = "") -> str:
        if actual is None or always_on is None:
            return f"not known: {remedy}"
        shown = money if remedy is NO_PRICE else number
        first, second = (f"{shown(value)} {unit}".strip() for value in (actual, always_on))
        return f"{first}, {change(actual, always_on)} ({second})"

    rates = report.rates
    facility = against(report.facility_energy_kwh, report.always_on_facility_energy_kwh, "kWh")
    lines = [
        ("period", period(report, zone)),
        *([("replay", replayed(report.replay))] if report.replay else []),
        ("energy", against(report.energy_kwh, report.always_on_energy_kwh, "kWh")),
        *([(f"at PUE {rates.pue:g}", facility)] if rates.pue != 1 else []),
        ("cost", against(report.cost, report.always_on_cost, rates.currency or "", NO_PRICE)),
        ("CO2", against(report.co2_kg, report.always_on_co2_kg, "kg", NO_CARBON)),
        ("waste", f"{number(report.waste_kwh)} kWh spent idle, booting or stopping"),
        ("delays", delays(report)),
        ("boots", boots(report)),
        ("watts", basis(report)),
        *(("not counted", words) for words in left_out(report)),
        *(("note", note) for note in report.notes),
    ]
    return [f"{label:12} {text}" for label, text in lines]
