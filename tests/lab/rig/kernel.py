"""The namespace and mount system calls that Python 3.11 lacks."""

import ctypes
import os
from contextlib import contextmanager

NEW_MOUNT, NEW_UTS, NEW_IPC, NEW_PID, NEW_NET = 0x20000, 0x4000000, 0x8000000, 0x20000000, 0x40000000
READ_ONLY, BIND, RECURSIVE, PRIVATE = 0x1, 0x1000, 0x4000, 0x40000
_DETACH = 0x2

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result, what):
    if result != 0:
        errno = ctypes.get_errno()
        raise OSError(errno, f"{what}: {os.strerror(errno)}")


def unshare(flags):
    _check(_libc.unshare(flags), "unshare")


def mount(source, target, kind="", flags=0, options=""):
    source, path, kind, options = map(os.fsencode, (source, target, kind, options))
    _check(_libc.mount(source, path, kind, ctypes.c_ulong(flags), options), f"mount {target}")


def unmount(target):
    _check(_libc.umount2(os.fsencode(target), _DETACH), f"unmount {target}")


@contextmanager
def _opened(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _visiting(kind, flag, path):
    with _opened(f"/proc/thread-self/ns/{kind}") as home:
        if path is None:
            unshare(flag)
        else:
            with _opened(path) as away:
                _check(_libc.setns(away, flag), f"enter {path}")
        try:
            yield
        finally:
            _check(_libc.setns(home, flag), f"return to our {kind} namespace")


def children_in_pid_namespace(path=None):
    """Start this thread's children in that PID namespace, or in a new one.

    `unshare --fork` and `nsenter --pid` would put a process in between, and signals would stop there.
    """
    return _visiting("pid", NEW_PID, path)


def in_network_namespace(path):
    return _visiting("net", NEW_NET, path)
