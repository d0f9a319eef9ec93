"""What a kWh costs and emits."""

from calendar import day_name
from datetime import tzinfo
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from clues_engine.model.errors import InputError
from clues_engine.model.hours import DAY_MINUTES, WEEK_MINUTES
from clues_engine.model.site import Site, SiteSettings
from clues_engine.report.clock import Grid
from clues_engine.report.facts import Array


class BandRow(Struct, frozen=True):
    hours: str
    price_per_kwh: float


class Rates(Struct, frozen=True, kw_only=True):
    """The fields are JSON keys."""

    price_per_kwh: float | None
    tariff: list[BandRow]
    currency: str | None
    pue: float
    co2_kg_per_kwh: float | None


def rates_of(settings: SiteSettings) -> Rates:
    return Rates(
        price_per_kwh=settings.price_per_kwh,
        tariff=[BandRow(band.hours, band.price) for band in settings.tariff],
        currency=settings.currency,
        pue=settings.pue,
        co2_kg_per_kwh=settings.carbon_factor,
    )


def site_zone(site: Site | None) -> tzinfo | None:
    names = sorted({name for host in (site.hosts if site else ()) if (name := host.pool_settings.timezone)})
    if len(names) > 1:
        raise InputError(f"clues_timezone is both {names[0]} and {names[1]}; choose the report's with --timezone")
    return ZoneInfo(names[0]) if names else None


def weekly_prices(settings: SiteSettings) -> Array | None:
    """The price in each minute of the week, if the site has any."""
    if settings.price_per_kwh is None and not settings.tariff:
        return None
    prices = np.full(WEEK_MINUTES, np.nan if settings.price_per_kwh is None else settings.price_per_kwh, dtype=float)
    for band in settings.tariff:
        for window in band.windows:
            prices[(window.start_minute + np.arange(window.minutes)) % WEEK_MINUTES] = band.price
    if len(unpriced := np.flatnonzero(np.isnan(prices))):
        day, minute = divmod(int(unpriced[0]), DAY_MINUTES)
        raise InputError(
            f"the tariff has no price for {day_name[day]} {minute // 60:02}:{minute % 60:02}; "
            "for the hours that it leaves out, set clues_price_per_kwh or give --price-per-kwh"
        )
    return prices


def mean_prices(weekly: Array, grid: Grid) -> Array:
    """For each period. One in which the price changes gets its share of each."""
    totals = np.concatenate(([0], weekly.cumsum()))

    def paid_until(minutes: Array) -> Array:
        weeks, rest = np.divmod(minutes, WEEK_MINUTES)
        return np.asarray(weeks * totals[-1] + np.interp(rest, np.arange(WEEK_MINUTES + 1), totals), dtype=float)

    start, length = grid.since_monday_s / 60 % WEEK_MINUTES, grid.period_s / 60
    return (paid_until(start + length) - paid_until(start)) / length
