"""The terms on which this workstation is lent, and the locks by which its guard and a controller take turns."""

from __future__ import annotations

import fcntl
import json
import os
import syslog
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

FOLDER = Path("/run/clues-lending")
# What the guard did by itself waits here for the controller, over reboots too.
UNREPORTED = Path("/var/spool/clues-lending/unreported")

_MAX_LINES = 200


class Terms(NamedTuple):
    node: str  # in Slurm
    ends_at: float  # the release begins
    deadline: float  # the machine is free
    owner_idle_s: float
    owner_load: float
    caller: str

    def evict_at(self) -> float:
        return self.deadline - eviction_lead_s(self.deadline - self.ends_at)


def eviction_lead_s(delay_s: float) -> float:
    """How long before the deadline transfers stop, and what is left is requeued."""
    return min(10, delay_s / 4)


def read() -> Terms | None:
    try:
        return Terms(**json.loads((FOLDER / "terms").read_text()))
    except (OSError, ValueError, TypeError):
        return None


def is_releasing() -> bool:
    lent = read()
    return lent is not None and lent.ends_at <= time.time() < lent.deadline


def write(terms: Terms | None) -> None:
    if terms is None:
        (FOLDER / "terms").unlink(missing_ok=True)
        return
    (FOLDER / "terms.new").write_text(json.dumps(terms._asdict()))
    (FOLDER / "terms.new").replace(FOLDER / "terms")


def lock(name: str, *, wait: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another process does."""
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(FOLDER / f"{name}.lock", os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_held(name: str) -> bool:
    descriptor = lock(name)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


@contextmanager
def changing() -> Iterator[None]:
    descriptor = lock("terms", wait=True)
    assert descriptor is not None
    try:
        yield
    finally:
        os.close(descriptor)


def note(line: str) -> None:
    syslog.openlog("clues")
    syslog.syslog(line)
    with suppress(OSError):
        UNREPORTED.parent.mkdir(mode=0o700, exist_ok=True)
        with UNREPORTED.open("a") as file:
            file.write(" ".join(line.split()) + "\n")


def take_notes() -> list[str]:
    try:
        lines = UNREPORTED.read_text().splitlines()
        UNREPORTED.unlink()
    except OSError:
        return []
    return lines[-_MAX_LINES:]
