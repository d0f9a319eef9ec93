"""The user's side of a command's output: copying it out, and putting it back when a job continues."""

from __future__ import annotations

import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .channel import write_all
from .processes import Processes

_BLOCK = 1 << 16


class Streams:
    def __init__(self) -> None:
        # One pipe keeps the order of output and errors that go to one place.
        self.merged = os.path.samestat(os.fstat(1), os.fstat(2))
        self._fds = [1] if self.merged else [1, 2]
        self._starts = [os.fstat(fd).st_size for fd in self._fds]
        self._threads: list[threading.Thread] = []

    def copy_from(self, pipes: list[int]) -> None:
        for index, pipe in enumerate(pipes):
            self._threads.append(threading.Thread(target=_copy, args=(pipe, self._fds[index]), daemon=True))
            self._threads[-1].start()

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()

    def starts(self) -> list[int]:
        """Where in each file the command's output begins."""
        return self._starts

    def replay(self, *spools: int, starts: list[int]) -> None:
        for index, spool in enumerate(spools):
            fd, start = self._fds[index], starts[index]
            if _still_holds(fd, start, spool):
                self._starts[index] = start
                # Any other file may have lines that are not this job's to remove.
                if _is_job_output(fd):
                    os.ftruncate(fd, start + os.fstat(spool).st_size)
            else:
                for block in _blocks(spool):
                    write_all(fd, block)


def _copy(pipe: int, fd: int) -> None:
    with suppress(OSError):
        while block := os.read(pipe, _BLOCK):
            write_all(fd, block)
    os.close(pipe)


def _blocks(fd: int) -> Iterator[bytes]:
    for offset in range(0, os.fstat(fd).st_size, _BLOCK):
        yield os.pread(fd, _BLOCK, offset)


def _still_holds(fd: int, start: int, spool: int) -> bool:
    """Whether this is a file that we append to, with the saved output where the last run left it."""
    status = os.fstat(fd)
    if not (stat.S_ISREG(status.st_mode) and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND and status.st_size >= start):
        return False
    try:
        with Path(f"/proc/self/fd/{fd}").open("rb") as file:
            file.seek(start)
            return all(file.read(len(block)) == block for block in _blocks(spool))
    except OSError:
        return False


def _is_job_output(fd: int) -> bool:
    script = [each for each in Processes().ancestors(os.getpid()) if each.uid == os.getuid()][-1]
    for number in (1, 2):
        with suppress(OSError):
            if script.pid != os.getpid() and os.path.samestat(
                Path(f"/proc/{script.pid}/fd/{number}").stat(), os.fstat(fd)
            ):
                return True
    return False
