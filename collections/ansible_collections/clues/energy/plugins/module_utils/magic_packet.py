"""Wake-on-LAN over UDP, with the standard library alone."""

from __future__ import annotations

import fcntl
import ipaddress
import socket
import struct
import sys
from collections.abc import Mapping
from typing import Any

from .mac import parse_mac, parse_secureon
from .switch import Action, NotSentError, PowerError, Switch

EVERYWHERE = "255.255.255.255"

# Linux's numbers, which Python 3.9 does not name.
IP_PKTINFO = 8
SIOCGIFFLAGS, SIOCGIFADDR = 0x8913, 0x8915
IFF_UP, IFF_BROADCAST, IFF_RUNNING = 0x1, 0x2, 0x40


class MagicPacket(Switch):
    label = "the network stack"
    readable = False

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        if node["mac"] in (None, ""):
            raise PowerError("no MAC address; set mac")
        try:
            self._mac = parse_mac(node["mac"])
            password = b"" if node["password"] in (None, "") else parse_secureon(node["password"])
        except ValueError as error:
            raise PowerError(str(error)) from None
        try:
            self._address = str(ipaddress.IPv4Address(node["broadcast"].strip()))
        except ValueError:
            raise PowerError(f"broadcast must be an IPv4 address, not {node['broadcast']!r}") from None
        if not 0 < node["port"] < 65536:
            raise PowerError(f"port must be from 1 to 65535, not {node['port']}")
        self._port: int = node["port"]
        self._interface: str | None = node["interface"]
        self._packet = b"\xff" * 6 + bytes.fromhex(self._mac.replace(":", "")) * 16 + password
        self._ways_out: list[str | None] = []

    def check(self, action: Action) -> None:
        if self._interface:
            if sys.platform != "linux":
                raise PowerError("interface works only on Linux; set broadcast to the subnet's address instead")
            if self._interface not in (names := [name for _, name in socket.if_nameindex()]):
                raise PowerError(f"no interface {self._interface!r} here, only {self.quote(', '.join(names))}")
            self._ways_out = [self._interface]
        elif self._address == EVERYWHERE and sys.platform == "linux":
            # Left to the routing table, it would take the default route only, or fail if there is none.
            self._ways_out = [*_broadcast_interfaces()]
            if not self._ways_out:
                raise PowerError("no interface with an IPv4 address is up and can broadcast; set interface")
        else:
            self._ways_out = [None]

    def send(self, action: Action) -> str:
        used, failures = [], []
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            for interface in self._ways_out:
                try:
                    sender.sendmsg([self._packet], _through(interface), 0, (self._address, self._port))
                except OSError as error:
                    failures.append(f"{interface}: {error.strerror}" if interface else str(error.strerror))
                else:
                    used.append(interface or "")
        target = f"{self._address} port {self._port}"
        if not used:
            raise NotSentError(f"cannot send to {target}: {', '.join(failures)}", transient=True)
        remark = f"magic packet for {self._mac} sent to {target}" + (f" on {', '.join(used)}" if any(used) else "")
        return remark + (f", but not on {', '.join(failures)}" if failures else "")


def _through(interface: str | None) -> list[tuple[int, int, bytes]]:
    """Picks the interface for one packet. Unlike SO_BINDTODEVICE, this needs no privilege on any kernel."""
    if interface is None:
        return []
    return [(socket.IPPROTO_IP, IP_PKTINFO, struct.pack("i8x", socket.if_nametoindex(interface)))]


def _broadcast_interfaces() -> list[str]:
    wanted = IFF_UP | IFF_BROADCAST | IFF_RUNNING
    names = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            request = struct.pack("40s", name.encode())
            try:
                # Members of a bond or bridge have no address, and are served through it.
                fcntl.ioctl(probe, SIOCGIFADDR, request)
                (flags,) = struct.unpack_from("H", fcntl.ioctl(probe, SIOCGIFFLAGS, request), 16)
            except OSError:
                continue
            if flags & wanted == wanted:
                names.append(name)
    return names
