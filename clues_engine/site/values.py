"""Parsers for variables. Each takes what YAML, INI or Jinja may give, and raises ValueError with the remedy."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from clues_engine.model.hours import DAY_MINUTES, Window
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.units import parse_duration

_TRUE, _FALSE = {"true", "t", "yes", "y", "on", "1"}, {"false", "f", "no", "n", "off", "0"}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LIBPQ_OPTION = re.compile(
    r"(?:host|hostaddr|port|dbname|user|passfile|service|options|require\w+|channel_binding|connect_timeout"
    r"|client_encoding|(?:fallback_)?application_name|keepalives\w*|tcp_user_timeout|ssl(?!password)\w*|gss\w+"
    r"|krbsrvname|target_session_attrs|load_balance_hosts|m(?:in|ax)_protocol_version)=[^=]*"
)
_HOURS = re.compile(r"(\d{1,2})(?::(\d\d))?\s*-\s*(\d{1,2})(?::(\d\d))?$")


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("it must be text; quote it")
    return str(value).strip()


def secret(value: object) -> str:
    """Like text, but blanks count."""
    return str(value) if isinstance(value, str) else text(value)


def boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE | _FALSE:
        raise ValueError("write true or false")
    return word in _TRUE


def duration(value: object) -> float:
    return parse_duration(str(value))


def positive_duration(value: object) -> float:
    if not (seconds := duration(value)):
        raise ValueError("it must be longer than zero, such as 5m")
    return seconds


def count(value: object) -> int:
    if not (digits := re.fullmatch(r"(\d{1,9})(\.0+)?", str(value).strip())):
        raise ValueError("write a whole number, 0 or more")
    return int(digits[1])


def limit(value: object) -> int:
    word = str(value).strip().lower()
    if word == "unlimited":
        return MAX_NODES
    if not re.fullmatch(r"[1-9]\d{0,8}", word):
        raise ValueError("write a whole number, 1 or more, or unlimited")
    return int(word)


def port(value: object) -> int:
    if not str(value).strip().isdecimal() or not 0 < int(str(value)) < 65536:
        raise ValueError("write a port, from 1 to 65535")
    return int(str(value))


def watts(value: object) -> float:
    try:
        number = float(str(value).strip().lower().removesuffix("w"))
    except ValueError:
        number = 0
    if not 0 < number < math.inf:
        raise ValueError("write watts as a number above zero, such as 350")
    return number


def watts_or_zero(value: object) -> float:
    return 0 if re.fullmatch(r"0+(\.0+)?\s*w?", str(value).strip().lower()) else watts(value)


def not_among(word: str, known: Sequence[str], knower: str) -> str:
    near = "".join(f"did you mean {each}? " for each in get_close_matches(word, known, n=1))
    return f"{near}{knower} knows {', '.join(known)}"


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(not_among(word, choices, "this release"))
        return word

    return parse


def _unbracketed(value: str) -> str:
    """INI leaves ``[a, b]`` as text."""
    return re.sub("[\"']", "", value[1:-1]) if value.startswith("[") and value.endswith("]") else value


def names(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else re.split(r"[,\s]+", _unbracketed(text(value)))
    if any(str(item).startswith(("#", ";")) for item in items):
        raise ValueError("write names alone")
    return tuple(name for item in items if (name := text(item)))


def pairs(value: object, example: str) -> list[tuple[str, object]]:
    """A mapping, or for INI files `name=value, name=value`."""
    if isinstance(value, Mapping):
        return [(str(name), each) for name, each in value.items()]
    items = names(value)
    if not all("=" in item for item in items):
        raise ValueError(f"write a mapping, such as {example}")
    return [(name, each) for name, _, each in (item.partition("=") for item in items)]


def command(value: object) -> list[str]:
    try:
        words = [secret(word) for word in value] if isinstance(value, list | tuple) else shlex.split(text(value))
    except ValueError:
        raise ValueError("close its quotes, and in a list quote words such as on and off") from None
    if not words:
        raise ValueError("write a command, or a list of its arguments")
    return words


def environment(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("write a mapping of names to values")
    return {text(name): secret(each) for name, each in value.items()}


def absolute_path(value: object) -> str:
    path = Path(os.path.expanduser(text(value)))  # noqa: PTH111  (pathlib raises for an unknown user)
    if not path.is_absolute():
        raise ValueError("write an absolute path, because cron and Ansible each have their own working directory")
    if re.search(r"\s[#;]", str(path)):
        raise ValueError("write the path alone")
    return str(path)


def state_server(url: str) -> tuple[str, str | None] | None:
    """The URL of a PostgreSQL server without its password, and that password."""
    if not (
        found := re.fullmatch(r"postgres(?:ql)?(?:\+psycopg2?)?://(?:([^:@/]*)(?::(.*))?@)?([^@?]*)(?:\?([^@]*))?", url)
    ):
        return None
    user, password, place, query = found.groups()
    options = [each for each in (query or "").split("&") if each]
    password = next((each.partition("=")[2] for each in options if each.startswith("password=")), password)
    kept = [each for each in options if not each.startswith("password=")]
    password = password and unquote(password)
    # What is kept is shown and cached, so whatever may be a misplaced password is refused.
    if (
        not re.fullmatch(r"(?:(?:[^:,/\s\[=]*|\[[^\]]*\])(?::\d+)?,?){0,9}(?:/[^\s=]*)?", place)
        or ":" in unquote(user or "")
        or "\0" in (password or "")
    ):
        raise ValueError("write postgresql://user@host:port/database")
    if not all(map(_LIBPQ_OPTION.fullmatch, kept)):
        raise ValueError("after the ?, write libpq's options as name=value&name=value, and no secret but password")
    return f"postgresql://{f'{user}@' if user else ''}{place}{'?' if kept else ''}{'&'.join(kept)}", password


def state_url(value: object) -> str:
    url = text(value)
    if server := state_server(url):
        return server[0]
    if "://" in url and not url.startswith("sqlite:///"):
        raise ValueError("write sqlite:////absolute/path.db, or postgresql://user@host/database")
    try:
        return "sqlite:///" + absolute_path(url.removeprefix("sqlite:///"))
    except ValueError:
        raise ValueError("write an absolute path, or a URL with four slashes: sqlite:////absolute/path.db") from None


def timezone(value: object) -> str:
    try:
        return ZoneInfo(text(value)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("write a zone of the tz database, such as Europe/Madrid") from None


def is_off(value: object) -> bool:
    return str(value).strip().lower() in ("never", "none", "false")


def windows(value: object) -> tuple[Window, ...]:
    if is_off(value):
        return ()
    entries = value if isinstance(value, list | tuple) else _unbracketed(str(value).strip()).split(";")
    return tuple(window for entry in entries for part in _stretches(str(entry)) for window in _windows(part))


def _stretches(entry: str) -> Iterator[str]:
    """Split ``Mon-Fri 8-12, 14-18, Sat 9-12`` after each stretch of hours. Hours alone keep the days before them."""
    days = ""
    for part in filter(None, map(str.strip, re.split(r"(?<=\d)\s*,", entry))):
        own_days = re.split(r"\d", part)[0]
        yield part if own_days else days + part
        days = own_days or days


def _windows(entry: str) -> list[Window]:
    spec = entry.strip().lower().replace("\N{EN DASH}", "-")
    start, end = 0, DAY_MINUTES
    if hours := _HOURS.search(spec):
        spec = spec[: hours.start()]
        start, end = (int(hours[part]) * 60 + int(hours[part + 1] or 0) for part in (1, 3))
        if start == end or start >= DAY_MINUTES or end > DAY_MINUTES or max(hours[2] or "0", hours[4] or "0") > "59":
            raise ValueError(f"{entry!r} has no stretch of a day; write it like Mon-Fri 08:00-18:00")
    minutes = (end - start) % DAY_MINUTES or DAY_MINUTES
    days: set[int] = set()
    for part in re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", spec).strip(", ")) if spec.strip() else ["mon-sun"]:
        first, _, last = part.partition("-")
        first_day, last_day = _day(first, entry), _day(last or first, entry)
        days.update((first_day + later) % 7 for later in range((last_day - first_day) % 7 + 1))
    return [Window(day * DAY_MINUTES + start, minutes) for day in sorted(days)]


def _day(word: str, entry: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(word) >= 3 and day.startswith(word):
            return number
    raise ValueError(f"{word!r} in {entry!r} is no weekday; write it like Mon-Fri 08:00-18:00")
