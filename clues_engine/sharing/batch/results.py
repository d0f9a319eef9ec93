"""What the batch methods of the Python API return. The classes' names are public."""

from dataclasses import dataclass
from typing import Literal

State = Literal["pending", "held", "running", "suspended", "done", "failed", "cancelled", "timeout", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Submission:
    id: str | None  # None if it was only checked
    manager: str
    argv: tuple[str, ...]  # the manager's command
    script: str  # which that reads, less the environment
    notes: tuple[str, ...] = ()  # what is not honoured as it was written


@dataclass(frozen=True, kw_only=True)
class BatchJob:
    """A row of `clues jobs`."""

    id: str
    state: State
    manager: str = ""
    user: str = ""
    name: str = ""
    queue: str = ""
    hosts: tuple[str, ...] = ()
    reason: str = ""  # in the manager's words
    returncode: int | None = None  # negative for a signal; None until it ends, or if it never ran

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled", "timeout")
