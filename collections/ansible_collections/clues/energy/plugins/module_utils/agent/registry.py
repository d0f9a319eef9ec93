"""What supervisors leave on the node: a record and a socket each, a working folder, and counts of commands."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .config import RUN
from .errors import CheckpointError
from .processes import Processes

TASKS = RUN / "tasks"
ATTEMPTS = RUN / "attempts"
# A job that runs its script on another node has no process here between two steps, and has not left.
_BETWEEN_STEPS_S = 7 * 86400


class Record(NamedTuple):
    id: str
    job: str
    uid: int
    kind: str
    pid: int
    started: int
    init: int  # the parent of the command
    saved_cpu_s: float = 0  # the command's CPU time at its last image
    files_mb: float | None = None  # an application's own checkpoint, once there is one
    output_mb: float = 0
    held: bool = False

    def is_live(self, processes: Processes) -> bool:
        process = processes.by_pid.get(self.pid)
        return bool(process and process.started == self.started and process.state != "Z")


def path_of(task_id: str, suffix: str) -> Path:
    return TASKS / f"{Path(task_id).name}.{suffix}"


def enrol(record: Record) -> socket.socket:
    """Returns the socket on which the supervisor takes orders."""
    TASKS.mkdir(mode=0o700, parents=True, exist_ok=True)
    withdraw(record.id)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path_of(record.id, "socket")))
    listener.listen(64)
    publish(record)
    return listener


def publish(record: Record) -> None:
    draft = path_of(record.id, "new")
    draft.write_text(json.dumps(record._asdict()))
    draft.replace(path_of(record.id, "json"))


def withdraw(task_id: str) -> None:
    for suffix in ("json", "socket", "cancel"):
        path_of(task_id, suffix).unlink(missing_ok=True)


def records() -> Iterator[Record]:
    for path in sorted(TASKS.glob("*.json")):
        with suppress(OSError, ValueError, TypeError):
            # A supervisor outlives an upgrade of the program.
            yield Record(**{key: value for key, value in json.loads(path.read_text()).items() if key in Record._fields})


def sweep() -> None:
    """Forget the supervisors that were killed, and the jobs that have left."""
    known, attempts = list(records()), list(ATTEMPTS.glob("*"))
    processes = Processes()
    for record in known:
        if not record.is_live(processes):
            withdraw(record.id)
    jobs = processes.steps()
    for folder in attempts:
        with suppress(OSError):
            job, _, run = folder.name.partition("-")
            may_return = run.startswith("restart") and time.time() - folder.stat().st_mtime < _BETWEEN_STEPS_S
            if job not in jobs and not may_return:
                shutil.rmtree(folder)


class Attempt:
    """What one run of a job's script has done on this node."""

    def __init__(self, processes: Processes, job: str, restarts: int) -> None:
        script = next((step for step in processes.steps()[job] if step.is_batch), None)
        self._folder = ATTEMPTS / (f"{job}-{script.pid}-{script.started}" if script else f"{job}-restart-{restarts}")
        ATTEMPTS.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        self._folder.touch()

    def count(self, command: str) -> int:
        """1 the first time that the script runs this command, then 2."""
        with (self._folder / command).open("ab", buffering=0) as tally:
            tally.write(b".")
            return tally.tell()

    def note_outage(self) -> float:
        """Seconds since the store first failed it."""
        with suppress(FileExistsError):
            (self._folder / "outage").touch(exist_ok=False)
        return time.time() - (self._folder / "outage").stat().st_mtime

    def note_continued(self) -> None:
        (self._folder / "continued").touch()

    @property
    def has_continued(self) -> bool:
        return (self._folder / "continued").exists()


@contextmanager
def working_folder(parent: Path) -> Iterator[Path]:
    """A folder for root alone. It is locked while in use, so the next supervisor can remove a killed one's."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(parent, fcntl.LOCK_EX) as guard:
        if os.fstat(guard).st_uid != 0 or os.fstat(guard).st_mode & 0o022:
            raise CheckpointError(f"the working folder {parent} must be writable by root alone")
        for stale in parent.glob("task-*"):
            with suppress(OSError), _locked(stale, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(stale)
        folder = Path(tempfile.mkdtemp(prefix="task-", dir=parent))
        with _locked(folder, fcntl.LOCK_EX):
            fcntl.flock(guard, fcntl.LOCK_UN)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[int]:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(fd, how)
        yield fd
    finally:
        os.close(fd)
