"""Validate the variables of every managed host, and build the Site."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from clues_engine.model.energy import EnergySettings
from clues_engine.model.errors import InputError
from clues_engine.model.hook import Hook
from clues_engine.model.nodeset import MAX_NODES, fold
from clues_engine.model.sharing import SharingSettings
from clues_engine.model.site import NODE_GROUP, Host, PoolSettings, Power, Site, SiteSettings, Sleep, SlurmMode
from clues_engine.site.energy import POLICY_VALUES, busy_watts, policy_settings, power_model, with_usual_forecast
from clues_engine.site.lending import lending_of
from clues_engine.site.managers import accesses, check_host
from clues_engine.site.reach import ADDRESSES, VIRTUAL, Outlet, missing, outlets
from clues_engine.site.setting import Scope
from clues_engine.site.settings import DEFAULTS, SETTINGS
from clues_engine.site.sharing_settings import share_of
from clues_engine.site.values import state_server
from clues_engine.site.variables import BadVariable, UndefinedVariable, Variables

_LOOPBACK = re.compile(r"localhost(\.localdomain)?|127(\.\d+){3}|::1", re.IGNORECASE)
_NAMED_IN_FULL = 200
_HOOKS = {hook.variable: hook for hook in Hook}


def build_site(names: Sequence[str], hostvars: Mapping[str, Mapping[str, Any]]) -> Site:
    """``names`` are the managed hosts; ``hostvars`` has every host of the inventory."""
    if not names:
        raise InputError(f"the inventory has no hosts in the group {NODE_GROUP}; list the nodes to manage there")
    if len(names) > MAX_NODES:
        raise InputError(f"{NODE_GROUP} has {len(names):,} hosts; the limit is {MAX_NODES:,}")
    for name in hostvars:
        if (word := re.split("[=:]", name)[0]) in SETTINGS or (word.startswith("clues_") and "=" in name):
            remedy = f"move it under the group's vars, which in INI is [{NODE_GROUP}:vars]"
            raise InputError(f"{word} stands among the hosts, so it sets nothing; {remedy}")
    builder = _Builder()
    faults: dict[str, list[str]] = defaultdict(list)
    for name in names:
        try:
            builder.add(Variables.of(str(name), hostvars))
        except BadVariable as fault:
            faults[fault.problem].append(name)
    _refuse(faults or builder.undefined_for_all())
    builder.check_relays(hostvars)
    return builder.site(hostvars)


def store_password(names: Sequence[str], hostvars: Mapping[str, Mapping[str, Any]]) -> str | None:
    """The one in clues_state_url, which the Site's own copy lacks."""
    for name in names:
        variables = Variables.of(str(name), hostvars)
        if variables.explicit("clues_state_url"):
            server = state_server(str(variables.raw("clues_state_url")).strip())
            return server[1] if server else None
    return None


def _refuse(faults: Mapping[str, list[str]]) -> None:
    """One message, for the first fault and all the hosts that share it."""
    for problem, hosts in faults.items():
        named = fold(hosts)
        named = named if len(named) <= _NAMED_IN_FULL else f"{hosts[0]} and {len(hosts) - 1:,} more"
        others = sum(map(len, faults.values())) - len(hosts)
        raise InputError(f"{named}: {problem}" + (f" (other hosts with faults: {others:,})" if others else ""))


@cache
def _variable(field: str) -> str:
    return "clues_" + field.removesuffix("_s")


class _Builder:
    def __init__(self) -> None:
        self._hosts: list[Host] = []
        self._site_values: dict[str, tuple[Any, str]] = {}
        self._chooses_policy = False
        self._pools: dict[str, Host] = {}
        self._owners: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._logins: dict[tuple[str, ...], Host] = {}
        self._addressed: Counter[str] = Counter()
        self._undefined: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, variables: Variables) -> None:
        variables.refuse_unknown()
        given, undefined = _given(variables)
        settings = DEFAULTS | given
        needed = ADDRESSES.get(Power(settings["clues_power"]), "")
        host = _host(variables, settings, undefined.get(needed))
        for name, value in given.items():
            if SETTINGS[name].scope is Scope.SITE:
                first, other = self._site_values.setdefault(name, (value, host.name))
                if value != first:
                    raise BadVariable(
                        host.name, f"{name} differs from that of {other}; set it once, for all of {NODE_GROUP}"
                    )
        self._chooses_policy |= not POLICY_VALUES.isdisjoint(given)
        self._check_pool(host)
        check_host(host)
        if host.scheduled:
            self._own(host, Outlet("clues_node_name", host.node_name))
        for manager in host.managers:
            self._own(host, Outlet(f"its name in {manager}", host.name_in(manager)))
        # Sleeping one of two hosts that share a switch would kill the other's jobs.
        for outlet in outlets(host, settings):
            self._own(host, outlet)
        self._check_login(host, variables)
        self._addressed[needed] += needed in given
        if needed in undefined:
            self._undefined[needed, undefined[needed]].append(host.name)
        self._hosts.append(host)

    def undefined_for_all(self) -> dict[str, list[str]]:
        """A template that gives some hosts no address is their problem. One that gives none any is a slip."""
        return {problem: hosts for (name, problem), hosts in self._undefined.items() if not self._addressed[name]}

    def _own(self, host: Host, outlet: Outlet) -> None:
        variable, place, system = outlet
        owners = self._owners[variable, place]
        # An address that names no system stands for whichever is there.
        other = owners.get(system) or owners.get("") if system else next(iter(owners.values()), None)
        if other:
            raise BadVariable(host.name, f"{variable} is {place}, the same as for {other}; each node needs its own")
        owners[system] = host.name

    def _check_login(self, host: Host, variables: Variables) -> None:
        """A node that is stopped from inside must be the one that we log in to."""
        if host.connects_locally:
            return
        login = (host.address.lower(), _port(variables), str(variables.written("ansible_ssh_common_args")))
        other = self._logins.setdefault(login, host)
        if other is not host and (host.sleeps_by_login or other.sleeps_by_login):
            problem = f"ansible_host is {host.address}, the same as for {other.name}; each node needs its own"
            raise BadVariable(host.name, problem)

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

    def site(self, hostvars: Mapping[str, Mapping[str, Any]]) -> Site:
        settings = DEFAULTS | {name: value for name, (value, _) in self._site_values.items()}
        managers = accesses(self._hosts, settings, hostvars)
        hosts = self._hosts if self._chooses_policy else map(with_usual_forecast, self._hosts)
        return Site(
            hosts=tuple(hosts),
            settings=SiteSettings(**_fields(SiteSettings, settings)),
            sharing=SharingSettings(**_fields(SharingSettings, settings)),
            energy=EnergySettings(**_fields(EnergySettings, settings)),
            managers=managers,
        )


