"""Putting this machine to sleep, for the module `node_sleep` and the program `clues-node` alike."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Mapping
from typing import Any

from .agent.owner import against_sleep
from .mac import parse_mac
from .program import run_later
from .readiness import Card, NotReadyError, sleep_command, wake_cards

DELAY_S = 2
_LONGEST_DELAY_S = 3600


def go_to_sleep(options: Mapping[str, Any], *, check: bool) -> dict[str, Any]:
    """Takes the module's options, and returns its result."""
    method, delay_s = options["method"], options["delay"]
    done = []
    try:
        if not 0 <= delay_s <= _LONGEST_DELAY_S:
            raise NotReadyError(f"delay must be from 0 to {_LONGEST_DELAY_S} seconds")
        _check_identity(options["hostnames"])
        if options["unless_owner"] and (owner := against_sleep(options["owner_load"])):
            return {"failed": True, "sent": False, "owner": owner, "msg": owner}
        argv = sleep_command(method)
        cards = _cards_to_arm(method, options["wake"], options.get("mac"))
        if check:
            steps = [*(f"would arm Wake-on-LAN on {card.name}" for card in cards), f"ready to {method}"]
            return {"changed": True, "sent": False, "msg": "; ".join(steps)}
        for card in cards:
            card.arm()
            done.append(f"armed Wake-on-LAN on {card.name}")
        run_later(argv, delay_s)
    except (NotReadyError, OSError, subprocess.TimeoutExpired) as error:
        return {"failed": True, "changed": bool(done), "sent": False, "msg": "; ".join([*done, str(error)])}
    return {"changed": True, "sent": True, "msg": "; ".join([*done, f"{method} in {delay_s:g} s"])}


def _check_identity(hostnames: list[str] | None) -> None:
    own = socket.gethostname()
    if hostnames and own.lower().partition(".")[0] not in {name.lower().partition(".")[0] for name in hostnames}:
        raise NotReadyError(f"the login leads to a machine called {own}, not {hostnames[0]}; check ansible_host")


def _cards_to_arm(method: str, wake: str, mac: object) -> list[Card]:
    if wake == "bmc" and method == "suspend":
        raise NotReadyError("a BMC may not wake a suspended node; use poweroff or hibernate, or wake by Wake-on-LAN")
    if wake != "wol":
        return []
    if mac in (None, ""):
        raise NotReadyError("waking by Wake-on-LAN needs the card's address; set mac")
    try:
        address = parse_mac(mac)
    except ValueError as error:
        raise NotReadyError(str(error)) from None
    return [card for card in wake_cards(address) if not card.armed]
