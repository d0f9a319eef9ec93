"""The user's side of a CRIU checkpoint: the files that the command has open."""

from __future__ import annotations

import fcntl
import os
import select
import stat
from contextlib import suppress
from pathlib import Path

from .errors import CheckpointError


class OpenFiles:
    def __init__(self, inherited: list[int]) -> None:
        self._inherited = inherited

    def measure(self, pids: list[int]) -> dict[str, int]:
        """The length of each file that these stopped processes may write."""
        sizes = {}
        for pid in pids:
            for link in _links(pid):
                status = link.stat()
                if stat.S_ISFIFO(status.st_mode):
                    self._refuse_outside_pipe(status)
                elif stat.S_ISREG(status.st_mode) and status.st_nlink and link.lstat().st_mode & stat.S_IWUSR:
                    sizes[str(link.readlink())] = status.st_size
                    # The image is no use if the node loses power with these bytes in its cache.
                    with suppress(OSError), link.open("rb") as file:
                        os.fsync(file)
        return sizes

    def _refuse_outside_pipe(self, status: os.stat_result) -> None:
        """CRIU would save it, and bring it back with nobody at the other end."""
        for fd in self._inherited:
            if os.path.samestat(status, os.fstat(fd)):
                poller = select.poll()
                poller.register(fd, select.POLLHUP)
                if fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY or not poller.poll(0):
                    raise CheckpointError(f"descriptor {fd} is a pipe to a process outside the command")

    def cut_back(self, sizes: dict[str, int]) -> None:
        now = {name: Path(name).stat().st_size for name in sizes}
        if shrunk := [name for name, size in sizes.items() if now[name] < size]:
            raise CheckpointError(f"{shrunk[0]} is shorter than it was at the checkpoint")
        for name, size in sizes.items():
            if now[name] > size:
                os.truncate(name, size)


def _links(pid: int) -> list[Path]:
    try:
        return list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError:  # a zombie
        return []
