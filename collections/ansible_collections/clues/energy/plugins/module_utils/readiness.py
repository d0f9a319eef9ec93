"""Whether this machine can sleep, and be woken again."""

from __future__ import annotations

import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from .program import Finished, run_program

POWER = Path("/sys/power")
NET = Path("/sys/class/net")
PROGRAM_TIMEOUT_S = 10
_CANNOT = ('s "na"', 's "no"')  # logind's answers, as busctl prints them


class NotReadyError(Exception):
    """Why the node must stay awake, and the remedy."""


def sleep_command(method: str) -> list[str]:
    """The command that carries out `method`, once nothing is known to stand in its way."""
    if os.geteuid() != 0:
        raise NotReadyError(f"{method} needs root; set become to true")
    if systemctl := shutil.which("systemctl"):
        argv = [systemctl, method]
    elif method != "poweroff":
        raise NotReadyError(f"{method} needs systemctl, which is not on PATH; use the method poweroff")
    elif poweroff := shutil.which("poweroff"):
        argv = [poweroff]
    else:
        raise NotReadyError("neither systemctl nor poweroff is on PATH; install one, or set PATH for the task")

    if method == "suspend" and "mem" not in _read(POWER / "state").split():
        raise NotReadyError(f"the kernel cannot suspend: {POWER}/state lacks mem; use the method poweroff")
    if method == "hibernate":
        _check_hibernation()
    if systemctl:
        _check_systemd(method)
    return argv


def _check_hibernation() -> None:
    if "disk" not in _read(POWER / "state").split() or "[disabled]" in _read(POWER / "disk"):
        raise NotReadyError("the kernel has hibernation disabled, as Secure Boot may do; enable it or use poweroff")
    if _read(POWER / "resume") in ("", "0:0"):
        raise NotReadyError("no resume device is set; add resume= to the kernel's command line")
    # The image goes to one swap area, which must outlive the power, and holds what no file backs.
    areas = [line.split() for line in _read(Path("/proc/swaps")).splitlines()[1:]]
    free_kb = max((int(area[2]) - int(area[3]) for area in areas if not area[0].startswith("/dev/zram")), default=0)
    needed_kb = sum(map(int, re.findall(r"^(?:Active|Inactive)\(anon\): +(\d+)", _read(Path("/proc/meminfo")), re.M)))
    if free_kb <= needed_kb:
        raise NotReadyError(
            f"hibernation needs {needed_kb // 1024} MB of swap on disk, and {free_kb // 1024} MB is free; add swap"
        )


def _check_systemd(method: str) -> None:
    lock = "shutdown" if method == "poweroff" else "sleep"
    for unit in (f"{method}.target", f"{lock}.target", f"systemd-{method}.service"):
        if any(os.path.realpath(f"{folder}/systemd/system/{unit}") == os.devnull for folder in ("/etc", "/run")):
            raise NotReadyError(f"{unit} is masked; run `systemctl unmask {unit}`")
    # Root's request may override an inhibitor, so it is for us to respect it. No logind means no inhibitors.
    if busctl := shutil.which("busctl"):
        login = ["org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"]
        blocked = _run(busctl, "get-property", *login, "BlockInhibited")
        if blocked.rc == 0 and lock in re.split('[":]', blocked.output):
            raise NotReadyError(f"a program is blocking {lock}; see `systemd-inhibit --list`, and let it finish")
        # systemd has conditions of its own, and would refuse only after we had reported success.
        if lock == "sleep" and _run(busctl, "call", *login, f"Can{method.title()}").output.strip() in _CANNOT:
            raise NotReadyError(f"systemd will not {method}; see `systemd-analyze cat-config systemd/sleep.conf`")


@dataclass
class Card:
    """A network card that can wake the machine on a magic packet."""

    ethtool: str
    name: str
    wake_on: str  # ethtool's letters; g is the magic packet, d is none

    @property
    def armed(self) -> bool:
        return "g" in self.wake_on

    def arm(self) -> None:
        # The other letters stay: one of them may be the demand for a SecureOn password.
        finished = _run(self.ethtool, "-s", self.name, "wol", self.wake_on.replace("d", "") + "g")
        card = _capable_card(self.ethtool, self.name)
        if card is None or not card.armed:
            said = " ".join(finished.output.split())[:200] or "the setting did not hold"
            raise NotReadyError(f"cannot arm Wake-on-LAN on {self.name} ({said}); enable it in the firmware")


def wake_cards(mac: str) -> list[Card]:
    """The cards that a magic packet for `mac` would reach. A bond or bridge shares its address with its members."""
    ethtool = shutil.which("ethtool")
    if ethtool is None:
        raise NotReadyError("checking Wake-on-LAN needs ethtool, which is not on PATH; install it")
    interfaces = sorted(path.parent for path in NET.glob("*/address"))
    owners = [path.name for path in interfaces if mac in _addresses(ethtool, path)]
    if not owners:
        known = ", ".join(f"{path.name} {_read(path / 'address')}" for path in interfaces if path.name != "lo")
        raise NotReadyError(f"no interface has the MAC address {mac}; correct mac (found: {known[:200] or 'none'})")
    cards = [card for name in owners if (card := _capable_card(ethtool, name))]
    if not cards:
        raise NotReadyError(f"{', '.join(owners)} cannot wake on a magic packet; enable Wake-on-LAN in the firmware")
    if all(_read(NET / card.name / "operstate") in ("down", "lowerlayerdown") for card in cards):
        raise NotReadyError(f"{cards[0].name} has no link, so no magic packet would reach it; check mac and the cable")
    return cards


def _addresses(ethtool: str, interface: Path) -> list[str]:
    addresses = [_read(interface / "address"), _read(interface / "bonding_slave/perm_hwaddr")]
    if (interface / "device").exists():  # a host may have hundreds of virtual ones, with no permanent address
        addresses += _run(ethtool, "-P", interface.name).output.split()[-1:]
    return addresses


def _capable_card(ethtool: str, name: str) -> Card | None:
    output = _run(ethtool, name).output
    supported = re.search(r"^\s*Supports Wake-on: *(\w+)", output, re.M)
    current = re.search(r"^\s*Wake-on: *(\w+)", output, re.M)
    return Card(ethtool, name, current[1]) if supported and current and "g" in supported[1] else None


def _run(*argv: str) -> Finished:
    try:
        finished = run_program(argv, {"LC_ALL": "C"}, time.monotonic() + PROGRAM_TIMEOUT_S)
    except OSError as error:
        raise NotReadyError(f"cannot run {argv[0]}: {error.strerror}") from None
    if finished.rc is None:
        raise NotReadyError(f"`{' '.join(argv)}` did not answer in {PROGRAM_TIMEOUT_S} s")
    return finished


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
