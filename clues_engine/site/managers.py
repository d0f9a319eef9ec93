"""From the settings to each manager's access, and the rules for which hosts may belong to which."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from clues_engine.model.errors import InputError
from clues_engine.model.scheduler import (
    ENTRY_POINTS,
    SLURM,
    TITLES,
    Access,
    OpenNebulaAccess,
    OwnAccess,
    SlurmAccess,
    ToolAccess,
)
from clues_engine.model.site import Host, Power
from clues_engine.site.login import login_to
from clues_engine.site.manager_settings import TOOLS
from clues_engine.site.values import not_among
from clues_engine.site.variables import BadVariable, Variables


def check_host(host: Host) -> None:
    if strays := [manager for manager, _ in host.node_names if manager not in host.managers]:
        raise BadVariable(host.name, f"clues_node_names has a name for {strays[0]}, which is not in its clues_lrms")
    if host.managers in ((), (SLURM,)):
        return
    slurm_only = {
        "clues_slurm_mode: native": host.is_native,
        "clues_lend": host.lending,
        "clues_consolidate": host.pool_settings.consolidate,
    }
    if needs := next((name for name, is_set in slurm_only.items() if is_set), None):
        problem = f"{needs} needs a host that belongs to Slurm alone, but its clues_lrms is {', '.join(host.managers)}"
        raise BadVariable(host.name, problem)


def accesses(
    hosts: Collection[Host], settings: Mapping[str, Any], hostvars: Mapping[str, Mapping[str, Any]]
) -> dict[str, Access]:
    users = {manager: host for host in reversed(list(hosts)) for manager in host.managers}
    commands = settings["clues_lrms_commands"] or {}
    if taken := [name for name in commands if name in TITLES]:
        raise InputError(f"clues_lrms_commands has {taken[0]}, which CLUES brings itself; give yours another name")
    for manager, host in users.items():
        if manager not in TITLES and manager not in commands and manager not in _installed():
            known = [*TITLES, "none", *commands, *_installed()]
            raise BadVariable(host.name, f"clues_lrms cannot be {manager!r}: {not_among(manager, known, 'this site')}")
    sleepers = {host.name for host in hosts if host.power is not Power.NONE}
    return {
        manager: _access(manager, settings, _login(manager, settings, hostvars, sleepers))
        for manager in dict.fromkeys([SLURM, *users])
    }


@cache
def _installed() -> tuple[str, ...]:
    from importlib.metadata import entry_points

    return tuple(entry_points(group=ENTRY_POINTS).names)


def _login(
    manager: str, settings: Mapping[str, Any], hostvars: Mapping[str, Mapping[str, Any]], sleepers: Collection[str]
) -> tuple[str, ...]:
    variable = f"clues_{manager}_host" if manager in TITLES else "clues_lrms_hosts"
    head = settings.get(variable) if manager in TITLES else (settings[variable] or {}).get(manager)
    if not head:
        return ()
    if head in sleepers:
        raise InputError(f"{variable} names {head}, which may be asleep itself; set its clues_power to none")
    if head not in hostvars:
        raise InputError(f"{variable} names {head}, which is not in the inventory; add it, outside clues_nodes")
    if Variables.of(head, hostvars).is_local():
        return ()
    return login_to(hostvars, head).argv


def _access(manager: str, settings: Mapping[str, Any], login: tuple[str, ...]) -> Access:
    timeout_s = settings["clues_scheduler_timeout"]

    def own(*names: str) -> dict[str, Any]:
        given = {name: settings[f"clues_{manager}_{name}"] for name in names}
        return {name: value for name, value in given.items() if value is not None}

    if manager == SLURM:
        return SlurmAccess(**own("bin_dir", "conf", "sudo"), login=login, timeout_s=timeout_s)
    if manager == "opennebula":
        return OpenNebulaAccess(**own("url", "auth_file", "validate_certs", "ca_path"), timeout_s=timeout_s)
    if manager in TOOLS:
        options = _kubectl_options(settings) if manager == "kubernetes" else ()
        tools = own("bin_dir", "environment", "sudo")
        return ToolAccess(manager=manager, **tools, login=login, timeout_s=timeout_s, options=options)
    command = tuple((settings["clues_lrms_commands"] or {}).get(manager, ()))
    return OwnAccess(manager=manager, command=command, login=login, timeout_s=timeout_s)


def _kubectl_options(settings: Mapping[str, Any]) -> tuple[str, ...]:
    context = [f"--context={name}"] if (name := settings["clues_kubernetes_context"]) else []
    return (*context, *([] if settings["clues_kubernetes_validate_certs"] else ["--insecure-skip-tls-verify"]))
