"""The user's side of an application's own checkpoint: asking for it, and packing and unpacking its files."""

from __future__ import annotations

import argparse
import glob
import os
import re
import signal
import subprocess
import tarfile
import time
from contextlib import suppress
from pathlib import Path

from .config import MB
from .errors import CheckpointError

_LOOK_EVERY_S = 0.005
_HANDLED = re.compile(r"^Sig(?:Cgt|Blk):\s+(\w+)", re.MULTILINE)


class _OverdueError(CheckpointError):
    """The application was asked, and may yet answer."""


class Application:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._marker = Path(options.marker) if options.marker else None
        self._will_exit = False  # for a checkpoint that we no longer wait for

    def checkpoint(self, pid: int) -> None:
        """Returns once the application says that its files are complete."""
        self.clear_marker()
        try:
            self._ask(pid)
        except _OverdueError:
            self._will_exit = self._options.exits
            raise
        self._will_exit = False

    def exited_late(self) -> bool:
        was_due, self._will_exit = self._will_exit, False
        return was_due and (self._marker is None or self._marker.exists())

    def _ask(self, pid: int) -> None:
        options, until = self._options, time.monotonic() + self._options.timeout
        if options.signal:
            _signal(pid, options.signal)
        else:
            _command(pid, options.command, options.timeout)
        process = Path(f"/proc/{pid}")
        while self._marker:
            alive = process.exists()
            if self._marker.exists():
                break
            if not alive:
                raise CheckpointError("the job ended")
            _pause(until, f"{self._marker} did not appear within {options.timeout:g} s")
        while options.exits and process.exists():
            _pause(until, f"the application did not exit within {options.timeout:g} s")

    def clear_marker(self) -> None:
        if self._marker and not self._will_exit:
            self._marker.unlink(missing_ok=True)

    def _paths(self) -> list[Path]:
        # Path.glob takes no absolute patterns.
        found = (glob.glob(each) or [each] for each in self._options.file)  # noqa: PTH207
        return [Path(name) for names in found for name in names]

    def size_mb(self) -> float | None:
        with suppress(OSError):
            files = [each for path in self._paths() for each in (path.rglob("*") if path.is_dir() else [path])]
            return sum(each.stat().st_size for each in files) / MB
        return None

    def pack(self, fd: int) -> None:
        with open(fd, "wb", closefd=False) as file, tarfile.open(fileobj=file, mode="w|") as archive:
            for path in self._paths():
                if not path.exists():
                    raise CheckpointError(f"the application's checkpoint has no {path}")
                # A relative name follows the job to a scratch folder of another name.
                name = f"root{path}" if path.is_absolute() else f"here/{path}"
                archive.add(path.resolve(), name)

    def unpack(self, fd: int) -> None:
        with open(fd, "rb", closefd=False) as file, tarfile.open(fileobj=file) as archive:
            # The user's own files, from a signed image, written with the user's rights.
            archive.extraction_filter = lambda member, _: member
            for member in archive:
                base, _, member.name = member.name.partition("/")
                member.name = ("/" if base == "root" else "") + (member.name or ".")
                if member.islnk():
                    base, _, target = member.linkname.partition("/")
                    member.linkname = ("/" if base == "root" else "") + target
                if not member.isdir() and not (member.isfile() and Path(member.name).is_symlink()):
                    Path(member.name).unlink(missing_ok=True)
                archive.extract(member, set_attrs=not member.isdir())
        self.clear_marker()


def _pause(until: float, complaint: str) -> None:
    if time.monotonic() > until:
        raise _OverdueError(complaint)
    time.sleep(_LOOK_EVERY_S)


def _signal(pid: int, number: int) -> None:
    try:
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        # Unhandled, as it is while a program starts, the signal would kill it.
        if not any(int(mask, 16) >> (number - 1) & 1 for mask in _HANDLED.findall(status)):
            raise CheckpointError(f"the application does not handle signal {number} ({signal.strsignal(number)})")
        os.kill(pid, number)
    except (FileNotFoundError, ProcessLookupError):
        raise CheckpointError("the job ended") from None


def _command(pid: int, command: str, timeout_s: float) -> None:
    null, environment = subprocess.DEVNULL, {**os.environ, "CLUES_PID": str(pid)}
    try:
        done = subprocess.run(
            command, shell=True, env=environment, stdin=null, stdout=null, stderr=subprocess.PIPE, timeout=timeout_s
        )
    except subprocess.TimeoutExpired:
        raise _OverdueError(f"the checkpoint command took over {timeout_s:g} s") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise CheckpointError(": ".join([f"the checkpoint command exited {done.returncode}", *said]))
