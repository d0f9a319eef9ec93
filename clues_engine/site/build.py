"""Validate the variables of every managed host, and build the Site."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from clues_engine.model.errors import InputError
from clues_engine.model.nodeset import MAX_NODES, fold
from clues_engine.model.scheduler import SlurmAccess
from clues_engine.model.site import NODE_GROUP, Host, PoolSettings, Power, Site, SiteSettings, Sleep
from clues_engine.site.reach import missing, outlet
from clues_engine.site.settings import DEFAULTS, SETTINGS, Scope
from clues_engine.site.variables import BadVariable, Variables

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def build_site(names: Sequence[str], hostvars: Mapping[str, Mapping[str, Any]]) -> Site:
    """``names`` are the managed hosts; ``hostvars`` has every host of the inventory."""
    if not names:
        raise InputError(f"the inventory has no hosts in the group {NODE_GROUP}; list the nodes to manage there")
    if len(names) > MAX_NODES:
        raise InputError(f"{NODE_GROUP} has {len(names):,} hosts; the limit is {MAX_NODES:,}")
    builder = _Builder()
    faults: dict[str, list[str]] = {}
    for name in names:
        try:
            builder.add(Variables(str(name), hostvars[name]))
        except BadVariable as fault:
            faults.setdefault(fault.problem, []).append(name)
    for problem, hosts in faults.items():
        others = sum(map(len, faults.values())) - len(hosts)
        raise InputError(f"{fold(hosts)}: {problem}" + (f" (and {others:,} more hosts have faults)" if others else ""))
    builder.check_relays(hostvars)
    return builder.site()


def _variable(field: str) -> str:
    return "clues_" + field.removesuffix("_s")


class _Builder:
    def __init__(self) -> None:
        self._hosts: list[Host] = []
        self._site_values: dict[str, tuple[Any, str]] = {}
        self._pools: dict[str, Host] = {}
        self._owners: dict[tuple[str, str], str] = {}

    def add(self, variables: Variables) -> None:
        variables.refuse_unknown()
        known = {
            name: variables.explicit(name)
            for name in sorted(variables.given)
            if SETTINGS[name].scope is not Scope.SECRET
        }
        given = {name: value for name, value in known.items() if value is not None}
        settings = DEFAULTS | given
        host = _host(variables, settings)
        for name, value in given.items():
            if SETTINGS[name].scope is Scope.SITE:
                first, other = self._site_values.setdefault(name, (value, host.name))
                if value != first:
                    raise BadVariable(
                        host.name, f"{name} differs from that of {other}; set it once, for all of {NODE_GROUP}"
                    )
        self._check_pool(host)
        if host.scheduled:
            self._own(host, "clues_node_name", host.node_name)
        if not host.problem and (switch := outlet(host, settings)):
            # Sleeping one of two hosts that share a switch would kill the other's jobs.
            self._own(host, *switch)
        self._hosts.append(host)

    def _own(self, host: Host, variable: str, value: str) -> None:
        if (other := self._owners.setdefault((variable, value), host.name)) != host.name:
            raise BadVariable(host.name, f"{variable} is {value}, the same as for {other}; each node needs its own")

    def _check_pool(self, host: Host) -> None:
        other = self._pools.setdefault(host.pool, host) if host.pool else host
        if other.pool_settings != host.pool_settings:
            mine, theirs = host.pool_settings, other.pool_settings
            field = next(each for each in mine.__struct_fields__ if getattr(mine, each) != getattr(theirs, each))
            problem = f"{_variable(field)} differs from that of {other.name} in the pool {host.pool}"
            raise BadVariable(host.name, f"{problem}; make them equal, or give them different values of clues_pool")

    def check_relays(self, inventory: Collection[str]) -> None:
        sleepers = {host.name for host in self._hosts if host.power is not Power.NONE}
        for host in self._hosts:
            relay = host.wol_relay
            if relay and (relay in sleepers or relay not in inventory):
                remedy = "which may be asleep itself; choose one that is always on"
                fault = remedy if relay in sleepers else "which is not in the inventory; add it"
                raise BadVariable(host.name, f"clues_wol_relay is {relay}, {fault}")

    def site(self) -> Site:
        settings = DEFAULTS | {name: value for name, (value, _) in self._site_values.items()}
        access = SlurmAccess(
            bin_dir=settings["clues_slurm_bin_dir"],
            conf=settings["clues_slurm_conf"],
            sudo=settings["clues_slurm_sudo"],
            timeout_s=settings["clues_scheduler_timeout"],
        )
        return Site(hosts=tuple(self._hosts), settings=SiteSettings(**_fields(SiteSettings, settings)), access=access)


def _fields(struct: type[PoolSettings | SiteSettings], settings: Mapping[str, Any]) -> dict[str, Any]:
    return {field: value for field in struct.__struct_fields__ if (value := settings[_variable(field)]) is not None}


def _host(variables: Variables, settings: Mapping[str, Any]) -> Host:
    power, sleep, given = Power(settings["clues_power"]), Sleep(settings["clues_sleep"]), variables.given
    has_bmc, by_command = power in (Power.IPMI, Power.REDFISH), power is Power.COMMAND
    if has_bmc and sleep is Sleep.SUSPEND:
        problem = f"clues_sleep is suspend, but to {power} a suspended node is still on, so it could not be woken"
        raise BadVariable(variables.host, f"{problem}; use poweroff or hibernate, or clues_power: wol")
    reads_power = has_bmc or (by_command and "clues_power_status_command" in given)
    cannot_stop = power is Power.WOL or (by_command and "clues_power_off_command" not in given)
    address = str(variables.raw("ansible_host") or variables.host)
    connection, port = str(variables.raw("ansible_connection")), str(variables.raw("ansible_port") or 22)
    return Host(
        name=variables.host,
        node_name=settings["clues_node_name"] or variables.host,
        address=address,
        connects_locally=connection.rpartition(".")[2] == "local" or (address in _LOOPBACK and port == "22"),
        scheduled=bool(settings["clues_lrms"]),
        pool=settings["clues_pool"],
        pool_settings=PoolSettings(**_fields(PoolSettings, settings)),
        power=power,
        sleep=sleep,
        stops_itself=settings["clues_stop_on_node"] or cannot_stop or sleep is not Sleep.POWEROFF,
        reads_power=reads_power,
        wol_relay=settings["clues_wol_relay"] if power is Power.WOL else None,
        stop_timeout_s=settings["clues_stop_timeout"],
        hard_off=settings["clues_hard_off"] and reads_power and (has_bmc or "clues_power_cut_command" in given),
        has_health_check="clues_health_check" in given,
        busy_watts=settings["clues_busy_watts"],
        dry_run=settings["clues_dry_run"],
        problem=missing(power, settings, given),
    )
