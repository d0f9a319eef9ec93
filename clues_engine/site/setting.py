"""What the table of settings says of each."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple


class Scope(StrEnum):
    SITE = "site"  # one value for the whole site
    POOL = "pool"  # one value for each pool
    HOST = "host"
    SECRET = "secret"  # for each host, and read only when that host is acted on


class Setting(NamedTuple):
    scope: Scope
    parse: Callable[[Any], Any]
    default: str  # as a user would write it; in brackets where it is not a value
    meaning: str
