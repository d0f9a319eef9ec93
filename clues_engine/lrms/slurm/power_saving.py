"""What each mode needs of Slurm's own power saving: the lines for slurm.conf, and the check of them."""

import re
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from msgspec import Struct

from clues_engine.lrms.slurm.config import Config
from clues_engine.model.nodeset import MAX_NODES
from clues_engine.model.site import Site

PROGRAMS = {"SuspendProgram": "suspend", "ResumeProgram": "resume"}

_FIRST_WITH_NATIVE = (21, 8)
_YEAR_S = 365 * 86400
# Slurm takes no request to power a node down unless its own timer is finite.
_SUSPEND_TIME_S = 10 * _YEAR_S
# After a stop's time-out, two passes from cron must find time to close a node that is still on.
_STOP_MARGIN_S = 150
_MAX_TIMEOUT_S = 65533
_SETUP = "run `clues native setup`, and put its lines in slurm.conf"


class PowerSaving(Struct, frozen=True, kw_only=True):
    suspend_timeout_s: int
    resume_timeout_s: int
    resume_rate: int

    def lines(self, folder: Path) -> list[str]:
        return [
            *(f"{key}={folder / name}" for key, name in PROGRAMS.items()),
            f"SuspendTime={_SUSPEND_TIME_S}",
            f"SuspendTimeout={self.suspend_timeout_s}",
            f"ResumeTimeout={self.resume_timeout_s}",
            "SuspendRate=0",
            f"ResumeRate={self.resume_rate}",
        ]


def needs_of(site: Site) -> PowerSaving | None:
    """None if no host is native."""
    if not (hosts := [host for host in site.hosts if host.is_native]):
        return None
    # A cut gets a time-out of its own. Without a BMC, SuspendTimeout is all that says when a node is off.
    stop_s = max(host.stop_timeout_s * (1 + host.hard_off) + _STOP_MARGIN_S * host.reads_power for host in hosts)
    most = site.settings.max_booting
    return PowerSaving(
        suspend_timeout_s=min(_MAX_TIMEOUT_S, ceil(stop_s)),
        resume_timeout_s=min(_MAX_TIMEOUT_S, ceil(max(host.pool_settings.boot_timeout_s for host in hosts))),
        resume_rate=most if most < min(MAX_NODES, _MAX_TIMEOUT_S) else 0,
    )


def check_power_saving(config: Config, partitions: str, native: PowerSaving | None) -> list[tuple[bool, str]]:
    timers = [
        int(each) for each in re.findall(r" SuspendTime=(\d+)", f"{partitions} SuspendTime={config.get('SuspendTime')}")
    ]
    has_timer = bool(config.get("SuspendProgram")) and any(seconds < _YEAR_S for seconds in timers)
    if native:
        faults = list(_native_faults(config, native, has_timer))
        return [(False, fault) for fault in faults] or [(True, "Slurm's power saving is set up for native mode")]
    if has_timer:
        remedy = "set SuspendTime=INFINITE in slurm.conf, or list the nodes of clues_nodes in SuspendExcNodes"
        return [(False, f"Slurm's own power saving is on, and would switch the same nodes; {remedy}")]
    findings = [(True, "Slurm's own power saving is off")]
    if "slurmdbd" in config.get("AccountingStorageType") and config.release >= _FIRST_WITH_NATIVE:
        cost = "Accounting is on, and sreport counts a drained sleeper as down"
        findings.append((True, f"{cost}; we recommend clues_slurm_mode: native, where it counts as planned"))
    return findings


def _native_faults(config: Config, native: PowerSaving, has_timer: bool) -> Iterator[str]:
    if config.release < _FIRST_WITH_NATIVE:
        yield f"Native mode needs Slurm 21.08 or newer, and this is {config.version}; set clues_slurm_mode: drain"
        return
    if not all(map(config.get, PROGRAMS)) or not config.get("SuspendTime")[:1].isdigit():
        yield f"Native mode needs Slurm's power saving, which is off; {_SETUP}"
        return
    for key, verb in PROGRAMS.items():
        if _is_someone_elses(Path(config.get(key)), verb):
            yield f"{key} is {config.get(key)}, which does not run `clues native {verb}`; {_SETUP}"
        if shut := _shut_to(Path(config.get(key)), config.slurm_uid):
            yield f"SlurmUser cannot run {key}, so no node would wake; run `chmod a+x {shut}`, and restart slurmctld"
    if has_timer:
        yield f"Slurm's own idle timer would overrule the policy; set SuspendTime={_SUSPEND_TIME_S}, in partitions too"
    for key, wanted_s in (("SuspendTimeout", native.suspend_timeout_s), ("ResumeTimeout", native.resume_timeout_s)):
        if (found := re.match(r"\d+", config.get(key))) and int(found[0]) < wanted_s:
            yield f"{key} is {found[0]} s, less than the inventory's time-outs need; set {key}={wanted_s}"
    if config.get("JobRequeue") == "0" and "requeue_on_resume_failure" not in config.get("SchedulerParameters"):
        yield "With JobRequeue=0 a failed boot ends its job; set JobRequeue=1, or clues_slurm_mode: drain"


def _shut_to(program: Path, uid: int | None) -> Path | None:
    for path in (*reversed(program.parents), program) if uid else ():
        try:
            status = path.stat()
        except OSError:
            return None
        if not status.st_mode & (0o100 if status.st_uid == uid else 0o011):
            return path
    return None


def _is_someone_elses(program: Path, verb: str) -> bool:
    """A program that cannot be read here may be on the head node alone."""
    try:
        with program.open("rb") as file:
            return f"native {verb}".encode() not in file.read(1 << 16)
    except OSError:
        return False
