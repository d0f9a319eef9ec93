"""The original's resource manager, policies and hooks, as our settings."""

from pathlib import PurePosixPath

from clues_engine.model.hook import Hook
from clues_engine.site.event_settings import LONGEST_HOOK_S
from clues_engine.site.original.commands import Commands, behind_ssh, words
from clues_engine.site.original.config import Config, Note
from clues_engine.site.original.power import Reach, Variables, opennebula_url

# Each plugin's manager, its section, and the keys that hold its commands.
_MANAGERS = {
    "slurm": ("slurm", "SLURM", ("SLURM_NODES_COMMAND", "SLURM_JOBS_COMMAND", "SLURM_PARTITION_COMMAND")),
    "pbs": ("torque", "PBS", ("PBS_PBSNODES_COMMAND", "PBS_QSTAT_COMMAND")),
    "sge": ("sge", "SGE", ("SGE_QHOST_COMMAND", "SGE_QSTAT_COMMAND", "SGE_QCONF_COMMAND")),
    "condor": ("htcondor", "HTCONDOR", ()),
    "kubernetes": ("kubernetes", "KUBERNETES", ()),
    "one": ("opennebula", "ONE LRMS", ()),
}
_PROGRAMS = ("scontrol", "sinfo", "squeue", "pbsnodes", "qstat", "qhost", "qconf")
_TIMES = {
    ("monitoring", "MAX_WAIT_POWERON"): "clues_boot_timeout",
    ("monitoring", "MAX_WAIT_POWEROFF"): "clues_stop_timeout",
    ("scheduling", "COOLDOWN_NODES"): "clues_min_awake_time",
    ("scheduling", "PERIOD_RECOVERY_NODES"): "clues_retry_delay",
    ("general", "TIMEOUT_COMMANDS"): "clues_scheduler_timeout",
}
_SPARES = {"EXTRA_NODES_FREE": "clues_spare_nodes", "EXTRA_SLOTS_FREE": "clues_spare_cpus"}
_BUILT_IN = ("PowOn_Requests", "Reconsider_Jobs", "PowOff_IDLE", "PowOn_Free", "Recover_OFF_ERR")
_USUAL_IDLE_S = 1800


def translate_manager(config: Config) -> Reach:
    """Its hosts are head nodes."""
    plugin = config.take("general", "LRMS_CLASS")
    if plugin.removeprefix("cluesplugins.") not in _MANAGERS:
        problem = f"CLUES has no connector for {plugin}, but you can write your own" if plugin else "it is not set"
        config.lost.append(Note("[general] LRMS_CLASS", f"{problem}. Until clues_lrms is set, no node sleeps"))
        return Reach({"clues_lrms": "none"}, {})
    manager, section, keys = _MANAGERS[plugin.removeprefix("cluesplugins.")]
    reach = Reach({"clues_lrms": manager}, {})
    for key in reversed(keys):
        about = f"[{section}] {key}"
        if not _locate(manager, words(config.take(section, key), about), reach):
            remedy = f"set clues_{manager}_bin_dir, and clues_{manager}_host for a head node that takes a key"
            config.lost.append(Note(about, f"it runs another program than the manager's own; {remedy}"))
    if reach.hosts:
        config.notes.append(Note(f"[{section}] {keys[0]}", "give the head node any port or key that ssh needs"))
    if manager == "sge":
        reach.settings["clues_sge_environment"] = {"SGE_ROOT": config.take(section, "SGE_ROOT", "/var/lib/gridengine")}
    elif manager == "torque":
        config.notes.append(Note("[general] LRMS_CLASS", "its PBS plugin read Torque; for OpenPBS, set `pbspro`"))
        if (server := config.take(section, "PBS_SERVER")) not in ("", "localhost"):
            reach.settings["clues_torque_environment"] = {"PBS_DEFAULT": server}
    elif manager == "opennebula":
        reach.settings.update(opennebula_url(config, section, "ONE_XMLRPC"))
    return reach