def _fields(
    struct: type[PoolSettings | SiteSettings | SharingSettings | EnergySettings], settings: Mapping[str, Any]
) -> dict[str, Any]:
    return {field: value for field in struct.__struct_fields__ if (value := settings[_variable(field)]) is not None}


def _given(variables: Variables) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that have a value, secrets apart; and the addresses whose template names what this host lacks."""
    given, undefined = {}, {}
    for name in sorted(variables.given):
        try:
            if SETTINGS[name].scope is not Scope.SECRET and (value := variables.explicit(name)) is not None:
                given[name] = value
        except UndefinedVariable as fault:
            if name not in ADDRESSES.values():
                raise
            undefined[name] = fault.problem
    return given, undefined


def _given_port(variables: Variables) -> object:
    return variables.raw("ansible_ssh_port") or variables.raw("ansible_port")


def _port(variables: Variables) -> str:
    return str(_given_port(variables) or 22)


def _check_native(variables: Variables, sleep: Sleep, *, is_button: bool) -> None:
    if sleep is not Sleep.POWEROFF:
        problem = f"Slurm then waits for a real boot, which a node does not make after {sleep}; use poweroff"
    elif "clues_health_check" in variables.given:
        problem = "Slurm then starts jobs before clues_health_check could run; use Slurm's HealthCheckProgram"
    elif early := sorted(variables.given & {Hook.PRE_POWERON.variable, Hook.PRE_POWEROFF.variable}):
        problem = f"Slurm then switches nodes without waiting for {early[0]}; use the hook that comes after"
    elif is_button:
        problem = "a node may then be switched on twice, which needs clues_power_status_command; set that"
    else:
        return
    raise BadVariable(variables.host, f"clues_slurm_mode is native, but {problem}, or drain mode for this host")


def _host(variables: Variables, settings: Mapping[str, Any], no_address: str | None) -> Host:
    power, sleep, given = Power(settings["clues_power"]), Sleep(settings["clues_sleep"]), variables.given
    # A hypervisor does for its guests what a BMC does.
    has_bmc, by_command = power in (Power.IPMI, Power.REDFISH, *VIRTUAL), power is Power.COMMAND
    if has_bmc and sleep is Sleep.SUSPEND:
        problem = f"clues_sleep is suspend, but to {power} a suspended node is still on, so it could not be woken"
        raise BadVariable(variables.host, f"{problem}; use poweroff or hibernate, or clues_power: wol")
    reads_power = has_bmc or (by_command and "clues_power_status_command" in given)
    if settings["clues_slurm_mode"] is SlurmMode.NATIVE:
        _check_native(variables, sleep, is_button=by_command and not reads_power)
    cannot_stop = power is Power.WOL or (by_command and "clues_power_off_command" not in given)
    address = str(variables.raw("ansible_ssh_host") or variables.raw("ansible_host") or variables.host)
    is_local = variables.is_local()
    lending = lending_of(variables, settings)
    return Host(
        name=variables.host,
        node_name=settings["clues_node_name"] or variables.host,
        address=address,
        connects_locally=is_local or (bool(_LOOPBACK.fullmatch(address)) and _port(variables) == "22"),
        managers=settings["clues_lrms"],
        node_names=tuple((settings["clues_node_names"] or {}).items()),
        pool=settings["clues_pool"],
        pool_settings=PoolSettings(**_fields(PoolSettings, {**settings, **policy_settings(variables, settings)})),
        power=power,
        sleep=sleep,
        stops_itself=settings["clues_stop_on_node"] or cannot_stop or sleep is not Sleep.POWEROFF or bool(lending),
        reads_power=reads_power,
        wol_relay=settings["clues_wol_relay"] if power is Power.WOL else None,
        stop_timeout_s=settings["clues_stop_timeout"],
        hard_off=settings["clues_hard_off"] and reads_power and (has_bmc or "clues_power_cut_command" in given),
        has_health_check="clues_health_check" in given,
        busy_watts=busy_watts(variables.host, settings),
        frequencies=settings["clues_frequencies"] or (),
        power_model=power_model(variables.host, settings),
        cpus=settings["clues_cpus"],
        lending=lending,
        keeps_images=bool(settings["clues_checkpoint_store"]),
        link_mb_s=min(
            filter(None, (settings["clues_link_speed"], settings["clues_checkpoint_rate_limit"])), default=None
        ),
        hooks=frozenset(_HOOKS[name] for name in _HOOKS.keys() & given),
        resources=settings["clues_resources"] or (),
        share=share_of(
            settings,
            _given_port(variables),
            variables.written("ansible_python_interpreter"),
            is_local=is_local,
            is_lent=bool(lending),
        ),
        dry_run=settings["clues_dry_run"],
        problem=no_address or missing(power, settings, given),
    )
