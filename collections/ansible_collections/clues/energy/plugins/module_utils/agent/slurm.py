"""What a workstation does in Slurm by itself, when the controller does not."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

RETURNED = "clues: returned to its owner"

_TIMEOUT_S = 15
_PATH = "/usr/local/bin:/usr/bin:/bin"


class SlurmError(Exception):
    pass


class Job(NamedTuple):
    id: str
    alias: str
    requeues: bool


def name_for_slurm(job: str, array: str, task: str, leader: str) -> str:
    """One task's own id is also its array's, and would name every task. A heterogeneous job goes by its leader."""
    if task.isdecimal():
        return f"{array}_{task}"
    return leader if leader.isdecimal() and int(leader) else job


class Slurm:
    def __init__(self, node: str, bin_dir: str | None, conf: str | None) -> None:
        self._node, self._bin_dir = node, bin_dir
        self._environment = {"PATH": os.environ.get("PATH", _PATH), "LC_ALL": "C"}
        self._environment.update({"SLURM_CONF": conf} if conf else {})

    def _run(self, name: str, *arguments: str) -> str:
        program = str(Path(self._bin_dir, name)) if self._bin_dir else name
        try:
            done = subprocess.run(
                [program, *arguments], capture_output=True, timeout=_TIMEOUT_S, env=self._environment, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SlurmError(f"{name} cannot be run: {error}") from None
        if done.returncode:
            raise SlurmError(f"{name} failed: {done.stderr.decode(errors='replace').strip()[:200]}")
        return done.stdout.decode(errors="replace")

    def state(self) -> tuple[str, str]:
        text = self._run("scontrol", "--all", "show", "node", self._node)
        state, reason = re.search(r"\bState=(\S+)", text), re.search(r"^ *Reason=(.*)", text, re.MULTILINE)
        if not state:
            raise SlurmError(f"Slurm has no node {self._node}")
        return state[1], reason[1] if reason else ""

    def close(self, *, take_over: bool) -> None:
        """Another's reason is never replaced, and ours only to tell the controller that we have taken over."""
        state, reason = self.state()
        is_closed = "DRAIN" in state or (state.startswith("DOWN") and not reason.startswith("Not responding"))
        if not is_closed or (take_over and reason.startswith("clues:") and not reason.startswith(RETURNED)):
            self._run("scontrol", "update", f"nodename={self._node}", "state=drain", f"reason={RETURNED}")

    def jobs(self) -> list[Job]:
        """Those that hold this node."""
        fields = "--Format=jobid:30,arrayjobid:30,arraytaskid:30,hetjobid:30,requeue:10,batchflag:10"
        text = self._run("squeue", "--all", "--noheader", f"--nodelist={self._node}", "--states=R,S,ST,CF", fields)
        rows = (row for line in text.splitlines() if len(row := line.split()) == 6)
        return [Job(row[0], name_for_slurm(*row[:4]), "0" not in row[4:]) for row in rows]

    def requeue(self, job: Job) -> None:
        # Without `incomplete`, Slurm would run a job again that has just ended.
        self._run("scontrol", "requeue", "incomplete", job.alias)

    def end(self, job: Job) -> None:
        self._run("scancel", job.alias)
