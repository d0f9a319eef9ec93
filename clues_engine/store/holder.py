"""Who holds the lease, in enough detail to tell that it has been killed."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from clues_engine.model.errors import CluesError

_abandoned: set[str] = set()


@contextmanager
def ending(token: str) -> Iterator[None]:
    """Around the end of a pass. If the store fails then, the lease stays in the name of a process that may live on."""
    try:
        yield
    except CluesError:
        _abandoned.add(token)
        raise


def is_abandoned(token: str) -> bool:
    """Whether this process took that lease, and could not give it back."""
    return token in _abandoned


class Holder(Struct, frozen=True):
    host: str
    pid: int
    boot_id: str | None
    pid_namespace: str | None
    started: str | None  # tells the process from a later one with its id

    @classmethod
    def of(cls, pid: int) -> "Holder":
        boot_id = namespace = None
        with suppress(OSError):
            boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            namespace = str(Path("/proc/self/ns/pid").readlink())
        return cls(socket.gethostname(), pid, boot_id, namespace, _started(pid))

    def is_gone(self, *, names_are_unique: bool = True) -> bool:
        """True only where that is certain. A holder elsewhere is waited for until its lease expires."""
        here = Holder.of(self.pid)
        if here.host != self.host or here.boot_id is None:
            return False
        if here.boot_id != self.boot_id:
            # It has rebooted, or else is another container or CI runner of the same name.
            return names_are_unique
        if here.pid_namespace != self.pid_namespace:
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        return here.started not in (None, self.started)

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


def _started(pid: int) -> str | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return "ended" if fields[0] == b"Z" else fields[19].decode()
