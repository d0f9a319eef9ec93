"""Dumping and restoring with CRIU.

CRIU runs as the user, in its unprivileged mode. It reopens files by name, and so the kernel refuses it whatever it
would refuse the user, wherever a name has come to lead.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from . import kernel
from .caller import Caller
from .errors import CheckpointError
from .sandbox import Sandbox

_COMMON = ["--no-default-config", "--unprivileged", "--images-dir=.", "--manage-cgroups=ignore", "--file-locks", "-v1"]
# Yama lets only ancestors trace a process, which CRIU is at a restore but not at a dump.
_TO_DUMP = [kernel.CAP_CHECKPOINT_RESTORE, kernel.CAP_SYS_PTRACE]
_ERROR = re.compile(r"Error(?: \([^)]*\))?: (.*)")
_SPARE_PIDS = 100
_RESTORE_BASE_S, _RESTORE_BYTES_PER_S = 120, 5 << 20


class Criu:
    def __init__(self, program: str, sandbox: Sandbox, caller: Caller, check: Callable[[], None]) -> None:
        self._program, self._sandbox, self._caller, self._check = program, sandbox, caller, check

    def dump(self, folder: Path) -> None:
        """Leaves the command stopped. Only the job's end cuts it short, since that could wreck the command."""
        self._refuse_what_would_be_lost()
        arguments = ["dump", f"--tree={self._sandbox.pid}", "--leave-stopped", "--ghost-limit=1G"]
        self._run(arguments, folder, _TO_DUMP, float("inf"))

    def _refuse_what_would_be_lost(self) -> None:
        command = self._sandbox.command()
        for each in self._sandbox.processes():
            if each.parent == command.parent and each.pid != command.pid and each.state != "Z":
                raise CheckpointError("a background process has outlived its parent, and CRIU would leave it out")
            if each.uid != self._caller.uid:
                raise CheckpointError("a process of the command runs as another user")

    def restore(self, folder: Path, pid: int, pipes: list[str], bounded: bool) -> None:
        """`pipes` are the names that the command's output had, and `bounded` is `is_bounded` where it was dumped."""
        capabilities = [kernel.CAP_CHECKPOINT_RESTORE, *[kernel.CAP_SETPCAP] * bounded]
        files = list(folder.iterdir())
        taken = sorted(int(each.stem[5:]) for each in files if re.fullmatch(r"core-\d+\.img", each.name))
        self._sandbox.ask("next_pid", pid=_gap(taken))
        self._sandbox.ask("expect", pid=pid)
        inherited = [f"--inherit-fd=fd[{3 + index}]:{name}" for index, name in enumerate(pipes)]
        patience_s = _RESTORE_BASE_S + sum(each.stat().st_size for each in files) / _RESTORE_BYTES_PER_S
        self._run(["restore", "--restore-detached", *inherited], folder, capabilities, patience_s)
        self._sandbox.pid = pid

    def _run(self, arguments: list[str], folder: Path, capabilities: list[int], patience_s: float) -> None:
        for path in (*folder.iterdir(), folder):
            os.chown(path, self._caller.uid, self._caller.gid)
        codes, log = self._sandbox.codes, folder.with_name("criu.log")
        codes.pop("criu", None)
        with log.open("wb") as file:
            argv = [self._program, *arguments, *_COMMON]
            self._sandbox.ask("criu", [file.fileno()], argv=argv, folder=str(folder), capabilities=capabilities)
        until = time.monotonic() + patience_s
        while "criu" not in codes and time.monotonic() < until:
            self._check()
            time.sleep(0.01)
        if codes.get("criu") != 0:
            said = log.read_text(errors="replace")
            causes = _ERROR.findall(said) or said.splitlines() or [f"exit status {codes.get('criu', 'unknown')}"]
            cause = "".join(each if each.isprintable() else " " for each in causes[0][:300])
            raise CheckpointError(f"CRIU cannot {arguments[0]} the command: {cause}")


def is_bounded() -> bool:
    """Whether our bounding set lacks a capability, as in a container. Only then must CRIU be able to narrow one."""
    mask = Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0]
    return int(mask, 16) != (2 << int(Path("/proc/sys/kernel/cap_last_cap").read_text())) - 1


def _gap(taken: list[int]) -> int:
    """The first of some PIDs that the image does not use, for CRIU's own processes."""
    highest = int(Path("/proc/sys/kernel/pid_max").read_text())
    for pid in reversed(taken):
        if highest - pid > _SPARE_PIDS:
            return pid + 1
        highest = pid
    return 2
