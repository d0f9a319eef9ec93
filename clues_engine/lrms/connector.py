"""What a pass needs of a resource manager. Every method raises SchedulerError, quoting the manager's own error."""

from collections.abc import Collection
from typing import Protocol

from clues_engine.model.cluster import Node, Snapshot


class Connector(Protocol):
    def read(self, expected: Collection[str] = ()) -> Snapshot:
        """Read everything. A reply that leaves out an expected node which the manager has is half-printed."""

    def read_nodes(self, names: Collection[str]) -> dict[str, Node]:
        """Read these nodes afresh, with every job that they hold counted in ``busy``."""

    def close(self, names: Collection[str], reason: str) -> None:
        """Stop new jobs from starting on these nodes. Running jobs go on."""

    def open(self, names: Collection[str]) -> None:
        """Let jobs start on these nodes, all in one step."""
