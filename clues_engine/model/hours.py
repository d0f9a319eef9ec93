"""Hours of the week."""

from msgspec import Struct

DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES


class Window(Struct, frozen=True):
    """A stretch of every week, in minutes of local time from Monday 00:00. It may run over the week's end."""

    start_minute: int
    minutes: int
