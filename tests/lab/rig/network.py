"""The lab's wiring. It runs on the head, whose /run is private, so the namespaces' names are too.

head ── br0 ─┬─ nodes
             └─ router ── br0 ─┬─ relay
                               └─ nodes behind the relay
"""

import socket
import subprocess
from pathlib import Path

from . import kernel
from .spec import BMC_SUBNET, FAR_SUBNET, HEAD_ADDRESS, NEAR_SUBNET

ROUTER_ADDRESSES = {NEAR_SUBNET: NEAR_SUBNET[2], FAR_SUBNET: FAR_SUBNET[1]}
ALL_PROTOCOLS = 3


def namespace_of(name):
    return f"/run/netns/{name}"


def _ip(commands, inside=None):
    enter = ["nsenter", f"--net={namespace_of(inside)}"] if inside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)


def _bridge(address, subnet):
    return [
        # A bridge otherwise takes the lowest MAC address among its ports, and changes as they come.
        f"link add br0 address 02:00:{address.packed.hex(':')} type bridge",
        f"address add {address}/{subnet.prefixlen} broadcast + dev br0",
        "link set br0 up",
    ]


def _cable(host):
    port = f"port{host.number}"
    return [
        f"link add {port} type veth peer name eth0 address {host.mac} netns {host.name}",
        f"link set {port} master br0 up",
    ]


def wire(hosts):
    _ip(
        [
            "link set lo up",
            f"route add local {BMC_SUBNET} dev lo",
            *_bridge(HEAD_ADDRESS, NEAR_SUBNET),
            # With no default route, a broadcast to everyone would find no way out.
            "route add 255.255.255.255/32 dev br0",
            *(f"netns add {host.name}" for host in hosts),
            *(command for host in hosts if not host.spec.behind_relay for command in _cable(host)),
        ]
    )
    if far := [host for host in hosts if host.spec.behind_relay]:
        _wire_far_subnet(far)
    for host in hosts:
        _ip(["link set lo up", "link set eth0 up"], inside=host.name)


def _wire_far_subnet(hosts):
    _ip(
        [
            "netns add router",
            "link add uplink type veth peer name eth0 netns router",
            "link set uplink master br0 up",
            f"route add {FAR_SUBNET} via {ROUTER_ADDRESSES[NEAR_SUBNET]}",
        ]
    )
    _ip(
        [
            f"address add {ROUTER_ADDRESSES[NEAR_SUBNET]}/{NEAR_SUBNET.prefixlen} dev eth0",
            "link set eth0 up",
            *_bridge(ROUTER_ADDRESSES[FAR_SUBNET], FAR_SUBNET),
            *(command for host in hosts for command in _cable(host)),
        ],
        inside="router",
    )
    with kernel.in_network_namespace(namespace_of("router")):
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def connect(host):
    _ip(
        [
            f"address replace {host.address}/{host.subnet.prefixlen} broadcast + dev eth0",
            f"route replace default via {ROUTER_ADDRESSES[host.subnet]}",
        ],
        inside=host.name,
    )


def disconnect(host):
    """The link stays up, as a sleeping network card's does."""
    _ip(["address flush dev eth0"], inside=host.name)


def listen_on_link(host):
    with kernel.in_network_namespace(namespace_of(host.name)):
        listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    listener.bind(("eth0", ALL_PROTOCOLS))
    listener.setblocking(False)
    return listener


def is_magic_packet(frame, host):
    mac = bytes.fromhex(host.mac.replace(":", ""))
    password = bytes.fromhex((host.spec.wol_password or "").replace(":", ""))
    reaches_card = frame[:6] in (mac, b"\xff" * 6)
    return reaches_card and b"\xff" * 6 + mac * 16 + password in frame[14:]
