"""Running a command as root on a node, by the inventory's login."""

import shlex
from collections.abc import Mapping
from typing import Any

from clues_engine.site.login import login_to


def login(hostvars: Mapping[str, Mapping[str, Any]], name: str, command: list[str]) -> list[str]:
    """It takes a key, and sudo without a password."""
    ssh, remote = login_to(hostvars, name), shlex.join(command)
    return [*ssh.argv, remote if ssh.user == "root" else f"sudo -n {remote}"]
