"""One digest of everything that an inventory was read from."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator


def walk(root: str) -> Iterator[tuple[str, os.stat_result | None]]:
    """A path and all below it, through links, but not the hidden files that Ansible skips. None if out of reach."""
    todo: list[tuple[str, tuple[tuple[int, int], ...]]] = [(root, ())]
    while todo:
        path, above = todo.pop()
        try:
            # Plain strings: thousands of host_vars files are checked on every pass.
            status = os.stat(path)  # noqa: PTH116
            identity = (status.st_dev, status.st_ino)
            names = os.listdir(path) if stat.S_ISDIR(status.st_mode) and identity not in above else []  # noqa: PTH208
        except OSError:
            yield path, None
            continue
        yield path, status
        todo += [(f"{path}/{name}", (*above, identity)) for name in sorted(names, reverse=True) if name[0] != "."]


def fingerprint(roots: Iterable[str], environment: Iterable[str] = ()) -> bytes:
    """Contents count, as times may be coarse, or stale on NFS. Times count too, to catch an edit that was undone."""
    digest = hashlib.sha256(ascii([(name, os.environ.get(name)) for name in environment]).encode())
    for root in roots:
        for path, status in walk(root):
            is_file = status and stat.S_ISREG(status.st_mode)
            facts = status and (status.st_mode, status.st_ino, status.st_size, status.st_ctime_ns)
            digest.update(ascii((path, facts if is_file else bool(status))).encode())
            digest.update(_content(path) if is_file else b"")
    return digest.digest()


def _content(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:
        return b"unreadable"
