"""Units, and durations as people write and read them."""

import re

JOULES_PER_KWH = 3.6e6
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_LONGEST_S = 100 * 365 * 86400
_NUMBER = r"(\d{1,12}(?:\.\d+)?)"
_PART = re.compile(rf"{_NUMBER}\s*([a-z]+)\s*")
_CLOCK = re.compile(r"(?:(\d{1,6})-)?(\d{1,6}):([0-5]\d):([0-5]\d)")


def parse_duration(text: str) -> float:
    """Seconds in ``90``, ``30m``, ``1h30m``, ``1.5 hours`` or, as Slurm writes them, ``1-12:00:00``."""
    if (seconds := _seconds(text.strip().lower())) > _LONGEST_S:
        raise ValueError("write a duration of at most 100 years")
    return seconds


def _seconds(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return float(sum(int(part or 0) * _SECONDS[unit] for part, unit in zip(clock.groups(), "dhms", strict=True)))
    if pair := re.fullmatch(r"(\d{1,6}):(\d\d)", text):
        first, second = int(pair[1]), int(pair[2])
        raise ValueError(f"it may be hours or minutes; write {first}h{second}m or {first}m{second}s")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError("write a duration with its unit, such as 90s, 30m, 1h30m or 2d")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """The two largest units of a duration, such as ``1h30m``."""
    left = max(0, round(seconds))
    for unit, size, next_unit, next_size in (("d", 86400, "h", 3600), ("h", 3600, "m", 60), ("m", 60, "s", 1)):
        if left >= size:
            rest = left % size // next_size
            return f"{left // size}{unit}" + (f"{rest}{next_unit}" if rest else "")
    return f"{left}s"
