"""How a host's power is reached: which module, with which options. Secrets are decrypted here and go nowhere else."""

from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

from clues_engine.model.site import Host, Power
from clues_engine.site.settings import SETTINGS, Scope
from clues_engine.site.variables import BadVariable, Variables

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

_NEEDED = {
    Power.IPMI: tuple(_CREDENTIALS.values()),
    Power.REDFISH: tuple(_CREDENTIALS.values()),
    Power.WOL: ("clues_mac",),
    Power.COMMAND: ("clues_power_on_command",),
}


def missing(power: Power, settings: Mapping[str, Any], given: Collection[str]) -> str | None:
    """What a host lacks for its power method. Secrets are only looked for, not read."""
    needed = _NEEDED.get(power, ())
    absent = [
        name for name in needed if not (name in given if SETTINGS[name].scope is Scope.SECRET else settings[name])
    ]
    return f"set {' and '.join(absent)}" if absent else None


def outlet(host: Host, settings: Mapping[str, Any]) -> tuple[str, str] | None:
    """The variable that says which machine is switched, and its value in one spelling."""
    if host.power is Power.WOL:
        return "clues_mac", settings["clues_mac"]
    if host.power not in (Power.IPMI, Power.REDFISH):
        return None
    address: str = settings["clues_bmc_address"]
    is_ipmi = host.power is Power.IPMI
    try:
        bare_ipv6 = "/" not in address and "[" not in address and address.count(":") > 1
        url = urlsplit(address if "://" in address else f"//[{address}]" if bare_ipv6 else f"//{address}")
        schemes = ("",) if is_ipmi else ("", "http", "https")
        valid = url.hostname and url.scheme in schemes and not (is_ipmi and url.path) and url.port != 0
        port = url.port or (623 if is_ipmi else 80 if url.scheme == "http" else 443)
    except ValueError:
        valid = False
    if "@" in address:
        raise BadVariable(
            host.name, "clues_bmc_address holds a login; move it to clues_bmc_username and clues_bmc_password"
        )
    if not valid or len(address.split()) > 1:
        form = "host or host:port" if is_ipmi else "a URL, such as https://bmc1"
        raise BadVariable(host.name, f"clues_bmc_address cannot be {address!r}: write {form}")
    system = url.path.partition("/Systems/")[2].strip("/")
    return "clues_bmc_address", f"{url.hostname}:{port}" + (f"/{system}" if system else "")


def module_options(host: Host, variables: Variables) -> dict[str, Any]:
    """The host's entry in the ``nodes`` list of its power module."""
    options = {option: variables[name] for option, name in MODULES[host.power][1].items()}
    return {"name": host.name} | {option: value for option, value in options.items() if value is not None}
