"""The settings of workstations and checkpoints: two sections of the table in `settings`."""

from clues_engine.site import amounts, lending_values, values
from clues_engine.site.setting import Scope, Setting

_SITE, _POOL, _HOST, _SECRET = Scope.SITE, Scope.POOL, Scope.HOST, Scope.SECRET

WORKSTATIONS = {
    "clues_lend": Setting(
        _HOST,
        values.windows,
        "(not a workstation)",
        "Hours in which the host is [lent](workstations.md), such as `[19:00-07:00, Sat-Sun]`, in `clues_timezone`.",
    ),
    "clues_lend_holidays": Setting(
        _HOST,
        lending_values.place,
        "(none)",
        "A country or region, such as `ES` or `ES-VC`, whose public holidays are lent whole.",
    ),
    "clues_lend_also": Setting(_HOST, lending_values.dates, "(none)", "Dates that are lent too."),
    "clues_lend_except": Setting(
        _HOST, lending_values.dates, "(none)", "Dates that are not lent, whatever the weekday or holiday."
    ),
    "clues_close_ahead": Setting(
        _HOST, values.duration, "30m", "How long before a window ends the host takes no new job."
    ),
    "clues_release_delay": Setting(
        _HOST,
        values.positive_duration,
        "5m",
        "How long after the window's end, or the owner's return, the host is free.",
    ),
    "clues_after_release": Setting(
        _HOST,
        values.one_of("awake", "asleep"),
        "awake",
        "How the owner finds it: `awake`, woken if need be, or `asleep`.",
    ),
    "clues_owner_idle_time": Setting(
        _HOST, values.positive_duration, "15m", "How long a login must have had no input before the host is lent."
    ),
    "clues_owner_load": Setting(
        _HOST,
        lending_values.load,
        "0.3",
        "So many CPUs, kept busy by users outside Slurm, mean that the owner is there.",
    ),
}

CHECKPOINTS = {
    "clues_checkpoint_store": Setting(
        _HOST,
        lending_values.store,
        "(none)",
        "Where [images](checkpoints.md) go: a path on a shared file system, or `user@host:/path`. "
        "This and the next five reach a node through `clues checkpoint setup`.",
    ),
    "clues_checkpoint_key": Setting(
        _SECRET, values.secret, "(none)", "The secret that signs images. Keep it in a vault."
    ),
    "clues_checkpoint_ssh_options": Setting(
        _SECRET,
        values.command,
        "(none)",
        "Options with which root on a node logs in to the store, such as `-i /root/.ssh/store`.",
    ),
    "clues_checkpoint_interval": Setting(
        _HOST, values.positive_duration, "(never)", "How often a job that names no interval of its own is saved."
    ),
    "clues_checkpoint_rate_limit": Setting(_HOST, amounts.rate, "(none)", "The most that one transfer may take."),
    "clues_criu": Setting(_HOST, values.absolute_path, "(on `PATH`)", "Where CRIU is on the node."),
    "clues_checkpoint_bandwidth": Setting(
        _SITE,
        lending_values.rates,
        "100MB/s",
        "The store's total rate with 1, 2, ... writers, from `clues checkpoint calibrate`. The last holds beyond.",
    ),
    "clues_checkpoint_size_factors": Setting(
        _SITE,
        lending_values.size_factors,
        "(none)",
        "The share of that rate that is left as the writers' total size grows: `[1G = 1, 20G = 0.6]`.",
    ),
    "clues_link_speed": Setting(_HOST, amounts.rate, "(no limit)", "The host's own link, such as `100Mbit/s`."),
    "clues_checkpoint_margin": Setting(
        _SITE, amounts.margin, "10%", "The share of the time left that a release does not plan with."
    ),
    "clues_consolidate": Setting(
        _POOL,
        values.boolean,
        "false",
        "[Move jobs](release.md#emptying-a-node) off a nearly idle node, so that it can sleep.",
    ),
}
