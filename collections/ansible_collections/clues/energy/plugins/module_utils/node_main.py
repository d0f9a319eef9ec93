"""The command line of `clues-node`, which the node role's sudo rule starts.

How to sleep is in the grant. The caller only adds a reason to refuse: the names that this machine should have.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from .agent import grant
from .agent.config import SYSTEM_PATH
from .agent.errors import CheckpointError
from .agent.owner import caller
from .sleeping import DELAY_S, go_to_sleep

USAGE = """usage: clues-node rehearse   say whether this node could sleep and be woken
       clues-node stop       arm Wake-on-LAN if need be, and sleep
It is for the CLUES controller, which sends a request on standard input."""
_MOST_CHARACTERS = 65536


def main(argv: Sequence[str]) -> int:
    if list(argv) not in (["rehearse"], ["stop"]):
        print(USAGE, file=sys.stderr)
        return 2
    account = caller()
    os.environ.clear()
    os.environ.update(PATH=SYSTEM_PATH, SUDO_USER=account)
    os.chdir("/")
    check = argv[0] == "rehearse"
    try:
        result = go_to_sleep(_options(check=check), check=check)
    except CheckpointError as error:
        result = {"failed": True, "sent": False, "msg": str(error)}
    print(json.dumps(result))
    return 1 if result.get("failed") else 0


def _options(*, check: bool) -> dict[str, Any]:
    granted = grant.load()
    if not (granted and granted.sleep):
        raise CheckpointError(f"it was not set up to stop itself; {grant.RUN_AGAIN}")
    try:
        asked = json.loads(sys.stdin.read(_MOST_CHARACTERS))
        names = asked["hostnames"]
    except (ValueError, TypeError, KeyError, RecursionError):
        names = None
    if not (names and isinstance(names, list) and all(isinstance(each, str) for each in names)):
        raise CheckpointError("the request must be JSON, with a list of hostnames")
    # Only a rehearsal may overlook the owner.
    heeds_owner = "owner_load" in granted.sleep and not (check and asked.get("heeds_owner") is False)
    return {**granted.sleep, "hostnames": names, "unless_owner": heeds_owner, "delay": DELAY_S}
