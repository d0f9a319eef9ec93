"""Files in folders that several users share: written whole, and read without trust."""

import errno
import fcntl
import os
import pwd
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import msgspec

# What a user can bring about by the kind of file, its rights, or removing it.
_THEIR_DOING = (errno.ENOENT, errno.ELOOP, errno.EACCES, errno.ENXIO, errno.ESTALE, errno.EWOULDBLOCK)


def write(path: Path, content: object) -> None:
    os.close(_put(path, content, locked=False))


def write_locked(path: Path, content: object) -> int:
    """Returns the descriptor that holds the lock. The file is never seen without it."""
    return _put(path, content, locked=True)


def _put(path: Path, content: object, *, locked: bool) -> int:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        if locked:
            # In the place of a standard stream that was closed, it would be written to.
            low, descriptor = descriptor, fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
            os.close(low)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with os.fdopen(os.dup(descriptor), "wb") as file:
            file.write(msgspec.json.encode(content))
        os.fchmod(descriptor, 0o644)
        Path(draft).replace(path)
    except BaseException:
        os.close(descriptor)
        Path(draft).unlink(missing_ok=True)
        raise
    return descriptor


@contextmanager
def opened_plainly(path: Path) -> Iterator[tuple[BinaryIO, os.stat_result] | None]:
    """None for all but a regular file that only its owner can write. Anyone else would speak in the owner's name."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC)
    except OSError as error:
        if error.errno not in _THEIR_DOING:
            raise
        yield None
        return
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_mode & 0o022:
            yield None
        else:
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                yield file, status
    finally:
        os.close(descriptor)


@cache
def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
