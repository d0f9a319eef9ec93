"""A BMC's `host[:port]`."""

from __future__ import annotations

import ipaddress
import re

from .switch import PowerError

HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>\w[\w.-]*))(?::(?P<port>\d{1,5}))?", re.ASCII)
LOGIN_IN_URI = re.compile(r"[^/]*//[^/@]*:[^/@]*@")


def required_address(address: str | None) -> str:
    if not address or not address.strip():
        raise PowerError("no BMC address; set address")
    if "@" in address:  # not echoed: it may hold a password
        raise PowerError("the address must not hold a login; set username and password")
    return address.strip()


def split_address(address: str) -> tuple[str, int | None]:
    if _is_address(address):
        return address, None
    if match := HOST_AND_PORT.fullmatch(address):
        host, port = match["ipv6"] or match["name"], int(match["port"]) if match["port"] else None
        # The resolver would read a slip such as 10.1.17 as 10.1.0.17: some other machine's BMC.
        literal = match["ipv6"] or re.fullmatch(r"[\d.]+", host)
        if (not literal or _is_address(host)) and (port is None or 0 < port < 65536):
            return host, port
    raise PowerError(f"malformed address {address!r}; write host, host:port or [IPv6]:port")


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
