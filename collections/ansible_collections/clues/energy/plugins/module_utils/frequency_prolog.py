"""Slurm's prolog and epilog. Both lift any cap; the prolog may then set the one in the job's AdminComment.

It runs as root, and believes only slurmd's own variables, its settings, and fields that no user can set.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import syslog
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .cpufreq import NO_CPUFREQ, Cpus, FrequencyError

_NOTE = re.compile(r"clues:mhz=(\d{1,5}/\d{1,5}(?:,\d{1,5}/\d{1,5})*):minutes=(\d{1,10})")
_LIMIT = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d\d")
_ASK_S = 2
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def run(settings: Mapping[str, Any], environment: Mapping[str, str]) -> str:
    """Returns what is worth a line in the log."""
    cpus = Cpus(settings["sysfs_root"], settings["state_dir"])
    with cpus.locked():
        cpus.restore()
        if environment.get("SLURM_SCRIPT_CONTEXT") != "prolog_slurmd" or len(settings["frequencies"]) < 2:
            return ""
        job = _Job(settings, environment)
        if not (mhz := job.advised_mhz()):
            return ""
        if not cpus.policies:
            return f"job {job.id}: {NO_CPUFREQ}"
        if not job.holds_the_node():
            return f"job {job.id} does not hold this node alone, so it runs at full speed"
        cpus.cap(mhz)
        return f"job {job.id} runs at {mhz} MHz"


class _Job:
    def __init__(self, settings: Mapping[str, Any], environment: Mapping[str, str]) -> None:
        self.id, self._node = str(int(environment["SLURM_JOB_ID"])), environment["SLURMD_NODENAME"]
        self._frequencies = settings["frequencies"]
        self._environment = {"PATH": settings["slurm_bin_dir"] or _SYSTEM_PATH, "LC_ALL": "C"}
        if "SLURM_CONF" in environment:
            self._environment["SLURM_CONF"] = environment["SLURM_CONF"]

    def _ask(self, *command: str) -> str:
        done = subprocess.run(command, env=self._environment, capture_output=True, timeout=_ASK_S, check=True)
        return done.stdout.decode(errors="replace")

    def advised_mhz(self) -> int | None:
        layout = "--Format=jobid:0|,timelimit:0|,admin_comment:0|"
        rows = [row.split("|") for row in self._ask("squeue", "--noheader", f"--jobs={self.id}", layout).splitlines()]
        limit, comment = next((row[1:3] for row in rows if row[0] == self.id and len(row) == 4), ("", ""))
        if not (note := _NOTE.fullmatch(comment)):
            return None
        gears = {int(top): int(mhz) for mhz, top in (pair.split("/") for pair in note[1].split(","))}
        # It may have landed on another class than was advised.
        if (mhz := gears.get(max(self._frequencies))) is None:
            return None
        if mhz not in self._frequencies:
            raise FrequencyError(f"{mhz} MHz is not among the frequencies that were set up")
        if limit != "UNLIMITED" and not 0 < int(note[2]) <= _minutes(limit):
            raise FrequencyError(f"the time limit of job {self.id} no longer allows for {mhz} MHz")
        return mhz

    def holds_the_node(self) -> bool:
        jobs = self._ask(
            "squeue", "--all", "--noheader", f"--nodelist={self._node}", "--states=R,CF,S,ST", "--format=%A"
        )
        shown = self._ask("scontrol", "--oneliner", "show", "node", self._node)
        counts = {key: int(count) for key, count in reversed(re.findall(r" CPU(Alloc|Efctv|Tot)=(\d+)", shown))}
        return jobs.split() == [self.id] and counts["Alloc"] >= counts.get("Efctv", counts["Tot"])


def _minutes(limit: str) -> int:
    days, hours, minutes = map(int, found.groups("0")) if (found := _LIMIT.fullmatch(limit)) else (0, 0, 0)
    return (24 * days + hours) * 60 + minutes


def main(settings_file: str) -> None:
    try:
        said = run(json.loads(Path(settings_file).read_text()), os.environ)
    except (FrequencyError, OSError, subprocess.SubprocessError, ValueError, KeyError) as error:
        said = f"no frequency was set: {error}"
    if said:
        syslog.openlog("clues-frequency")
        syslog.syslog(said)
