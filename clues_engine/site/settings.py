"""Every inventory variable, once: its scope, parser and meaning. docs/settings.md is generated from this table."""

from typing import Any

from ansible_collections.clues.energy.plugins.module_utils.address import LOGIN_IN_URI
from ansible_collections.clues.energy.plugins.module_utils.mac import parse_mac, parse_secureon

from clues_engine.model.site import Power, Sleep, SlurmMode
from clues_engine.site import values
from clues_engine.site.energy_settings import ENERGY
from clues_engine.site.event_settings import HOOKS, REQUESTS
from clues_engine.site.graph_settings import GRAPHS
from clues_engine.site.lending_settings import CHECKPOINTS, WORKSTATIONS
from clues_engine.site.manager_settings import MANAGERS
from clues_engine.site.setting import Scope, Setting
from clues_engine.site.sharing_settings import SHARING


def _libvirt_uri(value: object) -> str:
    if not (uri := values.text(value)) or LOGIN_IN_URI.match(uri):
        raise ValueError("write a URI with no password in it, such as qemu+ssh://root@kvm1/system")
    return uri


def _secureon(value: object) -> str:
    return parse_secureon(value).hex(":")


def _retention(value: object) -> float:
    if (seconds := values.duration(value)) < 2 * 86400:
        raise ValueError("write 2d or more; decisions rest on the last day's history")
    return seconds


_SITE, _POOL, _HOST, _SECRET = Scope.SITE, Scope.POOL, Scope.HOST, Scope.SECRET

_FIGURES = (
    "The forecast, the replay and reports use this and the next five. Watts that you leave out keep the proportions "
    "of a Grid'5000 Taurus node: 191 busy, 95 idle, 10 off, 125 booting and 101 stopping."
)

