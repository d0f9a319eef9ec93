"""Power of a virtual machine in OpenNebula."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any
from xml.etree import ElementTree

from .one_client import Client, UnreachedError
from .switch import Action, NotSentError, Power, PowerError, Switch

ACTIVE = "3"
# By STATE: pending; then stopped, suspended, powered off and undeployed, from each of which `resume` starts it.
STATES = {"1": Power.RISING, **dict.fromkeys(("4", "5", "8", "9"), Power.OFF)}
LEFT_ALONE = {"2": "is on hold; run `onevm release`", "6": "has been terminated"}
# By LCM_STATE, for an active VM. Failures and UNKNOWN are neither on nor off.
STEPS = {
    str(step): power
    for power, steps in {
        Power.ON: (3, 4, 7, 8, 17, 24, 25, 26, 35, 57, 59, 62, 66, 69),
        Power.RISING: (1, 2, 9, 19, 20, 21, 22, 31, 32),
        Power.FALLING: (5, 6, 10, 18, 29, 30),
        # Work on the disks or devices of a VM that is off.
        Power.OFF: (27, 28, 33, 34, 43, 45, 51, 52, 53, 54, 56, 63, 64, 65, 67, 68, 70, 71),
    }.items()
    for step in steps
}
# The account's own, of any ID, in any state but DONE.
OWN_VMS = (-3, -1, -1, -1)


class _Cloud:
    """What the nodes of one endpoint and account share, within one process."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.ids: dict[str, list[int]] | None = None


@cache
def _cloud(url: str | None, auth_file: str | None, validate_certs: bool, ca_path: str | None) -> _Cloud:
    return _Cloud(Client(url, auth_file, validate_certs, ca_path))


class OneVm(Switch):
    label = "OpenNebula"

    def __init__(self, node: Mapping[str, Any]) -> None:
        super().__init__()
        self._cloud = _cloud(node["url"], node["auth_file"], node["validate_certs"], node["ca_path"])
        self._vm = node["vm"] or node["name"]
        off = "undeploy" if node["undeploy"] else "poweroff"
        self._actions = {Action.ON: "resume", Action.SHUTDOWN: off, Action.CUT: f"{off}-hard"}

    def read(self) -> Power:
        number = self._id()
        vm = self._document("one.vm.info", number)
        state, step = vm.findtext("STATE", ""), vm.findtext("LCM_STATE", "")
        if (power := STEPS.get(step) if state == ACTIVE else STATES.get(state)) is None:
            unknown = self.quote(f"has STATE {state} and LCM_STATE {step}, which is neither on nor off")
            raise PowerError(f"VM {number} {LEFT_ALONE.get(state, unknown)}")
        return power

    def send(self, action: Action) -> str:
        try:
            self._call("one.vm.action", self._actions[action], self._id())
        except UnreachedError as error:
            raise NotSentError(str(error), transient=error.transient) from None
        return f"{self._actions[action]} sent"

    def _id(self) -> int:
        """Anyone may give a VM any name, so a name is looked for only among the account's own."""
        if self._vm.isdecimal():
            return int(self._vm)
        if self._cloud.ids is None:
            ids = defaultdict(list)
            for vm in self._document("one.vmpool.info", *OWN_VMS):
                ids[vm.findtext("NAME", "")].append(int(vm.findtext("ID", "")))
            self._cloud.ids = ids
        if len(found := self._cloud.ids.get(self._vm, [])) != 1:
            raise PowerError(f"the account owns {len(found)} VMs named {self.quote(self._vm)}; give the VM's ID")
        return found[0]

    def _call(self, method: str, *params: object) -> Any:
        return self._cloud.client.call(method, *params, timeout_s=self.deadline - time.monotonic())

    def _document(self, method: str, *params: object) -> ElementTree.Element:
        # Entities can be declared only before the root element.
        if not (text := str(self._call(method, *params))).startswith("<VM"):
            raise PowerError(f"the reply to `{method}` does not start with a VM")
        try:
            return ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise PowerError(f"the reply to `{method}` is not whole XML: {error}", transient=True) from None
