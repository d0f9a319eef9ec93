"""What a pass needs of a resource manager. Every method raises SchedulerError, quoting the manager's own error."""

from collections.abc import Collection
from typing import Protocol

from clues_engine.model.cluster import Node, Snapshot
from clues_engine.model.job import Job


class Connector(Protocol):
    def read(self, expected: Collection[str] = ()) -> Snapshot:
        """Read everything. A reply that leaves out an expected node which the manager has is half-printed."""

    def read_ended(self, since: float) -> list[Job]:
        """Jobs that ran, and have ended since then, as far as the manager still tells. This alone never raises."""

    def read_nodes(self, names: Collection[str]) -> dict[str, Node]:
        """Read these nodes afresh, with every job that they hold counted in ``busy``."""

    def close(self, names: Collection[str], reason: str) -> None:
        """Stop new jobs from starting on these nodes. Running jobs go on."""

    def open(self, names: Collection[str]) -> None:
        """Let jobs start on these nodes, all in one step."""

    def power_down(self, names: Collection[str]) -> None:
        """Ask the manager's own power saving to stop these nodes once they are empty."""

    def power_up(self, names: Collection[str]) -> None:
        """Ask it to boot these nodes, which it has stopped."""

    def end_power_down(self, names: Collection[str]) -> None:
        """Tell it that these nodes, which it is stopping, are off."""

    def give_up(self, names: Collection[str]) -> None:
        """Fail the boot of these nodes as it would itself, so that the jobs that wait for them are requeued."""
