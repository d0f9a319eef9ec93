"""How a host's power is reached: which module, with which options. Secrets are decrypted here and go nowhere else."""

import ipaddress
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ansible_collections.clues.energy.plugins.module_utils.address import split_address
from ansible_collections.clues.energy.plugins.module_utils.switch import PowerError

from clues_engine.model.site import Host, Power
from clues_engine.site.setting import Scope
from clues_engine.site.settings import SETTINGS
from clues_engine.site.variables import BadVariable, LockedVariable, Variables, refusal

_URL = re.compile(r"(?P<scheme>(?i:https?)://)?(?P<host>[^/@\s]+)(?P<path>/[^@\s]*)?")
_CREDENTIALS = {"address": "clues_bmc_address", "username": "clues_bmc_username", "password": "clues_bmc_password"}

# For each power method: its module, and the variable behind each of that module's options for a node.
MODULES: dict[Power, tuple[str, dict[str, str]]] = {
    Power.IPMI: ("ipmi_power", {**_CREDENTIALS, "interface": "clues_bmc_interface"}),
    Power.REDFISH: (
        "redfish_power",
        {**_CREDENTIALS, "validate_certs": "clues_bmc_validate_certs", "ca_path": "clues_bmc_ca_path"},
    ),
    Power.WOL: (
        "wake_on_lan",
        {
            "mac": "clues_mac",
            "password": "clues_wol_password",
            "broadcast": "clues_wol_broadcast",
            "port": "clues_wol_port",
            "interface": "clues_wol_interface",
        },
    ),
    Power.LIBVIRT: ("libvirt_power", {"domain": "clues_vm", "uri": "clues_libvirt_uri"}),
    Power.OPENNEBULA: (
        "opennebula_power",
        {"vm": "clues_vm"}
        | {name: f"clues_opennebula_{name}" for name in ("undeploy", "url", "auth_file", "validate_certs", "ca_path")},
    ),
    Power.COMMAND: (
        "command_power",
        {
            "on_command": "clues_power_on_command",
            "off_command": "clues_power_off_command",
            "status_command": "clues_power_status_command",
            "force_off_command": "clues_power_cut_command",
            "environment": "clues_power_environment",
        },
    ),
}

VIRTUAL = (Power.LIBVIRT, Power.OPENNEBULA)

ADDRESSES = {Power.IPMI: "clues_bmc_address", Power.REDFISH: "clues_bmc_address", Power.WOL: "clues_mac"}
ADDRESSES |= dict.fromkeys(VIRTUAL, "clues_vm")

_NEEDED = {
    Power.IPMI: tuple(_CREDENTIALS.values()),
    Power.REDFISH: tuple(_CREDENTIALS.values()),
    Power.WOL: ("clues_mac",),
    **dict.fromkeys(VIRTUAL, ("clues_vm",)),
    Power.COMMAND: ("clues_power_on_command",),
}


def missing(power: Power, settings: Mapping[str, Any], given: Collection[str]) -> str | None:
    """What a host lacks for its power method. Secrets are only looked for, not read."""
    needed = _NEEDED.get(power, ())
    absent = [
        name for name in needed if not (name in given if SETTINGS[name].scope is Scope.SECRET else settings[name])
    ]
    return f"set {', '.join(absent)}" if absent else None


class Outlet(NamedTuple):
    """What is switched to stop a host, in one spelling."""

    variable: str
    place: str
    system: str = ""  # one of several behind a Redfish service


def outlets(host: Host, settings: Mapping[str, Any]) -> Iterator[Outlet]:
    """A host that we do not switch has them too: another's slip could point at it."""
    if mac := settings["clues_mac"]:
        yield Outlet("clues_mac", mac)
    if vm := settings["clues_vm"]:
        if host.power is not Power.OPENNEBULA:
            yield Outlet("clues_vm", f"{vm} on {settings['clues_libvirt_uri']}")
        # Hosts that we do not switch may well have one name on two hypervisors.
        if host.power is Power.OPENNEBULA or (host.power is not Power.LIBVIRT and vm.isdecimal()):
            yield Outlet("clues_vm", (vm.lstrip("0") or "0") if vm.isdecimal() else vm)
    if address := settings["clues_bmc_address"]:
        try:
            yield _bmc(address, is_ipmi=host.power is Power.IPMI)
        except (ValueError, PowerError):
            if host.power not in (Power.IPMI, Power.REDFISH):
                return
            if "@" in address:
                problem = "clues_bmc_address holds a login; move it to clues_bmc_username and clues_bmc_password"
                raise BadVariable(host.name, problem) from None
            form = "host or host:port" if host.power is Power.IPMI else "a URL, such as https://bmc1"
            raise BadVariable(host.name, refusal("clues_bmc_address", address, f"write {form}")) from None


def _bmc(address: str, *, is_ipmi: bool) -> Outlet:
    url = _URL.fullmatch(address)
    if not url or (is_ipmi and (url["scheme"] or url["path"])):
        raise ValueError(address)
    name, port = split_address(url["host"])
    name = ipaddress.ip_address(name).compressed if ":" in name else name.lower().rstrip(".")
    # One BMC answers IPMI, HTTP and HTTPS, each on its usual port.
    place = name if port in (None, 623, 443, 80) else f"{name}:{port}"
    return Outlet("clues_bmc_address", place, (url["path"] or "").partition("/Systems/")[2].strip("/"))


def module_options(host: Host, variables: Variables) -> dict[str, Any]:
    """The host's entry in the ``nodes`` list of its power module."""
    # These variables were read just now, but the plan may rest on a dynamic inventory's earlier answer.
    if variables["clues_dry_run"] and not host.dry_run:
        raise LockedVariable(host.name, "clues_dry_run was switched on after the plan was made, so it is left alone")
    options = {option: variables[name] for option, name in MODULES[host.power][1].items()}
    return {"name": host.name} | {option: value for option, value in options.items() if value is not None}
