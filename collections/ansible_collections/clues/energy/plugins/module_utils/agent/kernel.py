"""The system calls that Python 3.9 lacks."""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Sequence

NEW_TIME, NEW_MOUNT, NEW_PID = 0x80, 0x20000, 0x20000000
CAP_SETPCAP, CAP_SYS_PTRACE, CAP_CHECKPOINT_RESTORE = 8, 19, 40
_SET_PDEATHSIG, _SET_KEEPCAPS, _CAP_AMBIENT, _RAISE = 1, 8, 47, 2
_NOSUID_NODEV_NOEXEC, _BIND, _RECURSIVE_SLAVE = 0xE, 0x1000, 0x84000
_PTRACE_DETACH, _PTRACE_SEIZE = 17, 0x4206
_CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*(ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def unshare(flags: int) -> None:
    _call("unshare", flags)


def fork_into_pid_namespace() -> int:
    """Like fork, but the child is PID 1 of a new namespace."""
    home = os.open("/proc/self/ns/pid", os.O_RDONLY)
    unshare(NEW_PID)
    pid = os.fork()
    if pid:
        _call("setns", home, NEW_PID)
    os.close(home)
    return pid


def mount_own_proc() -> None:
    """The machine's later mounts, such as an automounter's, still come through."""
    unshare(NEW_MOUNT)
    _call("mount", b"none", b"/", None, _RECURSIVE_SLAVE, None)
    _call("mount", b"proc", b"/proc", b"proc", _NOSUID_NODEV_NOEXEC, None)


def hide_own_memory() -> None:
    """Leave no path in this mount namespace that opens the memory of this process."""
    pid = os.getpid()
    for path in (f"/proc/{pid}/mem", f"/proc/{pid}/task/{pid}/mem"):
        _call("mount", os.fsencode(os.devnull), os.fsencode(path), None, _BIND, None)


def die_with_parent() -> None:
    _call("prctl", _SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def seize(thread: int) -> None:
    """A stopped thread that is traced stays stopped, whoever sends it SIGCONT."""
    _call("ptrace", _PTRACE_SEIZE, thread, 0, 0)


def release(thread: int) -> None:
    _call("ptrace", _PTRACE_DETACH, thread, 0, 0)


def become(uid: int, gid: int, groups: Sequence[int], capabilities: Sequence[int] = ()) -> None:
    """Give up root for good. The next program that this process runs has `capabilities` and no others."""
    _call("prctl", _SET_KEEPCAPS, bool(capabilities), 0, 0, 0)
    os.setgroups(groups)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
    if capabilities:
        mask = sum(1 << each for each in capabilities)
        sets = (ctypes.c_uint32 * 6)(*[mask & 0xFFFFFFFF] * 3, *[mask >> 32] * 3)
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), sets)
        for each in capabilities:
            _call("prctl", _CAP_AMBIENT, _RAISE, each, 0, 0)
