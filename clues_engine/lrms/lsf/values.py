"""LSF's counts, sizes and times."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from clues_engine.placement.resources import MEGABYTES

_NUMBER = re.compile(r"\*?(\d{1,15}(?:\.\d{1,9})?) ?([KMGTPE]?)(?:B|bytes)?", re.ASCII | re.IGNORECASE)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TIME = re.compile(r"([A-Z][a-z]{2}) +(\d\d?) (\d\d):(\d\d)(?::\d\d)?(?: (\d{4}))?", re.ASCII)
_MINUTES = re.compile(r"(\d{1,9}(?:\.\d+)?)(?: min.*|/.*)?", re.ASCII)
_CLOCK = re.compile(r"(\d{1,7}):(\d\d):(\d\d)", re.ASCII)


def number(text: str | None) -> float | None:
    """A size with a unit becomes MB. None for LSF's "-"."""
    found = _NUMBER.fullmatch(text or "")
    return float(found[1]) * MEGABYTES[found[2].upper() or "M"] if found else None


def count(text: str | None) -> int:
    return int(number(text) or 0)


def run_limit_s(text: str) -> int | None:
    if found := _CLOCK.fullmatch(text):
        return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3]) or None
    return int(float(found[1]) * 60) or None if (found := _MINUTES.fullmatch(text)) else None


@lru_cache(maxsize=4096)
def moment(text: str, now: float) -> float | None:
    """Such as Dec 28 19:56."""
    if not (found := _TIME.match(text)) or found[1] not in _MONTHS:
        return None
    fields = (_MONTHS.index(found[1]) // 3 + 1, int(found[2]), int(found[3]), int(found[4]))
    return local_time(fields, int(found[5]) if found[5] else None, now)


def local_time(fields: tuple[int, int, int, int], year: int | None, now: float) -> float | None:
    """Month, day, hour and minute. LSF mostly leaves the year out, which is then the nearest."""
    this_year, times = datetime.fromtimestamp(now).year, []
    for each in (year,) if year else (this_year - 1, this_year, this_year + 1):
        with suppress(ValueError, OverflowError):
            times.append(datetime(each, *fields).timestamp())
    return min(times, key=lambda at: abs(at - now), default=None)
