"""The Ansible inventory that an administrator of the lab would write."""

import sys
from pathlib import Path

from .spec import BMC_PASSWORD, BMC_USERNAME, HEAD_ADDRESS

SYSTEM_PYTHON = Path("/usr/bin/python3")


def build_inventory(layout, hosts, group_vars, host_vars):
    """A host's own variables give way to `group_vars`, and those to `host_vars`. None removes a variable."""
    if unknown := host_vars.keys() - hosts.keys():
        raise ValueError(f"the lab has no host {', '.join(sorted(unknown))}")
    nodes, others = {}, {}
    for name, host in hosts.items():
        own = _login(layout, host.address)
        if host.managers:
            own = {key: value for key, value in (own | _power(layout, host)).items() if key not in group_vars}
        (nodes if host.managers else others)[name] = _present(own | host_vars.get(name, {}))
    managers = next(iter(hosts.values())).managers
    usual = {"clues_lrms": managers[0] if len(managers) == 1 else list(managers)}
    if "sge" in managers:
        usual["clues_sge_environment"] = {"SGE_ROOT": str(layout.sge_root)}
    inventory = {"clues_nodes": {"hosts": nodes, "vars": _present(usual | group_vars)}}
    if "head" in group_vars.values():
        inventory["heads"] = {"hosts": {"head": _present(_login(layout, HEAD_ADDRESS))}}
    if others:
        inventory["relays"] = {"hosts": others}
    return inventory


def _present(variables):
    return {
        key: str(value) if isinstance(value, Path) else value for key, value in variables.items() if value is not None
    }


def _login(layout, address):
    # Host keys are checked, against the lab's /etc/ssh/ssh_known_hosts.
    return {
        "ansible_host": str(address),
        "ansible_user": "clues",
        "ansible_ssh_private_key_file": layout.ssh_key,
        "ansible_python_interpreter": SYSTEM_PYTHON if SYSTEM_PYTHON.exists() else sys.executable,
    }


def _power(layout, host):
    credentials = {"clues_bmc_username": BMC_USERNAME, "clues_bmc_password": BMC_PASSWORD}
    by_kind = {
        "ipmi": {"clues_bmc_address": host.bmc_address, **credentials},
        "redfish": {
            "clues_bmc_address": f"https://{host.bmc_address}",
            "clues_bmc_ca_path": layout.bmc_certificate,
            **credentials,
        },
        "wol": {
            "clues_mac": host.mac,
            "clues_wol_password": host.spec.wol_password,
            "clues_wol_relay": "relay" if host.spec.behind_relay else None,
        },
        "none": {},
    }
    return {"clues_power": host.spec.power, **by_kind[host.spec.power]}
