"""Grid Engine's numbers and ranges, as sge_types(1) defines them."""

import re
from functools import lru_cache
from math import inf

MB = 1 << 20

_UNITS = {"": 1} | {
    letter: base**power for base, letters in ((1000, "kmgt"), (1024, "KMGT")) for power, letter in enumerate(letters, 1)
}
_WORDS = {"infinity": inf, "true": 1.0, "false": 0.0}
# A resource map has the names of its devices after their number.
_AMOUNT = re.compile(r"(-?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)([kmgtKMGT]?)(?:\(.*\))?", re.ASCII)
_TIME = re.compile(r"(?:(\d{1,9}):)?(\d{0,12}):(\d{0,12}):(\d{0,12})(?:\.\d*)?", re.ASCII)
_RANGE = re.compile(r"(\d{0,10})(?:(-)(\d{0,10})(?::(\d{1,10}))?)?", re.ASCII)
_OPEN_END = 9_999_999


@lru_cache(maxsize=4096)
def number(text: str) -> float | None:
    """A count, a truth, bytes or seconds. None if it is none of these."""
    if found := _AMOUNT.fullmatch(text):
        return float(float(found[1]) * _UNITS[found[2]])
    if found := _TIME.fullmatch(text):
        return sum(int(part or 0) * size for part, size in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
    return _WORDS.get(text.lower())


def at_most(text: str) -> float | None:
    """The most that a printed figure may stand for: 4000M is printed as 3.906G, and still holds a job of 4000M."""
    value = number(text)
    if value and (found := re.fullmatch(r"\d+\.\d{3}([KMGT])", text)):
        return float(value + _UNITS[found[1]] / 2000)
    return value


def is_size(text: str) -> bool:
    return text[-1:] in _UNITS and not text[-1:].isdigit() and number(text) is not None


def ranges(text: str) -> list[range] | None:
    """Slots or tasks, such as 4, 2-, -8 or 1-9:2,20. None if it is no such list."""
    spans = []
    for part in text.split(","):
        if not part or not (found := _RANGE.fullmatch(part)):
            return None
        first = int(found[1] or 1)
        last = int(found[3] or _OPEN_END) if found[2] else first
        spans.append(range(min(first, last), max(first, last) + 1, int(found[4] or 1) or 1))
    return spans