SECTIONS: dict[str, dict[str, Setting]] = {
    "Nodes": {
        "clues_dry_run": Setting(_HOST, values.boolean, "false", "Decide and report, but touch nothing."),
        "clues_slurm_mode": Setting(
            _POOL,
            lambda value: SlurmMode(values.one_of(*SlurmMode)(value)),
            "drain",
            "`drain` needs no change to slurm.conf. [`native`](native.md) goes through Slurm's own power saving.",
        ),
        "clues_pool": Setting(
            _HOST,
            values.text,
            "(automatic)",
            "The host's pool. By default, hosts with the same partitions, shape and pool settings.",
        ),
        "clues_busy_watts": Setting(
            _HOST,
            values.watts,
            "(equal for all)",
            "Power draw at full load. Nodes that do most per watt wake first and sleep last.",
        ),
        "clues_idle_watts": Setting(_HOST, values.watts, "(in proportion)", "Power draw when idle. " + _FIGURES),
        "clues_off_watts": Setting(_HOST, values.watts_or_none, "(in proportion)", "When asleep."),
        "clues_boot_watts": Setting(_HOST, values.watts, "(in proportion)", "While booting."),
        "clues_stop_watts": Setting(_HOST, values.watts, "(in proportion)", "While stopping."),
        "clues_read_watts": Setting(
            _SITE, values.boolean, "true", "Ask a few BMCs for their nodes' draw now and then, for `clues report`."
        ),
        "clues_boot_time": Setting(_HOST, values.positive_duration, "152s", "How long a boot usually takes."),
        "clues_stop_time": Setting(_HOST, values.duration, "6s", "How long a stop usually takes."),
        "clues_cpus": Setting(
            _HOST,
            values.limit,
            "(from the trace, or measured)",
            "The host's CPUs, for `clues replay -i` and load sharing.",
        ),
    },
    "Resource managers": MANAGERS,
    "When to sleep": {
        "clues_policy": Setting(
            _POOL,
            values.one_of("timeout", "forecast"),
            "timeout",
            "`timeout` with `clues_idle_time`, or [`forecast`](forecast.md) with `clues_delay_budget`. "
            "Either value alone implies its policy. A site that sets none of the three, for any host, gets `forecast`.",
        ),
        "clues_delay_budget": Setting(
            _POOL, values.positive_duration, "(30s)", "How long a job may wait for a boot, on average."
        ),
        "clues_max_cycles_per_day": Setting(
            _POOL, values.limit, "(unlimited)", "A node that was woken so often in the last 24 hours stays awake."
        ),
        "clues_idle_time": Setting(
            _POOL, values.duration, "30m", "With `timeout`: how long a node idles before it sleeps."
        ),
        "clues_min_awake_time": Setting(
            _POOL, values.duration, "0", "How long a node stays awake after a boot, at least."
        ),
        "clues_spare_nodes": Setting(_POOL, values.count, "0", "Idle nodes kept awake in the pool."),
        "clues_spare_cpus": Setting(_POOL, values.count, "0", "Free CPUs kept awake in the pool, on any of its nodes."),
        "clues_keep_awake": Setting(
            _POOL,
            values.windows,
            "(never)",
            "Hours in which the whole pool is awake: a list such as `[Mon-Fri 08:00-18:00, Sat 22:00-06:00]`. "
            "Without days, every day; without hours, all day.",
        ),
        "clues_timezone": Setting(
            _POOL, values.timezone, "(the controller's)", "The zone of `clues_keep_awake`, `clues_tariff` and reports."
        ),
    },
    "When to wake": {
        "clues_wake_ahead": Setting(
            _SITE,
            values.duration,
            "10m",
            "How long before a begin time, a reservation or keep-awake hours nodes are woken.",
        ),
        "clues_wake_for_reservations": Setting(
            _SITE, values.boolean, "true", "Keep the nodes of a reservation for jobs awake."
        ),
        "clues_wake_for_maintenance": Setting(
            _SITE, values.boolean, "false", "Wake nodes for a maintenance reservation too."
        ),
        "clues_stall_time": Setting(
            _SITE,
            values.positive_duration,
            "5m",
            "How long a job may seem to fit on awake nodes without starting, before more nodes are woken for it.",
        ),
        "clues_ignore_queues": Setting(_SITE, values.names, "(none)", "Partitions or queues whose jobs wake nothing."),
        "clues_ignore_qos": Setting(_SITE, values.names, "(none)", "Qualities of service whose jobs wake nothing."),
        "clues_ignore_accounts": Setting(_SITE, values.names, "(none)", "Accounts whose jobs wake nothing."),
        "clues_ignore_users": Setting(_SITE, values.names, "(none)", "Users whose jobs wake nothing."),
    },
    "Power": {
        "clues_power": Setting(
            _HOST,
            values.one_of(*Power),
            "none",
            "How the node is woken: `ipmi`, `redfish`, `wol`, [`libvirt`, `opennebula`](virtual-machines.md), "
            "`command`, or `none`.",
        ),
        "clues_sleep": Setting(
            _HOST,
            values.one_of(*Sleep),
            "poweroff",
            "`poweroff` (graceful), `hibernate`, or `suspend`, which a BMC cannot wake from.",
        ),
        "clues_stop_on_node": Setting(
            _HOST,
            values.boolean,
            "false",
            "Log in and power off there, rather than ask the BMC. Always so with `wol`, `suspend` and `hibernate`, "
            "and with `command` when there is no off command.",
        ),
        "clues_hard_off": Setting(
            _HOST,
            values.boolean,
            "false",
            "Cut the power of a node that has not stopped, or not booted, within its time-out. Needs a BMC, "
            "or a status and a cut command.",
        ),
        "clues_bmc_address": Setting(
            _HOST, values.text, "(none)", "`host[:port]`, or for Redfish a URL, which may name one system."
        ),
        "clues_bmc_username": Setting(_SECRET, values.secret, "(none)", "The BMC's user."),
        "clues_bmc_password": Setting(_SECRET, values.secret, "(none)", "That user's password. Keep it in a vault."),
        "clues_bmc_interface": Setting(
            _HOST,
            values.one_of("lanplus", "lan"),
            "lanplus",
            "`lanplus` is IPMI 2.0; `lan` is IPMI 1.5, through ipmitool.",
        ),
        "clues_bmc_validate_certs": Setting(_HOST, values.boolean, "true", "Verify a Redfish BMC's TLS certificate."),
        "clues_bmc_ca_path": Setting(
            _HOST, values.absolute_path, "(the system's)", "Certificates to verify it against."
        ),
        "clues_mac": Setting(_HOST, parse_mac, "(none)", "The address of the card that listens for Wake-on-LAN."),
        "clues_wol_password": Setting(
            _SECRET, _secureon, "(none)", "The card's SecureOn password, written like a MAC address."
        ),
        "clues_wol_broadcast": Setting(_HOST, values.text, "255.255.255.255", "Where the magic packet is sent."),
        "clues_wol_port": Setting(_HOST, values.port, "9", "Its UDP port."),
        "clues_wol_interface": Setting(_HOST, values.text, "(all)", "The interface that sends it."),
        "clues_wol_relay": Setting(
            _HOST,
            values.text,
            "(the controller)",
            "An inventory host in the node's subnet that sends it. It must never sleep.",
        ),
        "clues_vm": Setting(
            _HOST, values.text, "(none)", "Its libvirt domain, by name or UUID; or its OpenNebula VM, by ID or name."
        ),
        "clues_libvirt_uri": Setting(
            _HOST, _libvirt_uri, "qemu:///system", "Its hypervisor, such as `qemu+ssh://root@kvm1/system`."
        ),
        "clues_opennebula_undeploy": Setting(
            _HOST, values.boolean, "false", "Undeploy the VM rather than power it off, which frees its host."
        ),
        "clues_power_on_command": Setting(
            _SECRET,
            values.command,
            "(none)",
            "With `command`: switches the node on. It runs on the controller, with no shell.",
        ),
        "clues_power_off_command": Setting(_SECRET, values.command, "(none)", "Shuts it down gracefully."),
        "clues_power_status_command": Setting(
            _SECRET, values.command, "(none)", "Exits 0 if it is on and 1 if it is off."
        ),
        "clues_power_cut_command": Setting(_SECRET, values.command, "(none)", "Cuts its power."),
        "clues_power_environment": Setting(
            _SECRET,
            values.environment,
            "(none)",
            "Environment for these commands. Pass passwords here, not as arguments.",
        ),
        "clues_health_check": Setting(
            _SECRET,
            values.command,
            "(none)",
            "A command, run on the node with no shell, that must exit 0 before it is opened.",
        ),
    },
    "Limits and failures": {
        "clues_boot_timeout": Setting(
            _POOL, values.positive_duration, "10m", "How long a boot may take before it has failed."
        ),
        "clues_stop_timeout": Setting(_HOST, values.positive_duration, "5m", "How long a graceful stop may take."),
        "clues_health_check_timeout": Setting(
            _HOST, values.positive_duration, "1m", "How long the health check may take."
        ),
        "clues_power_timeout": Setting(
            _SITE, values.positive_duration, "20s", "How long one call to a BMC or a command may take."
        ),
        "clues_power_check_interval": Setting(
            _SITE, values.positive_duration, "1h", "How often a sleeping node's BMC is read."
        ),
        "clues_max_booting": Setting(_SITE, values.limit, "32", "Nodes booting at once, or `unlimited`."),
        "clues_max_stopping": Setting(_SITE, values.limit, "32", "Nodes stopping at once, or `unlimited`."),
        "clues_retry_delay": Setting(
            _SITE, values.duration, "1m", "The wait after a node's first failure. It doubles with each, up to an hour."
        ),
        "clues_max_failures": Setting(
            _SITE, values.limit, "3", "Failed boots, or failed stops, in a row that quarantine a node."
        ),
        "clues_quarantine_time": Setting(
            _SITE,
            values.positive_duration,
            "1h",
            "How long until a quarantined node gets one more try. It doubles with each, up to a day.",
        ),
        "clues_max_failed_boots": Setting(
            _SITE,
            values.limit,
            "4",
            "So many nodes that fail to boot within an hour stop all sleeping.",
        ),
    },
    "Hooks": HOOKS,
    "Requests": REQUESTS,
    "Load sharing": SHARING,
    "Task graphs": GRAPHS,
    "Energy-aware scheduling": ENERGY,
    "Reports": {
        "clues_price_per_kwh": Setting(
            _SITE,
            values.price,
            "(none)",
            "The price of a kWh in hours that the tariff leaves out. With neither, a [report](report.md) has no money.",
        ),
        "clues_tariff": Setting(
            _SITE,
            values.tariff,
            "(none)",
            "Prices by hours of the week: a mapping such as `{Mon-Fri 08:00-22:00: 0.28, Sat-Sun: 0.12}`, or a line "
            "such as `Mon-Fri 08:00-22:00 = 0.28; Sat-Sun = 0.12`. No hour may have two prices.",
        ),
        "clues_currency": Setting(
            _SITE, values.currency, "(none)", "The code or sign shown with money, such as `EUR`."
        ),
        "clues_pue": Setting(
            _SITE,
            values.pue,
            "1",
            "Power usage effectiveness. The nodes' energy is multiplied by it for money and CO2.",
        ),
        "clues_carbon_factor": Setting(
            _SITE, values.carbon_factor, "(none)", "The CO2 of one kWh, with its unit: `230g` or `0.23kg`."
        ),
    },
    "Workstations": WORKSTATIONS,
    "Checkpoints": CHECKPOINTS,
    "The controller": {
        "clues_state_url": Setting(
            _SITE,
            values.state_url,
            "(`clues/state.db` under `XDG_STATE_HOME`)",
            "The [store](store.md): `sqlite:////absolute/path.db`, or `postgresql://user@host/database`.",
        ),
        "clues_log_file": Setting(
            _SITE,
            values.absolute_path,
            "(none)",
            "A file to which passes append a [structured log](monitoring.md#log).",
        ),
        "clues_history_retention": Setting(
            _SITE, _retention, "(for ever)", "How long the history behind `why` and reports is kept, such as `400d`."
        ),
        "clues_inventory_max_age": Setting(
            _SITE, values.duration, "5m", "How long a dynamic inventory's answer is kept."
        ),
    },
}

SETTINGS = {name: setting for section in SECTIONS.values() for name, setting in section.items()}
DEFAULTS: dict[str, Any] = {
    name: None if each.default.startswith("(") else each.parse(each.default) for name, each in SETTINGS.items()
}
