"""Local time: the moments that users write, the periods of a report, and the steps that gather them."""

import re
from datetime import UTC, datetime, tzinfo
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

from clues_engine.model.ledger import PERIOD_S
from clues_engine.model.units import parse_duration
from clues_engine.report.facts import Array

STEPS = ("15min", "hour", "day", "week", "month")
# A chart can show no more, and they keep the page small.
MOST_STEPS = 800
# A trace that spans more than five years gets longer periods.
_MOST_PERIODS = 180_000
_DAY_S = 86400
# The epoch was a Thursday.
_SINCE_MONDAY_S = 3 * _DAY_S


def parse_moment(text: str, now: float, zone: tzinfo | None) -> float:
    """A date, with or without a time, or so long ago. It is rounded down to the start of a period."""
    text = text.strip()
    try:
        if re.match(r"\d{4}-\d\d", text):
            written = datetime.fromisoformat(f"{text}-01" if len(text) == len("2026-01") else text)
            at = (written if written.tzinfo else written.replace(tzinfo=zone)).timestamp()
        elif re.search("[a-z]", text, re.IGNORECASE):
            at = now if text.lower() == "now" else now - parse_duration(text.removesuffix("ago"))
        else:
            raise ValueError
    except (ValueError, OverflowError):
        raise ValueError("write a date such as 2026-03-01 or 2026-03-01T08:00, or a time ago such as 30d") from None
    return at - at % PERIOD_S


def local(at: float, zone: tzinfo | None) -> datetime:
    """No zone is this machine's."""
    return datetime.fromtimestamp(at, UTC).astimezone(zone)


def minute_of(at: float, zone: tzinfo | None) -> str:
    return f"{local(at, zone):%Y-%m-%d %H:%M}"


def period_for(span_s: float) -> int:
    return PERIOD_S * max(1, ceil(span_s / PERIOD_S / _MOST_PERIODS))


def edges_of(start: float, end: float, period_s: int) -> Array:
    return np.arange(floor(start / period_s), ceil(end / period_s) + 1, dtype=float) * period_s


class Grid:
    """Every period from a start to an end."""

    def __init__(self, start: float, end: float, period_s: int, zone: tzinfo | None) -> None:
        self.period_s = period_s
        self.edges = edges_of(start, end, period_s)
        self.size = len(self.edges) - 1
        starts = self.edges[:-1]
        offsets = (local(at, zone).utcoffset() for at in starts.tolist())
        self._offsets = np.array([offset.total_seconds() if offset else 0 for offset in offsets], dtype=float)
        self.since_monday_s: Array = starts + self._offsets + _SINCE_MONDAY_S  # by the local clock, over all weeks

    def index(self, at: Array) -> NDArray[np.intp]:
        return np.asarray((at - self.edges[0]) // self.period_s, dtype=np.intp).clip(0, self.size - 1)

    def firsts(self, step: str) -> NDArray[np.intp]:
        """The first period of each step. Steps begin by the local clock, so a day may have 23 or 25 hours."""
        if step == "15min":
            keys = self.edges[:-1]
        elif step == "hour":
            keys = (self.edges[:-1] + self._offsets % 3600) // 3600
        elif step == "month":
            keys = (self.since_monday_s - _SINCE_MONDAY_S).astype("datetime64[s]").astype("datetime64[M]").astype(float)
        else:
            keys = self.since_monday_s // (_DAY_S * (7 if step == "week" else 1))
        return np.flatnonzero(np.diff(keys, prepend=np.nan))

    def finest_step(self) -> str:
        return next((step for step in STEPS if len(self.firsts(step)) <= MOST_STEPS), STEPS[-1])
