"""Every inventory variable, once: its scope, parser and meaning. docs/settings.md is generated from these tables."""

from typing import Any

from clues_engine.model.site import SlurmMode
from clues_engine.site import values
from clues_engine.site.energy_settings import ENERGY
from clues_engine.site.event_settings import HOOKS, REQUESTS
from clues_engine.site.graph_settings import GRAPHS
from clues_engine.site.lending_settings import CHECKPOINTS, WORKSTATIONS
from clues_engine.site.manager_settings import MANAGERS
from clues_engine.site.power_settings import LIMITS, POWER
from clues_engine.site.report_settings import REPORTS
from clues_engine.site.setting import Scope, Setting
from clues_engine.site.sharing_settings import SHARING


def _retention(value: object) -> float:
    if (seconds := values.duration(value)) < 2 * 86400:
        raise ValueError("write 2d or more; decisions rest on the last day's history")
    return seconds


_SITE, _POOL, _HOST = Scope.SITE, Scope.POOL, Scope.HOST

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
        "clues_off_watts": Setting(_HOST, values.watts_or_zero, "(in proportion)", "When asleep."),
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
    "Power": POWER,
    "Limits and failures": LIMITS,
    "Hooks": HOOKS,
    "Requests": REQUESTS,
    "Load sharing": SHARING,
    "Task graphs": GRAPHS,
    "Energy-aware scheduling": ENERGY,
    "Reports": REPORTS,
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
