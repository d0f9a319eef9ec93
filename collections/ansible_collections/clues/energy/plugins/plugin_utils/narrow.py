"""A login that has only the node role's sudo rule. It can run no module as root, so installed programs stand in."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..module_utils.agent import config, grant
from .node_program import node_digest

SLEEP, GUARD = "clues.energy.node_sleep", "clues.energy.workstation"

_CHECKPOINTS, _FREQUENCY = "clues.energy.checkpoint_setup", "clues.energy.frequency_setup"
_LOOK = f"""[ ! -r {grant.PATH} ] || printf '\\nclues-grant %s %s\\n' "$(id -un)" "$(cat {grant.PATH})\""""
_SEEN = re.compile(r"^clues-grant (\S+) (.*)$", re.MULTILINE)
# The options of `node_sleep` that the role fixes, and the settings behind them.
_FIXED = {
    "method": "clues_sleep",
    "wake": "clues_power",
    "mac": "clues_mac",
    "owner_load": "clues_lend or clues_owner_load",
}


class NarrowLogin:
    """For the task's host. A login that is not the role's account is left to Ansible's become."""

    def __init__(self, action: Any) -> None:
        self._action = action

    def instead_of(self, module: str, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
        """The module's result, or None if the module itself is to run."""
        if not self._matters_to(module) or not (granted := self._granted):
            return None
        if module == SLEEP:
            return self._sleep(granted, arguments)
        if module == GUARD:
            return self._guard(granted, arguments)
        # The rest, a health check among them, do without root, whatever the play or the inventory says.
        self._action._connection.set_become_plugin(None)
        return None

    def _matters_to(self, module: str) -> bool:
        """Installing is left to become, since the account may have other rules too."""
        if module == _CHECKPOINTS or (module == _FREQUENCY and not self._action._task.check_mode):
            return False
        return module in (SLEEP, GUARD) or bool(self._action._connection.become)

    @cached_property
    def _granted(self) -> grant.Grant | None:
        if not (seen := _SEEN.search(self._shell(_LOOK)["stdout"])):
            return None
        try:
            granted = grant.parse(seen[2])
        except ValueError:
            return grant.Grant(seen[1]) if seen[1] != "root" else None
        return granted if granted.account == seen[1] != "root" else None

    def _sleep(self, granted: grant.Grant, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # Found out here, since sudo would log a command that it has no rule for as an incident.
        if not granted.sleep:
            return _refused("it was not set up to stop itself")
        if granted.sources != node_digest():
            return _refused("its clues-node is of another release")
        if changed := [name for key, name in _FIXED.items() if granted.sleep.get(key) != arguments.get(key)]:
            return _refused(f"{changed[0]} has changed since it was set up")
        verb = "rehearse" if self._action._task.check_mode else "stop"
        asked = {"hostnames": arguments["hostnames"], "heeds_owner": arguments["unless_owner"]}
        return self._ask([str(grant.PROGRAM), verb], asked)

    def _guard(self, granted: grant.Grant, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Nothing else that has changed is held against it: a workstation that has jobs needs its guard."""
        if refusal := grant.refusal_to_lend(granted, arguments["terms"]["node"]):
            return {"failed": True, "msg": refusal}
        asked = {**arguments["terms"], "force": arguments["force"], "check": bool(self._action._task.check_mode)}
        answer = self._ask([str(config.PROGRAM), "guard"], asked)
        return answer | {"failed": True, "msg": answer["error"]} if answer.get("error") else answer

    def _ask(self, command: list[str], asked: Mapping[str, Any]) -> dict[str, Any]:
        done = self._shell(shlex.join(["sudo", "-n", *command]), json.dumps(asked).encode())
        with suppress(ValueError):
            answer = json.loads(_last_line(done["stdout"]))
            # If the program did not run, the last line is the login's own.
            if isinstance(answer, dict) and (done["rc"] == 0 or answer.get("failed")):
                return answer
        said = _last_line(done["stderr"]) or f"exit {done['rc']}"
        if done["rc"] == 1 and said.startswith("sudo:"):
            return _refused(f"`{' '.join(command)}` did not start ({said})")
        return {"failed": True, "msg": f"{command[0]} failed: {said}"}

    def _shell(self, line: str, data: bytes | None = None) -> Mapping[str, Any]:
        return dict(self._action._low_level_execute_command(line, sudoable=False, in_data=data))


def _refused(why: str) -> dict[str, Any]:
    return {"failed": True, "sent": False, "msg": f"{why}; {grant.RUN_AGAIN}"}


def _last_line(text: str) -> str:
    """A login may greet us first."""
    return text.strip().rpartition("\n")[2]
