"""A copy of all that a command has printed. Slurm empties a requeued job's output file, so images carry it."""

from __future__ import annotations

import fcntl
import os
import shutil
import struct
import termios
import threading
from contextlib import suppress
from pathlib import Path

from .channel import readable, write_all
from .config import MB
from .errors import CheckpointError

LONGEST_MB = 1024


class Spool:
    """One stream: from the command's pipe to a file of root's, and on to the pipe of the user's process."""

    def __init__(self, path: Path, uid: int, gid: int) -> None:
        self.path = path
        self._source, self.command_end = os.pipe()
        self.client_end, self._sink = os.pipe()
        # So that CRIU, and a command that opens /dev/stdout, may open it again.
        os.fchown(self.command_end, uid, gid)
        self.pipe_name = f"pipe:[{os.fstat(self.command_end).st_ino}]"
        self.size = 0
        self._problem = ""
        self._reading = threading.Lock()
        self._thread = threading.Thread(target=self._pump, daemon=True)
        path.touch()

    def adopt(self, saved: Path) -> None:
        shutil.move(str(saved), self.path)
        self.size = self.path.stat().st_size

    def start(self) -> None:
        self._thread.start()

    def _pump(self) -> None:
        with suppress(BrokenPipeError), self.path.open("ab", buffering=0) as file:
            while readable(self._source, None):
                with self._reading:
                    block = os.read(self._source, 1 << 16)
                    self._keep(file.fileno(), block)
                if not block:
                    break
                write_all(self._sink, block)
        with self._reading:
            os.close(self._source)
            self._source = -1
        os.close(self._sink)

    def _keep(self, fd: int, block: bytes) -> None:
        if self.size + len(block) > LONGEST_MB * MB:
            self._problem = f"it is over {LONGEST_MB} MB; have the command write to a file"
        if not self._problem:
            try:
                write_all(fd, block)
                self.size += len(block)
            except OSError as error:
                self._problem = str(error.strerror)

    def is_drained(self) -> bool:
        with self._reading:
            if self._problem:
                raise CheckpointError(f"cannot keep the command's output: {self._problem}")
            return self._source < 0 or not struct.unpack("i", fcntl.ioctl(self._source, termios.FIONREAD, bytes(4)))[0]

    def finish(self) -> None:
        """Once the command is gone, wait until the user's process has been handed everything."""
        if self._thread.ident:
            self._thread.join()
        else:
            os.close(self._sink)
