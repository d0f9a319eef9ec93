"""What we need of a resource manager. Every method raises SchedulerError, quoting the manager's own error.

A connector's package, other than Slurm's, has two functions:

- ``connect(access, memory)`` returns its ``Connector``.
- ``understand(outputs, memory, now)`` turns any of its listings, live or saved, into a snapshot. It tells them apart by
  what they hold, raises ``Garbled`` at what it cannot use, and sets ``blind`` if the nodes or the jobs are missing.
"""

from collections.abc import Collection, Mapping
from typing import Protocol

from clues_engine.model.cluster import Snapshot
from clues_engine.model.job import Job


class Connector(Protocol):
    """Nodes go by the manager's own names. A node is one machine, whatever parts the manager divides it into."""

    def read(self, expected: Collection[str] = ()) -> Snapshot:
        """Read everything. Nodes go before jobs: once a node is seen closed, the jobs listed later are all it holds.

        ``expected`` are the inventory's names for the nodes that we manage, which may lack the domain.
        """

    def close(self, names: Collection[str], reason: str) -> None:
        """Stop new jobs from starting on these nodes. Running jobs go on. It is called just after ``read``."""

    def open(self, names: Collection[str]) -> None:
        """Undo ``close``, and nothing that someone else did. It is called just after ``read``."""

    def capture(self) -> dict[str, bytes]:
        """The manager's output by file name, for ``understand`` to read later. It holds no secret."""

    def advice(self) -> list[tuple[bool, str]]:
        """For `clues doctor`: whether each check passed, and a sentence that holds the remedy if it did not."""


class SelfWaking(Connector, Protocol):
    """A manager with power saving of its own."""

    def read_ended(self, since: float) -> list[Job]:
        """Jobs that ran, and have ended since then, as far as the manager still tells. This alone never raises."""

    def power_down(self, names: Collection[str]) -> None:
        """Ask the manager's own power saving to stop these nodes once they are empty."""

    def power_up(self, names: Collection[str]) -> None:
        """Ask it to boot these nodes, which it has stopped."""

    def end_power_down(self, names: Collection[str]) -> None:
        """Tell it that these nodes, which it is stopping, are off."""

    def give_up(self, names: Collection[str]) -> None:
        """Fail the boot of these nodes as it would itself, so that the jobs that wait for them are requeued."""


class Memory(Protocol):
    """What a connector keeps in the store about each node, where its manager cannot keep it.

    Write before the change that it tells of. Only a pass's writes last.
    """

    def recall(self) -> Mapping[str, str]: ...

    def remember(self, memos: Mapping[str, str | None]) -> None:
        """None forgets a node."""


class Scratch:
    """A memory that lasts as long as the process."""

    def __init__(self, memos: Mapping[str, str] | None = None) -> None:
        self._memos = dict(memos or {})

    def recall(self) -> Mapping[str, str]:
        return self._memos

    def remember(self, memos: Mapping[str, str | None]) -> None:
        self._memos = {name: memo for name, memo in {**self._memos, **memos}.items() if memo is not None}
