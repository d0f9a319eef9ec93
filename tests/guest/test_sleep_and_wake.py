"""The modules alone take the guest down, and bring it back."""

import time

import pytest
from ansible_collections.clues.energy.plugins.module_utils.program import LATE_S

from tests.guest.guest import NAME, ansible
from tests.guest.machine import DEAF_MAC, WAKING_MAC, wait_for
from tests.guest.witness import Witness


def send_magic_packet(card, mac=WAKING_MAC):
    heard = len(card.heard)
    node = {"name": NAME, "mac": mac, "broadcast": "127.0.0.1", "port": card.port}
    assert ansible("localhost", "clues.energy.wake_on_lan", {"nodes": [node]})["nodes"][NAME]["sent"]
    wait_for(lambda: len(card.heard) > heard, "the packet")


def wait_for_status(guest, status):
    wait_for(lambda: guest.machine.status() == status, f"the guest to be {status}")


@pytest.mark.parametrize(("method", "down"), [("suspend", "suspended"), ("hibernate", "off")])
def test_guest_sleeps_until_its_magic_packet_and_carries_on(guest, card, timed, method, down):
    witness = Witness(guest)
    guest.run(f"ethtool -s {guest.interface(WAKING_MAC)} wol d")

    result = guest.node_sleep(method=method, wake="wol", mac=WAKING_MAC)
    assert result["sent"], result
    assert result["msg"].startswith("armed Wake-on-LAN")
    with timed(f"{method}, from the task's end until down"):
        wait_for_status(guest, down)

    send_magic_packet(card, DEAF_MAC)
    assert guest.machine.status() == down

    send_magic_packet(card)
    with timed(f"{method}, from the packet until a login"):
        guest.wait_for_login()
    assert guest.ping()["ping"] == "pong"
    witness.assert_carried_on()


def test_guest_that_was_powered_off_comes_back_with_nothing(guest, card, timed):
    Witness(guest)
    boot_id = guest.boot_id()

    assert guest.node_sleep(method="poweroff", wake="wol", mac=WAKING_MAC)["sent"]
    with timed("poweroff, from the task's end until down"):
        wait_for_status(guest, "off")
    send_magic_packet(card)
    with timed("poweroff, from the packet until a login"):
        guest.wait_for_login()

    assert guest.boot_id() != boot_id
    assert guest.run("ls /run").split().count("count") == 0


def test_command_that_a_sleep_made_late_does_not_put_the_guest_back_to_sleep(guest):
    assert guest.node_sleep(method="suspend", delay=45)["sent"]
    guest.run("systemd-run --on-active=5 --timer-property=AccuracySec=1ms systemctl suspend")
    wait_for_status(guest, "suspended")
    time.sleep(LATE_S + 5)
    guest.machine.switch_on()

    dropped = "journalctl --boot --grep='suspend., which was overdue'"
    wait_for(lambda: guest.machine.status() != "running" or guest.succeeds(dropped), "the command's turn")
    assert guest.machine.status() == "running"
