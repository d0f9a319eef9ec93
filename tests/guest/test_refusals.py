"""What node_sleep refuses, as the real kernel, systemd and drivers report it."""

import pytest

from tests.guest.machine import DEAF_MAC, STUCK_MAC, wait_for

SLEEP_CONF = "/etc/systemd/sleep.conf"


def forbidding(setting):
    return f"echo {setting}=no >> {SLEEP_CONF}", f"sed -i '$d' {SLEEP_CONF}"


def masking(unit):
    return f"systemctl mask {unit}", f"systemctl unmask {unit}"


NO_SWAP = "swapoff --all", "swapon --all"


@pytest.mark.parametrize(
    ("method", "change", "cause"),
    [
        ("hibernate", NO_SWAP, "0 MB is free; add swap"),
        ("hibernate", forbidding("AllowHibernation"), "systemd will not hibernate"),
        ("suspend", forbidding("AllowSuspend"), "systemd will not suspend"),
        ("suspend", masking("sleep.target"), "sleep.target is masked"),
        ("suspend", masking("systemd-suspend.service"), "systemd-suspend.service is masked"),
    ],
)
def test_guest_that_cannot_sleep_says_why(guest, method, change, cause):
    with guest.changed(*change):
        guest.assert_refuses(cause, method=method)


def inhibiting(guest, mode):
    start = (
        f"systemd-run --collect --unit=inhibitor systemd-inhibit --what=sleep --mode={mode} --who=backup sleep infinity"
    )
    held = "until systemd-inhibit --list | grep -q backup; do sleep 1; done"
    return guest.changed(f"{start} && {held}", "systemctl stop inhibitor")


def test_blocking_inhibitor_is_respected(guest):
    with inhibiting(guest, "block"):
        guest.assert_refuses("blocking sleep", method="suspend")


def test_inhibitor_that_only_delays_is_no_obstacle(guest):
    with inhibiting(guest, "delay"):
        assert guest.node_sleep(method="suspend", check=True)["msg"] == "ready to suspend"


def test_card_whose_driver_has_no_wake_on_lan_is_refused(guest):
    guest.assert_refuses("cannot wake on a magic packet", method="suspend", wake="wol", mac=DEAF_MAC)


def test_card_that_offers_wake_on_lan_but_will_not_arm_is_refused(guest):
    card = guest.interface(STUCK_MAC)
    with guest.changed(f"networkctl up {card}", f"networkctl down {card}"):
        wait_for(lambda: guest.run(f"cat /sys/class/net/{card}/operstate") == "up", "the link")
        guest.assert_refuses("cannot arm Wake-on-LAN", method="suspend", wake="wol", mac=STUCK_MAC)


def test_machine_of_another_name_is_refused(guest):
    guest.assert_refuses("not some-other-node", method="suspend", hostnames=["some-other-node"])
