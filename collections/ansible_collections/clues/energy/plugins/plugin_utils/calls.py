"""Calls to the collection's modules on the engine's behalf.

Secrets go from hostvars straight into a module's arguments, and so never become a fact, a result or an event.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ansible.errors import AnsibleError

from clues_engine.control.errands.release import loan_terms
from clues_engine.control.steps import Command
from clues_engine.control.work import Outcome, Work
from clues_engine.model.site import Host, Power
from clues_engine.site.reach import MODULES, VIRTUAL, module_options
from clues_engine.site.variables import BadVariable, LockedVariable, Variables

from ..module_utils.agent.grant import Grant
from .deadline import Overdue, deadline
from .narrow import GUARD, SLEEP, NarrowLogin
from .node_program import archive, node_archive, node_digest

# Runs a module, by its full name and with its arguments, on the task's host.
Execute = Callable[[str, dict[str, Any]], dict[str, Any]]

_WAKE_BY = {Power.IPMI: "bmc", Power.REDFISH: "bmc", Power.WOL: "wol"} | dict.fromkeys(VIRTUAL, "bmc")
_METERED = (Power.IPMI, Power.REDFISH)
_STATES = {"cut": "off", "meter": "query"}
_TIMED_OUT = 124
_START_S = 15
_GUARD_S = 20
_SETUP_OPTIONS = {
    "store": "clues_checkpoint_store",
    "key": "clues_checkpoint_key",
    "ssh_options": "clues_checkpoint_ssh_options",
    "interval": "clues_checkpoint_interval",
    "rate_limit_mb_s": "clues_checkpoint_rate_limit",
    "criu": "clues_criu",
}
# A power module reads, sends and reads again, each at most twice, for so many nodes at once.
_ATTEMPTS, _PARALLEL = 8, 32


class Calls:
    def __init__(
        self, work: Work, hostvars: Mapping[str, Mapping[str, Any]], execute: Execute, narrow: NarrowLogin | None = None
    ) -> None:
        self._work, self._hostvars, self._execute, self._narrow = work, hostvars, execute, narrow
        self._options: dict[str, dict[str, Any] | Outcome] = {}

    def _variables(self, name: str) -> Variables:
        return Variables.of(name, self._hostvars)

    def unlock(self, names: Collection[str]) -> None:
        """Decrypt before anything is touched: a missing vault password is not the nodes' failure."""
        for name in names:
            try:
                self._options[name] = module_options(self._work.hosts[name], self._variables(name))
            except LockedVariable:
                raise
            except BadVariable as fault:
                self._options[name] = Outcome(ok=False, sent=False, message=fault.problem)

    def switch(self, hosts: list[Host], command: Command) -> dict[str, Outcome]:
        self.unlock([host.name for host in hosts if host.name not in self._options])
        outcomes: dict[str, Outcome] = {}
        batches: dict[Power, list[dict[str, Any]]] = defaultdict(list)
        for host in hosts:
            options = self._options[host.name]
            if isinstance(options, Outcome):
                outcomes[host.name] = options
            else:
                batches[host.power].append(options)
        for power, nodes in batches.items():
            arguments: dict[str, Any] = {"nodes": nodes}
            if power is not Power.WOL:
                state = _STATES.get(command, command)
                arguments |= {"state": state, "force": command == "cut", "timeout": self._work.settings.power_timeout_s}
            if command == "meter" and power in _METERED:
                arguments["read_watts"] = True
            work_s = _ATTEMPTS * self._work.settings.power_timeout_s * -(-len(nodes) // _PARALLEL)
            result = self._run(f"clues.energy.{MODULES[power][0]}", arguments, work_s)
            for node in nodes:
                own = (result.get("nodes") or {}).get(node["name"])
                outcomes[node["name"]] = _outcome(own, own["ok"] is True) if own else _outcome(result, False)
        return outcomes

    def _way_to_sleep(self, host: Host) -> dict[str, Any]:
        options: dict[str, Any] = {"method": host.sleep.value, "wake": _WAKE_BY.get(host.power, "other")}
        if host.lending:
            options["owner_load"] = host.lending.owner_load
        if host.power is Power.WOL:
            options["mac"] = self._variables(host.name)["clues_mac"]
        return options

    def sleep_node(self, name: str, *, heeds_owner: bool = True) -> Outcome:
        host = self._work.hosts[name]
        hostnames = list(filter(None, (host.name, host.node_name, self._work.hostnames.get(name))))
        asked = {"hostnames": hostnames, "unless_owner": bool(host.lending) and heeds_owner}
        result = self._run(SLEEP, self._way_to_sleep(host) | asked)
        return _outcome(result, not result.get("failed"))

    def try_sleep(self, name: str) -> Outcome:
        """In check mode, for `clues doctor`. An owner at work is no fault."""
        host = self._work.hosts[name]
        if host.lending:
            terms = loan_terms(host, now := time.time(), now, now)
            result = self._run(GUARD, {"terms": terms, "force": True}, _GUARD_S)
            if result.get("failed") or host.power is Power.NONE:
                return _outcome(result, not result.get("failed"))
        return self.sleep_node(name, heeds_owner=False)

    def set_up(self, name: str) -> Outcome:
        """``sent`` says whether the node was changed."""
        variables, slurm = self._variables(name), self._work.slurm
        try:
            arguments = {option: variables[variable] for option, variable in _SETUP_OPTIONS.items()}
        except LockedVariable:
            raise
        except BadVariable as fault:
            return Outcome(ok=False, message=fault.problem)
        if arguments["store"] and not arguments["key"]:
            return Outcome(ok=False, message="clues_checkpoint_store needs clues_checkpoint_key; set a long secret")
        arguments["interval"] = arguments["interval"] and f"{arguments['interval']:.0f}s"
        arguments |= {"slurm_bin_dir": slurm.bin_dir, "slurm_conf": slurm.conf, "archive": archive()}
        return self._install("clues.energy.checkpoint_setup", arguments)

    def set_up_frequency(self, name: str) -> Outcome:
        arguments = {
            "frequencies": [mhz for mhz, _ in self._work.hosts[name].frequencies],
            "slurm_bin_dir": self._work.slurm.bin_dir,
            "sysfs_root": self._variables(name)["clues_sysfs_root"],
        }
        return self._install("clues.energy.frequency_setup", arguments)

    def grant(self, name: str, account: str) -> Outcome:
        host = self._work.hosts[name]
        sleep = self._way_to_sleep(host) if host.sleeps_by_login else None
        granted = Grant(account, node_digest() if sleep else "", sleep, host.node_name if host.lending else None)
        arguments = {"grant": granted._asdict(), "archive": node_archive(), "keeps_images": host.keeps_images}
        return self._install("clues.energy.node_setup", arguments)

    def _install(self, module: str, arguments: Mapping[str, Any]) -> Outcome:
        result = self._run(module, {key: each for key, each in arguments.items() if each}, _GUARD_S)
        return _outcome(result | {"sent": bool(result.get("changed"))}, not result.get("failed"))

    def log_in(self) -> Outcome:
        result = self._run("ansible.builtin.ping", {})
        return _outcome(result, not result.get("failed"))

    def check_node(self, name: str, *, in_service: bool = False) -> Outcome:
        """A workstation that may be lent gets its guard too. One that may hold jobs gets it whatever else is found."""
        if name not in self._work.actions.lend:
            return self._check_health(name)
        host, ends_at = self._work.hosts[name], self._work.actions.lend[name]
        assert host.lending
        if host.has_health_check and not in_service and not (health := self._check_health(name)).ok:
            return health
        now = time.time() + self._work.clock_offset_s
        terms = loan_terms(host, now, ends_at, ends_at + host.lending.release_delay_s)
        result = self._run(GUARD, {"terms": terms, "force": in_service}, _GUARD_S)
        return _outcome(result, not result.get("failed") and not result.get("owner"))

    def _check_health(self, name: str) -> Outcome:
        variables = self._variables(name)
        try:
            command, timeout_s = variables["clues_health_check"], variables["clues_health_check_timeout"]
        except BadVariable as fault:
            return Outcome(ok=False, message=fault.problem)
        if not command:
            return self.log_in()
        argv = ["timeout", "--kill-after=5", f"{timeout_s:g}", *command]
        result = self._run("ansible.builtin.command", {"argv": argv, "expand_argument_vars": False}, timeout_s)
        if "stdout" not in result:
            return _outcome(result, False)
        said = "it timed out" if result["rc"] == _TIMED_OUT else f"exit {result['rc']}"
        message = _one_line(f"{said} {result['stdout']} {result.get('stderr', '')}")
        return Outcome(ok=result["rc"] == 0, message=message, exit_code=result["rc"])

    def _run(self, module: str, arguments: dict[str, Any], work_s: float = 0) -> dict[str, Any]:
        """``work_s`` is how long the module's own work may take, beyond logging in and starting."""
        limit_s = work_s + _START_S + self._work.settings.power_timeout_s
        try:
            with deadline(limit_s):
                result = self._narrow.instead_of(module, arguments) if self._narrow else None
                return self._execute(module, arguments) if result is None else result
        except Overdue:
            return {"failed": True, "msg": f"no result from {module} within {limit_s:g} s"}
        except AnsibleError as error:
            return {"failed": True, "unreachable": True, "msg": str(error)}


def _outcome(result: Mapping[str, Any], ok: bool) -> Outcome:
    """Anything but a plain answer counts as the unsafe one. no_log can mangle a value that resembles a password."""
    powered, watts, exit_code = result.get("powered"), result.get("watts"), result.get("rc")
    words = (result.get("msg"), result.get("output"), None if ok else result.get("module_stderr"))
    return Outcome(
        ok=ok,
        sent=result.get("sent") is not False,
        powered=powered if isinstance(powered, bool) else None,
        watts=float(watts) if isinstance(watts, int | float) else None,
        owner=_one_line(str(result["owner"])) if result.get("owner") else None,
        notes=tuple(_one_line(str(each)) for each in result.get("notes") or ()),
        reachable=not result.get("unreachable"),
        message=_one_line(": ".join(str(each) for each in words if each)),
        exit_code=int(exit_code) if isinstance(exit_code, int) else None,
    )


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in " ".join(text.split()))[:1000]
