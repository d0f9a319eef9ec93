"""Turning a forked root process into the user's command, or into CRIU with the user's rights."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import kernel
from .caller import Caller
from .config import SYSTEM_PATH

_KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK


def command(caller: Caller, launch: dict[str, Any], fds: dict[int, int], continued: bool) -> NoReturn:
    """`launch` is the user's word, so nothing in it is used before root is given up."""
    code = 126
    try:
        os.setsid()
        _arrange(fds)
        _set_limits(caller)
        kernel.become(caller.uid, caller.gid, caller.groups)
        for number in fds:
            _reopen(number)
        _reset_signals(launch["ignored"])
        os.umask(launch["umask"])
        os.chdir(launch["folder"])
        extra = {"CLUES_CONTINUED": "1"} if continued else {}
        os.execvpe(launch["argv"][0], launch["argv"], launch["environment"] | extra)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        os.write(2, os.fsencode(f"clues checkpoint: {launch['argv'][0]}: {error.strerror}\n"))
    finally:
        os._exit(code)


def criu(caller: Caller, argv: list[str], folder: str, capabilities: Sequence[int], fds: dict[int, int]) -> NoReturn:
    """The folder is the user's but lies in one of root's, so only this process can reach it."""
    try:
        os.setsid()
        os.chdir(folder)
        _arrange(fds)
        # It is the one file that CRIU, with its capabilities, could reopen for the user and the user could not.
        kernel.hide_own_memory()
        _set_limits(caller)
        kernel.become(caller.uid, caller.gid, caller.groups, capabilities)
        _reset_signals(())
        os.execvpe(argv[0], argv, {"PATH": SYSTEM_PATH})
    except OSError as error:
        os.write(2, os.fsencode(f"Error: cannot run {argv[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def _arrange(fds: dict[int, int]) -> None:
    """Give each descriptor its number, and close all others."""
    above = max(fds) + 1
    moved = {number: fcntl.fcntl(fd, fcntl.F_DUPFD, above) for number, fd in fds.items()}
    for number, fd in moved.items():
        os.dup2(fd, number)
    for fd in {int(each.name) for each in Path("/proc/self/fd").iterdir()} - fds.keys():
        with suppress(OSError):
            os.close(fd)


def _set_limits(caller: Caller) -> None:
    for number, limits in enumerate(caller.limits):
        # This fails only where root may not raise a limit, which leaves the lower one.
        with suppress(ValueError, OSError):
            resource.setrlimit(number, limits)


def _reopen(fd: int) -> None:
    """CRIU knows a file only if it was opened in the command's own mount namespace."""
    with suppress(OSError):
        status = os.fstat(fd)
        name = Path(f"/proc/self/fd/{fd}").readlink()
        plain = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) or str(name) == os.devnull
        if plain and os.path.samestat(status, name.stat()):
            fresh = os.open(name, fcntl.fcntl(fd, fcntl.F_GETFL) & _KEPT_FLAGS)
            os.lseek(fresh, os.lseek(fd, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(fresh, fd)
            os.close(fresh)


def _reset_signals(ignored: Sequence[int]) -> None:
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
