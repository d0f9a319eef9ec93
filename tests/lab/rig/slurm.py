"""Slurm's configuration, for 22.05 and newer."""

import os
import re
import subprocess
from itertools import count

from .spec import SYSTEM_PATH, USER_IDS


def default_partitions(nodes):
    names = [spec.name for spec in nodes]
    partitions = {"batch": "Nodes=ALL Default=YES"}
    if big := [spec.name for spec in nodes if "big" in spec.features.split(",")]:
        partitions["big"] = f"Nodes={','.join(big)} MaxTime=2-00:00:00"
    if {"n1", "n3", "n4"} <= set(names):
        partitions["odd"] = "Nodes=n1,n3,n4 MaxTime=01:00:00"
    return partitions


def write_slurm_conf(layout, nodes, partitions, overrides, extra_lines):
    settings = {key.lower(): (key, value) for key, value in (*_settings(layout).items(), *overrides.items())}
    lines = [f"{key}={value}" for key, value in settings.values() if value is not None]
    if gres_names := sorted({item.split(":")[0] for spec in nodes for item in _gres_items(spec)}):
        lines.append(f"GresTypes={','.join(gres_names)}")
    lines += [_node_line(spec) for spec in nodes]
    lines += [f"PartitionName={name} {options}" for name, options in partitions.items()]

    folder = layout.slurm_conf.parent
    folder.mkdir()
    layout.slurm_conf.write_text("\n".join([*lines, *extra_lines, ""]))
    (folder / "gres.conf").write_text("".join(line for spec in nodes for line in _gres_lines(layout, spec)))
    # The lab has no cgroup tree. Older releases cannot be told so, but their v1 plugin looks only when used.
    (folder / "cgroup.conf").write_text(f"CgroupPlugin={'disabled' if _major_version() >= 24 else 'cgroup/v1'}\n")

    (layout.etc / "munge.key").touch(mode=0o600)
    (layout.etc / "munge.key").write_bytes(os.urandom(128))
    for name in ("head", *(spec.name for spec in nodes)):
        (layout.spool / name).mkdir()
    (layout.logs / "slurmctld.log").touch()
    uid = USER_IDS[settings["slurmuser"][1]]
    for path in (layout.spool / "head", layout.logs / "slurmctld.log"):
        os.chown(path, uid, uid)


def _settings(layout):
    return {
        "ClusterName": "lab",
        "SlurmctldHost": "head",
        "SlurmUser": "root",
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={layout.munge_socket}",
        "StateSaveLocation": layout.spool / "head",
        "SlurmdSpoolDir": layout.spool / "%n",
        "SlurmctldPidFile": layout.spool / "head" / "pid",
        "SlurmctldLogFile": layout.logs / "slurmctld.log",
        "SlurmdLogFile": layout.logs / "%n.slurmd.log",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "DefMemPerCPU": 100,  # or else a job that names no memory takes all of a node's
        "SlurmdParameters": "config_overrides",  # nodes claim more hardware than the machine has
        "SchedulerParameters": "bf_interval=1,sched_interval=1,batch_sched_delay=0",
        "ReturnToService": 0,
        # Pinging a dead node takes some 15 s. With less than that here, 24.11 marks live nodes DOWN too.
        "SlurmdTimeout": 30,
        "MinJobAge": 86400,  # there is no accounting to ask about finished jobs, and 22.05 takes 0 for 2 s
        "Licenses": "cad:1",
    }


def _node_line(spec):
    cores = spec.cpus // (spec.sockets * spec.threads_per_core)
    fields = {
        "NodeName": spec.name,
        "CPUs": spec.cpus,
        "Sockets": spec.sockets,
        "CoresPerSocket": cores,
        "ThreadsPerCore": spec.threads_per_core,
        "RealMemory": spec.memory_mb,
        "Features": spec.features,
        "Gres": spec.gres,
    }
    return " ".join([*(f"{key}={value}" for key, value in fields.items() if value), spec.slurm_options]).strip()


def _gres_items(spec):
    return spec.gres.split(",") if spec.gres else []


def _gres_lines(layout, spec):
    """Slurm counts a GPU only if it has a device file; other resources need only a number."""
    device_numbers = count()
    for item in _gres_items(spec):
        name, *kind, amount = item.split(":")
        start = " ".join([f"NodeName={spec.name} Name={name}", *(f"Type={word}" for word in kind)])
        if name != "gpu":
            yield f"{start} Count={amount}\n"
            continue
        for _ in range(int(amount)):
            device = layout.run / f"gpu{next(device_numbers)}"
            if not device.is_symlink():
                device.symlink_to("/dev/null")
            yield f"{start} File={device}\n"


def _major_version():
    # Asked of the daemon, as the client commands want a configuration first.
    banner = subprocess.run(["slurmd", "-V"], env={"PATH": SYSTEM_PATH}, capture_output=True, text=True, check=True)
    return int(re.search(r"\d+", banner.stdout).group())