def _locate(manager: str, command: list[str], reach: Reach) -> bool:
    """False for a wrapper, whose folder is not that of the manager's commands."""
    if remote := behind_ssh(command):
        user, _, head = remote[0].rpartition("@")
        reach.hosts[head] = {"ansible_user": user} if user else {}
        reach.settings[f"clues_{manager}_host"], command = head, remote[1]
    if command and PurePosixPath(command[0]).name == "sudo":
        reach.settings[f"clues_{manager}_sudo"], command = True, [word for word in command[1:] if word[:1] != "-"]
    if command and PurePosixPath(command[0]).name not in _PROGRAMS:
        return False
    if command and command[0].startswith("/"):
        reach.settings[f"clues_{manager}_bin_dir"] = str(PurePosixPath(command[0]).parent)
    return True


def translate_policies(config: Config) -> Variables:
    about = "[scheduling] SCHEDULER_CLASSES"
    classes = config.take("scheduling", "SCHEDULER_CLASSES").replace(",", " ").split()
    for name in classes:
        if not name.endswith(_BUILT_IN):
            config.lost.append(Note(about, f"{name} is your own policy, which CLUES cannot run"))
        elif "." not in name:
            config.notes.append(Note(about, f"{name} lacks its module, so the original ran without it"))

    def ran(policy: str) -> bool:
        return any(name.endswith(policy) and "." in name for name in classes)

    if not ran("PowOff_IDLE"):
        config.notes.append(Note(about, "the original slept no idle node; CLUES will, after clues_idle_time"))
    idle_s = config.number("scheduling", "IDLE_TIME")
    settings: Variables = {"clues_idle_time": f"{_USUAL_IDLE_S if idle_s is None else idle_s}s"}
    settings |= {name: f"{seconds}s" for place, name in _TIMES.items() if (seconds := config.number(*place))}
    if (booting := config.number("scheduling", "MAX_BOOTING_NODES")) is not None:
        settings["clues_max_booting"] = booting or "unlimited"
    if retries := max(config.number("scheduling", f"RETRIES_POWER_{state}") or 0 for state in ("ON", "OFF")):
        settings["clues_max_failures"] = retries
    for key, name in _SPARES.items():
        if (count := config.number("scheduling", key)) and ran("PowOn_Free"):
            # Its spares were the whole cluster's.
            settings |= {name: count, "clues_pool": "cluster"}
        elif count:
            config.lost.append(Note(f"[scheduling] {key}", f"it did nothing without PowOn_Free; see {name}"))
    return settings


def translate_hooks(config: Config, commands: Commands) -> Variables:
    settings: Variables = {}
    folder = config.take("hooks", "WORKING_FOLDER")
    for hook in Hook:
        if line := config.take("hooks", hook.name):
            program, *arguments = commands.kept(line, f"[hooks] {hook.name}", has_shell=False) or [""]
            # It ran every relative name from its folder, never from PATH.
            is_bare = "/" not in program and not program.startswith(("~", "$"))
            settings[hook.variable] = [f"./{program}" if is_bare else program, *arguments]
    if Hook.PRE_POWEROFF.variable in settings:
        config.notes.append(Note("[hooks] PRE_POWEROFF", "its exit status now counts: any but 0 keeps the node awake"))
    timeout_s = config.number("hooks", "TIMEOUT_COMMAND")
    if settings and timeout_s:
        settings["clues_hook_timeout"] = f"{min(timeout_s, LONGEST_HOOK_S)}s"
        if timeout_s > LONGEST_HOOK_S:
            config.notes.append(Note("[hooks] TIMEOUT_COMMAND", f"it is cut to {LONGEST_HOOK_S} s, the most allowed"))
    if settings and folder.startswith(("/", "~")):
        settings["clues_hook_directory"] = folder
    elif settings:
        config.notes.append(Note("[hooks] WORKING_FOLDER", "it is no absolute path; set clues_hook_directory"))
    return settings
