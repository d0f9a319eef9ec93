"""This machine's processes, and the Slurm jobs that they belong to."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_STEP = re.compile(rb"slurmstepd: \[(\d+)\.(batch)?")
_TICKS = os.sysconf("SC_CLK_TCK")


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int  # the real one
    state: str
    cpu_s: float  # its own
    waited_cpu_s: float  # that of its children that have ended
    started: int  # with the pid, this names one process for good
    job: str | None  # set for a slurmstepd alone
    is_batch: bool = False  # the slurmstepd of the job's script
    is_run: bool = False  # it tends a command of `clues run`, and ends that by the deadline itself


class Processes:
    """One look at them all."""

    def __init__(self) -> None:
        self.by_pid = {each.pid: each for each in _read_all()}
        self._children: dict[int, list[Process]] = defaultdict(list)
        for each in self.by_pid.values():
            self._children[each.parent].append(each)

    def descendants(self, pid: int) -> list[Process]:
        found = list(self._children.get(pid, ()))
        for each in found:
            found += self._children.get(each.pid, ())
        return found

    def ancestors(self, pid: int) -> Iterator[Process]:
        """From the process itself upwards."""
        seen = set()
        while pid in self.by_pid and pid not in seen:
            seen.add(pid)
            yield self.by_pid[pid]
            pid = self.by_pid[pid].parent

    def job_of(self, pid: int) -> str | None:
        return next((each.job for each in self.ancestors(pid) if each.job), None)

    def is_of_a_job(self, process: Process) -> bool:
        """Also true of an orphan, by its cgroup or by what slurmd put in its environment."""
        return bool(self.job_of(process.pid)) or (process.uid != 0 and _bears_a_jobs_mark(process.pid))

    def is_of_a_run(self, process: Process) -> bool:
        return any(each.is_run for each in self.ancestors(process.pid))

    def of_jobs(self) -> list[Process]:
        """All that jobs have alive on this machine, apart from Slurm's own daemons."""
        return [each for each in self.by_pid.values() if not each.job and each.state != "Z" and self.is_of_a_job(each)]

    def steps(self) -> dict[str, list[Process]]:
        """Each job's slurmstepds."""
        found = defaultdict(list)
        for each in self.by_pid.values():
            if each.job:
                found[each.job].append(each)
        return dict(found)

    def cpu_s_under(self, pid: int) -> float:
        return sum(each.cpu_s + each.waited_cpu_s for each in self.descendants(pid))


def _bears_a_jobs_mark(pid: int) -> bool:
    try:
        if re.search(rb"slurm.*/job_\d+(/|$)", Path(f"/proc/{pid}/cgroup").read_bytes(), re.MULTILINE):
            return True
        environment = b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False
    # An owner's `salloc` shell has the first, and not the second.
    return b"\0SLURM_JOB_ID=" in environment and b"\0SLURMD_NODENAME=" in environment


def _read_all() -> Iterator[Process]:
    for folder in Path("/proc").iterdir():
        if folder.name.isdecimal():
            with suppress(OSError, IndexError, ValueError):
                yield _read(folder)


def _read(folder: Path) -> Process:
    name, _, rest = (folder / "stat").read_bytes().rpartition(b")")
    fields = rest.split()
    uid = int((folder / "status").read_bytes().partition(b"\nUid:")[2].split()[0])
    is_slurms = uid == 0 and name.endswith(b"(slurmstepd") and _runs_slurmstepd(folder)
    step = _STEP.match((folder / "cmdline").read_bytes()) if is_slurms else None
    return Process(
        pid=int(folder.name),
        parent=int(fields[1]),
        uid=uid,
        state=fields[0].decode(),
        cpu_s=(int(fields[11]) + int(fields[12])) / _TICKS,
        waited_cpu_s=(int(fields[13]) + int(fields[14])) / _TICKS,
        started=int(fields[19]),
        job=step[1].decode() if step else None,
        is_batch=bool(step and step[2]),
        is_run=name.endswith(b"(clues-run"),
    )


def _runs_slurmstepd(folder: Path) -> bool:
    """Anyone can take its name and title, and through a link to a setuid program even as root."""
    try:
        return (folder / "exe").readlink().name.startswith("slurmstepd")
    except PermissionError:  # we are a user's process, whose word counts for nothing
        return True
