"""Starting the user's command as they would have it, and ending all that it started."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import signal
import termios
import time
from contextlib import suppress
from typing import Any, NoReturn

from clues_engine.sharing.remote.table import descendants
from clues_engine.sharing.remote.wire import STDERR, STDOUT, TERMINAL, as_bytes

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_GRACE_S, _KILLING_S = 2, 10


class Child:
    """``order["streams"]`` says what each standard stream is: a `pipe`, the `terminal`, `null`, or `stdout`."""

    def __init__(self, order: dict[str, Any]) -> None:
        self.terminal: int | None = None
        self.input: int | None = None
        self.outputs: dict[int, int] = {}  # our descriptor, and the kind of frame for what comes from it
        self._prctl = ctypes.CDLL(None).prctl
        # Orphans then come to us, and so can be found.
        self._prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        streams = order["streams"]
        inner = self._open_terminal(order) if "terminal" in streams else None
        theirs: list[int] = []
        for number, kind in enumerate(streams):
            if kind == "pipe":
                theirs.append(self._open_pipe(number))
            elif kind == "null":
                theirs.append(os.open(os.devnull, os.O_RDWR))
            else:
                theirs.append(theirs[1] if inner is None or kind == "stdout" else inner)
        if streams[0] == "terminal":
            self.input = self.terminal
        # A signal that came before the command had its own handlers would go to ours.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self.pid = os.fork()
        if not self.pid:
            self._become(order, theirs, inner)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)
        for descriptor in set(theirs):
            os.close(descriptor)

    def _open_pipe(self, number: int) -> int:
        reading, writing = os.pipe()
        ours, theirs = (reading, writing) if number else (writing, reading)
        os.set_blocking(ours, False)
        if number:
            self.outputs[ours] = STDOUT if number == 1 else STDERR
        else:
            self.input = ours
        return theirs

    def _open_terminal(self, order: dict[str, Any]) -> int:
        """We lead its session, and the command is a job in it, so that it can be stopped."""
        self.terminal, inner = os.openpty()
        os.set_blocking(self.terminal, False)
        self.outputs[self.terminal] = TERMINAL
        with suppress(OSError):
            os.setsid()
        with suppress(OSError):
            fcntl.ioctl(inner, termios.TIOCSCTTY, 0)
        if modes := order["modes"]:
            with suppress(termios.error):
                termios.tcsetattr(inner, termios.TCSANOW, modes)
        self.resize(as_bytes(order["size"]))
        return inner

    def resize(self, size: bytes) -> None:
        if self.terminal is not None and size:
            with suppress(OSError):
                fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, size)

    def _become(self, order: dict[str, Any], streams: list[int], terminal: int | None) -> NoReturn:
        argv, status = [as_bytes(word) for word in order["argv"]], 126
        try:
            os.setpgid(0, 0)
            if terminal is not None:
                signal.signal(signal.SIGTTOU, signal.SIG_IGN)
                with suppress(OSError):
                    os.tcsetpgrp(terminal, os.getpid())
            signal.set_wakeup_fd(-1)
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_IGN if number in order["ignored"] else signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            for place, descriptor in enumerate(streams):
                os.dup2(descriptor, place)
            os.umask(order["umask"])
            _execute(argv, {as_bytes(name): as_bytes(value) for name, value in order["environment"].items()})
        except OSError as error:
            status = 127 if error.errno == errno.ENOENT else 126
            problem = "command not found" if status == 127 else error.strerror
            os.write(2, b"clues: error: %s: %s: %s\n" % (order["host"].encode(), argv[0], str(problem).encode()))
        finally:
            os._exit(status)

    def signal(self, number: int) -> None:
        with suppress(OSError):
            os.killpg(self.pid, number)


def _execute(argv: list[bytes], environment: dict[bytes, bytes]) -> None:
    try:
        os.execvpe(argv[0], argv, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # A script with no first line is the shell's, as it would be anywhere.
        os.execve(b"/bin/sh", [b"sh", b"-c", b'exec "$@"', b"sh", *argv], environment)


def yield_cpu() -> None:
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, 19)


def end_all() -> None:
    began, asked = time.monotonic(), set()
    while (left := descendants(os.getpid())) and (spent_s := time.monotonic() - began) < _KILLING_S:
        for pid in left:
            numbers = (
                [signal.SIGKILL] if spent_s > _GRACE_S else [] if pid in asked else [signal.SIGTERM, signal.SIGCONT]
            )
            asked.add(pid)
            for number in numbers:
                with suppress(OSError):
                    os.kill(pid, number)
        time.sleep(0.02)
