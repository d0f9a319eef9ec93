"""Every packet here goes to loopback, or stays inside a network namespace of the test's own."""

import json
import socket
import sys

import pytest

from tests.integration.modules.harness import flags, run_module, run_node, run_task
from tests.support import need_programs, need_root

MAC = "52:54:00:ab:cd:ef"
PACKET = b"\xff" * 6 + bytes.fromhex("525400abcdef") * 16

# Two subnets and no default route. Runs its arguments without privilege, then notes where packets came out.
NETWORK = """
import json, socket, subprocess, sys, time
for n in (1, 2):
    for command in (
        f"link add near{n} type veth peer name far{n}", f"address add 192.0.2.{n * 64 + 1}/26 dev near{n}",
        f"link set near{n} up", f"link set far{n} up",
    ):
        subprocess.run(["ip", *command.split()], check=True)
while subprocess.run(["ip", "-o", "link"], capture_output=True, text=True).stdout.count("state UP") < 4:
    time.sleep(0.05)
capture = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x0800))
subprocess.run(["unshare", "--user", *sys.argv[2:]])
capture.settimeout(0.2)
seen = []
try:
    while True:
        packet, (interface, *_) = capture.recvfrom(2000)
        seen.append([interface, packet[28:].hex()])
except TimeoutError:
    json.dump(sorted(seen), open(sys.argv[1], "w"))
"""


@pytest.fixture
def card():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


def aimed_at(card):
    return {"broadcast": "127.0.0.1", "port": card.getsockname()[1]}


def received(card):
    card.settimeout(0.2)
    packets = []
    try:
        while True:
            packets.append(card.recv(2000))
    except TimeoutError:
        return packets


def test_packet_is_exactly_102_bytes(card):
    result = run_node("wake_on_lan", {"mac": MAC}, **aimed_at(card))
    assert (flags(result), result["powered"]) == ({"ok", "changed", "sent"}, None)
    assert received(card) == [PACKET]
    assert len(PACKET) == 102


def test_check_mode_sends_nothing(card):
    assert flags(run_node("wake_on_lan", {"mac": MAC}, check=True, **aimed_at(card))) == {"ok", "changed"}
    assert received(card) == []


def test_each_bad_node_fails_alone_and_names_its_cause(card):
    bad = {
        "no MAC address": {},
        "not a MAC address": {"mac": "52:54:00"},
        "quote it": {"mac": 12},
        "six bytes": {"mac": MAC, "password": "hunter2"},
        "IPv4 address": {"mac": MAC, "broadcast": "127.0.0"},
        "port must be": {"mac": MAC, "port": 70000},
        "no interface": {"mac": MAC, "interface": "nonesuch0"},
    }
    nodes = [*({"name": cause, **node} for cause, node in bad.items()), {"name": "good", "mac": MAC}]
    result = run_module("wake_on_lan", {"nodes": nodes, **aimed_at(card)})
    assert received(card) == [PACKET]
    assert "hunter2" not in json.dumps(result)
    for cause in bad:
        assert cause in result["nodes"][cause]["msg"]
        assert flags(result["nodes"][cause]) == set()


@pytest.mark.parametrize(
    ("options", "exits"),
    [
        ({}, ["far1", "far2"]),
        ({"interface": "near2"}, ["far2"]),
        ({"broadcast": "192.0.2.127"}, ["far1"]),
        ({"broadcast": "198.51.100.255"}, []),
    ],
    ids=["every-interface", "named-interface", "subnet", "unroutable"],
)
def test_broadcast_needs_neither_a_default_route_nor_privilege(tmp_path, options, exits):
    need_root()
    need_programs("ip", "unshare")
    prefix = ["unshare", "--net", sys.executable, "-c", NETWORK, tmp_path / "seen"]
    result = run_node("wake_on_lan", {"mac": MAC, **options}, prefix=prefix)
    assert json.loads((tmp_path / "seen").read_text()) == [[name, PACKET.hex()] for name in exits]
    assert flags(result) == ({"ok", "changed", "sent"} if exits else set())


def test_playbook_with_an_unquoted_mac_and_secureon_sends_108_bytes(tmp_path, card):
    result, printed = run_task(
        tmp_path,
        f"""
clues.energy.wake_on_lan:
  broadcast: 127.0.0.1
  port: {card.getsockname()[1]}
  nodes:
    - name: n1
      mac: 12:34:56:01:02:03
      password: c0-ff-ee-c0-ff-ee
""",
    )
    assert result["changed"]
    assert received(card) == [b"\xff" * 6 + bytes.fromhex("123456010203" * 16 + "c0ffeec0ffee")]
    assert "c0-ff-ee" not in printed
