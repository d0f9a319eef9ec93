"""PBS's counts, sizes, times and ranges. Each is None, or 0, for a text that is no such thing."""

import re
from datetime import UTC, datetime
from functools import lru_cache

MB = 1 << 20
MOST = 1 << 60

_COUNT = re.compile(r"\d{1,18}", re.ASCII)
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)([kmgtp]?)([bw]?)", re.ASCII | re.IGNORECASE)
_DURATION = re.compile(r"(?:\d{1,9}:){0,3}\d{1,12}", re.ASCII)
_RANGE = re.compile(r"\s*(\d{1,10})(?:-(\d{1,10})(?::(\d{1,10}))?)?\s*", re.ASCII)
_WORD_BYTES = 8


def count(text: str | None) -> int:
    return int(text) if text and _COUNT.fullmatch(text) else 0


def truth(text: str | None) -> bool | None:
    return {"true": True, "t": True, "y": True, "false": False, "f": False, "n": False}.get((text or "").lower())


@lru_cache(maxsize=4096)
def amount(text: str) -> float | None:
    """A plain number, or a size in bytes."""
    if not (found := _SIZE.fullmatch(text)):
        return None
    unit = 1 << 10 * " kmgtp".index(found[2].lower() or " ")
    return min(float(found[1]) * unit * (_WORD_BYTES if found[3].lower() == "w" else 1), MOST)


def megabytes(text: str | None) -> int:
    """Rounded down, for nodes and jobs alike, so that a job which asks for all of a node still fits it."""
    return int(amount(text or "") or 0) // MB


def units(text: str | None) -> int:
    """A consumable as we count it: a size in MB, anything else as it is."""
    return megabytes(text) if text and text[-1].isalpha() else int(amount(text or "") or 0)


@lru_cache(maxsize=4096)
def seconds(text: str) -> int | None:
    if not _DURATION.fullmatch(text := text.partition(".")[0]):
        return None
    parts = zip(reversed(text.split(":")), (1, 60, 3600, 86400), strict=False)
    return sum(int(part) * size for part, size in parts) or None


_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_CTIME = re.compile(r"\w{3} (\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})", re.ASCII)


def moment(text: str | None, in_utc: bool) -> float | None:
    """Seconds since the epoch, or a local time as ctime(3) prints it."""
    if not text or not (found := _CTIME.fullmatch(text)):
        return count(text) or None
    day, hour, minute, second, year = map(int, found.groups()[1:])
    try:
        month = _MONTHS.index(found[1]) // 3 + 1
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC if in_utc else None).timestamp()
    except (ValueError, OverflowError):
        return None


def size_of_ranges(text: str) -> int | None:
    """How many numbers a list such as 0-9:2,12 holds."""
    total = 0
    for part in text.split(","):
        if not (found := _RANGE.fullmatch(part)):
            return None
        total += len(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1) or 1))
    return total
