"""From a lending calendar to moments. It is all worked out on the wall clock first, so clock changes cut no window."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from clues_engine.model.lending import Lending, Span, Stretch

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
# A window that runs on beyond this is taken to end there, until the day is nearer.
_WEEKS_AHEAD = 6


def window_at(lending: Lending, at: float) -> Span | None:
    return next((span for span in windows_from(lending, at) if span.start <= at), None)


def windows_from(lending: Lending, at: float) -> list[Span]:
    """The window that is on, and those of the next five weeks."""
    today = datetime.fromtimestamp(at, ZoneInfo(lending.timezone)).date()
    return [span for span in _around(lending, today - timedelta(days=today.weekday())) if span.end > at]


@lru_cache(maxsize=256)
def _around(lending: Lending, monday: date) -> list[Span]:
    start = datetime.combine(monday, time()) - 2 * _WEEK
    end = start + (2 + _WEEKS_AHEAD) * _WEEK
    lent = (*_weekly(lending, start), *_holidays(lending.holidays, start, end), *lending.also)
    stretches = _merged(Stretch(max(each.start, start), min(each.end, end)) for each in lent)
    for never in lending.never:
        stretches = [part for each in stretches for part in _without(each, never)]
    zone = ZoneInfo(lending.timezone)
    # A time that the clocks skip or repeat is read in the owner's favour: the later start, and the earlier end.
    spans = (Span(max(_moments(each.start, zone)), min(_moments(each.end, zone))) for each in stretches)
    return [span for span in spans if span.start < span.end]


def _weekly(lending: Lending, monday: datetime) -> Iterator[Stretch]:
    for week in range(-1, 2 + _WEEKS_AHEAD):
        for window in lending.weekly:
            start = monday + week * _WEEK + timedelta(minutes=window.start_minute)
            yield Stretch(start, start + timedelta(minutes=window.minutes))


def _holidays(place: str | None, start: datetime, end: datetime) -> Iterator[Stretch]:
    for day in public_holidays(place, range(start.year, end.year + 1)) if place else ():
        yield Stretch(midnight := datetime.combine(day, time()), midnight + _DAY)


def public_holidays(place: str, years: Iterable[int]) -> list[date]:
    """Raises NotImplementedError for a place that is not known."""
    import holidays

    country, _, region = place.partition("-")
    return list(holidays.country_holidays(country, subdiv=region or None, years=list(years)))


def _merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    merged: list[Stretch] = []
    for each in sorted((each for each in stretches if each.start < each.end), key=lambda each: each.start):
        if merged and each.start <= merged[-1].end:
            merged[-1] = Stretch(merged[-1].start, max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return merged


def _without(stretch: Stretch, hole: Stretch) -> list[Stretch]:
    parts = (Stretch(stretch.start, min(stretch.end, hole.start)), Stretch(max(stretch.start, hole.end), stretch.end))
    return [part for part in parts if part.start < part.end]


def _moments(local: datetime, zone: ZoneInfo) -> list[float]:
    return [local.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)]
