"""This host's processes."""

from __future__ import annotations

import os


class Row:
    def __init__(self, pid: int, stat: bytes) -> None:
        name, _, rest = stat.partition(b"(")[2].rpartition(b")")
        fields = rest.split(None, 18)
        self.pid, self.name, self.state = pid, name.decode(errors="replace"), fields[0]
        self.parent, self.threads = int(fields[1]), int(fields[17])


def read(path: str) -> bytes:
    """Nothing for what is not there, or not ours to see."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def rows(folder: str = "/proc") -> list[Row]:
    try:
        names = [name for name in os.listdir(folder) if name.isdecimal()]
    except OSError:
        return []
    return [Row(int(name), stat) for name in names if (stat := read(f"{folder}/{name}/stat"))]


def descendants(pid: int) -> list[int]:
    """Those that are alive."""
    children: dict[int, list[Row]] = {}
    for row in rows():
        children.setdefault(row.parent, []).append(row)
    found = children.pop(pid, [])
    for row in found:
        found += children.pop(row.pid, [])
    return [row.pid for row in found if row.state != b"Z" or row.threads > 1]
