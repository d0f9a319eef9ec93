"""Power of a libvirt domain, through virsh."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .address import LOGIN_IN_URI
from .program import find_program, run_program
from .switch import Action, NotSentError, Power, PowerError, Switch

COMMANDS = {Action.ON: "start", Action.SHUTDOWN: "shutdown", Action.CUT: "destroy"}
# A domain that is paused, suspended or kept after a crash still holds its memory, and cannot be started.
STATES = {
    **dict.fromkeys(("running", "idle", "blocked", "paused", "pmsuspended", "crashed"), Power.ON),
    "in shutdown": Power.FALLING,
    "shut off": Power.OFF,
}


class Libvirt(Switch):
    label = "libvirt"

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        self._domain, self._uri = node["domain"] or node["name"], node["uri"]
        if LOGIN_IN_URI.match(self._uri):
            raise PowerError("uri holds a password, which other users could see; use a key, or libvirt's auth.conf")
        if not self._uri.strip():
            raise PowerError("uri is empty")
        self._info: dict[str, str] = {}  # as last read

    def read(self) -> Power:
        lines = (line.partition(":") for line in self._virsh("dominfo", self._domain).splitlines())
        info = {key: value.strip() for key, _, value in lines}
        # virsh takes a number for the ID of whichever domain has it just now.
        if self._domain != info.get("Name") and self._domain.lower() != info.get("UUID"):
            found = self.quote(info.get("Name", "no domain"))
            raise PowerError(f"virsh takes {self.quote(self._domain)} for {found}; give the domain's UUID")
        if info.get("State") not in STATES:
            raise PowerError(f"the domain's state is {self.quote(info.get('State'))}, which is neither on nor off")
        self._info = info
        return STATES[info["State"]]

    def check(self, action: Action) -> None:
        if action is not Action.ON and self._info.get("Persistent") != "yes":
            raise PowerError("the domain is transient, so it could not be started again; run `virsh define` for it")

    def send(self, action: Action) -> None:
        self._virsh(COMMANDS[action], self._info["UUID"])

    def _virsh(self, command: str, domain: str) -> str:
        if not (virsh := find_program("virsh")):
            raise NotSentError("virsh is not on PATH; install libvirt's client")
        argv = [virsh, f"--connect={self._uri}", command, f"--domain={domain}"]
        finished = run_program(argv, {"LC_ALL": "C"}, self.deadline)
        if finished.rc != 0:
            said = "it timed out" if finished.rc is None else self.quote(finished.output.replace("error: ", ""))
            kind = NotSentError if "failed to connect to the hypervisor" in finished.output else PowerError
            is_lasting = re.search("failed to get domain|authenticat|denied", finished.output)
            raise kind(f"`virsh {command}` failed at {self._uri}: {said}", transient=not is_lasting)
        return finished.output
