"""Single values as Slurm prints them: numbers, sizes, durations, times and host lists."""

import codecs
import re
from datetime import tzinfo

from clues_engine.lrms.output import Garbled
from clues_engine.lrms.times import iso_time
from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import expand
from clues_engine.model.text import encoding_of

_ABSENT = frozenset({"", "(null)", "N/A", "n/a"})
# The C library's marks for "no value" and "infinite", which some printers let through.
_UNSET_16 = frozenset({0xFFFE, 0xFFFF})
_UNSET_32 = 0xFFFFFFFE
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)([KMGTP]?)", re.IGNORECASE)
_DURATION = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,12}):(\d\d)")


def decode(data: bytes) -> str:
    """Slurm passes users' bytes through in whatever encoding they came."""
    encoding = encoding_of(data)
    try:
        return data.decode(encoding, errors="replace" if encoding == "utf-16" else "strict")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def line_of(text: str, position: int) -> str:
    return "line {}".format(text.count("\n", 0, position) + 1)


def pairs(text: str) -> dict[str, str]:
    """The Key=value words of text that holds no free text."""
    return {key: value for key, found, value in [word.partition("=") for word in text.split()] if found}


def word(text: str) -> str:
    return "" if text in _ABSENT else text


def words(text: str) -> tuple[str, ...]:
    return () if text in _ABSENT else tuple(filter(None, text.split(",")))


def number(text: str) -> int:
    """A count, or 0 where there is none: N/A, *, UNLIMITED and the like."""
    value = int(text) if text.isdecimal() and len(text) < 21 else 0
    return value if value < _UNSET_32 else 0


def small_number(text: str) -> int:
    """A count that Slurm keeps in 16 bits."""
    value = number(text)
    return 0 if value in _UNSET_16 else value


def scaled(text: str, unit: str = "") -> int | None:
    """A number with an optional binary suffix, in ``unit``, which is also what a bare number is in."""
    if not (match := _SIZE.fullmatch(text)):
        return None
    steps = " KMGTP".index(match[2].upper() or unit or " ") - " KMGTP".index(unit or " ")
    return round(float(match[1]) * 1024.0**steps)


def megabytes(text: str) -> int:
    return scaled(text, "M") or 0


def seconds(text: str) -> int | None:
    """[days-][hours:]minutes:seconds, or None for no limit."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    days, hours, minutes, rest = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


def hosts(text: str) -> tuple[str, ...]:
    if text in _ABSENT:
        return ()
    if "[" not in text and "," not in text:
        return (text,)
    try:
        return expand(text)
    except InputError as error:
        raise Garbled(str(error)) from None


def readable_hosts(text: str) -> tuple[str, ...]:
    """For a list that a user may have written, which must not fail a whole reply."""
    try:
        return hosts(text)
    except Garbled:
        return ()


class Times(dict[str, float | None]):
    """Printed times as seconds since the epoch. One with no offset is in ``zone``, or else in this machine's."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self._zone = zone

    def __missing__(self, text: str) -> float | None:
        self[text] = value = (float(number(text)) or None) if text.isdecimal() else iso_time(text, self._zone)
        return value
