"""Keep-awake hours."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from clues_engine.model.hours import DAY_MINUTES, WEEK_MINUTES
from clues_engine.model.plan import Moment
from clues_engine.model.site import PoolSettings


def keeps_awake(settings: PoolSettings, moment: Moment, ahead_s: float) -> bool:
    """Whether the pool's hours are on now, or begin within ``ahead_s``."""
    if not settings.keep_awake:
        return False
    zone = ZoneInfo(settings.timezone) if settings.timezone else timezone(timedelta(seconds=moment.utc_offset_s))
    now, soon = (_minute_of_week(datetime.fromtimestamp(moment.at + later_s, zone)) for later_s in (0, ahead_s))
    return any(
        (minute - window.start_minute) % WEEK_MINUTES < window.minutes
        or (window.start_minute - now) % WEEK_MINUTES * 60 <= ahead_s
        for window in settings.keep_awake
        for minute in (now, soon)
    )


def _minute_of_week(local: datetime) -> float:
    return local.weekday() * DAY_MINUTES + local.hour * 60 + local.minute + local.second / 60
