"""A run's folder: the journal of what began and ended, each task's log, and what commands say of their own ends."""

import fcntl
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from clues_engine.model.errors import CluesError, InputError

_FORMAT = 1
_LONGEST_NAME = 200
# The command is only ever "$@". It writes its own end, so that is known though we were not there to see it.
# A command that is told to end may exit with 0, and has not finished.
# Slurm requeues a job whose node was lost before it could report, though the command had finished.
_WRAPPER = """({ read -r said && read -r said; } <"$1" && [ "$said" = "ended 0" ]) 2>/dev/null && exit 0
exec 9>"$1" || exit 126; shift; echo "began ${SLURMD_NODENAME-}" >&9
trap 'echo "ended signal" >&9; exit 143' TERM HUP INT
(exec "$@" 9>&-); set -- $?; echo "ended $1" >&9; exit "$1"
"""


class _Head(Struct):
    format: int


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of the journal. A task's last line stands."""

    task: str
    digest: str  # of its command and its ancestors'
    token: str
    state: Literal["open", "done", "over"] = "open"
    in_slurm: bool = False
    job: str | None = None
    host: str | None = None
    quiet_at: float = 0  # its host was lost, and the command may live until then


class Trace(NamedTuple):
    """What the command's own file says."""

    began: bool = False
    node: str = ""
    ended: bool = False
    status: int | None = None  # None if it was told to end


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.last = folder, dict[str, Attempt]()
        self._path = folder / "journal"
        for each in ("logs", "ends"):
            (folder / each).mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("a+b")
        try:
            self._lock()
            self.alive_at = self._path.stat().st_mtime  # when the last run was last known to be
            self._read()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CluesError(f"this graph is being run already: another process holds {self._path}") from None

    def _read(self) -> None:
        self._file.seek(0)
        # A last line with no end was cut short, and so was never acted on.
        *lines, torn = self._file.read().split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                if number > 1:
                    attempt = msgspec.json.decode(line, type=Attempt)
                    self.last[attempt.task] = attempt
                elif msgspec.json.decode(line, type=_Head).format != _FORMAT:
                    raise InputError(f"{self._path} is from a newer release of CLUES; continue with that one")
            except (msgspec.DecodeError, UnicodeError):
                raise InputError(f"{self._path} is damaged at line {number}; remove it to start afresh") from None
        if torn:
            self._file.truncate(self._file.tell() - len(torn))
        if not lines:
            self._append([_Head(_FORMAT)])

    def _append(self, records: Sequence[Struct]) -> None:
        self._file.write(msgspec.json.Encoder().encode_lines(records))
        self._file.flush()
        os.fsync(self._file.fileno())

    def write(self, *attempts: Attempt) -> None:
        self._append(attempts)
        for attempt in attempts:
            self.last[attempt.task] = attempt
            if attempt.state != "open":
                self._trace_path(attempt).unlink(missing_ok=True)

    def forget(self) -> None:
        """Nothing counts as done any more. What may still be running is remembered."""
        self.write(*(replace(each, digest="") for each in self.last.values()))

    def beat(self) -> None:
        with suppress(OSError):
            os.utime(self._file.fileno())

    def log(self, task: str) -> Path:
        if len(name := quote(task, safe="", errors="replace")) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        return self.folder / "logs" / f"{name}.log"

    def _trace_path(self, attempt: Attempt) -> Path:
        return self.folder / "ends" / quote(attempt.token, safe="")

    def wrapped(self, attempt: Attempt, command: Sequence[str]) -> list[str]:
        return ["/bin/sh", "-c", _WRAPPER, "clues", str(self._trace_path(attempt)), *command]

    def trace(self, attempt: Attempt) -> Trace:
        try:
            lines = self._trace_path(attempt).read_text(errors="replace").split("\n")[:-1]
        except FileNotFoundError:
            return Trace()
        said = dict(line.partition(" ")[::2] for line in lines)
        status = said.get("ended", "")
        return Trace(True, said.get("began", ""), "ended" in said, int(status) if status.isdecimal() else None)
