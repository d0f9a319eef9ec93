"""The settings that turn energy into money and CO2."""

import math
import re
from collections.abc import Iterator, Mapping

from clues_engine.model.hours import WEEK_MINUTES
from clues_engine.model.site import Band
from clues_engine.site import values
from clues_engine.site.setting import Scope, Setting

_SITE = Scope.SITE
_DECIMAL = r"\d{1,9}(?:\.\d*)?|\.\d+"
_CARBON = re.compile(rf"({_DECIMAL})\s*(k?g)\s*(?:co[2\N{{SUBSCRIPT TWO}}]-?(?:eq?)?)?\s*(?:(?:/|per)\s*kwh)?")
_TARIFF_FORM = "write hours and their price, like Mon-Fri 08:00-22:00 = 0.28"
# Above these lies no real grid or machine room, but a slip of the unit.
_MOST_KG_PER_KWH, _MOST_PUE = 2, 5


def _decimal(value: object, remedy: str) -> float:
    if not re.fullmatch(_DECIMAL, str(value).strip()):
        raise ValueError(remedy)
    return float(str(value))


def price(value: object) -> float:
    return _decimal(value, "write a price per kWh as a number alone, with a decimal point, such as 0.21")


def currency(value: object) -> str:
    label = values.text(value)
    if not re.fullmatch(r"[^\d\s]{1,8}", label) or not label.isprintable():
        raise ValueError("write a currency's code or sign alone, such as EUR")
    return label


def pue(value: object) -> float:
    remedy = f"write the whole facility's energy over that of its computers, from 1 to {_MOST_PUE}, such as 1.4"
    if not 1 <= (ratio := _decimal(value, remedy)) <= _MOST_PUE:
        raise ValueError(remedy)
    return ratio


def carbon_factor(value: object) -> float:
    """In kg per kWh. Grids publish theirs in grams as often as in kilograms, so only zero may go without a unit."""
    word = str(value).strip().lower()
    if not (found := _CARBON.fullmatch("0g" if re.fullmatch(r"0+(\.0*)?", word) else word)):
        raise ValueError("write the CO2 of one kWh with its unit, such as 230g or 0.23kg")
    if (kg := float(found[1]) / (1 if found[2] == "kg" else 1000)) > _MOST_KG_PER_KWH:
        raise ValueError(f"no grid emits over {_MOST_KG_PER_KWH} kg for one kWh; check the unit, as in 230g or 0.23kg")
    return kg


def tariff(value: object) -> tuple[Band, ...]:
    if values.is_off(value):
        return ()
    bands = tuple(_band(hours, amount) for hours, amount in _priced_hours(value))
    _refuse_overlap(bands)
    return bands


def _priced_hours(value: object) -> Iterator[tuple[object, object]]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from _priced_hours(entry)
    else:
        # INI leaves a list or a mapping as text.
        line = re.sub("[\"']", "", str(value)).strip().strip("[]{}")
        pieces = re.split(r"(?:=|:\s)\s*(\S+?)\s*(?:[;\n]|,(?!\d+\s*(?:[;,\n]|$))|$)", line)
        if pieces.pop().strip() or not pieces:
            raise ValueError(_TARIFF_FORM)
        yield from zip(pieces[::2], pieces[1::2], strict=True)


def _band(hours: object, amount: object) -> Band:
    words = " ".join(hours.split()) if isinstance(hours, str) else ""
    if not (stretches := values.windows(words)):
        raise ValueError(_TARIFF_FORM)
    return Band(words, stretches, price(amount))


def _refuse_overlap(bands: tuple[Band, ...]) -> None:
    """Which of two prices was meant is not guessed from their order."""
    spans = sorted(
        (
            (window.start_minute - earlier, window.start_minute - earlier + window.minutes, band)
            for band in bands
            for window in band.windows
            for earlier in (0, WEEK_MINUTES)
        ),
        key=lambda span: span[0],
    )
    reach, holder = -math.inf, None
    for start, end, band in spans:
        if holder and start < reach and band.price != holder.price:
            raise ValueError(f"{holder.hours!r} and {band.hours!r} overlap; give each hour one price")
        if end > reach:
            reach, holder = end, band


REPORTS = {
    "clues_price_per_kwh": Setting(
        _SITE,
        price,
        "(none)",
        "The price of a kWh in hours that the tariff leaves out. With neither, a [report](report.md) has no money.",
    ),
    "clues_tariff": Setting(
        _SITE,
        tariff,
        "(none)",
        "Prices by hours of the week: a mapping such as `{Mon-Fri 08:00-22:00: 0.28, Sat-Sun: 0.12}`, or a line "
        "such as `Mon-Fri 08:00-22:00 = 0.28; Sat-Sun = 0.12`. No hour may have two prices.",
    ),
    "clues_currency": Setting(_SITE, currency, "(none)", "The code or sign shown with money, such as `EUR`."),
    "clues_pue": Setting(
        _SITE,
        pue,
        "1",
        "Power usage effectiveness. The nodes' energy is multiplied by it for money and CO2.",
    ),
    "clues_carbon_factor": Setting(
        _SITE, carbon_factor, "(none)", "The CO2 of one kWh, with its unit: `230g` or `0.23kg`."
    ),
}
