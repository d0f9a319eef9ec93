"""Parsers for the settings of lending and checkpoints. Each raises ValueError with the remedy."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from clues_engine.model.lending import Stretch
from clues_engine.site import values
from clues_engine.site.amounts import NUMBER, megabytes, rate

_DAY = r"(\d{4})-(\d\d?)-(\d\d?)"
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d))?"
_MOMENT = re.compile(rf"{_DAY}(?:[ T]{_CLOCK})?")
_HOURS = re.compile(rf"({_DAY}) (\d\d?:\d\d) ?- ?(\d\d?:\d\d)")
_FORMS = "write it like 2026-12-24, 2026-12-24 13:00-18:00, or 2026-12-24 13:00 .. 2027-01-02 07:00"


class Dated(NamedTuple):
    text: str
    stretch: Stretch


def _entries(value: object) -> list[str]:
    items = (
        value
        if isinstance(value, list | tuple)
        else re.split("[,;]", re.sub(r"""^\[|\]$|["']""", "", str(value).strip()))
    )
    return [text for item in items if (text := " ".join(str(item).replace("\N{EN DASH}", "-").split()))]


def dates(value: object) -> tuple[Dated, ...]:
    return tuple(Dated(entry, _stretch(entry)) for entry in _entries(value) if entry.lower() not in ("none", "never"))


def _stretch(entry: str) -> Stretch:
    if hours := _HOURS.fullmatch(entry):
        start, end = (_moment(f"{hours[1]} {clock}", entry)[0] for clock in hours.groups()[-2:])
        end += timedelta(days=end < start)
    else:
        first, *rest = re.split(r" ?\.\. ?| to | - ", entry)
        (start, has_clock), (end, ends_by_clock) = _moment(first, entry), _moment(rest[0] if rest else first, entry)
        if len(rest) > 1 or (has_clock and not rest):
            raise ValueError(f"{entry!r} needs one start and one end; {_FORMS}")
        end += timedelta(days=not ends_by_clock)
    if end <= start:
        raise ValueError(f"{entry!r} ends before it begins")
    return Stretch(start, end)


def _moment(text: str, entry: str) -> tuple[datetime, bool]:
    if not (found := _MOMENT.fullmatch(text)):
        raise ValueError(f"{entry!r} is no date; {_FORMS}")
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
    try:
        if not 1970 < year < 9000:
            raise ValueError("the year is out of range")
        if (hour, minute, second) == (24, 0, 0):
            return datetime(year, month, day) + timedelta(days=1), True
        return datetime(year, month, day, hour, minute, second), found[4] is not None
    except ValueError as error:
        raise ValueError(f"{entry!r} is no date: {error}") from None


def place(value: object) -> str | None:
    # YAML reads Norway's code as false.
    if value is False:
        raise ValueError("write none, or for Norway 'NO' in quotes")
    country, dash, region = values.text(value).partition("-")
    return (
        None if country.lower() == "none" else country.upper() + dash + (region.upper() if len(region) <= 3 else region)
    )


def load(value: object) -> float:
    if not re.fullmatch(NUMBER, str(value).strip()) or not float(str(value)):
        raise ValueError("write a number of CPUs above zero, such as 0.3")
    return float(str(value))


def rates(value: object) -> tuple[float, ...]:
    if not (found := tuple(map(rate, _entries(value)))):
        raise ValueError(
            "write the store's total rate with 1, 2, ... writers, as `clues checkpoint calibrate` prints it"
        )
    return found


def size_factors(value: object) -> tuple[tuple[float, float], ...]:
    pairs = value.items() if isinstance(value, Mapping) else (re.split(" ?[=:] ?", each) for each in _entries(value))
    try:
        points = sorted((megabytes(size), load(factor)) for size, factor in pairs)
    except ValueError:
        raise ValueError("write sizes, each with its share of the rate, like [1G = 1, 20G = 0.6]") from None
    if len(dict(points)) < len(points):
        raise ValueError("give each size once")
    return tuple(points)


def store(value: object) -> str:
    text = values.text(value)
    if not re.fullmatch(r"((\w[\w.-]*@)?(\w[\w.-]*|\[[\da-fA-F:]+\]):)?/\S.*", text) or re.search(r"\s[#;]|://", text):
        raise ValueError("write an absolute path on a shared file system, or user@host:/path for SSH")
    return text
