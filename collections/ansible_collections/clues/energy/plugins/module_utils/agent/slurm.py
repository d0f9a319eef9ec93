"""What a workstation does in Slurm by itself, when the controller does not."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

RETURNED = "clues: returned to its owner"

_TIMEOUT_S = 15
_PATH = "/usr/local/bin:/usr/bin:/bin"


class SlurmError(Exception):
    pass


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

    def jobs(self) -> dict[str, bool]:
        """Those that hold this node, each with whether it can be requeued."""
        fields = "--Format=jobid:30,requeue:10,batchflag:10"
        text = self._run("squeue", "--all", "--noheader", f"--nodelist={self._node}", "--states=R,S,ST,CF", fields)
        return {job: "0" not in (requeue, batch) for job, requeue, batch in re.findall(r"(\d+) +(\d+) +(\d+)", text)}

    def requeue(self, job: str) -> None:
        self._run("scontrol", "requeue", job)

    def end(self, job: str) -> None:
        self._run("scancel", job)
